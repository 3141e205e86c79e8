package tofu

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// Hooks stands for an address in Applied.Output, for what Terragrunt printed.
const Hooks = "terragrunt.hcl"

// unitRun is one command of Terragrunt's.
type unitRun struct {
	*Session
	ctx context.Context
	// failed holds the errors of the last init or output, which say more than Terragrunt's.
	failed []report.Diagnostic
}

// runUnit has Terragrunt prepare the unit, and calls work where it would run the tool. It returns the errors
// that are not work's own.
func (s *Session) runUnit(ctx context.Context, args []string, work func(call) answer) (errs []report.Diagnostic) {
	if s.unit == nil {
		tool, err := s.findProgram(ctx)
		if err != nil {
			return failure(err)
		}
		s.tool, s.unit = tool, &unitState{stack: s.stack, environ: s.environ, initialised: map[string]initialised{}}
	}
	// Terragrunt copies lock files back, also those of the units that it reads.
	for _, dir := range append([]string{s.stack.Dir}, s.stack.Unit.DependsOn...) {
		if args[0] != "init" && args[0] != "providers" {
			defer s.tree.watch(filepath.Join(dir, LockFile))()
		}
	}
	r, worked := &unitRun{Session: s, ctx: ctx}, false
	var last answer
	err := s.throughTerragrunt(ctx, args[0], args, s.unit.environ, func(c call) answer {
		switch {
		case c.args[0] == args[0] && (args[0] != "init" && args[0] != "output" || r.isOwn(c)):
			worked, last = true, work(c)
			return last
		case c.args[0] == "init":
			return r.init(c)
		}
		return r.output(c)
	})
	switch {
	case worked && (err == nil || last.code != 0 || ctx.Err() != nil || wasSignalled(err)):
		return nil
	case !worked && len(r.failed) > 0:
		return r.failed
	case err == nil:
		return failure(fmt.Errorf("the unit's settings keep Terragrunt from running %s; see its exclude block", args[0]))
	}
	d := report.Diagnostic{Error: true, Summary: "Terragrunt failed: " + err.Error(), File: filepath.Join(s.stack.Dir, "terragrunt.hcl")}
	if d.Detail = strings.TrimSpace(s.TakePrinted()); !worked && len(s.unit.outputs) > 0 && (strings.Contains(d.Detail, "no outputs") || strings.Contains(d.Detail, "Unsupported attribute")) {
		d.Summary = report.LacksOutput
	}
	if !worked {
		d.Detail = s.stack.Unit.WithoutValues(d.Detail)
	}
	return []report.Diagnostic{d}
}

// unitState is what lasts from a unit's plan to its apply.
type unitState struct {
	// stack and environ are as they were before Terragrunt ran.
	stack       *stack.Stack
	environ     map[string]string
	initialised map[string]initialised
	// outputs are those of other units that Terragrunt has read, and sensitive the values of those that are marked.
	outputs   []stack.Outputs
	sensitive []any
}

// initialised is a folder that Terragrunt has run init in.
type initialised struct {
	state   stack.Address
	options string
}

// enter moves the session to where Terragrunt would run the tool, with its variables and its options.
func (s *Session) enter(c call, unit *unitState) {
	s.Dir, s.data, s.environ = c.dir, filepath.Join(c.dir, dataFolder), maps.Clone(c.environ)
	if name := "TF_CLI_ARGS_" + c.args[0]; len(c.args) > 1 {
		s.environ[name] += " " + text.ShellWords(c.args[1:]...)
	}
	if before, found := unit.initialised[c.dir]; found && c.args[0] != "init" {
		s.environ["TF_CLI_ARGS_init"] = before.options
	}
}

// aside is a session for a call that may be about another unit.
func (r *unitRun) aside(c call) (*Session, error) {
	other, err := r.runner.newSession(r.unit.stack)
	other.tool, other.tree = r.tool, r.tree
	other.enter(c, r.unit)
	found := other.reread()
	other.stack = &stack.Stack{Name: found.Name, Dir: found.Dir, Backend: found.Backend, Needs: cmp.Or(found.Needs, found.Backend.String())}
	return other, err
}

func (r *unitRun) isOwn(c call) bool {
	other, err := r.aside(c)
	return err == nil && other.stack.Backend.Address() == r.unit.stack.Backend.Address()
}

func (r *unitRun) init(c call) answer {
	other, err := r.aside(c)
	state := other.stack.Backend.Address()
	r.unit.initialised[c.dir] = initialised{state, other.Getenv("TF_CLI_ARGS_init")}
	switch {
	case err != nil:
		r.failed = failure(err)
	case state == r.unit.stack.Backend.Address() && !slices.Contains(c.args, "-get=false"):
		r.enter(c, r.unit)
		// A hook may yet write what the plan needs.
		r.stack = r.unit.stack.As(r.reread())
		r.stack.Broken = nil
		r.failed = r.checkedInit(r.ctx)
	default:
		// A workspace that does not exist has no outputs, and only its own apply makes it.
		other.stack.Workspace = r.stack.Workspace
		other.newWorkspace = other.lacksWorkspace(r.ctx)
		r.failed = other.init(r.ctx)
	}
	return answerOf(r.failed)
}

func (r *unitRun) output(c call) answer {
	other, err := r.aside(call{c.dir, c.args[:1], c.environ})
	var printed []byte
	out := newStream(nil)
	if other.stack.Workspace = r.stack.Workspace; err == nil && other.lacksWorkspace(r.ctx) {
		printed = []byte("{}")
	} else if err == nil {
		printed, err = other.output(r.ctx, out, c.args...)
	}
	if r.failed = other.diagnostics("output", out, err); err != nil {
		return answerOf(r.failed)
	}
	var outputs map[string]struct {
		Sensitive bool
		Value     any
	}
	// A wrapper may print something first.
	decoder := json.NewDecoder(bytes.NewReader(printed[max(bytes.Index(append([]byte("\n"), printed...), []byte("\n{")), 0):]))
	if decoder.UseNumber(); decoder.Decode(&outputs) == nil && c.dir != r.Dir {
		read := stack.Outputs{State: other.stack.Backend.Address(), Values: map[string]any{}}
		for name, output := range outputs {
			if read.Values[name] = output.Value; output.Sensitive {
				r.unit.sensitive = append(r.unit.sensitive, output.Value)
			}
		}
		r.unit.outputs = append(r.unit.outputs, read)
	}
	return answer{stdout: printed}
}

// answerOf gives Terragrunt the errors that its errors block and its hooks look for.
func answerOf(diagnostics []report.Diagnostic) (a answer) {
	for _, d := range diagnostics {
		if d.Error {
			a.code, a.stderr = 1, a.stderr+"Error: "+d.Summary+"\n"+d.Detail+"\n"
		}
	}
	return a
}

// settle readies the session for the call that Terragrunt was started for.
func (s *Session) settle(ctx context.Context, c call) []report.Diagnostic {
	s.enter(c, s.unit)
	s.stack = s.unit.stack.As(s.reread())
	if _, found := s.unit.initialised[c.dir]; !found {
		return s.checkedInit(ctx)
	}
	return append(s.Ready(ctx), refuseOptions(config.CheckToolOptions(s.Getenv))...)
}

func (s *Session) planUnit(ctx context.Context) (document Document, diagnostics []report.Diagnostic) {
	args := []string{"plan"}
	if s.stack.Destroy {
		args = append(args, "-destroy") // for prevent_destroy
	}
	errs := s.runUnit(ctx, args, func(c call) answer {
		if s.stack.Destroy {
			c.args = slices.DeleteFunc(c.args, func(arg string) bool { return arg == "-destroy" })
		}
		if document, diagnostics = "", s.settle(ctx, c); len(diagnostics) == 0 {
			document, diagnostics = s.plan(ctx)
		}
		return answerOf(diagnostics)
	})
	return document, append(diagnostics, errs...)
}

func (s *Session) applyUnit(ctx context.Context, o ApplyOptions) (a Applied) {
	tried := false
	errs := s.runUnit(ctx, []string{"apply", s.file(planFile)}, func(c call) answer {
		if !tried {
			planned := s.environ
			c.args = slices.DeleteFunc(c.args, func(arg string) bool { return arg == s.file(planFile) })
			// The credentials are the fresh ones, and the variables the plan's.
			s.enter(c, s.unit)
			maps.DeleteFunc(s.environ, func(name, _ string) bool { return strings.HasPrefix(name, "TF_VAR_") })
			for name, value := range planned {
				if strings.HasPrefix(name, "TF_VAR_") || name == "TF_CLI_ARGS_plan" {
					s.environ[name] = value
				}
			}
			if _, err := config.ToolOptions(s.Getenv, "apply"); err != nil {
				a.Diagnostics = refuseOptions(err)
			} else {
				a = s.apply(ctx, o)
			}
		}
		// An apply's errors may hold new secrets, and it must not be tried again.
		if tried = true; !a.OK {
			return answer{code: 1}
		}
		return answer{}
	})
	a.Diagnostics, a.OK = append(a.Diagnostics, errs...), a.OK && len(errs) == 0
	a.Interrupted = a.Interrupted || !a.OK && ctx.Err() != nil
	if printed := s.TakePrinted(); printed != "" && a.Output != nil {
		a.Output[Hooks] = bytes.NewBufferString(printed)
	}
	return a
}

func (s *Session) execUnit(ctx context.Context, args []string) (exitCode int, diagnostics []report.Diagnostic) {
	if len(args) == 0 {
		return s.exec(ctx, args)
	}
	// The operator's paths are from the unit's folder, and the tool runs in a copy.
	args = slices.Clone(args)
	for i, arg := range args {
		if info, err := os.Stat(filepath.Join(s.Dir, arg)); i > 0 && err == nil && !info.IsDir() && !filepath.IsAbs(arg) {
			args[i] = filepath.Join(s.Dir, arg)
		}
	}
	errs := s.runUnit(ctx, args, func(c call) answer {
		s.enter(call{c.dir, c.args[:1], c.environ}, s.unit)
		s.stack = s.unit.stack.As(s.reread())
		if args[0] == "init" { // its options say where the state is
			s.stack.Broken = nil
		}
		exitCode, diagnostics = s.exec(ctx, c.args)
		return answer{code: exitCode}
	})
	if errs = append(errs, failure(s.keep())...); len(errs) > 0 {
		exitCode = cmp.Or(exitCode, 1)
	}
	return exitCode, append(diagnostics, errs...)
}

// Upstream returns the outputs of other units that Terragrunt has read, and the values of the sensitive ones.
func (s *Session) Upstream() (read []stack.Outputs, sensitive []any) {
	if s.unit == nil {
		return nil, nil
	}
	return s.unit.outputs, s.unit.sensitive
}

// Copied is the folder that Terragrunt has copied the unit's source to, or "". Its name differs with the checkout's.
func (s *Session) Copied() string {
	below, found := strings.CutPrefix(s.Dir, s.downloadFolder()+"/")
	if parts := strings.Split(below, "/"); found && len(parts) >= 2 {
		return filepath.Join(s.downloadFolder(), parts[0], parts[1])
	}
	return ""
}

// beforeCopying names a file of that folder as the repository has it, or else from the module's folder.
func (s *Session) beforeCopying(file string) string {
	name, _ := filepath.Rel(s.Dir, file) // both are absolute
	for _, dir := range []string{s.stack.Dir, s.stack.Unit.Source} {
		if _, err := os.Stat(filepath.Join(s.tree.dir, dir, name)); err == nil && dir != "" {
			return filepath.Join(dir, name)
		}
	}
	return name
}
