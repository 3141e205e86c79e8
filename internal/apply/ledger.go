package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/state"
)

var errOvertaken = errors.New("another job worked on this stack in the meantime; jobs that can apply must share one resource group")

// undisturbed checks that the facts which admitted the target still hold.
func undisturbed(l *state.Ledger, t Target) error {
	if e := l.Stacks[t.Stack.Path]; e.Attempt.ID != t.Entry.Attempt.ID || e.Attempt.Status != t.Entry.Attempt.Status || e.Hold != t.Entry.Hold {
		return errOvertaken
	}
	return nil
}

func (r *run) attempt(t Target, o report.Outcome) state.Attempt {
	return state.Attempt{ID: o.ID, Status: o.Status, Job: r.Env.JobID, JobURL: r.Env.JobURL, At: r.Now().UTC(), Threads: t.Threads, Inputs: t.Inputs}
}

// begin writes down, before the tool starts, all that must be known if this job is killed.
func (r *run) begin(ctx context.Context, t Target, o report.Outcome, secrets secret.Places) error {
	return r.Book.Update(ctx, func(l *state.Ledger) error {
		if err := undisturbed(l, t); err != nil {
			return err
		}
		l.Handle(r.Origin.Command)
		l.Edit(t.Stack.Path, func(e *state.Entry) {
			e.Attempt, e.Inputs, e.Secrets = r.attempt(t, o), "", e.Secrets.With(secrets)
			e.Bucket, e.Key = t.Stack.Backend.Bucket, t.Stack.Backend.Key
			if r.Unmerged != 0 {
				e.Hold, e.Commit = state.Hold{MergeRequest: r.Unmerged}, cmp.Or(e.Commit, r.Base)
			}
		})
		for _, s := range r.Stacks.Stacks {
			if _, known := l.Stacks[s.Path]; known && slices.Contains(s.DependsOn, t.Stack.Path) {
				l.Edit(s.Path, func(e *state.Entry) {
					e.Recheck = state.Recheck{Upstream: t.Stack.Path, Threads: state.JoinThreads(e.Recheck.Threads, t.Threads)}
				})
			}
		}
		return nil
	})
}

// finish writes down how an attempt ended. If that fails, the attempt stays unfinished, which is safe.
func (r *run) finish(ctx context.Context, t Target, attemptID string, o *report.Outcome, lost loss, secrets secret.Places) {
	err := r.Book.Update(ctx, func(l *state.Ledger) error {
		if l.Stacks[t.Stack.Path].Attempt.ID != attemptID {
			return nil
		}
		l.Edit(t.Stack.Path, func(e *state.Entry) {
			if secrets != nil && lost == (loss{}) {
				e.Secrets = secrets
			}
			switch e.Attempt = r.attempt(t, *o); o.Status {
			case report.Applied:
				r.settle(e, t)
			case report.Failed:
				e.Spent, e.Rescue = e.Attempt.At, lost.rescue
				if lost.died {
					e.Attempt.Status = report.Started
				}
			default:
				e.Inputs, e.Hold, e.Bucket, e.Key = t.Entry.Inputs, t.Entry.Hold, t.Entry.Bucket, t.Entry.Key
			}
		})
		if o.Status != report.Waiting {
			r.queue(l, t, *o)
		}
		return nil
	})
	if err != nil {
		o.Findings = append(o.Findings, report.Refuse(report.NotRecorded).Showing(r.Secrets.Hide(err.Error())))
	}
}

func (r *run) settle(e *state.Entry, t Target) {
	e.Bucket, e.Key, e.Commit, e.Inputs = t.Stack.Backend.Bucket, t.Stack.Backend.Key, r.Base, t.Inputs
	e.Hold, e.Recheck, e.Spent, e.OldInputs = state.Hold{}, state.Recheck{}, time.Time{}, false
	if r.Unmerged != 0 {
		e.Hold = state.Hold{MergeRequest: r.Unmerged, Head: r.Origin.Commit}
	}
}

// queue keeps an outcome, without its diffs, until it has been posted.
func (r *run) queue(l *state.Ledger, t Target, o report.Outcome) {
	if len(t.Threads) == 0 {
		return
	}
	changes := slices.Clone(o.Plan.Changes)
	for i := range changes {
		changes[i].Lines, changes[i].Compared = nil, report.Compared{}
	}
	o.Plan, o.Remainder = report.Stack{Path: o.Plan.Path, Changes: changes}, nil
	l.Untold = append(l.Untold, r.message(t, o))
}

// recordWaiting notes the refusals. Nothing depends on that, so a failure is only logged.
func (r *run) recordWaiting(ctx context.Context, messages []state.Message) {
	err := r.Book.Update(ctx, func(l *state.Ledger) error {
		for _, m := range messages {
			e, known := l.Stacks[m.Outcome.Plan.Path]
			if known && m.Outcome.Status == report.Waiting && !e.Unfinished() && e.Hold.MergeRequest == 0 && e.Attempt.ID != m.Outcome.ID {
				e.Attempt = r.attempt(Target{Threads: m.Threads}, m.Outcome)
				l.Stacks[m.Outcome.Plan.Path] = e
			}
		}
		return nil
	})
	if err != nil {
		r.Logf("The ledger does not show which stacks wait: %v", err)
	}
}
