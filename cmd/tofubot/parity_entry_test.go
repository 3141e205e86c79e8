package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	goversion "github.com/hashicorp/go-version"
	"github.com/rogpeppe/go-internal/txtar"

	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

// parityEntry is a small repository, its history and its environment.
type parityEntry struct {
	directives    map[string][]string
	commits       []files
	fileVariables map[string]string
}

var parityDirectives = []string{"quick", "needs", "env", "init", "variables", "workspace", "fails", "shows", "hides"}

func readParityEntry(t *testing.T, path string) parityEntry {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	e := parityEntry{directives: map[string][]string{}, commits: []files{{}}, fileVariables: map[string]string{}}
	for line := range strings.Lines(string(archive.Comment)) {
		switch name, rest, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case slices.Contains(parityDirectives, name):
			e.directives[name] = append(e.directives[name], rest)
		case name != "" && name != "#":
			t.Fatalf("%s: unknown directive %q", path, name)
		}
	}
	for _, file := range archive.Files {
		first, rest, _ := strings.Cut(file.Name, "/")
		if variable, ok := strings.CutPrefix(file.Name, "$"); ok {
			e.fileVariables[variable] = string(file.Data)
		} else if n, err := strconv.Atoi(first); err != nil {
			e.commits[0][file.Name] = string(file.Data)
		} else {
			for len(e.commits) < n {
				e.commits = append(e.commits, files{})
			}
			e.commits[n-1][rest] = string(file.Data)
		}
	}
	return e
}

func (e parityEntry) has(directive string) bool { return e.directives[directive] != nil }

func (e parityEntry) words(directive string) []string {
	return strings.Fields(strings.Join(e.directives[directive], " "))
}

func (e parityEntry) sets(variable string) bool {
	return slices.ContainsFunc(e.directives["env"], func(line string) bool { return strings.HasPrefix(line, variable+"=") })
}

var backendBlock = regexp.MustCompile(`backend"?:? [{"]`)

func (e parityEntry) hasBackend() bool {
	for name, content := range e.commits[0] {
		if strings.HasPrefix(name, "app/") && backendBlock.MatchString(content) {
			return true
		}
	}
	return false
}

func testTool(t *testing.T) *tofu.Tool {
	t.Helper()
	path, err := testenv.Tool()
	if err != nil {
		t.Fatal(err)
	}
	tool, err := tofu.Find(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

// toolIsOneOf takes names such as "tofu" and "terraform>=1.10". With none, any tool will do.
func toolIsOneOf(t *testing.T, wanted ...string) bool {
	t.Helper()
	tool := testTool(t)
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(one string) bool {
		name, least, bounded := strings.Cut(one, ">=")
		return (name == "tofu") == tool.OpenTofu &&
			(!bounded || goversion.Must(goversion.NewVersion(tool.Version)).GreaterThanOrEqual(goversion.Must(goversion.NewVersion(least))))
	})
}

func providerMirror(t *testing.T) string {
	t.Helper()
	mirror, err := testenv.Mirror()
	if err != nil {
		t.Fatal(err)
	}
	return mirror
}
