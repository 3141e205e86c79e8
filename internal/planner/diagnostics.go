package planner

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

// maxDetail bounds a diagnostic's parts. A failed provisioner's quotes its output.
const maxDetail = 16 << 10

func hasError(diagnostics []report.Diagnostic) bool {
	return slices.ContainsFunc(diagnostics, func(d report.Diagnostic) bool { return d.Error })
}

func errorDiagnostics(err error) []report.Diagnostic {
	if err == nil {
		return nil
	}
	return []report.Diagnostic{{Error: true, Summary: err.Error()}}
}

func brokenDiagnostics(s *stack.Stack) []report.Diagnostic {
	broken := slices.Clone(s.Broken)
	for i := range broken {
		if tofu.IsVarFile(broken[i].File) {
			broken[i].Code = ""
		}
	}
	return broken
}

func maskDiagnostics(m *secret.Set, diagnostics []report.Diagnostic) []report.Diagnostic {
	masked := slices.Clone(diagnostics)
	for i := range masked {
		d := &masked[i]
		for _, part := range []*string{&d.Summary, &d.Detail, &d.Address, &d.File, &d.Code} {
			*part = printable(m, *part, maxDetail)
		}
	}
	return masked
}

var escapeSequence = regexp.MustCompile(`\x1b\[[0-9;?]*[ -/]*[@-~]`)

// printable masks a program's output, takes out what would steer a terminal or fold a job's log,
// and only then cuts it to about limit bytes: the half of a secret would not be recognised.
func printable(m *secret.Set, output string, limit int) string {
	masked := m.Hide(output)
	plain := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, escapeSequence.ReplaceAllString(masked, ""))
	if plain != masked {
		plain = m.Hide(plain)
	}
	if len(plain) <= limit {
		return plain
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes left out]\n%s", plain[:limit/2], len(plain)-limit, plain[len(plain)-limit/2:]), "")
}

// describe writes masked diagnostics for a log.
func describe(diagnostics []report.Diagnostic) string {
	var out strings.Builder
	for _, d := range diagnostics {
		severity, place := "Warning", d.File
		if d.Error {
			severity = "Error"
		}
		if d.Line > 0 {
			place = fmt.Sprintf("%s:%d", d.File, d.Line)
		}
		fmt.Fprintf(&out, "%s: %s\n", severity, d.Summary)
		for _, part := range []string{strings.TrimSpace(place + " " + d.Address), d.Code, d.Detail} {
			out.WriteString(indent(part))
		}
	}
	return out.String()
}

func indent(block string) string {
	if block = strings.TrimRight(block, "\n"); block == "" {
		return ""
	}
	return "  " + strings.ReplaceAll(block, "\n", "\n  ") + "\n"
}
