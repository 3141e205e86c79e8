// Package job holds what all the parts of one run share: its variables, its log and its clients.
package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// Job is one run of a command. Its fields do not change.
type Job struct {
	Env config.Env
	// IsDefault is set where commands for this environment need no -e.
	IsDefault bool
	// Stop ends the tool's work: on a signal, or shortly before the runner's time-out.
	Stop           context.Context
	Secrets        *secret.Set
	Stdout, Stderr io.Writer
	// GitLab has the job's own token. PlanBot has the plan token, and is the same client in a plan job.
	// Either may be nil.
	GitLab, PlanBot *gitlab.Client

	// Together does some things at once, and returns the first of their errors. At most one may read threads.
	Together func(...func() error) error

	threads map[thread.Ref]*thread.Thread
}

// Logf writes a line to the log, with no secret in it.
func (j *Job) Logf(format string, args ...any) {
	fmt.Fprintln(j.Stderr, j.Secrets.Hide(fmt.Sprintf(format, args...)))
}

// Now is GitLab's time, which the times of comments and merges are compared with.
func (j *Job) Now() time.Time {
	if j.GitLab == nil {
		return time.Now()
	}
	return j.GitLab.Now()
}

// Failure puts an error into words for a comment.
func (j *Job) Failure(err error) report.Refusal {
	return report.Refuse(report.JobFailed).Showing(j.Secrets.Hide(err.Error()))
}

// Thread reads a thread once, until Forget is called.
func (j *Job) Thread(ctx context.Context, where thread.Ref) (*thread.Thread, error) {
	if t := j.threads[where]; t != nil {
		return t, nil
	}
	var self, planUser gitlab.User
	var notes []thread.Note
	if err := j.Together(
		func() (err error) { self, err = j.GitLab.Self(ctx); return err },
		func() (err error) { planUser, err = cmp.Or(j.PlanBot, j.GitLab).Self(ctx); return err },
		func() (err error) { notes, err = j.GitLab.Comments.List(ctx, where); return err },
	); err != nil {
		return nil, err
	}
	t, err := thread.New(notes, j.Env.Environment, self.ID, planUser.ID)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	if j.threads == nil {
		j.threads = map[thread.Ref]*thread.Thread{}
	}
	j.threads[where] = t
	return t, nil
}

// Forget has a thread read again the next time.
func (j *Job) Forget(where thread.Ref) { delete(j.threads, where) }

// Reread is Thread for one that may have changed.
func (j *Job) Reread(ctx context.Context, where thread.Ref) (*thread.Thread, error) {
	j.Forget(where)
	return j.Thread(ctx, where)
}
