package tofu

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/report"
)

func failure(err error) []report.Diagnostic {
	if err == nil {
		return nil
	}
	return []report.Diagnostic{{Error: true, Summary: err.Error()}}
}

// diagnostics returns what a command reported. If the command failed, that includes an error.
func (s *Session) diagnostics(subcommand string, out *stream, err error) []report.Diagnostic {
	var all []report.Diagnostic
	var unstructured strings.Builder
	seen := map[report.Diagnostic]bool{}
	for _, m := range out.diagnostics {
		if m.Diagnostic == nil {
			unstructured.WriteString(m.Text + "\n")
		} else if d := s.diagnostic(m); !seen[d] {
			all, seen[d] = append(all, d), true
		}
	}
	if err != nil && !slices.ContainsFunc(all, func(d report.Diagnostic) bool { return d.Error }) {
		// A crash, a wrapper's own error, or an init too old to write JSON.
		all = append(all, report.Diagnostic{
			Error: true, Summary: fmt.Sprintf("%s failed: %s", subcommand, s.steady(strings.TrimSpace(err.Error()))),
			Detail: s.steady(strings.TrimSpace(unstructured.String() + withoutState(out.stderr.String()))),
		})
	}
	return all
}

func (s *Session) diagnostic(m *message) report.Diagnostic {
	raw := m.Diagnostic
	d := report.Diagnostic{
		Error: raw.Severity == tfjson.DiagnosticSeverityError, Address: raw.Address,
		Summary: s.steady(raw.Summary), Detail: s.steady(strings.TrimSpace(raw.Detail)),
	}
	// The others are about the bot's own files, or about a value from the environment: <value for var.x>.
	if raw.Range == nil || raw.Range.Filename == "" || raw.Range.Filename[0] == '<' ||
		slices.Contains([]string{overrideFile, backendFile}, filepath.Base(raw.Range.Filename)) {
		return d
	}
	d.File, d.Line = s.repositoryPath(raw.Range.Filename), raw.Range.Start.Line
	if raw.Snippet != nil && !IsVarFile(raw.Range.Filename) {
		d.Code = raw.Snippet.Code
	}
	return d
}

// IsVarFile reports whether lines of the file must not be shown. The secrets of one that does not
// parse are not known.
func IsVarFile(path string) bool {
	return !slices.Contains([]string{".tf", ".tofu", ".hcl"}, filepath.Ext(strings.TrimSuffix(path, ".json")))
}

// repositoryPath spells a path that the tool gave from the repository's root.
func (s *Session) repositoryPath(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Dir, path)
	}
	if name, copied := s.shownAs[path]; copied {
		return name
	}
	path = strings.Replace(path, s.data, filepath.Join(s.Dir, ".terraform"), 1)
	if name, err := filepath.Rel(s.Copied(), path); err == nil && s.Copied() != "" && filepath.IsLocal(name) {
		return s.beforeCopying(path)
	}
	for _, root := range []string{s.tree.dir, s.runner.tree.dir, s.runner.tree.source} {
		if name, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(name) {
			return name
		}
	}
	return path
}

// steady takes the private folder's random name out of a text, so that one error reads the same in every run.
func (s *Session) steady(text string) string {
	if !strings.Contains(text, s.runner.Private) && !strings.Contains(text, workFolder) {
		return text
	}
	for path, name := range s.shownAs {
		text = strings.ReplaceAll(text, path, name)
	}
	tree := s.runner.tree
	return strings.NewReplacer(s.data, ".terraform", s.private+"/", "", s.tree.dir, tree.source, tree.dir, tree.source).Replace(text)
}

// withoutState cuts text where a state may begin. The tool prints one when it can save it nowhere.
func withoutState(text string) string {
	end := len(text)
	for _, field := range []string{`"terraform_version"`, `"lineage"`, `"encrypted_data"`} {
		if at := strings.Index(text, field); at >= 0 {
			end = min(end, at)
		}
	}
	return text[:end]
}
