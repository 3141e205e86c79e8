package checkout

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// Tip returns a branch's commit as it is now, and not as it was when the pipeline began. A job sees one
// tip of each: that for which Prepared was called, if it was.
func (r *Reader) Tip(ctx context.Context, branch string) (tip string, err error) {
	if r.tips == nil {
		note, err := r.Repo.Recall(ctx)
		if err != nil {
			return "", err
		}
		r.tips = map[string]string{}
		if words := strings.Fields(note); len(words) > 0 && words[0] == fmt.Sprint(r.Env.JobID) {
			for _, word := range words[1:] {
				name, commit, _ := strings.Cut(word, ":")
				r.tips[name] = commit
			}
		}
	}
	if tip = r.tips[branch]; tip == "" {
		if tip, err = r.Repo.FetchBranch(ctx, branch); err == nil {
			r.tips[branch] = tip
		}
	}
	return tip, err
}

// Prepared leaves word, for the job's later commands, of the tips that its tree was made from.
func (r *Reader) Prepared(ctx context.Context) error {
	note := fmt.Sprint(r.Env.JobID)
	for branch, tip := range r.tips {
		note += " " + branch + ":" + tip
	}
	return r.Repo.Remember(ctx, note)
}

// LeaveJobsBranch makes a job that started there one of the default branch's tip, which has the settings and
// the scripts. An earlier command of the job may have moved the tree on from there.
func (r *Reader) LeaveJobsBranch(ctx context.Context) error {
	if r.Env.Branch != config.JobsBranch {
		return nil
	}
	head, err := r.Repo.Head(ctx)
	unmoved := head == r.Env.Commit
	if err == nil {
		r.Env.Commit, err = r.Tip(ctx, r.Env.DefaultBranch)
	}
	if err == nil && unmoved {
		err = r.Repo.Checkout(ctx, r.Env.Commit)
	}
	return err
}

// Merge returns the commit that merges a head into a branch's tip, or else the files that conflict.
func (r *Reader) Merge(ctx context.Context, branch, head string) (tip, merged string, conflicts []string, err error) {
	if tip, err = r.Tip(ctx, branch); err != nil || r.merged.of == [2]string{tip, head} {
		return tip, r.merged.commit, nil, err
	}
	if merged, conflicts, err = r.Repo.Merge(ctx, tip, head); merged != "" && err == nil {
		r.merged.of, r.merged.commit = [2]string{tip, head}, merged
	}
	return tip, merged, conflicts, err
}

// ErrOneTree is the error for a second tree in one job. What before_script built is for the first.
var ErrOneTree = errors.New("this job has another tree in place")

// Place makes a commit the working tree, with its submodules and LFS files.
func (r *Reader) Place(ctx context.Context, commit string) error {
	switch r.placed {
	case commit:
		return nil
	case "":
		r.placed = commit
		return r.Repo.Checkout(ctx, commit)
	}
	return ErrOneTree
}
