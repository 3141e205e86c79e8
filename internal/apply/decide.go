package apply

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Action is what to do with a stack's fresh plan.
type Action int

// The actions.
const (
	Wait Action = iota
	MarkClean
	Apply
)

// Step is an action, with what to say of it.
type Step struct {
	Action   Action
	Findings []report.Finding
	// Shares are those of the merges in a plan that is applied.
	Shares []report.Digest
}

// Decide says what becomes of a target's fresh plan. It marks what is new in one that was not reviewed.
func Decide(r Request, t Target, plan *report.Stack, startsEmpty bool, guardrails config.Guardrails) Step {
	e := t.Entry
	unfinished := gate.Unfinished(t.Stack.Name, e, false)
	nothingToDo := plan.Digest() == report.Digest{}
	// What has no hash, such as a local file that each fresh clone lacks, is not worth a review of its own.
	onlyNoise := nothingToDo && len(t.Unapplied) == 0
	switch {
	case plan.Provisional && !r.ShowOnly:
		return Step{Action: Wait, Findings: append(unfinished, report.Refuse(report.MocksNotApplied))}
	case !plan.Planned() || len(plan.Blocking()) > 0:
		return Step{Action: Wait, Findings: unfinished}
	// An empty plan of other code, such as a revert, says nothing of what an unfinished apply made.
	case e.Unfinished() && nothingToDo && e.Rescue == "" && e.Attempt.Inputs == t.Inputs:
		return Step{Action: MarkClean, Findings: []report.Finding{report.Find(report.Note, report.FinishedAfterAll, "job", e.Attempt.JobURL)}}
	case e.Unfinished():
		return Step{Action: Wait, Findings: unfinished}
	case r.ShowOnly && len(plan.Changes) > 0 && !onlyNoise:
		awaits := report.Find(report.Note, report.AwaitsCommand, "after", t.Preconditions.Upstream)
		return Step{Action: Wait, Findings: slices.Concat([]report.Finding{awaits}, gate.Forewarn(*plan, guardrails),
			report.AsWarnings(slices.Concat(gate.Admit(t.Preconditions), t.Approvals.Lacking(*plan))...))}
	}
	shares, refusals := t.Review.Compare(plan)
	if len(plan.Changes) == 0 || onlyNoise && (len(refusals) > 0 || r.ShowOnly) {
		return explained(r, t, plan)
	}
	if refusals = gate.SecondStep(refusals, e.Recheck); r.Origin.Command == 0 {
		refusals = slices.Concat(refusals, gate.FromEmpty(*plan, startsEmpty, t.MayStartEmpty), gate.Undoing(*plan))
	}
	if refusals = append(refusals, gate.Unrestored(*plan, e)...); !r.AllowDestroy {
		refusals = append(refusals, gate.Guardrails(*plan, guardrails)...)
	}
	if len(refusals) > 0 {
		// An /apply that is refused approves nothing. What it lacks is still told, so that the next one is by the right person.
		t.Approvals.Actor = 0
		return Step{Action: Wait, Findings: append(refusals, report.AsWarnings(t.Approvals.Lacking(*plan)...)...)}
	} else if lacking := t.Approvals.Lacking(*plan); len(lacking) > 0 {
		return Step{Action: Wait, Findings: lacking}
	}
	return Step{Action: Apply, Shares: shares}
}

// explained is the step for a plan with nothing to do. Drift may end by itself, and a /plan is asked for the news.
func explained(r Request, t Target, plan *report.Stack) Step {
	if r.Origin.Thread.Issue || r.ShowOnly && r.Origin.Command != 0 {
		return Step{Action: MarkClean}
	}
	findings := t.Review.Explain(plan)
	if len(findings) > 0 && findings[0].Level == report.Blocking {
		return Step{Action: Wait, Findings: findings}
	}
	return Step{Action: MarkClean, Findings: findings}
}
