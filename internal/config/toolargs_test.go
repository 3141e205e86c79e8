package config_test

import (
	"fmt"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/config"
)

func toolOptions(command, own, general string) (string, error) {
	variables := map[string]string{"TF_CLI_ARGS_" + command: own, "TF_CLI_ARGS": general}
	options, err := config.ToolOptions(func(name string) string { return variables[name] }, command)
	return fmt.Sprint(options), err
}

func TestToolOptionsAreReadAsTheToolReadsThem(t *testing.T) {
	for _, c := range []struct{ command, own, general, want string }{
		{"plan", "", "", "[]"},
		{"plan", `-var 'a=b c' --var-file "x y"`, "-var=a=d", "[-var=a=b c -var-file=x y -var=a=d]"},
		{"plan", "-refresh=0\r\n-lock\n", "", "[-refresh=false -lock=true]"},
		{"plan", "-var-file -destroy", "", "[-var-file=-destroy]"},
		{"apply", "-auto-approve -input=false -parallelism 1", "-no-color -upgrade -destroy=false", "[-parallelism=1]"},
		{"init", `-backend-config=key=$HOME/é -backend=true`, "-parallelism=2", "[-backend-config=key=$HOME/é]"},
	} {
		got, err := toolOptions(c.command, c.own, c.general)
		check(t, err)
		equal(t, got, c.want)
	}
}

func TestToolOptionsThatCannotBeHonouredAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"-target=hunter2": "-target, which tofubot cannot honour", "--exclude hunter2": "-exclude", "-destroy": "set its destroy",
		"-refresh-only=T": "-refresh-only", "-out=hunter2": "-out", "-force-copy": "never migrates", "-input": "-input",
		"-backend=false": "-backend", "-help": "-help, which tofubot does not know", "-json-into=hunter2": "-json-into",
		"hunter2": "word 1", "-var a=b -- hunter2": "word 3", "–var=hunter2": "word 1", "-var a=b -Hunter2": "word 3", `-var "a=hunter2`: "quotes",
		"-parallelism=0": "above 0", "-parallelism=hunter2": "above 0", "-lock-timeout=30": "its unit", "-lock=hunter2": "true or false",
		"-var-file": "needs a value", "-var hunter2": "NAME=VALUE",
	} {
		for variable, lines := range map[string][2]string{"TF_CLI_ARGS_apply ": {line, ""}, "TF_CLI_ARGS ": {"", line}} {
			_, err := toolOptions("apply", lines[0], lines[1])
			says(t, err, variable, want)
			if strings.Contains(strings.ToLower(fmt.Sprint(err)), "hunter2") {
				t.Errorf("%s: the value shows in %v", line, err)
			}
		}
	}
}

func TestAnApplyGetsNoVariableThatItsPlanLacks(t *testing.T) {
	variables := map[string]string{"TF_CLI_ARGS": "-var=a=1", "TF_CLI_ARGS_plan": "-var-file x", "TF_CLI_ARGS_apply": "-var-file=x"}
	getenv := func(name string) string { return variables[name] }
	check(t, config.CheckToolOptions(getenv))
	variables["TF_CLI_ARGS_apply"] = "-var-file=y"
	says(t, config.CheckToolOptions(getenv), "TF_CLI_ARGS_apply holds a -var-file", "Put it in TF_CLI_ARGS_plan")
}
