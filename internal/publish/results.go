package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/apply"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/thread"
	"gitlab.com/tofubot/tofubot/render"
)

// Applied is what a job has done with a request.
type Applied struct {
	Tree     *checkout.Tree
	Ledger   *ledger.File
	Request  apply.Request
	Messages []ledger.Message
	// Confidential is set if what is only for a drift issue must stay out of the log.
	Confidential bool
	// Findings are for the thread that asked.
	Findings []report.Finding
}

// results publishes one Applied.
type results struct {
	*Publisher
	Applied
	// own is the thread of the command, or the merge request of this pipeline's push. It may be zero.
	own thread.Ref
}

// delivery is one result comment: what one job has to tell one thread.
type delivery struct {
	origin ledger.Origin
	thread thread.Ref
	jobURL string
}

// Results logs the outcomes, posts them and any that an earlier job could not, and returns an error if
// this job is to fail.
func (p *Publisher) Results(ctx context.Context, a Applied) error {
	r := &results{Publisher: p, Applied: a, own: a.Request.Origin.Thread}
	outcomes := outcomesOf(a.Messages)
	var errs []error
	if len(outcomes) > 0 {
		// The log comes first: it has the result even if GitLab has gone away.
		r.log()
		errs = append(errs, p.writePage(render.ResultFile(r.page(a.Request.Origin, p.Env.JobURL, outcomes))))
	}
	earlier := slices.DeleteFunc(slices.Clone(a.Ledger.Ledger().Outbox), func(m ledger.Message) bool {
		return slices.ContainsFunc(outcomes, func(o report.Outcome) bool { return o.ID == m.Outcome.ID && o.JobURL == m.Outcome.JobURL })
	})
	all := slices.Concat(earlier, a.Messages)
	failed, paused := r.undone(ctx, all)
	if a.Request.ShowOnly && a.Request.Origin.Command != 0 {
		paused = nil // a /plan has done all that it was asked
	}
	errs = append(errs, r.deliver(ctx, all))
	if err := r.followUp(ctx, all); err != nil {
		errs = append(errs, err)
	}
	return errors.Join(append(errs, applyVerdict(failed, paused))...)
}

// undone names the stacks that fail or pause this job, and has its own thread told of those that it would not hear of.
func (r *results) undone(ctx context.Context, messages []ledger.Message) (failed, paused []string) {
	isPush := r.Request.Origin.Command == 0 && r.Env.Source == "push"
	if isPush && slices.ContainsFunc(messages, func(m ledger.Message) bool { return m.Outcome.Fails() || m.Outcome.Paused() }) {
		iid, err := r.History.OwnMergeRequest(ctx)
		r.own, isPush = thread.Ref{IID: iid}, err == nil
	}
	failed, paused = undoneStacks(messages, func(m ledger.Message) bool {
		pushedDirectly := slices.ContainsFunc(r.target(m).Unapplied, ledger.Merge.Direct)
		return !isPush || slices.Contains(m.Threads, r.own) || r.own.IID == 0 && (pushedDirectly || len(m.Threads) == 0)
	})
	elsewhere := slices.DeleteFunc(slices.Clone(failed), func(name string) bool {
		return slices.ContainsFunc(messages, func(m ledger.Message) bool {
			return m.Outcome.Plan.Path == name && m.Outcome.Fails() && slices.Contains(m.Threads, r.own)
		})
	})
	if len(elsewhere) > 0 {
		r.Findings = append(r.Findings, report.Find(report.Warning, report.FailedElsewhere).Listing(elsewhere))
	}
	return failed, paused
}

// target is zero for an earlier job's message.
func (r *results) target(m ledger.Message) (t apply.Target) {
	if i := slices.IndexFunc(r.Request.Targets, func(t apply.Target) bool { return t.Stack.Name == m.Outcome.Plan.Path }); i >= 0 {
		t = r.Request.Targets[i]
	}
	return t
}

// log prints the outcomes, but for those that go to a confidential issue.
func (r *results) log() {
	var open []report.Outcome
	for _, m := range r.Messages {
		switch name := m.Outcome.Plan.Path; {
		case r.Confidential && len(m.Threads) > 0 && thread.OnlyIssues(m.Threads):
			r.Logf("%s: the result is in the confidential issue %s/%s/-/issues/%d", name, r.Env.ServerURL, r.Env.ProjectPath, m.Threads[0].IID)
		case r.Confidential && opensIssue(m):
			r.Logf("%s: the plan waits in a confidential issue.", name)
		default:
			open = append(open, m.Outcome)
		}
	}
	if len(open) > 0 {
		fmt.Fprintln(r.Stdout, render.ResultComment(r.page(r.Request.Origin, r.Env.JobURL, open)))
	}
}

func outcomesOf(messages []ledger.Message) []report.Outcome {
	outcomes := make([]report.Outcome, len(messages))
	for i, m := range messages {
		outcomes[i] = m.Outcome
	}
	return outcomes
}

func (r *results) page(origin ledger.Origin, jobURL string, outcomes []report.Outcome) render.Result {
	next := gate.Next(RulesOf(r.Tree.Settings).about(gate.Situation{Outcomes: outcomes, Open: r.Request.OpenMR != 0}))
	return render.Result{Job: r.bylineOf(jobURL, origin.Commit), Actor: origin.Actor, Outcomes: outcomes, Next: next}
}

// freshRecord records the plans that a result shows and that an /apply could go on to apply.
func (r *results) freshRecord(origin ledger.Origin, outcomes []report.Outcome) *report.Record {
	var shown []report.Stack
	for _, o := range outcomes {
		if o.Status == report.Waiting && (len(o.Plan.Changes) > 0 || o.Has(report.ChangesGone)) {
			shown = append(shown, o.Plan)
		} else if o.Remainder != nil {
			shown = append(shown, *o.Remainder)
		}
	}
	record := report.NewRecord(origin.Commit, r.Now(), shown...)
	record.Fresh = true
	return record
}

// deliver posts each outcome where it is not told yet.
func (r *results) deliver(ctx context.Context, messages []ledger.Message) error {
	var order []delivery
	outcomes := map[delivery][]report.Outcome{}
	var posted []string
	for _, m := range messages {
		for _, where := range m.Threads {
			d := delivery{origin: m.Origin, thread: where, jobURL: m.Outcome.JobURL}
			if outcomes[d] == nil {
				order = append(order, d)
			}
			outcomes[d] = append(outcomes[d], m.Outcome)
		}
		posted = append(posted, m.Outcome.ID)
	}
	var errs []error
	for _, d := range order {
		if err := r.post(ctx, d, outcomes[d]); err != nil && !errors.Is(err, gitlab.ErrNotFound) {
			errs = append(errs, fmt.Errorf("the result is not on %s yet; retry this job to post it: %w", d.thread, err))
			posted = slices.DeleteFunc(posted, func(id string) bool {
				return slices.ContainsFunc(outcomes[d], func(o report.Outcome) bool { return o.ID == id })
			})
		}
	}
	if err := r.Ledger.Update(ctx, func(l *ledger.Ledger) error {
		l.Posted(posted)
		return nil
	}); err != nil {
		r.Logf("The ledger still lists results as not posted; the next job will see that they are: %v", err)
	}
	return errors.Join(errs...)
}

func (r *results) post(ctx context.Context, d delivery, outcomes []report.Outcome) error {
	t, err := r.Reread(ctx, d.thread)
	if err != nil {
		return err
	}
	marker := report.Marker{Kind: report.ResultMarker, Outcomes: map[string]report.Told{}, BeforeMerge: d.thread == thread.Ref{IID: r.Request.OpenMR}}
	discussion := ""
	if d.thread == d.origin.Thread {
		discussion = d.origin.Discussion
		// What a killed job left to post may be only a part, so it is the answer only where a retry finds no more.
		if d.origin.Command == r.Request.Origin.Command && (d.jobURL == r.Env.JobURL || len(r.Messages) == 0) {
			marker.Command = d.origin.Command
		}
	}
	// A command is answered even if the answer is no news.
	if marker.Command == 0 || t.AnswerTo(marker.Command) != nil {
		if !d.thread.Issue && !marker.BeforeMerge && d.thread != d.origin.Thread {
			outcomes = t.Concerning(r.Env.Environment, d.thread.IID, outcomes)
		}
		if outcomes = t.News(r.Env.Environment, outcomes); len(outcomes) == 0 {
			return nil
		}
	}
	own := d.thread.IID
	if d.thread.Issue || marker.BeforeMerge {
		own = 0
	}
	outcomes = slices.Clone(outcomes)
	for i, o := range outcomes {
		told := report.Told{ID: o.ID, Status: o.Status, Targeted: o.Plan.Scope.Targets()}
		outcomes[i], told.Others = o.For(own)
		marker.Outcomes[o.Plan.Path], marker.Refused = told, marker.Refused || o.Fails()
		marker.Paused = marker.Paused || o.Paused() && !r.Request.ShowOnly
		if marker.Command != 0 && slices.ContainsFunc(o.Findings, func(f report.Finding) bool { return f.Kind == report.AwaitsApprovals && f.Level == report.Blocking }) {
			marker.Approver = d.origin.ActorID
		}
	}
	marker.Record = r.freshRecord(d.origin, outcomes)
	page := r.page(d.origin, d.jobURL, outcomes)
	if page.MergeRequest, page.OnIssue = own, d.thread.Issue; d.thread == r.own && d.jobURL == r.Env.JobURL {
		page.Findings = r.Findings
	}
	return r.postOnce(ctx, d.thread, discussion, marker, render.ResultComment(page))
}
