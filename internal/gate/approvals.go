package gate

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Approvals are those behind an apply of the branch. Ready judges those of an open merge request.
type Approvals struct {
	Needed int
	// Merges are the merge requests whose changes it brings. A direct push or drift has none.
	Merges []Approved
	// Votes are the earlier /apply comments that were answered with a plan, and Actor is who gives this one.
	Votes []Vote
	Actor int64
}

// Approved is a merged merge request, with the users who approved its last commit.
type Approved struct {
	MergeRequest, Author int64
	By                   []Approval
}

// Vote is an /apply of the plans in a record.
type Vote struct {
	User   int64
	Record report.Record
}

// Approvers returns the approvals that count: not the author's, and after the last push.
func (mr OpenRequest) Approvers() (counted []Approval) {
	for _, a := range mr.Approvals {
		if a.User != mr.Author && a.At.After(mr.PushedAt) && !slices.ContainsFunc(counted, func(other Approval) bool { return other.User == a.User }) {
			counted = append(counted, a)
		}
	}
	return counted
}

// Lacking pauses a plan until each merge has enough. An /apply of this plan counts, unless it is the author's.
// To ask for a scope ends the earlier approvals, as a push does.
func (a Approvals) Lacking(plan report.Stack) (refusals []report.Refusal) {
	voters := []int64{a.Actor}
	for _, v := range a.Votes {
		if shown, found := v.Record.Stacks[plan.Path]; found && shown.Shows(plan) {
			voters = append(voters, v.User)
		}
	}
	merges := a.Merges
	if len(merges) == 0 {
		merges = []Approved{{}}
	}
	for _, m := range merges {
		users := slices.Clone(voters)
		for _, approval := range m.By {
			if approval.At.After(plan.Scope.Asked) {
				users = append(users, approval.User)
			}
		}
		users = slices.DeleteFunc(users, func(user int64) bool { return user == 0 || user == m.Author })
		if has := len(slices.Compact(slices.Sorted(slices.Values(users)))); has < a.Needed {
			refusals = append(refusals, report.Refuse(report.AwaitsApprovals, "mr", m.MergeRequest, "has", has, "needs", a.Needed))
		}
	}
	return refusals
}
