package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/state"
	"gitlab.com/tofubot/tofubot/internal/tofu"
	"gitlab.com/tofubot/tofubot/render"
)

// job is one run of a command.
type job struct {
	env            config.Env
	repo           *git.Repo
	secrets        *secret.Set
	stores         state.Stores
	stdout, stderr io.Writer
	// stop ends the tool's work: on a signal, or shortly before the runner's time-out.
	stop context.Context
	// gitlab has the job's own token. planBot has the plan token, and is the same client in a plan job.
	gitlab, planBot *gitlab.Client
	// isDefault is set where commands for this environment need no -e.
	isDefault bool
	// threads and merges hold what GitLab has answered so far.
	threads map[state.Thread]*thread
	merges  map[string]gitlab.MergeRequest
}

// runJob gives work a context that no signal ends, so that it can always report, and masks its error.
func runJob(stop context.Context, dir string, stdout, stderr io.Writer, work func(context.Context, *job) error) error {
	ctx := context.WithoutCancel(stop)
	env, err := loadEnv(ctx)
	if err != nil {
		return err
	}
	if deadline, ok := env.Deadline(time.Now()); ok {
		var cancel context.CancelFunc
		stop, cancel = context.WithDeadline(stop, deadline)
		defer cancel()
	}
	j := &job{env: env, stop: stop, stdout: cmp.Or(stdout, io.Discard), stderr: cmp.Or(stderr, io.Discard), isDefault: true}
	j.threads, j.merges = map[state.Thread]*thread{}, map[string]gitlab.MergeRequest{}
	j.maskWith(config.Masking{})
	if j.repo, err = git.Open(ctx, cmp.Or(dir, env.ProjectDir, ".")); err == nil {
		if env.Environment == "" {
			j.env.Environment = defaultEnvironment(j.repo.Root)
		}
		err = work(ctx, j)
	}
	if err == nil || errors.Is(err, ErrDrift) {
		return err
	}
	return errors.New(j.secrets.Hide(err.Error()))
}

func (j *job) maskWith(m config.Masking) {
	rules := secret.Rules(m)
	j.secrets = secret.New(rules, append(secret.Credentials(os.Environ(), rules), openstack.Secrets(os.Getenv)...)...)
}

// findToolEarly asks the tool for its version while the job talks to GitLab and git. The answer is kept.
func (j *job) findToolEarly(ctx context.Context) {
	go func() { _, _ = tofu.Find(ctx, j.env.Binary) }()
}

func (j *job) logf(format string, args ...any) {
	fmt.Fprintln(j.stderr, j.secrets.Hide(fmt.Sprintf(format, args...)))
}

func (j *job) client(token, variable string) (*gitlab.Client, error) {
	return gitlab.New(gitlab.Options{URL: j.env.GitLabURL(), Token: token, TokenName: variable, Project: j.env.Project(), CAFile: j.env.CAFile})
}

// connectTrusted sets up a job that may apply, and makes sure that it is in a protected branch's pipeline.
func (j *job) connectTrusted() (err error) {
	if j.env.InCI() && (j.env.MergeRequest != 0 || !j.env.RefProtected) {
		return errors.New("this command runs only in a pipeline of a protected branch; protect the branch, and check the job's rules")
	}
	if err := j.env.Require("GITLAB_CI", "TOFUBOT_TOKEN", "TOFUBOT_PLAN_TOKEN", "CI_API_V4_URL", "CI_PROJECT_ID",
		"CI_COMMIT_SHA", "CI_COMMIT_BRANCH", "CI_DEFAULT_BRANCH", "CI_JOB_ID"); err != nil {
		return err
	}
	if j.planBot, err = j.client(j.env.PlanToken, "TOFUBOT_PLAN_TOKEN"); err == nil {
		j.gitlab, err = j.client(j.env.Token, "TOFUBOT_TOKEN")
	}
	return err
}

// now is GitLab's time, which the times of comments and merges are compared with.
func (j *job) now() time.Time {
	if j.gitlab == nil {
		return time.Now()
	}
	return j.gitlab.Now()
}

// byline names this job in what it posts.
func (j *job) byline(commit string) render.Job { return j.bylineOf(j.env.JobURL, commit) }

func (j *job) bylineOf(jobURL, commit string) render.Job {
	line := render.Job{Environment: j.env.Environment, Default: j.isDefault, Commit: commit, URL: jobURL, FromFile: !j.env.InCI()}
	if jobURL != "" {
		line.ArtifactURL = jobURL + "/artifacts/file/" + planFile
	}
	return line
}

// failure puts an error into words for a comment.
func (j *job) failure(err error) report.Refusal {
	return report.Refuse(report.JobFailed).Showing(j.secrets.Hide(err.Error()))
}
