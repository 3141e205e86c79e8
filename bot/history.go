package bot

import (
	"context"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
)

// maxLandings bounds the calls to GitLab for one stack. What lies further back counts as not reviewed.
const maxLandings = 200

// touches returns, by stack, the branch's commits after from and up to to that affect it, oldest first.
func (j *job) touches(ctx context.Context, c *checkout, from, to string) (map[string][]git.Commit, error) {
	commits, err := j.repo.History(ctx, from, to)
	if err != nil {
		return nil, err
	}
	touches := map[string][]git.Commit{}
	for _, commit := range commits {
		parent := ""
		if len(commit.Parents) > 0 {
			parent = commit.Parents[0]
		}
		affected, err := j.affected(ctx, c, parent, commit.SHA, commit.Changed)
		if err != nil {
			return nil, err
		}
		for path := range affected {
			touches[path] = append(touches[path], commit)
		}
	}
	return touches, nil
}

// landings finds the merge requests that put the commits on a branch.
func (j *job) landings(ctx context.Context, branch string, commits []git.Commit) ([]gate.Landing, error) {
	var landings []gate.Landing
	if extra := len(commits) - maxLandings; extra > 0 {
		landings, commits = append(landings, gate.Landing{Commit: commits[extra-1].SHA}), commits[extra:]
	}
	for _, commit := range commits {
		mr, err := j.mergedAs(ctx, branch, commit.SHA)
		if err != nil {
			return nil, err
		}
		// A fast-forward merge lands several commits.
		landings = slices.DeleteFunc(landings, func(l gate.Landing) bool { return mr.IID != 0 && l.MergeRequest == mr.IID })
		landings = append(landings, gate.Landing{Commit: commit.SHA, MergeRequest: mr.IID, Head: mr.Head, MergedAt: mr.MergedAt})
	}
	return landings, nil
}

// mergedAs returns the merge request that put a commit on a branch. Its IID is 0 for a direct push.
func (j *job) mergedAs(ctx context.Context, branch, commit string) (gitlab.MergeRequest, error) {
	if mr, known := j.merges[branch+" "+commit]; known || j.gitlab == nil {
		return mr, nil
	}
	var found gitlab.MergeRequest
	// The pipeline of a merge can start before its merge request reads "merged".
	for _, wait := range []time.Duration{0, 500 * time.Millisecond, time.Second, 2 * time.Second, 4 * time.Second} {
		time.Sleep(wait)
		candidates, err := j.gitlab.MergeRequestsOf(ctx, commit)
		if err != nil {
			return found, err
		}
		merging := commit == j.env.Commit && j.env.Source == "push" && wait < time.Second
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
	j.merges[branch+" "+commit] = found
	return found, nil
}
