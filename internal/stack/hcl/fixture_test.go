package hcl_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
)

// write unpacks a txtar archive into a new repository. "a -> b" names a symlink, and "../ci/" is outside.
func write(t testing.TB, archive string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	root = filepath.Join(root, "repo")
	for _, file := range txtar.Parse([]byte(archive)).Files {
		name, target, isLink := strings.Cut(file.Name, " -> ")
		name = filepath.Join(root, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o700))
		if isLink {
			check(t, os.Symlink(target, name))
		} else {
			check(t, os.WriteFile(name, file.Data, 0o600))
		}
	}
	return root
}

// options reads the settings file, and takes the job's variables as NAME=value. $CI is the folder ../ci.
func options(t testing.TB, root string, variables ...string) stack.Options {
	t.Helper()
	environ := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		environ[name] = strings.Replace(value, "$CI", filepath.Join(root, "../ci"), 1)
	}
	o := stack.Options{
		Environment: cmp.Or(environ["TOFUBOT_ENVIRONMENT"], "staging"), Bucket: environ["TOFUBOT_STATE_BUCKET"],
		Tool: stack.Tool{Terraform: environ["TOFUBOT_BINARY"] == "terraform"}, Getenv: func(name string) string { return environ[name] },
	}
	var err error
	o.Config, err = config.Load(root)
	check(t, err)
	o.Settings, err = o.Config.For(o.Environment)
	check(t, err)
	return o
}

func discoverAt(t testing.TB, root string, variables ...string) *stack.Set {
	t.Helper()
	set, err := hcl.Discover(root, options(t, root, variables...))
	check(t, err)
	return set
}

func discover(t testing.TB, archive string, variables ...string) *stack.Set {
	t.Helper()
	return discoverAt(t, write(t, archive), variables...)
}

func paths(set *stack.Set) string {
	var all []string
	for _, s := range set.Stacks {
		all = append(all, s.Name)
	}
	return strings.Join(all, ",")
}

// affects checks, for each file, which stacks it affects.
func affects(t *testing.T, set *stack.Set, want map[string]string) {
	t.Helper()
	for file, stacks := range want {
		affected := set.Affected([]string{file})
		if got := strings.Join(slices.Sorted(maps.Keys(affected)), ","); got != stacks {
			t.Errorf("%s affects %q, want %q", file, got, stacks)
		}
	}
}

func broken(s *stack.Stack) string {
	var all []string
	for _, d := range s.Broken {
		all = append(all, fmt.Sprintf("%s:%d: %s: %s", d.File, d.Line, d.Summary, d.Detail))
	}
	return strings.Join(all, "\n")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func contains(t testing.TB, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q lacks %q", got, want)
	}
}
