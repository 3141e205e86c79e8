package main

import (
	"bytes"
	_ "embed"
	"html/template"
	"os"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
)

//go:embed page.html.tmpl
var pageSource string

// The comments fold their details with HTML, which GitLab allows too.
var markdown = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))

// HTML is the post, much as GitLab shows it.
func (p post) HTML() (template.HTML, error) {
	var out bytes.Buffer
	err := markdown.Convert([]byte(p.Markdown), &out)
	return template.HTML(out.String()), err
}

func writePage(path string, steps []step) error {
	var page bytes.Buffer
	if err := template.Must(template.New("page").Parse(pageSource)).Execute(&page, steps); err != nil {
		return err
	}
	return os.WriteFile(path, page.Bytes(), 0o644)
}
