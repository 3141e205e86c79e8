package bot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
	"gitlab.com/tofubot/tofubot/render"
)

const driftLabel = "tofubot-drift"

// tracker keeps one environment's drift issues.
type tracker struct {
	*job
	settings config.Drift
	commit   string
	// issues holds them by stack. The issue about failed checks has the stack "".
	issues map[string]trackedIssue
}

type trackedIssue struct {
	gitlab.Issue
	marker report.Marker
	body   string
}

// subject is what an issue should say now. With no fingerprint there is nothing to report.
type subject struct {
	kind               report.MarkerKind
	stack, fingerprint string
	record             *report.Record
	page               func(firstSeen time.Time) (title, body string)
	// changed and gone are the notes for a new fingerprint, and for none.
	changed, gone report.Kind
}

func (j *job) openTracker(ctx context.Context, settings config.Drift, commit string) (*tracker, error) {
	t := &tracker{job: j, settings: settings, commit: commit, issues: map[string]trackedIssue{}}
	self, err := j.gitlab.Self(ctx)
	if err != nil {
		return nil, err
	}
	issues, err := j.gitlab.Issues(ctx, driftLabel, self.ID)
	for _, issue := range issues {
		marker, body, err := report.ReadEditedMarker(issue.Description)
		if marker.Stops(j.env.Environment, err) {
			return nil, fmt.Errorf("issue #%d: %w", issue.IID, err)
		}
		if marker.Issue == nil || marker.Environment != j.env.Environment {
			continue
		}
		if kept, ok := t.issues[marker.Issue.Stack]; !ok || issue.Open && !kept.Open {
			t.issues[marker.Issue.Stack] = trackedIssue{issue, marker, body}
		}
	}
	return t, err
}

func (t *tracker) subjectOf(c drift.Check) subject {
	s := subject{kind: report.DriftMarker, stack: c.Stack.Path, fingerprint: c.Fingerprint(), changed: report.DriftChanged, gone: report.DriftGone}
	if c.Changes() {
		s.record = report.NewRecord(t.commit, t.now(), c.Stack)
	}
	s.page = func(firstSeen time.Time) (string, string) {
		return render.DriftIssue(render.Drift{
			Job: t.byline(t.commit), Stack: c.Stack, Causes: c.Causes(), FirstSeen: firstSeen,
			MuteLabel: t.settings.MuteLabel, CanApply: s.record != nil && (len(s.record.Stacks) > 0 || c.Stack.Key == "" && len(c.Stack.Blocking()) == 0), NoIssue: t.gitlab == nil,
		})
	}
	return s
}

func (t *tracker) muted(stack string) bool {
	return slices.Contains(t.issues[stack].Labels, t.settings.MuteLabel)
}

// keep makes a subject's issue true, and returns the step that took.
func (t *tracker) keep(ctx context.Context, s subject) (drift.Step, error) {
	issue, exists := t.issues[s.stack]
	var standing *drift.Issue
	if exists {
		standing = &drift.Issue{Open: issue.Open, Muted: t.muted(s.stack), State: *issue.marker.Issue}
	}
	step, next := drift.Decide(standing, s.stack, s.fingerprint, t.now())
	if step == drift.Leave && s.fingerprint == "" {
		return step, nil
	}
	// A job with no plan token can write no record, so it keeps the one that stands.
	if step == drift.Leave && next == standing.State && (t.env.PlanToken == "" || samePlan(issue.marker.Record, s.record, s.stack)) {
		t.logf("%s still stands", issue.URL)
		return step, nil
	}
	marker := report.Marker{Kind: s.kind, Environment: t.env.Environment, Issue: &next}
	title, body := "", issue.body
	if s.fingerprint != "" {
		marker.Record = s.record
		title, body = s.page(next.FirstSeen)
	}
	if step == drift.Create {
		return step, t.create(ctx, title, marker.Sign(body))
	}
	// An edit notifies nobody. It is all there is to do when only noise has changed.
	update := gitlab.IssueUpdate{Description: new(marker.Sign(body))}
	if note, noted := map[drift.Step]report.Kind{drift.Change: s.changed, drift.Reopen: report.DriftReopened, drift.Close: s.gone}[step]; noted {
		// The note comes first: if the update fails, the next run finds the same revision and the same note.
		id := report.ID(t.env.Environment, s.stack, strconv.Itoa(next.Revision), s.fingerprint)
		reply := render.Reply(t.byline(t.commit), report.Find(report.Note, note))
		if err := t.say(ctx, state.Thread{Issue: true, IID: issue.IID}, "", report.Marker{Kind: report.ReplyMarker, ID: id}, reply); err != nil {
			return step, err
		}
		update.Open = new(step != drift.Close)
	}
	if step != drift.Leave && t.muted(s.stack) {
		update.RemoveLabels = []string{t.settings.MuteLabel}
	}
	t.logf("Updating %s", issue.URL)
	return step, t.gitlab.UpdateIssue(ctx, issue.IID, update)
}

func samePlan(a, b *report.Record, stack string) bool {
	return a == nil && b == nil || a != nil && b != nil && a.Stacks[stack].Same(b.Stacks[stack])
}

// newIssuesAreConfidential goes by the settings, and else by who can read the project.
func (j *job) newIssuesAreConfidential(ctx context.Context, settings config.Drift) (bool, error) {
	if settings.Confidential != nil {
		return *settings.Confidential, nil
	}
	project, err := j.gitlab.Project(ctx)
	return project.Public, err
}

// issuesAreConfidential reports whether what goes into a drift issue must stay out of a job's log, which
// more people can read. Someone may have made an issue confidential by hand.
func (j *job) issuesAreConfidential(ctx context.Context, settings config.Drift) (bool, error) {
	if !j.env.InCI() {
		return false, nil
	}
	if confidential, err := j.newIssuesAreConfidential(ctx, settings); confidential || err != nil {
		return true, err
	}
	t, err := j.openTracker(ctx, settings, "")
	return err != nil || slices.ContainsFunc(slices.Collect(maps.Values(t.issues)), func(i trackedIssue) bool { return i.Confidential }), err
}

func (t *tracker) create(ctx context.Context, title, description string) error {
	if t.settings.Confidential == nil {
		confidential, err := t.newIssuesAreConfidential(ctx, t.settings)
		if err != nil {
			return err
		}
		t.settings.Confidential = &confidential
	}
	issue, err := t.gitlab.CreateIssue(ctx, gitlab.NewIssue{
		Title: title, Description: description, Confidential: *t.settings.Confidential,
		Labels: append([]string{driftLabel}, t.settings.Labels...), Assignees: t.settings.Assignees,
	})
	if err == nil {
		t.logf("Opened %s", issue.URL)
	}
	return err
}
