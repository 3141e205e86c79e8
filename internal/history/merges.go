package history

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/ledger"
)

// maxMerges bounds the calls to GitLab for one stack. What lies further back counts as not reviewed.
const maxMerges = 200

// merges finds the merge requests that put the commits on a branch.
func (h *History) merges(ctx context.Context, branch string, commits []git.Commit) ([]ledger.Merge, error) {
	var merges []ledger.Merge
	if extra := len(commits) - maxMerges; extra > 0 {
		merges, commits = append(merges, ledger.Merge{Commit: commits[extra-1].SHA}), commits[extra:]
	}
	for _, commit := range commits {
		mr, err := h.mergedAs(ctx, branch, commit.SHA)
		if err != nil {
			return nil, err
		}
		// A fast-forward merge brings several commits.
		merges = slices.DeleteFunc(merges, func(m ledger.Merge) bool { return mr.IID != 0 && m.MergeRequest == mr.IID })
		merges = append(merges, ledger.Merge{Commit: commit.SHA, MergeRequest: mr.IID, Head: mr.Head, MergedAt: mr.MergedAt})
	}
	return merges, nil
}

// mergedAs returns the merge request that put a commit on a branch. Its IID is 0 for a direct push.
func (h *History) mergedAs(ctx context.Context, branch, commit string) (gitlab.MergeRequest, error) {
	mr, err := h.listedFor(ctx, branch, commit)
	if err != nil || h.job.GitLab == nil {
		return mr, err
	} else if mr.IID != 0 {
		return h.withLanded(ctx, mr)
	}
	// Of the commits that GitLab makes by rebasing, it lists only the last under their merge request.
	tip, err := h.trees.Tip(ctx, branch)
	if err != nil {
		return mr, err
	}
	later, err := h.trees.Repo.History(ctx, commit, tip)
	for i := 0; i < min(len(later), maxMerges) && err == nil && mr.IID == 0; i++ {
		mr, err = h.listedFor(ctx, branch, later[i].SHA)
	}
	if err == nil && mr.IID != 0 {
		mr, err = h.withLanded(ctx, mr)
	}
	if !slices.Contains(h.rebased[mr.IID], commit) {
		mr = gitlab.MergeRequest{}
	}
	return mr, err
}

// MergeRequest reads one, with the commit that its merge really put on the branch.
func (h *History) MergeRequest(ctx context.Context, iid int64) (gitlab.MergeRequest, error) {
	mr, err := h.job.GitLab.MergeRequest(ctx, iid)
	if err != nil {
		return mr, err
	}
	return h.withLanded(ctx, mr)
}

func (h *History) withLanded(ctx context.Context, mr gitlab.MergeRequest) (_ gitlab.MergeRequest, err error) {
	if _, known := h.rebased[mr.IID]; !known && mr.Landed == mr.Head {
		if h.rebased[mr.IID], err = h.findRebased(ctx, mr); err != nil {
			delete(h.rebased, mr.IID)
		}
	}
	if commits := h.rebased[mr.IID]; len(commits) > 0 {
		mr.Landed = commits[0]
	}
	return mr, err
}

// findRebased returns the commits that GitLab made in place of a merge request's own, newest first. A rebase
// keeps their messages and their order, and may drop some.
func (h *History) findRebased(ctx context.Context, mr gitlab.MergeRequest) (commits []string, err error) {
	tip, err := h.trees.Repo.FetchBranch(ctx, mr.Target)
	if err != nil {
		return nil, err
	}
	if kept, err := h.trees.Repo.IsAncestor(ctx, mr.Head, tip); kept || err != nil {
		return nil, err
	}
	base, messages, err := h.job.GitLab.Commits(ctx, mr.IID)
	if err != nil {
		return nil, err
	}
	line, err := h.trees.Repo.History(ctx, base, tip)
	if errors.Is(err, git.ErrUnknown) { // a force push has taken it
		return nil, nil
	}
	for _, commit := range slices.Backward(line) {
		at := slices.IndexFunc(messages, func(message string) bool { return strings.TrimSpace(message) == strings.TrimSpace(commit.Message) })
		var listed gitlab.MergeRequest
		if at >= 0 {
			if listed, err = h.listedFor(ctx, mr.Target, commit.SHA); err != nil {
				return nil, err
			}
		}
		if listed.IID == mr.IID || at >= 0 && listed.IID == 0 && len(commits) > 0 {
			commits, messages = append(commits, commit.SHA), messages[at+1:]
		} else if len(commits) > 0 {
			break
		}
	}
	return commits, err
}

// listedFor returns the merge request into a branch that GitLab lists a commit under, if any.
func (h *History) listedFor(ctx context.Context, branch, commit string) (gitlab.MergeRequest, error) {
	if mr, known := h.mergeRequests[branch+" "+commit]; known || h.job.GitLab == nil {
		return mr, nil
	}
	var found gitlab.MergeRequest
	// The pipeline of a merge can start before its merge request reads "merged".
	for _, wait := range []time.Duration{0, 500 * time.Millisecond, time.Second, 2 * time.Second, 4 * time.Second} {
		time.Sleep(wait)
		candidates, err := h.job.GitLab.MergeRequestsOf(ctx, commit)
		if err != nil {
			return found, err
		}
		merging := commit == h.job.Env.Commit && h.job.Env.Source == "push" && wait < time.Second
		for _, mr := range candidates {
			if mr.Target == branch && mr.State == "merged" && (found.IID == 0 || mr.Landed == commit) {
				found = mr
			}
			merging = merging || mr.Target == branch && (mr.State == "locked" || mr.State == "opened")
		}
		if found.IID != 0 || !merging {
			break
		}
	}
	h.mergeRequests[branch+" "+commit] = found
	return found, nil
}
