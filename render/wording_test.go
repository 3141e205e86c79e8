package render_test

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
	"gitlab.com/tofubot/tofubot/templates"
)

func captures(pattern string, text []byte) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		found = append(found, string(match[1]))
	}
	return found
}

func allTemplates() []byte {
	var all []byte
	for _, name := range must(fs.Glob(templates.Markdown, "*")) {
		all = append(all, must(templates.Markdown.ReadFile(name))...)
	}
	return all
}

var argumentNames = sync.OnceValue(func() []string {
	return slices.Compact(slices.Sorted(slices.Values(captures(`\.Args\.(\w+)`, allTemplates()))))
})

func TestEveryKindIsWordedSafely(t *testing.T) {
	kinds := openstack.Kinds()
	for _, file := range must(filepath.Glob("../internal/report/kinds*.go")) {
		for _, name := range captures(`Kind += "([^"]+)"`, must(os.ReadFile(file))) {
			kinds = append(kinds, report.Kind(name))
		}
	}
	if !slices.Contains(kinds, report.Deferred) || !slices.Contains(kinds, report.NoState) {
		t.Fatal("the kinds' files were not understood")
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			h := hostile{rand.New(rand.NewPCG(1, 1))}
			for range 10 {
				f := h.finding(kind)
				if sentence := render.Sentence(job, f); sentence == "" || strings.HasPrefix(sentence, "Finding `") {
					t.Fatal("no template in templates/*.md.tmpl words this kind, or it fails")
				}
				checkSafe(t, render.Reply(h.job(), f))
			}
		})
	}
}

// The file that is parsed last would win without a word.
func TestNoTemplateIsDefinedTwice(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range captures(`define "([^"]+)"`, allTemplates()) {
		if seen[name] {
			t.Error(name)
		}
		seen[name] = true
	}
}

func TestKindFromAnotherReleaseIsStillShown(t *testing.T) {
	f := report.Refuse("from-the-future", "stack", "net").Listing([]string{"a"}).Showing("one\ntwo\n")
	if got, want := render.Sentence(job, f), "Finding `from-the-future`: `stack=net`.\n  - a\n    one\n    two"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestCommandsNameOtherEnvironments(t *testing.T) {
	p := planOf(report.Stack{Changes: []report.Change{{Address: "a.b", Action: report.Create}}})
	p.Next.Step = report.MergeThenApply
	contains(t, render.PlanComment(p), "`/apply`")
	p.Default = false
	contains(t, render.PlanComment(p), "`/apply -e staging`")
	p.Environment = "west 2"
	contains(t, render.PlanComment(p), "`/apply -e \"west 2\"`")
}
