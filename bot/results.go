package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
	"gitlab.com/tofubot/tofubot/render"
)

// delivery is one result comment: what one job has to tell one thread.
type delivery struct {
	origin state.Origin
	thread state.Thread
	jobURL string
}

// publishResults logs the outcomes, posts them and any that an earlier job could not, and returns an error
// if this job is to fail.
func (j *job) publishResults(ctx context.Context, r *request, messages []state.Message) error {
	outcomes := outcomesOf(messages)
	var errs []error
	var findings []report.Finding
	if len(outcomes) > 0 {
		// The log comes first: it has the result even if GitLab has gone away.
		j.logResult(r, messages)
		errs = append(errs, j.writeOutput(planFile, []byte(render.ResultFile(j.result(r.Origin, j.env.JobURL, outcomes)))))
		findings = j.afterUnmerged(ctx, r, outcomes)
	}
	earlier := slices.DeleteFunc(slices.Clone(r.book.Ledger().Untold), func(m state.Message) bool {
		return slices.ContainsFunc(outcomes, func(o report.Outcome) bool { return o.ID == m.Outcome.ID && o.JobURL == m.Outcome.JobURL })
	})
	all := slices.Concat(earlier, messages)
	announced, err := j.deliver(ctx, r, all, findings)
	errs = append(errs, err)
	if err := j.followUp(ctx, r, all, announced); err != nil {
		j.logf("The result stands, but issues and other merge requests could not all be updated: %v", err)
	}
	var failed []string
	for _, m := range all {
		if failing(m.Outcome) && (m.Outcome.Status != report.Waiting || announced[m.Outcome.ID] || j.concernsPipeline(ctx, r, m)) {
			failed = append(failed, m.Outcome.Plan.Path)
		}
	}
	if len(failed) > 0 {
		errs = append(errs, fmt.Errorf("not applied: %s; the result says why", strings.Join(slices.Compact(failed), ", ")))
	}
	return errors.Join(errs...)
}

// logResult prints the outcomes, but for those that go to a confidential issue.
func (j *job) logResult(r *request, messages []state.Message) {
	var open []report.Outcome
	for _, m := range messages {
		switch path := m.Outcome.Plan.Path; {
		case r.confidential && len(m.Threads) > 0 && onlyIssues(m.Threads):
			j.logf("%s: the result is in the confidential issue %s/%s/-/issues/%d", path, j.env.ServerURL, j.env.ProjectPath, m.Threads[0].IID)
		case r.confidential && opensIssue(m):
			j.logf("%s: the plan waits in a confidential issue.", path)
		default:
			open = append(open, m.Outcome)
		}
	}
	if len(open) > 0 {
		fmt.Fprintln(j.stdout, render.ResultComment(j.result(r.Origin, j.env.JobURL, open)))
	}
}

func outcomesOf(messages []state.Message) []report.Outcome {
	outcomes := make([]report.Outcome, len(messages))
	for i, m := range messages {
		outcomes[i] = m.Outcome
	}
	return outcomes
}

// failing reports whether an outcome is a failure or a refusal. A plan that waits by design is neither.
func failing(o report.Outcome) bool {
	refused := slices.ContainsFunc(o.Findings, func(f report.Finding) bool { return f.Level == report.Blocking })
	return refused || o.Status == report.Failed || o.Status == report.Waiting && !usable(o.Plan)
}

// concernsPipeline reports whether a refusal that was announced before is about this pipeline's own change.
// A stack that waits must not turn every later merge red.
func (j *job) concernsPipeline(ctx context.Context, r *request, m state.Message) bool {
	if r.Origin.Command != 0 || j.env.Source != "push" {
		return true
	}
	mr, err := j.mergedAs(ctx, j.env.Branch, j.env.Commit)
	return err != nil || mr.IID != 0 && slices.Contains(m.Threads, state.Thread{IID: mr.IID}) || mr.IID == 0 && len(m.Threads) == 0
}

func (j *job) result(origin state.Origin, jobURL string, outcomes []report.Outcome) render.Result {
	return render.Result{
		Job: j.bylineOf(jobURL, origin.Commit), Actor: origin.Actor, Outcomes: outcomes,
		Waits: len(j.freshRecord(origin, slices.DeleteFunc(slices.Clone(outcomes), needsMore)).Stacks) > 0,
	}
}

// needsMore reports whether a plain /apply would not do. The finding then says what would.
func needsMore(o report.Outcome) bool {
	kinds := []report.Kind{report.Protected, report.TooManyDestroyed, report.Unfinished, report.RescuePending, report.Locked, report.NotPromoted, report.Frozen}
	return slices.ContainsFunc(o.Findings, func(f report.Finding) bool { return slices.Contains(kinds, f.Kind) })
}

// freshRecord records the plans that a result shows and that an /apply could go on to apply.
func (j *job) freshRecord(origin state.Origin, outcomes []report.Outcome) *report.Record {
	var shown []report.Stack
	for _, o := range outcomes {
		if o.Status == report.Waiting && len(o.Plan.Changes) > 0 {
			shown = append(shown, o.Plan)
		} else if o.Remainder != nil {
			shown = append(shown, *o.Remainder)
		}
	}
	record := report.NewRecord(origin.Commit, j.now(), shown...)
	record.Fresh = true
	return record
}

// deliver posts each outcome where it is not told yet, and returns the ids of those it posted.
func (j *job) deliver(ctx context.Context, r *request, messages []state.Message, findings []report.Finding) (map[string]bool, error) {
	var order []delivery
	outcomes := map[delivery][]report.Outcome{}
	for _, m := range messages {
		for _, thread := range m.Threads {
			d := delivery{origin: m.Origin, thread: thread, jobURL: m.Outcome.JobURL}
			if outcomes[d] == nil {
				order = append(order, d)
			}
			outcomes[d] = append(outcomes[d], m.Outcome)
		}
	}
	announced, undelivered := map[string]bool{}, map[string]bool{}
	var errs []error
	for _, d := range order {
		var own []report.Finding
		if d.origin == r.Origin && d.thread == d.origin.Thread {
			own = findings
		}
		posted, err := j.postResult(ctx, d, outcomes[d], own)
		if err != nil && !errors.Is(err, gitlab.ErrNotFound) {
			errs = append(errs, fmt.Errorf("the result is not on %s yet; retry this job to post it: %w", gitlab.Thread(d.thread), err))
			for _, o := range outcomes[d] {
				undelivered[o.ID] = true
			}
		}
		for _, o := range posted {
			announced[o.ID] = true
		}
	}
	err := r.book.Update(ctx, func(l *state.Ledger) error {
		l.Untold = slices.DeleteFunc(l.Untold, func(m state.Message) bool {
			return !undelivered[m.Outcome.ID] && slices.ContainsFunc(messages, func(sent state.Message) bool { return sent.Outcome.ID == m.Outcome.ID })
		})
		return nil
	})
	if err != nil {
		j.logf("The ledger still lists results as not posted; the next job will see that they are: %v", err)
	}
	return announced, errors.Join(errs...)
}

func (j *job) postResult(ctx context.Context, d delivery, outcomes []report.Outcome, findings []report.Finding) ([]report.Outcome, error) {
	j.forget(d.thread)
	t, err := j.thread(ctx, d.thread)
	if err != nil {
		return nil, err
	}
	marker := report.Marker{Kind: report.ResultMarker, Outcomes: map[string]report.Told{}}
	discussion := ""
	if d.thread == d.origin.Thread {
		marker.Command, discussion = d.origin.Command, d.origin.Discussion
	}
	// A command is answered even if the answer is no news.
	if marker.Command == 0 || t.answer(marker.Command) != nil {
		outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o report.Outcome) bool { return t.told(j.env.Environment, o) })
	}
	if len(outcomes) == 0 {
		return nil, nil
	}
	for _, o := range outcomes {
		marker.Outcomes[o.Plan.Path] = report.Told{ID: o.ID, Status: o.Status}
		marker.Refused = marker.Refused || failing(o)
	}
	marker.Record = j.freshRecord(d.origin, outcomes)
	result := j.result(d.origin, d.jobURL, outcomes)
	result.Findings = findings
	return outcomes, j.say(ctx, d.thread, discussion, marker, render.ResultComment(result))
}

// told reports whether the thread has this outcome already.
func (t *thread) told(environment string, o report.Outcome) bool {
	path := o.Plan.Path
	if o.Status != report.Waiting {
		return t.latest(func(p post) bool {
			told := p.Outcomes[path]
			return p.trusted && told.ID == o.ID && told.Status.Good() == o.Status.Good()
		}) != nil
	}
	last := t.lastResult(environment, path)
	if last == nil || last.Record == nil {
		return false
	}
	// A failure's own comment shows the remainder, and so does the answer to a command.
	shown, ok := last.Record.Stacks[path]
	onlyWaits := !slices.ContainsFunc(o.Findings, func(f report.Finding) bool {
		return f.Kind != report.PartlyApplied && f.Kind != report.AwaitsCommand
	})
	// After an upgrade or a rotation the two plans cannot be compared, and that is no news.
	rekeyed := ok && o.Plan.Planned() && shown.Key != o.Plan.Key
	return last.Outcomes[path].ID == o.ID || rekeyed || ok && onlyWaits && o.Plan.Planned() && shown.Shows(o.Plan)
}
