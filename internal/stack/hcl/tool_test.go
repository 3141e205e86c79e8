package hcl_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// The evaluator is only of use where it says what the tool says.
func TestEvaluatorAgreesWithTheTool(t *testing.T) {
	expressions := []string{
		`local.all`, `terraform.workspace`, `basename(abspath(path.root))`, `path.module`, `dirname("a/b/c")`,
		`coalesce("", null, "x")`, `lookup({ a = 1 }, "b", "none")`, `lookup({ a = "one" }, "a")`, `length("été")`, `length({ a = 1 })`,
		`replace("a-b-c", "/-(.)/", "_$1")`, `replace("a/b", "/", "-")`, `try(local.absent[3], "fallback")`, `can(regex("^a", "b"))`,
		`format("%s-%03d", "n", 7)`, `join(",", [for k, v in merge({ b = 1 }, { a = 2 }) : "${k}=${v}"])`, `element(split("/", "a/b"), 3)`,
		`yamldecode(file("data.yml")).list[1]`, `base64decode(filebase64("data.yml"))`, `jsondecode("{\"n\": 12345678901234567890}").n`,
		`var.number == 2 ? "converted" : "text"`, `var.list[0]`, `join(",", toset(["b", "a", "b"]))`, `trimsuffix(lower("A.B"), ".b")`,
	}
	var ours, theirs strings.Builder
	for i, expression := range expressions {
		fmt.Fprintf(&ours, "e%d = %s\n", i, expression)
		fmt.Fprintf(&theirs, "e%d = tostring(%s), ", i, expression)
	}
	archive, variables := layers()
	variables = append(variables, "TF_VAR_number=2", `TF_VAR_list=["first"]`)
	archive += `-- more.tf --
variable "number" { type = number }
variable "list" { type = list(string) }
locals { absent = [] }
-- data.yml --
list: [a, b]
`
	s := discover(t, archive+"-- p.tf --\nprovider \"p\" {\n"+ours.String()+"}", variables...).Get(".")

	tool, err := testenv.Tool()
	check(t, err)
	environ, err := testenv.Environ(t.TempDir())
	check(t, err)
	console := exec.CommandContext(t.Context(), tool, "console", "-var-file="+s.VarFiles[0], fmt.Sprint("-var=v7=", s.Variables["v7"]))
	console.Dir, console.Env = write(t, archive), slices.Concat(environ, variables)
	console.Stdin = strings.NewReader("jsonencode({" + theirs.String() + "})\n")
	out, err := console.CombinedOutput()
	var encoded string
	if err != nil || json.Unmarshal(out, &encoded) != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var want map[string]string
	check(t, json.Unmarshal([]byte(encoded), &want))
	equal(t, s.Providers("p")["p"].Args, want)
}
