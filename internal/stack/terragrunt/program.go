// Package terragrunt finds a repository's units by asking Terragrunt, which runs the repository's code to answer.
package terragrunt

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

// ErrMissing is the error for a machine that lacks the program.
var ErrMissing = errors.New("the repository has terragrunt.hcl files, and terragrunt is not on the PATH. " +
	"In CI, give tofubot's component the input terragrunt: " + stack.TerragruntVersion + ", as tofubot init does, or use an image that has it. " +
	"Elsewhere, install it from https://github.com/gruntwork-io/terragrunt/releases or conda-forge. " +
	"If tofubot is not to plan those folders, list them under exclude in .tofubot.yml")

// Command is Terragrunt in a folder, with tool in the place of OpenTofu and Terraform. It prints only its plain messages.
func Command(ctx context.Context, dir, tool string, environ []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "terragrunt", args...)
	cmd.Dir, cmd.Env = dir, slices.Concat(environ, []string{
		"PWD=" + dir, "TG_WORKING_DIR=" + dir, "TG_TF_PATH=" + tool, "TG_NON_INTERACTIVE=true", "TG_NO_COLOR=true", "TG_NO_TIPS=true",
		"TG_LOG_LEVEL=error", "TG_LOG_CUSTOM_FORMAT=%msg", "TG_TF_FORWARD_STDOUT=true", "TG_NO_STACK_GENERATE=true",
		// tofubot keeps the provider cache, and must see which outputs are read.
		"TG_NO_AUTO_PROVIDER_CACHE_DIR=true", "TG_PROVIDER_CACHE=false", "TG_DEPENDENCY_FETCH_OUTPUT_FROM_STATE=false",
	})
	if errors.Is(cmd.Err, exec.ErrNotFound) {
		cmd.Err = ErrMissing
	}
	// Its hooks and run_cmd must end with it.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}
