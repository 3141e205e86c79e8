package main

import (
	"os"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestCommandsThatNeedNoRepository(t *testing.T) {
	s := start(t)
	run := func(code int, line string, options ...sandbox.Option) sandbox.Result {
		return s.Terminal(t.TempDir(), append(options, sandbox.Args(strings.Fields(line)...))...).Want(code)
	}
	wantText(t, run(0, "--version").Stdout(), "tofubot version ")
	wantText(t, run(0, "completion bash").Stdout(), "__start_tofubot")
	schema, err := os.ReadFile("../../tofubot.schema.json")
	must(t, err)
	wantEqual(t, "the schema", run(0, "schema").Stdout(), string(schema))

	const plan = `{"format_version":"1.2","resource_changes":[{"address":"a.b","change":{"actions":["delete"],"before":{"id":"1"}}}]}`
	wantText(t, run(0, "render -", sandbox.Stdin(plan)).Stdout(), "1 to destroy", "`a.b`")
	run(1, "render -", sandbox.Stdin(plan[:40])).Want(1, "cut off")
	run(1, "render").Want(1, "name one file")
	run(1, "plna").Want(1, "Did you mean", "plan")
	run(1, "plan --auto-approve").Want(1, "see tofubot plan --help")
	run(1, "plan").Want(1, "git")
}

func TestEveryCommandHasAnExampleAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	must(t, err)
	for _, c := range rootCommand().Commands() {
		wantText(t, c.Example, "tofubot "+c.Name())
		wantText(t, string(manual), "`tofubot "+c.Name())
	}
}
