package apply

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/state"
)

func (r *run) message(t Target, o report.Outcome) state.Message {
	return state.Message{Origin: r.Origin, Threads: t.Threads, Outcome: o}
}

// outcome names itself by what it says, so that a job which finds the same again posts nothing.
func (r *run) outcome(t Target, status report.Status, plan report.Stack, findings ...report.Finding) report.Outcome {
	parts := []string{r.Env.Environment, plan.Path, string(status), t.Inputs, plan.Digest().String(), strconv.FormatInt(r.Origin.Command, 10)}
	for _, provider := range slices.Sorted(maps.Keys(plan.Providers)) {
		parts = append(parts, plan.Providers[provider])
	}
	for _, f := range append(plan.Blocking(), findings...) {
		parts = append(parts, string(f.Kind))
	}
	return report.Outcome{ID: report.ID(parts...), Status: status, Plan: plan, Findings: findings, JobURL: r.Env.JobURL}
}

func (r *run) waiting(t Target, plan report.Stack, why ...report.Finding) report.Outcome {
	return r.outcome(t, report.Waiting, plan, why...)
}

// failed is the outcome of an error that came before the tool was started.
func (r *run) failed(t Target, plan report.Stack, err error) report.Outcome {
	return r.waiting(t, plan, report.Refuse(report.NotBegun).Showing(r.Secrets.Hide(err.Error())))
}

// unchanged records that the stack matches the code without an apply.
func (r *run) unchanged(ctx context.Context, t Target, plan report.Stack, secrets secret.Places, findings ...report.Finding) report.Outcome {
	o := r.outcome(t, report.Unchanged, plan, findings...)
	if e := t.Entry; e.Unfinished() {
		// An empty plan of other code, such as a revert, says nothing of what that apply made.
		if e.Rescue != "" || e.Attempt.Inputs != t.Inputs {
			return r.waiting(t, plan, gate.Unfinished(t.Stack.Path, e, false)...)
		}
		// That job may have posted its result and only failed to record it.
		o.ID = e.Attempt.ID
		o.Findings = append(o.Findings, report.Find(report.Note, report.FinishedAfterAll, "job", e.Attempt.JobURL))
	}
	err := r.Book.Update(ctx, func(l *state.Ledger) error {
		if err := undisturbed(l, t); err != nil {
			return err
		}
		l.Edit(t.Stack.Path, func(e *state.Entry) {
			if e.Recheck = (state.Recheck{}); !t.Settled {
				e.Attempt = r.attempt(t, o)
			}
			if secrets != nil {
				e.Secrets = secrets
			}
			// An empty plan gives an open merge request no claim to the stack.
			if r.Unmerged == 0 || e.Hold.MergeRequest == r.Unmerged {
				r.settle(e, t)
			}
		})
		r.queue(l, t, o)
		return nil
	})
	if err != nil {
		return r.failed(t, plan, err)
	}
	return o
}
