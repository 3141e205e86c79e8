package bot

import (
	"context"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/apply"
	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
)

func (j *job) preparePlanOrApply(ctx context.Context, tip *checkout, o order) (action, []report.Finding, error) {
	if o.thread.Issue {
		if o.issue == nil || o.issue.Environment != j.env.Environment {
			return nil, nil, refuse(report.Refuse(report.NotHere, "command", o.Name))
		}
		return j.prepareAtTip(ctx, tip, o)
	}
	mr, err := j.gitlab.MergeRequest(ctx, o.thread.IID)
	switch branch := j.branch(tip.settings); {
	case err != nil:
		return nil, nil, err
	case mr.Target != branch:
		return nil, nil, refuse(report.Refuse(report.WrongTarget, "target", mr.Target, "branch", branch))
	case mr.State == "merged":
		return j.prepareAtTip(ctx, tip, o)
	case mr.State != "opened":
		return nil, nil, refuse(report.Refuse(report.Closed, "state", mr.State))
	}
	return j.prepareUnmerged(ctx, tip, o, mr)
}

// prepareAtTip is for a merged merge request or a drift issue, whose plans are of the branch's tip.
func (j *job) prepareAtTip(ctx context.Context, tip *checkout, o order) (action, []report.Finding, error) {
	r, err := j.requestFor(ctx, tip, tip, o.origin(tip.commit))
	if err != nil {
		return nil, nil, err
	}
	t, err := j.thread(ctx, o.thread)
	if err != nil {
		return nil, nil, err
	}
	records := t.records(j.env.Environment)
	if o.issue != nil && o.issue.Record != nil {
		records = append(records, *o.issue.Record)
	}
	var offered []string
	for _, s := range tip.stacks.Stacks {
		p := r.survey.stacks[s.Path]
		waitsHere := slices.Contains(p.entry.Recheck.Threads, o.thread) || shownIn(records, s.Path, "") ||
			!o.thread.Issue && slices.ContainsFunc(p.pending, func(l gate.Landing) bool { return l.MergeRequest == o.thread.IID })
		if p.due() && waitsHere || o.issue != nil && o.issue.Issue.Stack == s.Path {
			offered = append(offered, s.Path)
		}
	}
	r.ShowOnly = o.Name == command.Plan
	return j.ask(ctx, r, o, offered, "", records)
}

// shownIn reports whether a result showed a plan of the stack, for the head if one is given.
func shownIn(records []report.Record, path, head string) bool {
	return slices.ContainsFunc(records, func(r report.Record) bool {
		_, shown := r.Stacks[path]
		return shown && r.Fresh && (head == "" || r.Commit == head)
	})
}

// prepareUnmerged is for an open merge request. None of its code is run before every gate here has passed.
func (j *job) prepareUnmerged(ctx context.Context, tip *checkout, o order, mr gitlab.MergeRequest) (action, []report.Finding, error) {
	t, err := j.thread(ctx, o.thread)
	if err != nil {
		return nil, nil, err
	}
	if err := j.admitUnmerged(ctx, tip, o, mr, t); err != nil {
		return nil, nil, err
	}
	c, err := j.checkOutMerged(ctx, tip, mr)
	if err != nil {
		return nil, nil, err
	}
	facts, err := j.changeFacts(ctx, c, mr.IID)
	if err != nil {
		return nil, nil, err
	}
	if o.Name == command.Plan {
		return j.prepareReplan(ctx, c, o, mr, facts)
	}
	records := t.records(j.env.Environment)
	var offered []string
	for _, s := range c.stacks.Stacks {
		if slices.Contains(facts.stacks, s.Path) || shownIn(records, s.Path, mr.Head) {
			offered = append(offered, s.Path)
		}
	}
	r, err := j.requestFor(ctx, tip, c, o.origin(mr.Head))
	if err != nil {
		return nil, nil, err
	}
	r.Unmerged = mr.IID
	run, findings, err := j.ask(ctx, r, o, offered, mr.Head, records)
	r.mergeAfter = tip.settings.Apply.MergeAfter && r.covers(offered)
	return run, findings, err
}

func (j *job) admitUnmerged(ctx context.Context, tip *checkout, o order, mr gitlab.MergeRequest, t *thread) error {
	pushed, err := j.gitlab.LastPush(ctx, mr.IID)
	if err != nil {
		return err
	}
	rules := tip.settings.Apply
	facts := gate.OpenRequest{Author: mr.Author.ID, Fork: mr.Fork, Draft: mr.Draft, Head: mr.Head, PushedHead: pushed.Head, PushedAt: pushed.At}
	refusals := gate.MayRun(facts, o.note.CreatedAt, rules)
	if o.Name == command.Plan {
		return refuse(refusals...)
	}
	if rules.Approvals > 0 {
		approvals, err := j.gitlab.Approvals(ctx, mr.IID)
		if err != nil {
			return err
		}
		for _, a := range approvals {
			if !j.isPlanBot(ctx, a.User) {
				facts.Approvals = append(facts.Approvals, gate.Approval{User: a.User.ID, At: a.At})
			}
		}
	}
	facts.OpenThreads = t.openDiscussions()
	return refuse(append(refusals, gate.Ready(facts, rules)...)...)
}

// isPlanBot reports whether any Developer can act as the user.
func (j *job) isPlanBot(ctx context.Context, user gitlab.User) bool {
	planUser, err := j.planBot.Self(ctx)
	return err != nil || planUser.ID == user.ID
}

// openDiscussions counts the unresolved threads. A reply makes a command's comment a thread, which is none of review.
func (t *thread) openDiscussions() int {
	open := map[string]bool{}
	for _, note := range t.notes {
		_, isCommand := command.Parse(note.Body)
		byBot := t.latest(func(p post) bool { return p.note.ID == note.ID }) != nil
		if note.Resolvable && !note.Resolved && !isCommand && !byBot {
			open[note.Discussion] = true
		}
	}
	return len(open)
}

// checkOutMerged merges the head that was admitted into the tip, whose rules stay in force.
func (j *job) checkOutMerged(ctx context.Context, tip *checkout, mr gitlab.MergeRequest) (*checkout, error) {
	head, err := j.repo.FetchMergeRequest(ctx, mr.IID)
	if err != nil {
		return nil, err
	}
	if head != mr.Head {
		return nil, refuse(report.Refuse(report.PushedSince))
	}
	merged, conflicts, err := j.repo.Merge(ctx, tip.commit, head)
	if err != nil {
		return nil, err
	}
	if len(conflicts) > 0 {
		return nil, refuse(report.Refuse(report.Conflict, "target", mr.Target).Listing(conflicts))
	}
	return j.read(ctx, merged, tip.commit, tip)
}

// requestFor starts a command's request for c, which is the tip or a merge into it.
func (j *job) requestFor(ctx context.Context, tip, c *checkout, origin state.Origin) (*request, error) {
	book, err := j.openBook(ctx, c, j.env.Environment)
	if err != nil {
		return nil, err
	}
	r := &request{checkout: c, book: book, Request: apply.Request{Origin: origin}}
	if r.survey, err = j.track(ctx, tip, book, tip.commit); err != nil || c == tip {
		return r, err
	}
	inputs, err := j.inputs(ctx, c)
	if err != nil {
		return nil, err
	}
	for path, hash := range inputs {
		if p := r.survey.stacks[path]; p != nil {
			p.inputs = hash
		} else if r.survey.stacks[path], err = j.position(ctx, book.Ledger().Stacks[path], hash, tip.commit); err != nil {
			return nil, err
		}
	}
	r.survey.orphans, err = j.orphans(ctx, c, merged(book.Ledger().Stacks))
	return r, err
}

// ask fills a request with the stacks that the command chose, each with the plan that stood when it was written.
func (j *job) ask(ctx context.Context, r *request, o order, offered []string, head string, records []report.Record) (action, []report.Finding, error) {
	ledger := r.book.Ledger()
	if slices.ContainsFunc(ledger.Untold, func(m state.Message) bool { return m.Origin.Command == o.note.ID }) {
		return func(ctx context.Context) error { return j.publishResults(ctx, r, nil) }, nil, nil
	}
	chosen, unknown := o.Select(offered)
	if len(offered) == 0 {
		return nil, []report.Finding{report.Find(report.Note, report.NothingToApply, "open", head != "")}, nil
	}
	if len(unknown) > 0 {
		return nil, nil, refuse(unknown...)
	}
	for _, s := range r.checkout.inOrder(chosen) {
		review := gate.ForCommand(s.Path, head, o.note.CreatedAt, records)
		if slices.Contains(ledger.Commands, o.note.ID) {
			review = gate.Unreviewed(report.Refuse(report.AlreadyHandled))
		}
		r.add(s, review)
	}
	r.AllowDestroy = o.AllowDestroy
	return func(ctx context.Context) error { return j.fulfil(ctx, r) }, nil, j.complete(ctx, r, offered)
}

// covers reports whether each of the stacks is asked for now, or was applied as it is by an earlier command.
func (r *request) covers(paths []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool {
		return r.survey.stacks[path].due() && !slices.ContainsFunc(r.Targets, func(t apply.Target) bool { return t.Stack.Path == path })
	})
}
