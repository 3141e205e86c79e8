package bot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/setup"
	"gitlab.com/tofubot/tofubot/internal/text"
	"gitlab.com/tofubot/tofubot/internal/tofu"
	"gitlab.com/tofubot/tofubot/render"
)

// DoctorOptions are the options of Doctor.
type DoctorOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
	// Server and Project default to CI_SERVER_URL and CI_PROJECT_PATH, else to the remote origin's.
	Server, Project string
	// Live posts a comment, and waits for it to start a pipeline: for Wait, by default 30 seconds.
	Live bool
	Wait time.Duration
}

// Doctor checks the chain from the tool to the cloud, and prints a fix for each failure. It goes on
// after one where it can. GitLab is checked for all environments, the rest for TOFUBOT_ENVIRONMENT.
func Doctor(ctx context.Context, o DoctorOptions) error {
	return runJob(ctx, o.Dir, o.Stdout, o.Stderr, func(_ context.Context, j *job) error {
		ctx, d := j.stop, &doctor{doctorReport: doctorReport{job: j}}
		d.checkTool(ctx)
		file, valid := d.checkConfig()
		d.checkPipelineFile()
		d.checkGitLab(ctx, o, file)
		if valid {
			if c, ok := d.checkStacks(ctx); ok {
				d.checkState(ctx, c)
				d.checkOpenStack(ctx, c)
			}
		}
		return d.verdict()
	})
}

type doctor struct {
	doctorReport
	// project is empty where GitLab could not be asked.
	project setup.Project
}

// doctorReport prints checks as they are made.
type doctorReport struct {
	*job
	failed int
}

func (r *doctorReport) add(checks ...setup.Check) {
	for _, c := range checks {
		r.setupSay("%s", c)
		if c.Status == setup.Failed {
			r.failed++
		}
	}
}

func (r *doctorReport) verdict() error {
	switch r.failed {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%d check failed; its fix is above", r.failed)
	}
	return fmt.Errorf("%d checks failed; their fixes are above", r.failed)
}

// doctorFailure splits an error of the form "cause; next step". otherwise is the fix for one that names none.
func doctorFailure(name string, err error, otherwise string) setup.Check {
	cause, next, _ := strings.Cut(err.Error(), "; ")
	if next == "" || strings.Contains(err.Error(), "\n") {
		return setup.Fail(name, err.Error(), otherwise)
	}
	return setup.Fail(name, cause, strings.ToUpper(next[:1])+next[1:]+".")
}

func (d *doctor) checkTool(ctx context.Context) {
	tool, err := tofu.Find(ctx, d.env.Binary)
	if err != nil {
		d.add(doctorFailure("Tool", err, "Install OpenTofu, or set TOFUBOT_BINARY."))
		return
	}
	d.add(setup.CheckTool(tool.String(), tool.Version))
}

// checkConfig returns the defaults in place of a file with mistakes, so that GitLab can still be checked.
func (d *doctor) checkConfig() (file *config.File, valid bool) {
	file, err := config.Load(d.repo.Root)
	if err == nil {
		_, err = file.For(d.env.Environment)
	}
	if err != nil {
		d.add(doctorFailure("Config", err, "Correct "+config.FileName+". The stacks, their state and the cloud are checked after that."))
		file, _ = config.Parse(nil)
		return file, false
	}
	d.add(setup.Pass("Config", "valid; checking the environment "+d.env.Environment))
	return file, true
}

func (d *doctor) checkPipelineFile() {
	const name = ".gitlab-ci.yml"
	if content, _ := text.ReadFile(filepath.Join(d.repo.Root, name), 1<<20); strings.Contains(string(content), "tofubot") {
		d.add(setup.Pass(name, "it mentions tofubot"))
	} else {
		d.add(setup.Warn(name, "it is missing, or does not mention tofubot", "Add the lines that tofubot setup prints, unless another file includes the component."))
	}
}

func (d *doctor) checkStacks(ctx context.Context) (*checkout, bool) {
	const name = "Stacks"
	bucket, _ := d.project.Variable("TOFUBOT_STATE_BUCKET", d.env.Environment, true)
	d.env.StateBucket = cmp.Or(d.env.StateBucket, bucket.Text())
	c, err := d.read(ctx, "", "", nil)
	if err != nil {
		d.add(doctorFailure(name, err, "Correct the code, or depends_on in "+config.FileName+"."))
		return nil, false
	}
	d.maskStoredSecrets()

	var found []setup.Check
	for _, s := range c.stacks.Stacks {
		s.Secrets(d.secrets)
		name := "Stack " + s.Path
		for _, problem := range s.Broken {
			place := strings.TrimPrefix(fmt.Sprintf("%s:%d: ", problem.File, problem.Line), ":0: ")
			found = append(found, setup.Fail(name, place+problem.Summary, cmp.Or(problem.Detail, "Correct the code.")))
		}
		for _, f := range s.Findings {
			check := setup.Warn(name, render.Sentence(d.byline(""), f), "")
			if f.Level == report.Blocking {
				check.Status = setup.Failed
			}
			found = append(found, check)
		}
		if s.Backend.Type == "local" && len(s.Broken) == 0 {
			found = append(found, setup.Fail(name, "its state would be a local file, so it is never applied in CI",
				"Set TOFUBOT_STATE_BUCKET, or give it an S3 backend."))
		}
	}
	if len(c.stacks.Stacks) == 0 {
		found = append(found, setup.Fail(name, "no folder holds a root module", "Check include and exclude in "+config.FileName+", or list a folder under stacks."))
	} else if !slices.ContainsFunc(found, func(c setup.Check) bool { return c.Status == setup.Failed }) {
		d.add(setup.Pass(name, strings.Join(pathsOf(c.stacks.Stacks), ", ")))
	}
	d.add(found...)
	return c, len(c.stacks.Stacks) > 0
}
