package bot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
)

// ErrDrift is what Drift returns when every check ran and a stack differs from the code.
var ErrDrift = errors.New("drift found")

// DriftOptions are the options of Drift.
type DriftOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
	// Publish reports what the pipeline's parallel jobs found, and plans nothing.
	Publish bool
}

// Drift plans every stack of the environment's branch, prints what has drifted, and keeps the issues
// about it true. Outside CI it plans the working tree, and keeps issues only if TOFUBOT_TOKEN is set.
func Drift(ctx context.Context, o DriftOptions) error {
	return runJob(ctx, o.Dir, o.Stdout, o.Stderr, func(ctx context.Context, j *job) (err error) {
		if j.env.InCI() || j.env.Token != "" {
			if err := j.env.Require("TOFUBOT_TOKEN", "CI_API_V4_URL", "CI_PROJECT_ID"); err != nil {
				return err
			}
			if j.gitlab, err = j.client(j.env.Token, "TOFUBOT_TOKEN"); err != nil {
				return err
			}
		}
		in := inspection{Settings: config.Defaults().Drift, Default: true}
		if o.Publish {
			err = j.joinDriftShards(&in)
		} else {
			j.findToolEarly(ctx)
			err = j.inspect(ctx, &in)
		}
		if err != nil {
			in.Findings = append(in.Findings, j.failure(err))
		}
		if j.sharded() && !o.Publish {
			return errors.Join(err, writeShard(j, "drift", in))
		}
		return j.publishDrift(ctx, in)
	})
}

// inspection is what a drift check found.
type inspection struct {
	Commit   string
	Settings config.Drift
	Default  bool
	// Confidential is set if the report is for the issues alone, and not for the log.
	Confidential bool
	Checks       []drift.Check
	// Findings are failures of the whole run. With any, a stack that has no check may still exist.
	Findings []report.Finding
	Expected []string
}

func (j *job) joinDriftShards(in *inspection) error {
	parts, missing, err := readShards[inspection](j, "drift")
	for _, part := range parts {
		if part.Commit != "" {
			in.Commit, in.Settings, j.isDefault = part.Commit, part.Settings, part.Default
		}
		in.Checks, in.Findings = append(in.Checks, part.Checks...), append(in.Findings, part.Findings...)
		in.Expected, in.Confidential = append(in.Expected, part.Expected...), in.Confidential || part.Confidential
	}
	in.Checks = gather(in.Expected, in.Checks, func(c drift.Check) string { return c.Stack.Path },
		func(path string) drift.Check { return drift.Check{Stack: unreported(path)} })
	in.Findings = distinct(append(missing, in.Findings...))
	return err
}

// publishDrift prints the report, keeps the issues, and returns the verdict.
func (j *job) publishDrift(ctx context.Context, in inspection) error {
	drift.DropOwned(in.Checks)
	t := &tracker{job: j, settings: in.Settings, commit: in.Commit}
	subjects, failed := t.subjects(in)
	var pages []string
	for _, s := range subjects {
		if s.fingerprint != "" {
			title, body := s.page(time.Time{})
			pages = append(pages, "# "+title+"\n\n"+body+"\n")
		}
	}
	reasons := "in the issue"
	if !in.Confidential {
		reasons = "above"
		fmt.Fprint(j.stdout, strings.Join(pages, "\n"))
	}
	var errs []error
	if j.env.InCI() {
		var stacks []report.Stack
		for _, c := range in.Checks {
			stacks = append(stacks, c.Stack)
		}
		errs = append(errs, j.writeOutput(planFile, []byte(render.PlanFile(render.Plan{Job: j.byline(in.Commit), Stacks: stacks, Findings: in.Findings}))))
	}
	drifted, err := j.keepIssues(ctx, in, subjects)
	if errs = append(errs, err); failed {
		errs = append(errs, errors.New("not every stack could be checked; the reasons are "+reasons))
	}
	if err := errors.Join(errs...); err != nil || drifted == 0 {
		if err == nil && len(pages) == 0 {
			j.logf("No drift in %s.", j.env.Environment)
		}
		return err
	}
	return fmt.Errorf("%w in %d of %d stacks", ErrDrift, drifted, len(in.Checks))
}

// subjects says what each checked stack's issue should be, and last what the one about failures should be.
func (t *tracker) subjects(in inspection) (subjects []subject, anyFailed bool) {
	var failed []report.Stack
	for _, c := range in.Checks {
		switch {
		case c.Busy:
			t.logf("%s is held or being applied, so it was not judged.", c.Stack.Path)
		case c.Failed():
			failed = append(failed, c.Stack)
		default:
			subjects = append(subjects, t.subjectOf(c))
		}
	}
	failures := subject{
		kind: report.FailuresMarker, fingerprint: drift.FailuresFingerprint(failed, in.Findings), changed: report.ChecksChanged, gone: report.ChecksRecovered,
		page: func(time.Time) (string, string) {
			return render.FailuresIssue(t.byline(in.Commit), failed, in.Findings)
		},
	}
	return append(subjects, failures), failures.fingerprint != ""
}

// keepIssues returns how many stacks have drift that is not muted.
func (j *job) keepIssues(ctx context.Context, in inspection, subjects []subject) (drifted int, err error) {
	var t *tracker
	if j.gitlab != nil {
		if t, err = j.openTracker(ctx, in.Settings, in.Commit); err != nil {
			return 0, err
		}
		for _, stack := range slices.Sorted(maps.Keys(t.issues)) {
			checked := slices.ContainsFunc(in.Checks, func(c drift.Check) bool { return c.Stack.Path == stack })
			if stack != "" && !checked && len(in.Findings) == 0 {
				subjects = append(subjects, subject{kind: report.DriftMarker, stack: stack, gone: report.DriftStackGone})
			}
		}
	}
	// One at a time: the client then waits out GitLab's rate limits.
	for _, s := range subjects {
		quiet := false
		if t != nil {
			step, keepErr := t.keep(ctx, s)
			quiet, err = step == drift.Leave && t.muted(s.stack), errors.Join(err, keepErr)
		}
		if s.kind == report.DriftMarker && s.fingerprint != "" && !quiet {
			drifted++
		}
	}
	return drifted, err
}
