package gate

import (
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// lookupErrors are what the tool says of a remote output that does not exist yet.
var lookupErrors = []string{"Unsupported attribute", "Invalid index"}

// AwaitUpstream turns a failure into a wait, where all that failed is a look-up of something that an
// upstream plan has yet to create.
func AwaitUpstream(plan *report.Stack, upstream []string, plans map[string]report.Stack) {
	var awaited []string
	for _, path := range upstream {
		if u := plans[path]; u.Has(report.AwaitsUpstream) || u.Planned() && slices.ContainsFunc(u.Changes, func(c report.Change) bool { return c.Action == report.Create }) {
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
