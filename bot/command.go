package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/apply"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/publish"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// CommandOptions are the options of Command.
type CommandOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
}

// Command handles the comment that TRIGGER_PAYLOAD points to or, with no payload, the unanswered commands.
// It returns an error if a command failed or was refused.
func Command(ctx context.Context, o CommandOptions) error {
	return run(ctx, o.Dir, o.Stdout, o.Stderr, bothTokens, handleCommands)
}

func handleCommands(ctx context.Context, b *bot) error {
	comments, err := b.comments().ToHandle(ctx)
	if err != nil || len(comments) == 0 {
		b.Logf("There is no command to handle.")
		return err
	}
	var errs []error
	for i, c := range comments {
		if b.Stop.Err() != nil {
			return errors.Join(append(errs, errors.New("the job was stopped before it had handled every command"))...)
		}
		err := handleCommand(ctx, b, c)
		if errors.Is(err, checkout.ErrOneTree) {
			return errors.Join(append(errs, leaveCommands(ctx, b, len(comments)-i))...)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// leaveCommands has another pipeline handle those that need another tree than this job's.
func leaveCommands(ctx context.Context, b *bot, count int) error {
	if b.Env.Schedule == "" {
		return fmt.Errorf("%d more commands need a job of their own; retry this one", count)
	}
	b.Logf("%d more commands need a job of their own, so the schedule is run again.", count)
	if err := b.GitLab.CI.PlaySchedule(ctx, b.Env.Schedule); err != nil {
		b.Logf("They wait for its next run: %v", err)
	}
	return nil
}

func (b *bot) comments() history.Comments {
	return history.Comments{Job: b.Job, Payload: b.world.Payload}
}

// handleCommand answers a command, if it is for this environment and has no answer yet.
func handleCommand(ctx context.Context, b *bot, c history.Comment) error {
	notBegun := func(err error) error { return b.publish.NotBegun(ctx, c.Origin(""), err) }
	a, err := admit(ctx, b, c)
	if err == nil && a.elsewhere == "" {
		defer b.publish.Resolve(ctx, c.Thread, 0)
	}
	switch {
	case err != nil:
		return notBegun(err)
	case a.elsewhere != "":
		b.Logf("Comment %d is for %s.", c.Note.ID, a.elsewhere)
		return nil
	case a.answered != nil:
		b.Logf("Comment %d has its answer already.", c.Note.ID)
		return publish.RepeatedVerdict(a.answered.Marker)
	case a.commit != "":
		if err := b.trees.Place(ctx, a.commit); errors.Is(err, checkout.ErrOneTree) {
			return err
		} else if err != nil {
			return notBegun(err)
		}
	}
	b.Logf("Handling /%s by %s on %s.", c.Name, c.Note.Author.Username, c.Thread)
	// With polling, a reaction would look like an edit to a retry.
	if b.Env.Payload != "" {
		if err := b.GitLab.Comments.React(ctx, c.Thread, c.Note.ID, "eyes"); err != nil {
			b.Logf("The comment got no reaction: %v", err)
		}
	}
	if a.commit == "" {
		return b.publish.Answer(ctx, c.Origin(""), a.answer...)
	}
	tree, err := a.read(ctx, b.trees, b.trees.Open)
	if err != nil {
		return notBegun(err)
	}
	var answer []report.Finding
	switch {
	case c.Name == command.Release:
		answer, err = release(ctx, b, tree, c)
	case c.Name == command.ForceUnlock:
		answer, err = forceUnlock(ctx, b, tree, c)
	case c.Name == command.Keep:
		return keepDrift(ctx, b, tree, c)
	case a.planned != "":
		return startPlan(ctx, b, tree, c, a.planned)
	default:
		return applyCommand(ctx, b, tree, c, a.head)
	}
	if err != nil {
		return notBegun(err)
	}
	return b.publish.Answer(ctx, c.Origin(""), answer...)
}

// applyCommand is /apply, and /plan where that plans the branch's tip. head is an open merge request's.
func applyCommand(ctx context.Context, b *bot, tree *checkout.Tree, c history.Comment, head string) error {
	file, err := b.history.States.OpenLedger(ctx, tree)
	var at assessment
	if err == nil {
		at, err = b.advanceLedger(ctx, cmp.Or(tree.Trusted, tree), file, tree.Base)
	}
	var request apply.Request
	var answer []report.Finding
	if err == nil {
		err = b.history.AddRecords(ctx, at.statuses)
	}
	if err == nil {
		request, answer, err = requestOf(ctx, b, tree, file, at, c, head)
	}
	switch origin := c.Origin(cmp.Or(head, tree.Commit)); {
	case err != nil:
		return b.publish.NotBegun(ctx, origin, err)
	case len(answer) > 0:
		return b.publish.Answer(ctx, origin, answer...)
	}
	return b.applyAndReport(ctx, tree, file, request)
}

// requestOf returns what a command asks to have applied, or else its answer. It writes nothing.
func requestOf(ctx context.Context, b *bot, tree *checkout.Tree, file *ledger.File, at assessment, c history.Comment, head string) (request apply.Request, answer []report.Finding, err error) {
	order := apply.Command{Command: c.Command, Origin: c.Origin(cmp.Or(head, tree.Commit)), Written: c.Note.CreatedAt, Open: head != ""}
	t, err := b.Thread(ctx, c.Thread)
	if err != nil {
		return request, nil, err
	}
	if order.Records = t.Records(b.Env.Environment); c.Issue != nil {
		if order.IssueStack = c.Issue.Issue.Stack; c.Issue.Record != nil {
			order.Records = append(order.Records, *c.Issue.Record)
		}
	}
	if order.Open {
		var change history.Change
		if change, err = b.history.Change(ctx, tree, c.Thread.IID); err == nil {
			file.Follow(tree.Stacks.Stacks)
			at.statuses, at.orphans, err = b.history.WithMergeRequest(ctx, tree, file.Ledger(), at.statuses)
		}
		order.Affected = change.Stacks
	}
	request, answer = apply.ForCommand(tree.Stacks, at.statuses, file.Ledger(), order)
	request.Orphans = at.orphans
	return request, answer, err
}

// mergeOrHold merges the open merge request that was applied, where the settings ask for that, or says what it now holds.
func mergeOrHold(ctx context.Context, b *bot, done publish.Applied) (findings []report.Finding) {
	r := done.Request
	undone := slices.ContainsFunc(done.Messages, func(m ledger.Message) bool {
		return !m.Outcome.Status.Good() || m.Outcome.Fails() || m.Outcome.Plan.Scope.Targets()
	})
	if done.Tree.Settings.Apply.MergeAfter && r.Complete && !undone {
		b.publish.Resolve(ctx, r.Origin.Thread, r.Origin.Command)
		queued, err := b.GitLab.Merge(ctx, r.OpenMR, r.Origin.Commit)
		if queued {
			return []report.Finding{report.Find(report.Note, report.JoinedTrain)}
		} else if err == nil {
			return []report.Finding{report.Find(report.Note, report.Merged)}
		}
		findings = append(findings, report.Find(report.Warning, report.NotMerged).Showing(b.Secrets.Hide(err.Error())))
	}
	if held := done.Ledger.Ledger().HeldBy(r.OpenMR); len(held) > 0 {
		findings = append(findings, report.Find(report.Note, report.Holding).Listing(held))
	}
	return findings
}
