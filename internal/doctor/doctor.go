// Package doctor holds the two commands that look after a project's settings: Check finds what is wrong, and Setup mends it.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend/places"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/setup"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/tofu"
	"gitlab.com/tofubot/tofubot/render"
)

// CheckOptions are those of bot.Doctor.
type CheckOptions struct {
	Server, Project string
	Live            bool
	Wait            time.Duration
}

// Check follows the chain from the tool to the cloud, and prints a fix for each failure.
func Check(ctx context.Context, t *Terminal, o CheckOptions) error {
	d := &doctor{checklist: checklist{Terminal: t}}
	d.checkTool(ctx)
	file, valid := d.checkConfig()
	d.checkGitLab(ctx, o, file)
	if valid {
		if tree, ok := d.checkStacks(ctx); ok {
			d.places = places.New(d.Env)
			defer d.places.Close()
			d.checkState(ctx, tree)
			d.checkOpenStack(ctx, tree)
		}
	}
	return d.verdict()
}

type doctor struct {
	checklist
	// project is empty where GitLab could not be asked.
	project setup.Project
	places  *places.Places
}

// checklist prints checks as they are made.
type checklist struct {
	*Terminal
	failed int
}

func (r *checklist) add(checks ...setup.Check) {
	for _, c := range checks {
		r.say("%s", c)
		if c.Status == setup.Failed {
			r.failed++
		}
	}
}

func (r *checklist) verdict() error {
	switch r.failed {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%d check failed; its fix is above", r.failed)
	}
	return fmt.Errorf("%d checks failed; their fixes are above", r.failed)
}

// failure splits an error of the form "cause; next step". otherwise is the fix for one that names none.
func failure(name string, err error, otherwise string) setup.Check {
	cause, next, _ := strings.Cut(err.Error(), "; ")
	if next == "" || strings.Contains(err.Error(), "\n") {
		return setup.Fail(name, err.Error(), otherwise)
	}
	return setup.Fail(name, cause, strings.ToUpper(next[:1])+next[1:]+".")
}

func (d *doctor) checkTool(ctx context.Context) {
	tool, err := tofu.Find(ctx, d.Env.Binary)
	if err != nil {
		d.add(failure("Tool", err, "Install OpenTofu, or set TOFUBOT_BINARY."))
		return
	}
	d.add(setup.CheckTool(tool.String(), tool.Version))
}

// checkConfig returns the defaults in place of a file with mistakes, so that GitLab can still be checked.
func (d *doctor) checkConfig() (file *config.File, valid bool) {
	file, err := config.Load(d.Disk.Repo.Root)
	if err == nil {
		_, err = file.For(d.Env.Environment)
	}
	if err != nil {
		d.add(failure("Config", err, "Correct "+config.FileName+". The stacks, their state and the cloud are checked after that."))
		file, _ = config.Parse(nil)
		return file, false
	}
	d.add(setup.Pass("Config", "valid; checking the environment "+d.Env.Environment))
	return file, true
}

func (d *doctor) checkStacks(ctx context.Context) (*checkout.Tree, bool) {
	const name = "Stacks"
	bucket, _ := d.project.Variable("TOFUBOT_STATE_BUCKET", d.Env.Environment, true)
	d.Env.StateBucket = cmp.Or(d.Env.StateBucket, bucket.Text())
	c, err := (&checkout.Reader{Repo: d.Disk.Repo, Files: d.Disk, Env: d.Env}).Here(ctx, "", "", nil)
	if err != nil {
		d.add(failure(name, err, "Correct the code, or depends_on in "+config.FileName+"."))
		return nil, false
	}
	d.maskStoredSecrets()

	var found []setup.Check
	for _, s := range c.Stacks.Stacks {
		s.Secrets(d.Secrets)
		name := "Stack " + s.Name
		for _, problem := range s.Broken {
			place := strings.TrimPrefix(fmt.Sprintf("%s:%d: ", problem.File, problem.Line), ":0: ")
			found = append(found, setup.Fail(name, place+problem.Summary, cmp.Or(problem.Detail, "Correct the code.")))
		}
		for _, f := range s.Findings {
			check := setup.Warn(name, render.Sentence(d.Byline, f), "")
			if f.Level == report.Blocking {
				check.Status = setup.Failed
			}
			found = append(found, check)
		}
		if s.Backend.Type == "local" && len(s.Broken) == 0 {
			found = append(found, setup.Fail(name, "its state would be a local file, so it is never applied in CI",
				"Set TOFUBOT_STATE_BUCKET, or state: gitlab in "+config.FileName+", or give it a remote backend."))
		}
	}
	if len(c.Stacks.Stacks) == 0 {
		found = append(found, setup.Fail(name, "no folder holds a root module", "Check include and exclude in "+config.FileName+", or list a folder under stacks."))
	} else if !slices.ContainsFunc(found, func(c setup.Check) bool { return c.Status == setup.Failed }) {
		d.add(setup.Pass(name, strings.Join(stack.Names(c.Stacks.Stacks), ", ")))
	}
	d.add(found...)
	return c, len(c.Stacks.Stacks) > 0
}
