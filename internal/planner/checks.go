package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/text"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

const maxCheckShown = 4 << 10

var checkTimeout = 5 * time.Minute

// runChecks has each of the project's checks judge the plan.
func (p *Plan) runChecks(ctx context.Context, document tofu.Document) {
	checks := p.planner.options.Settings.Checks
	if len(checks) == 0 {
		return
	}
	dir, err := os.MkdirTemp(p.planner.runner.Private, "check-")
	if p.fail(errorDiagnostics(err)) {
		return
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "plan.json")
	data, err := document.Bytes()
	if p.fail(errorDiagnostics(err)) {
		return
	}
	for _, check := range checks {
		// It is written anew, so that one check cannot change what the next one sees.
		if p.fail(errorDiagnostics(os.WriteFile(path, data, 0o600))) {
			return
		}
		output, err := p.runCheck(ctx, check.Run, path)
		if err != nil && p.postpone(ctx) {
			return
		}
		name := cmp.Or(check.Name, check.Run)
		finding := report.Find(report.Note, report.CheckPassed, "name", name)
		if err != nil {
			finding = report.Refuse(report.CheckFailed, "name", name, "reason", err)
		}
		p.note(finding.Showing(strings.TrimSpace(printable(p.secrets, strings.ReplaceAll(output, path, "$PLAN_JSON"), maxCheckShown))))
	}
}

func (p *Plan) runCheck(ctx context.Context, command, planJSON string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var output text.Head
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command) // from the protected branch's settings
	cmd.Dir, cmd.Env = p.planner.options.ChecksDir, config.ChildEnviron("PLAN_JSON="+planJSON, "STACK="+p.Stack.Name, "STACK_DIR="+p.Stack.Dir)
	cmd.Stdout, cmd.Stderr = &output, &output
	// The time limit must end what the shell started too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	switch {
	case errors.Is(err, exec.ErrWaitDelay): // it passed, and left a process behind
		err = nil
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("no result after %s", checkTimeout)
	}
	return output.String(), err
}
