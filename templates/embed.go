// Package templates holds the wording of comments and issues, and the CI component.
package templates

import "embed"

// Markdown holds the wording. A template named after a finding's kind words that finding; those
// named layout.* word the rest.
//
//go:embed *.md.tmpl
var Markdown embed.FS

// Component is the CI component, of which `tofubot init` gives a project its own copy.
//
//go:embed tofubot.yml
var Component string
