package bot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/apply"
	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/publish"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// ErrPaused is wrapped by the error of Apply or Command when all that is left undone waits for a person, as planned.
var ErrPaused = publish.ErrPaused

// ApplyOptions are the options of Apply.
type ApplyOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
}

// Apply applies what was merged into the environment's branch and reviewed, and posts the result on each
// merge request. It returns an error if a stack failed or was refused.
func Apply(ctx context.Context, o ApplyOptions) error {
	return run(ctx, o.Dir, o.Stdout, o.Stderr, bothTokens, applyMerges)
}

// applyMerges is a merge from top to bottom. It applies the pipeline's own commit, in the tree that the runner prepared.
func applyMerges(ctx context.Context, b *bot) error {
	notBegun := func(err error) error { return b.publish.NotBegun(ctx, ledger.Origin{}, err) }
	tree, err := b.trees.Open(ctx, b.Env.Commit, b.Env.Commit, nil)
	if err != nil {
		return notBegun(err)
	}
	if tree.Branch != b.Env.Branch {
		return notBegun(fmt.Errorf("%s is deployed from %s, and this pipeline is for %s; make the component's branch input and %s agree",
			b.Env.Environment, tree.Branch, b.Env.Branch, config.FileName))
	}
	if lost, err := b.history.IsLost(ctx, tree.Branch, tree.Commit); err != nil {
		return notBegun(err)
	} else if lost {
		b.Logf("%s no longer has this pipeline's commit, so nothing is applied.", tree.Branch)
		return nil
	}

	file, err := b.history.States.OpenLedger(ctx, tree)
	if errors.Is(err, backend.ErrNoPlace) && len(tree.Stacks.Stacks) == 0 {
		b.Logf("The branch has no stacks.")
		return nil
	} else if err != nil {
		return notBegun(err)
	}
	before, err := b.rewindLedger(ctx, tree, file)
	if err != nil {
		return notBegun(err)
	}
	at, err := b.advanceLedger(ctx, tree, file, before)
	if err != nil {
		return notBegun(err)
	}

	unasked, err := b.leftForLater(ctx, tree, at)
	if err == nil {
		err = b.history.AddRecords(ctx, at.statuses)
	}
	var forced bool
	if err == nil && len(at.orphans) > 0 {
		forced, err = b.history.Forced(ctx)
	}
	if err != nil {
		return notBegun(err)
	}
	request := apply.ForMerge(tree.Stacks, at.statuses, tree.Commit, unasked)
	request.Orphans, request.ShowOnly = at.orphans, tree.Settings.Apply.When == config.OnCommand
	return errors.Join(b.applyAndReport(ctx, tree, file, request), gate.TakenAway(at.orphans, forced))
}

// rewindLedger moves the ledger's start back to before this pipeline's push, if a later pipeline started it.
// It returns the commit before the push.
func (b *bot) rewindLedger(ctx context.Context, tree *checkout.Tree, file *ledger.File) (before string, err error) {
	if before, err = b.history.BeforePush(ctx); err != nil {
		return "", err
	}
	touched, missed, err := b.history.MissedByStart(ctx, tree, file.Ledger(), before)
	if err != nil || !missed {
		return before, err
	}
	return before, file.Update(ctx, func(l *ledger.Ledger) error {
		l.Rewind(before, touched)
		return nil
	})
}

// assessment is where the stacks of a commit stand against a ledger.
type assessment struct {
	ledger   ledger.Ledger
	statuses map[string]ledger.Status
	orphans  []ledger.Orphan
}

// advanceLedger brings the ledger up to a commit, for every stack that needs no apply. Where there is no
// ledger, it starts one at the commit start, or earlier.
func (b *bot) advanceLedger(ctx context.Context, tree *checkout.Tree, file *ledger.File, start string) (at assessment, err error) {
	if at.ledger = file.Ledger(); at.ledger.Format == 0 {
		if at.ledger, err = b.history.FirstLedger(ctx, tree, start); err != nil {
			return at, err
		}
	}
	facts, err := b.history.Gather(ctx, tree, at.ledger)
	if err != nil {
		return at, err
	}
	at.statuses, at.orphans = ledger.Assess(at.ledger, facts), facts.Orphans
	return at, file.Update(ctx, func(l *ledger.Ledger) error { return l.Advance(at.ledger, facts, at.statuses) })
}

// leftForLater says in the log which stacks this job leaves alone, and returns those that wait for a merge message.
func (b *bot) leftForLater(ctx context.Context, tree *checkout.Tree, at assessment) (unasked []string, err error) {
	for _, s := range tree.Stacks.Stacks {
		if at.statuses[s.Name].NewerApplied {
			b.Logf("%s has had a newer commit of %s, so this pipeline leaves it alone.", s.Name, tree.Branch)
		}
	}
	if tree.Settings.Apply.When == config.OnMessage {
		if unasked, err = b.history.Unasked(ctx, tree, at.ledger, at.statuses); len(unasked) > 0 {
			b.Logf("No merge since the last change of %s has %q in its message.", strings.Join(unasked, ", "), tree.Settings.Apply.Message)
		}
	}
	return unasked, err
}

// applyAndReport runs the apply sequence, for a merge or for a command, and tells everyone what came of it.
func (b *bot) applyAndReport(ctx context.Context, tree *checkout.Tree, file *ledger.File, request apply.Request) error {
	done := publish.Applied{Tree: tree, Ledger: file, Request: request}
	if len(request.Targets) == 0 {
		b.Logf("Nothing is due in %s.", b.Env.Environment)
		return b.publish.Results(ctx, done)
	}
	if err := b.addPreconditions(ctx, tree, request); err != nil {
		return b.publish.NotBegun(ctx, request.Origin, err)
	}
	o := planner.Options{Ledger: file.Ledger, Applies: true, SecretVariables: map[string][]string{}}
	forIssues := map[string]bool{}
	for _, t := range request.Targets {
		if !t.DependentOnly {
			o.Expected = append(o.Expected, t.Stack.Name)
		}
		if o.SecretVariables[t.Stack.Name] = t.Review.SecretVariables(); thread.OnlyIssues(t.Threads) {
			forIssues[t.Stack.Name] = true
		}
	}
	if len(forIssues) > 0 {
		// If GitLab does not say, they count as confidential.
		done.Confidential, _ = b.publish.IssuesAreConfidential(ctx, tree.Settings.Drift)
	}
	o.Confidential = func(stack string) bool { return done.Confidential && forIssues[stack] }
	o = b.plannerOptions(tree, o)
	tool, err := b.world.NewPlanner(ctx, tree, o)
	if err != nil {
		return b.publish.NotBegun(ctx, request.Origin, err)
	}
	applier := apply.Applier{
		Env: b.Env, Settings: tree.Settings, Stacks: tree.Stacks, Planner: tool, Backends: b.world.Backends,
		Ledger: file, Vault: b.world.Vault, Secrets: o.Secrets, Logf: b.Logf, Now: b.Now,
	}
	done.Messages = applier.Run(b.Stop, request)
	if err := tool.Close(); err != nil {
		b.Logf("Cleaning up failed: %v", err)
	}
	if request.OpenMR != 0 {
		done.Findings = mergeOrHold(ctx, b, done)
	}
	return b.publish.Results(ctx, done)
}

// addPreconditions gives the targets the facts that admit them: the freeze, other environments' states, promotion and approvals.
func (b *bot) addPreconditions(ctx context.Context, tree *checkout.Tree, request apply.Request) error {
	others, err := b.history.States.OtherLedgers(ctx, tree)
	var promotion *history.Promotion
	if first := tree.Settings.After; err == nil && first != "" {
		promotion, err = b.history.Promotion(ctx, tree, others[first])
	}
	for i := 0; i < len(request.Targets) && err == nil; i++ {
		t := &request.Targets[i]
		t.Findings, t.Preconditions.Frozen = gate.SharedWith(others, t.Stack.Backend.Address()), b.Env.Frozen()
		// gate.Ready has judged an open merge request, but not what a /plan has added since.
		if request.OpenMR == 0 || !t.Stack.Scope.IsZero() {
			origin := request.Origin
			if request.ShowOnly {
				origin.ActorID = 0
			}
			t.Approvals, err = b.history.Approvals(ctx, tree, t.Status, origin)
		}
		if promotion != nil && err == nil {
			var counterparts []gate.Counterpart
			counterparts, err = promotion.Counterparts(ctx, t.Stack.Name, t.Status, ledger.Merge{MergeRequest: request.OpenMR, Head: request.Origin.Commit})
			t.Preconditions.Upstream, t.Preconditions.Unpromoted = tree.Settings.After, gate.Unpromoted(counterparts)
		}
	}
	return err
}
