package gate

import (
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// lookupErrors are what the tool says of a remote output that does not exist yet.
var lookupErrors = []string{"Unsupported attribute", "Invalid index", report.LacksOutput}

// AwaitUpstream turns a failure into a wait, where all that failed is a look-up of something that an
// upstream plan has yet to create.
func AwaitUpstream(plan *report.Stack, upstream []string, plans map[string]report.Stack) {
	var awaited []string
	for _, path := range upstream {
		if u := plans[path]; u.Awaits() || u.Planned() && slices.ContainsFunc(u.Changes, func(c report.Change) bool { return c.Action == report.Create }) {
			awaited = append(awaited, u.Path)
		}
	}
	otherError := func(d report.Diagnostic) bool {
		return d.Error && !slices.Contains(lookupErrors, d.Summary) && !strings.Contains("."+d.Address, ".data.") && !strings.Contains(d.Summary, "remote state")
	}
	if !plan.Failed || len(awaited) == 0 || slices.ContainsFunc(plan.Diagnostics, otherError) {
		return
	}
	var said []string
	for _, d := range plan.Diagnostics {
		if d.Error {
			said = append(said, strings.TrimSuffix(d.Summary+": "+d.Detail, ": "))
		}
	}
	waits := report.Find(report.Warning, report.AwaitsUpstream).Listing(awaited).Showing(strings.Join(slices.Compact(said), "\n"))
	*plan = report.Stack{Path: plan.Path, Postponed: true, Findings: append(plan.Findings, waits)}
}

// SecondStep turns the refusals of a dependent into a pause, where its upstream's apply explains them.
func SecondStep(refusals []report.Refusal, recheck ledger.Recheck) []report.Refusal {
	for i, f := range refusals {
		if recheck.Upstream != "" && (f.Kind == report.NoRecord || f.Kind == report.NothingShown || f.Kind == report.PlanDiffers && recheck.Outputs) {
			refusals[i] = report.Refuse(report.UpstreamChanged, "upstream", recheck.Upstream)
		}
	}
	return refusals
}

// Dependents says beforehand what the plans mean for the stacks that depend on theirs. readers lists those of one stack.
func Dependents(plans []report.Stack, later []string, readers func(stack string) []string) []report.Finding {
	var affected []string
	for _, p := range plans {
		if p.Any(func(c report.Change) bool { return c.Output && c.Action != report.Create }) {
			affected = append(affected, readers(p.Path)...)
		}
	}
	switch slices.Sort(affected); {
	case len(affected) > 0:
		return []report.Finding{report.Find(report.Note, report.TwoSteps).Listing(slices.Compact(affected))}
	case len(later) > 0 && slices.ContainsFunc(plans, func(p report.Stack) bool { return len(p.Changes) > 0 }):
		return []report.Finding{report.Find(report.Note, report.Dependents).Listing(later)}
	}
	return nil
}
