package history

import (
	"context"
	"errors"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/job"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// Approvals returns those behind an apply of some merges. Where there are none, as for a dependent's second step,
// the command's merge request stands for them.
func (h *History) Approvals(ctx context.Context, tree *checkout.Tree, s ledger.Status, origin ledger.Origin) (gate.Approvals, error) {
	needed, err := h.approvalsNeeded(ctx, tree, s)
	all, merges := gate.Approvals{Needed: needed, Actor: origin.ActorID}, s.Unapplied
	if needed == 0 {
		return all, err
	} else if len(merges) == 0 && !origin.Thread.Issue {
		merges = []ledger.Merge{{MergeRequest: origin.Thread.IID}}
	}
	threads := []thread.Ref{origin.Thread}
	for _, m := range merges {
		approved, known := h.approved[m.MergeRequest]
		if !known && m.MergeRequest != 0 {
			mr, err := h.job.GitLab.MergeRequest(ctx, m.MergeRequest)
			if err != nil {
				return all, err
			}
			pushed, err := h.job.GitLab.LastPush(ctx, mr.IID)
			facts := gate.OpenRequest{Author: mr.Author.ID, PushedAt: pushed.At}
			if err == nil {
				facts.Approvals, err = approvalsOf(ctx, h.job, mr)
			}
			if err != nil {
				return all, err
			}
			approved = gate.Approved{MergeRequest: mr.IID, Author: mr.Author.ID, By: facts.Approvers()}
			h.approved[mr.IID] = approved
		}
		all.Merges, threads = append(all.Merges, approved), append(threads, thread.Ref{IID: m.MergeRequest})
	}
	for _, where := range thread.Join(threads) {
		t, err := h.job.Thread(ctx, where)
		if err != nil {
			return all, err
		}
		for _, vote := range t.Votes(h.job.Env.Environment) {
			all.Votes = append(all.Votes, gate.Vote{User: vote.Approver, Record: *vote.Record})
		}
	}
	return all, nil
}

// approvalsNeeded also goes by the settings from before the merges, or one could waive its own.
func (h *History) approvalsNeeded(ctx context.Context, tree *checkout.Tree, s ledger.Status) (int, error) {
	before := s.Entry.Commit
	if len(s.Unapplied) == 0 || before == "" {
		return tree.Settings.Apply.Approvals, nil
	}
	if _, known := h.neededAt[before]; !known {
		_, settings, err := h.trees.SettingsAt(ctx, before)
		if err != nil && !checkout.Invalid(err) && !errors.Is(err, git.ErrUnknown) {
			return 0, err
		}
		h.neededAt[before] = settings.Apply.Approvals
	}
	return max(tree.Settings.Apply.Approvals, h.neededAt[before]), nil
}

// approvalsOf leaves out the plan token's user, as whom any Developer can act.
func approvalsOf(ctx context.Context, j *job.Job, mr gitlab.MergeRequest) (counted []gate.Approval, err error) {
	approvals, err := j.GitLab.Approvals(ctx, mr.IID)
	if err != nil {
		return nil, err
	}
	planUser, err := j.PlanBot.Self(ctx)
	for _, a := range approvals {
		if a.User.ID != planUser.ID {
			counted = append(counted, gate.Approval{User: a.User.ID, At: a.At})
		}
	}
	return counted, err
}
