package bot

import (
	"context"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/internal/keep"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/publish"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// keepDrift is /keep: a merge request that makes the code of a drift issue's stack match the cloud.
func keepDrift(ctx context.Context, b *bot, tree *checkout.Tree, c history.Comment) error {
	origin, s := c.Origin(tree.Commit), tree.Stacks.Get(c.Issue.Issue.Stack)
	if s == nil {
		return b.publish.Answer(ctx, origin, report.Refuse(report.UnknownStack, "stack", c.Issue.Issue.Stack))
	}
	k := publish.Kept{Origin: origin, Stack: s.Name, Target: tree.Branch}
	file, err := b.history.States.OpenLedger(ctx, tree)
	var at assessment
	if err == nil {
		at, err = b.advanceLedger(ctx, tree, file, tree.Base)
	}
	if err == nil {
		k.Branch, err = b.history.KeptBranch(ctx, c.Thread.IID, tree)
	}
	if status := at.statuses[s.Name]; err == nil {
		// Whether the issue is confidential or not, the answer is there.
		o := planner.Options{Drift: true, Ledger: func() ledger.Ledger { return at.ledger }, Confidential: func(string) bool { return true }}
		k.Result, err = b.world.Keep(b.Stop, s, tree.Stacks, b.plannerOptions(tree, o), keep.Request{
			Addresses: c.Addresses, Earlier: k.Branch.Kept, Theirs: k.Branch.Theirs, OnlyOutside: len(drift.Unapplied(status)) > 0, Unsure: status.Entry.Unsure,
		})
	}
	if err != nil {
		return b.publish.NotBegun(ctx, origin, err)
	}
	return b.publish.Keep(ctx, k)
}
