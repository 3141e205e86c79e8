// Package history asks git, GitLab and the states for the facts that the rules need. It changes nothing.
package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/job"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// History answers one job's questions about a branch. It is not safe for concurrent use.
type History struct {
	job    *job.Job
	trees  *checkout.Reader
	States *States
	// mergeRequests and rebased hold what listedFor and findRebased have found.
	mergeRequests map[string]gitlab.MergeRequest
	rebased       map[int64][]string
	approved      map[int64]gate.Approved
	neededAt      map[string]int
}

// New makes no request.
func New(j *job.Job, trees *checkout.Reader, states *States) *History {
	return &History{job: j, trees: trees, States: states, mergeRequests: map[string]gitlab.MergeRequest{}, rebased: map[int64][]string{}, approved: map[int64]gate.Approved{}, neededAt: map[string]int{}}
}

// commitsByStack returns the commits after from and up to to that affect each stack, oldest first.
func (h *History) commitsByStack(ctx context.Context, t *checkout.Tree, from, to string) (map[string][]git.Commit, error) {
	if from == to {
		return nil, nil
	}
	commits, err := h.trees.Repo.History(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return h.trees.CommitsByStack(ctx, t, commits)
}

// Holder asks GitLab what became of a hold's merge request, since no event tells us.
func (h *History) Holder(ctx context.Context, hold ledger.Hold, commit string) (holder ledger.Holder, err error) {
	if hold.MergeRequest == 0 || h.job.GitLab == nil {
		return holder, nil
	}
	mr, err := h.MergeRequest(ctx, hold.MergeRequest)
	if errors.Is(err, gitlab.ErrNotFound) {
		return ledger.Holder{Closed: true}, nil
	}
	if holder.Closed = mr.State == "closed"; err != nil || mr.State != "merged" {
		return holder, err
	}
	included, err := h.trees.Repo.IsAncestor(ctx, mr.Landed, commit)
	if included {
		holder.Merge = &ledger.Merge{Commit: mr.Landed, MergeRequest: mr.IID, Head: mr.Head, MergedAt: mr.MergedAt}
	} else if err == nil {
		holder.Closed, err = h.IsLost(ctx, mr.Target, mr.Landed)
		holder.MergedLater = !holder.Closed
	}
	return holder, err
}

// IsLost reports whether a branch no longer has a commit.
func (h *History) IsLost(ctx context.Context, branch, commit string) (bool, error) {
	tip, err := h.trees.Repo.FetchBranch(ctx, branch)
	if err != nil {
		return false, err
	}
	kept, err := h.trees.Repo.IsAncestor(ctx, commit, tip)
	return !kept && err == nil, err
}

// StillRunning reports whether the job of an unfinished attempt runs.
func (h *History) StillRunning(ctx context.Context, e ledger.Entry) (bool, error) {
	if !e.Unfinished() || e.Attempt.Job == h.job.Env.JobID || h.job.GitLab == nil {
		return false, nil
	}
	return h.job.GitLab.CI.JobRunning(ctx, e.Attempt.Job)
}

// AddRecords gives each unapplied merge, and a holder's, the plans that were shown on its merge request.
func (h *History) AddRecords(ctx context.Context, statuses map[string]ledger.Status) error {
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		merges := []*ledger.Merge{statuses[name].Holder.Merge}
		for i := range statuses[name].Unapplied {
			merges = append(merges, &statuses[name].Unapplied[i])
		}
		for _, m := range merges {
			if m == nil || m.MergeRequest == 0 {
				continue
			}
			t, err := h.job.Thread(ctx, thread.Ref{IID: m.MergeRequest})
			if err != nil {
				return err
			}
			m.Records = t.Records(h.job.Env.Environment)
		}
	}
	return nil
}

// ErrNoToken is the error of a question for GitLab in a job that cannot ask it.
var ErrNoToken = errors.New("TOFUBOT_TOKEN and TOFUBOT_PLAN_TOKEN are not both set")

// RequireProtected refuses a branch whose code anyone could have put there.
func (h *History) RequireProtected(ctx context.Context, branch string) error {
	if env := h.job.Env; branch == env.Branch && env.RefProtected {
		return nil
	} else if h.job.GitLab == nil {
		return ErrNoToken
	}
	found, err := h.job.GitLab.Branch(ctx, branch)
	if err == nil && !found.Protected {
		err = fmt.Errorf("%s is deployed from the branch %s, which is not protected; protect it", h.job.Env.Environment, branch)
	}
	return err
}
