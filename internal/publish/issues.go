package publish

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/thread"
	"gitlab.com/tofubot/tofubot/render"
)

// tracker keeps one environment's drift issues.
type tracker struct {
	*Publisher
	settings config.Drift
	rules    Rules
	commit   string
	// at is when the report began.
	at     time.Time
	issues map[string]history.Issue
}

// wantedIssue is what an issue should say now. With no fingerprint there is nothing to report.
type wantedIssue struct {
	kind                       report.MarkerKind
	stack, fingerprint, causes string
	outlasts                   bool
	record                     *report.Record
	page                       func(firstSeen time.Time) (title, body string)
	// changed is the note for a new fingerprint. gone gives that for none, from when the drift was last written down.
	changed report.Kind
	gone    func(seen time.Time) report.Finding
}

func saying(kind report.Kind, pairs ...any) func(time.Time) report.Finding {
	return func(time.Time) report.Finding { return report.Find(report.Note, kind, pairs...) }
}

func (p *Publisher) openTracker(ctx context.Context, settings config.Drift, commit string, at time.Time) (t *tracker, err error) {
	t = &tracker{Publisher: p, settings: settings, commit: commit, at: at}
	t.issues, err = p.History.Issues(ctx)
	return t, err
}

func (t *tracker) wantedFor(c drift.Check) wantedIssue {
	s := wantedIssue{kind: report.DriftMarker, stack: c.Stack.Path, fingerprint: c.Fingerprint(), outlasts: c.Outlasts(), changed: report.DriftChanged, gone: c.Mended}
	s.causes = report.ID(fmt.Sprint(c.Causes()))
	if c.Changes() {
		s.record = report.NewRecord(t.commit, t.Now(), c.Stack)
	}
	s.page = func(firstSeen time.Time) (string, string) {
		return render.DriftIssue(render.Drift{
			Job: t.Byline(t.commit), Stack: c.Stack, Causes: c.Causes(), FirstSeen: firstSeen,
			MuteLabel: t.settings.MuteLabel, NoIssue: t.GitLab == nil, OnlyWaits: c.OnlyWaits(),
			Next: gate.Next(t.rules.about(gate.Situation{Outcomes: []report.Outcome{{Status: report.Waiting, Plan: c.Stack}}})),
		})
	}
	return s
}

// outlasts reports whether a stack's issue is about something that an apply does not undo.
func (t *tracker) outlasts(stack string) bool {
	state := t.issues[stack].Marker.Issue
	return state != nil && state.Outlasts
}

func (t *tracker) muted(stack string) bool {
	return slices.Contains(t.issues[stack].Labels, t.settings.MuteLabel)
}

// sync makes an issue true, and returns the step that took.
func (t *tracker) sync(ctx context.Context, s wantedIssue) (drift.Step, error) {
	issue, exists := t.issues[s.stack]
	var standing *drift.Issue
	if exists {
		standing = &drift.Issue{Open: issue.Open, Muted: t.muted(s.stack), State: *issue.Marker.Issue}
	}
	step, next := drift.Decide(standing, s.stack, s.fingerprint, t.at)
	if step == drift.Outdated {
		t.Logf("%s shows a later check", issue.URL)
		return drift.Leave, nil
	}
	if next.Outlasts, next.Causes = s.outlasts, s.causes; step == drift.Leave && s.fingerprint == "" {
		return step, nil
	}
	// A job with no plan token can write no record, so it keeps the one that stands.
	if step == drift.Leave && next == standing.State && (t.Env.PlanToken == "" || samePlan(issue.Marker.Record, s.record, s.stack)) {
		t.Logf("%s still stands", issue.URL)
		return step, nil
	}
	marker := report.Marker{Kind: s.kind, Environment: t.Env.Environment, Issue: &next}
	title, text := issue.Title, issue.Text
	if s.fingerprint != "" {
		marker.Record = s.record
		title, text.Ours = s.page(next.FirstSeen)
	}
	if step == drift.Create {
		return step, t.create(ctx, title, text.With(marker))
	}
	// An edit notifies nobody. It is all there is to do when only noise has changed.
	update := gitlab.IssueUpdate{Description: new(text.With(marker))}
	if title != issue.Title && render.IsOwnTitle(t.Env.Environment, s.stack, issue.Title) {
		update.Title = &title
	}
	if note, noted := map[drift.Step]func(time.Time) report.Finding{drift.Change: saying(s.changed), drift.Reopen: saying(report.DriftReopened), drift.Close: s.gone}[step]; noted {
		// The note comes first: if the update fails, the next run finds the same revision and the same note.
		id := report.ID(t.Env.Environment, s.stack, strconv.Itoa(next.Revision), s.fingerprint)
		reply := render.Reply(t.Byline(t.commit), note(cmp.Or(standing.State.CheckedAt, standing.State.FirstSeen)))
		if err := t.postOnce(ctx, thread.Ref{Issue: true, IID: issue.IID}, "", report.Marker{Kind: report.ReplyMarker, ID: id}, reply); err != nil {
			return step, err
		}
		update.Open = new(step != drift.Close)
	}
	if step != drift.Leave && t.muted(s.stack) {
		update.RemoveLabels = []string{t.settings.MuteLabel}
	}
	t.Logf("Updating %s", issue.URL)
	return step, t.GitLab.Issues.Update(ctx, issue.IID, update)
}

func samePlan(a, b *report.Record, stack string) bool {
	return a == nil && b == nil || a != nil && b != nil && a.Stacks[stack].Same(b.Stacks[stack])
}

// newIssuesAreConfidential goes by the settings, and else by who can read the project.
func (p *Publisher) newIssuesAreConfidential(ctx context.Context, settings config.Drift) (bool, error) {
	if settings.Confidential != nil {
		return *settings.Confidential, nil
	}
	project, err := p.GitLab.Project(ctx)
	return project.Public, err
}

// IssuesAreConfidential reports whether what goes into a drift issue must stay out of a job's log, which
// more people can read. Someone may have made an issue confidential by hand.
func (p *Publisher) IssuesAreConfidential(ctx context.Context, settings config.Drift) (bool, error) {
	if !p.Env.InCI() {
		return false, nil
	}
	if confidential, err := p.newIssuesAreConfidential(ctx, settings); confidential || err != nil {
		return true, err
	}
	t, err := p.openTracker(ctx, settings, "", time.Time{})
	return err != nil || slices.ContainsFunc(slices.Collect(maps.Values(t.issues)), func(i history.Issue) bool { return i.Confidential }), err
}

func (t *tracker) create(ctx context.Context, title, description string) error {
	if t.settings.Confidential == nil {
		confidential, err := t.newIssuesAreConfidential(ctx, t.settings)
		if err != nil {
			return err
		}
		t.settings.Confidential = &confidential
	}
	issue, err := t.GitLab.Issues.Create(ctx, gitlab.NewIssue{
		Title: title, Description: description, Confidential: *t.settings.Confidential,
		Labels: append([]string{drift.Label}, t.settings.Labels...), Assignees: t.settings.Assignees,
	})
	if err == nil {
		t.Logf("Opened %s", issue.URL)
	}
	return err
}
