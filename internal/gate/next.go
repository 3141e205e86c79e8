package gate

import (
	"cmp"
	"regexp"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Situation is what a comment shows: plans for review, or outcomes.
type Situation struct {
	Plans    []report.Stack
	Outcomes []report.Outcome
	Findings []report.Finding
	// Open is set on an open merge request.
	Open   bool
	Rules  config.Apply
	After  string
	Guards config.Guardrails
}

// Next chooses a comment's last line. It reads the findings of the rules that will judge that step.
func Next(s Situation) report.Next {
	n := report.Next{Role: s.Rules.Role, Open: s.Open}
	if len(s.Outcomes) > 0 {
		return s.afterApply(n)
	}
	return s.afterPlan(n)
}

const allowDestroy = "--allow-destroy"

func (s Situation) afterPlan(n report.Next) report.Next {
	findings, failed, changes := slices.Clone(s.Findings), false, false
	for _, p := range s.Plans {
		findings, failed, changes = append(findings, p.Findings...), failed || p.Failed, changes || len(p.Changes) > 0 || !p.Planned() || p.Scope.Targets()
		if len(Guardrails(p, s.Guards)) > 0 {
			n.Flags = []string{allowDestroy}
		}
	}
	n.Approvals, n.After, n.Early = s.Rules.Approvals, s.After, s.Rules.BeforeMerge
	if s.Rules.When == config.OnMessage {
		n.Message = s.Rules.Message
	}
	switch {
	case failed:
		n.Step = report.FixPlan
	case slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Level == report.Blocking }):
		n.Step = report.ResolveBlocks
	case len(s.Plans) == 0:
	case report.Has(findings, report.Held, report.ApplyUnderWay, report.RescueNotRestored, report.UpstreamStuck):
		n.Step = report.PlanLater
	case !changes && !report.Has(findings, report.PartOfPlan):
		n.Step = report.MergeOnly
	case s.Rules.When == config.OnCommand, len(n.Flags) > 0, report.Has(findings, report.UndoesOutside, report.StartsEmpty, report.AfterAutoMerge, report.AfterDirectPush, report.AwaitsApprovals):
		n.Step, n.NotAuthor = report.MergeThenApply, report.Has(findings, report.AwaitsApprovals)
	case report.Has(findings, report.PartOfPlan):
		n.Step = report.AsPlanComment
	case report.Has(findings, report.TwoSteps, report.AwaitsUpstream, report.OnMocks, report.Targeted):
		n.Step = report.MergeTwoSteps
	default:
		n.Step = report.MergeToApply
	}
	return n
}

// passing matches the errors that may be gone on a second try.
var passing = regexp.MustCompile(`(?i)time ?out|timed out|deadline exceeded|temporar|try again|too many requests|connection (reset|refused)|unavailable|bad gateway|\b(429|50[234])\b`)

func (s Situation) afterApply(n report.Next) report.Next {
	var ready []string
	stuck, hopeless := false, false
	for _, o := range s.Outcomes {
		pending := cmp.Or(o.Remainder, &o.Plan)
		switch {
		case o.Remainder == nil && o.Status != report.Waiting, o.Has(report.UpstreamPaused, report.UpstreamStopped), o.Plan.Awaits():
		case o.Has(report.NotPromoted):
			n.After, stuck = s.After, true
		// Each of these says what must come first.
		case !pending.Planned() || len(pending.Blocking()) > 0 || len(pending.Changes) == 0,
			o.Has(report.Unfinished, report.RescuePending, report.RescueNotRestored, report.Locked, report.Frozen, report.Held, report.NeverSettles):
			stuck = true
		default:
			ready = append(ready, "-d", o.Plan.Path)
			n.NotAuthor = n.NotAuthor || o.Has(report.AwaitsApprovals)
			hopeless = hopeless || o.Status == report.Failed && !o.Has(report.Interrupted) && !slices.ContainsFunc(o.Diagnostics, func(d report.Diagnostic) bool {
				return d.Error && passing.MatchString(d.Summary+" "+d.Detail)
			})
			if len(Guardrails(*pending, s.Guards)) > 0 {
				n.Flags = []string{allowDestroy}
			}
		}
	}
	if stuck {
		n.Flags = append(ready, n.Flags...)
	}
	switch {
	case len(ready) == 0 && n.After != "":
		n.Step = report.ApplyFirst
	case len(ready) == 0:
	case hopeless:
		n.Step = report.FixApply
	default:
		n.Step = report.GiveApply
	}
	return n
}
