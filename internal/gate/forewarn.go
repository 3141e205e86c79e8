package gate

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Outlook is what a plan job knows of how a stack would fare at the apply.
type Outlook struct {
	// MergeRequest is 0 for a person's working tree, and Touched set if the change affects the stack's files.
	MergeRequest int64
	Touched      bool
	Entry        ledger.Entry
	Holder       ledger.Holder
	Orphans      []ledger.Orphan
	// Unapplied are the merges that are on the branch already.
	Unapplied []ledger.Merge
	Approvals Approvals
	// Stuck are its upstream stacks that are not applied, and that this change does not touch.
	Stuck      []string
	Guardrails config.Guardrails

	StartsEmpty, MayStartEmpty bool
}

// Findings says beforehand what would stop the plan's apply.
func (o Outlook) Findings(plan report.Stack) []report.Finding {
	findings := Moved(plan, o.StartsEmpty, o.Orphans)
	if len(findings) == 0 && o.MergeRequest != 0 {
		findings = report.AsWarnings(FromEmpty(plan, o.StartsEmpty, o.MayStartEmpty)...)
	}
	findings = slices.Concat(findings, Forewarn(plan, o.Guardrails), report.AsWarnings(Unrestored(plan, o.Entry)...))
	if o.MergeRequest != 0 {
		findings = append(findings, report.AsWarnings(Undoing(plan)...)...)
	}
	if i := slices.IndexFunc(o.Unapplied, ledger.Merge.Direct); i >= 0 && len(plan.Changes) > 0 {
		findings = append(findings, report.Find(report.Warning, report.AfterDirectPush, "commit", o.Unapplied[i].Commit))
	}
	if len(plan.Changes) > 0 {
		findings = append(findings, report.AsWarnings(o.Approvals.Lacking(report.Stack{})...)...)
	}
	if len(plan.Changes) > 0 && len(o.Stuck) > 0 {
		findings = append(findings, report.Find(report.Warning, report.UpstreamStuck).Listing(o.Stuck))
	}
	own := o.MergeRequest != 0 && o.Entry.Hold.MergeRequest == o.MergeRequest
	if plan.Planned() && len(plan.Changes) == 0 && o.Touched && !own {
		findings = append(findings, report.Find(report.Note, report.EmptyPlan))
	}
	if !own && o.Entry.Hold.Stands(o.Holder) {
		findings = append(findings, report.Find(report.Warning, report.Held, "mr", o.Entry.Hold.MergeRequest))
	}
	if o.Entry.Unfinished() {
		findings = append(findings, report.Find(report.Warning, report.ApplyUnderWay, "job", o.Entry.Attempt.JobURL))
	}
	return findings
}
