package bot

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/apply"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/history"
)

// CheckoutOptions are the options of Checkout.
type CheckoutOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
}

// Checkout puts the tree that this CI job will plan in place, with its submodules and LFS files, so that
// the job's own steps can build on it.
func Checkout(ctx context.Context, o CheckoutOptions) error {
	return run(ctx, o.Dir, o.Stdout, o.Stderr, tokensIfSet, checkOut)
}

func checkOut(ctx context.Context, b *bot) error {
	if err := b.Env.Require("GITLAB_CI", "CI_COMMIT_SHA", "CI_JOB_ID"); err != nil {
		return err
	}
	commit, err := treeOfJob(ctx, b)
	if checkout.Invalid(err) || errors.Is(err, history.ErrNoToken) || err == nil && commit == "" {
		b.Logf("The tree is left to the job's next command: %v", cmp.Or(err, errors.New("the merge request has conflicts")))
		return nil
	}
	if err == nil {
		err = b.trees.Place(ctx, commit)
	}
	if err != nil {
		return err
	}
	b.Logf("The tree of %.8s is in place.", commit)
	return b.trees.Prepared(ctx)
}

func treeOfJob(ctx context.Context, b *bot) (commit string, err error) {
	switch b.Env.Work() {
	case "apply":
		return b.Env.Commit, nil
	case "plan":
		_, commit, _, err = b.trees.Merge(ctx, b.Env.Target, cmp.Or(b.Env.SourceCommit, b.Env.Commit))
		return commit, err
	case "command":
		if b.GitLab == nil {
			return "", history.ErrNoToken
		}
		comments, err := b.comments().ToHandle(ctx)
		for i := 0; i < len(comments) && err == nil && commit == ""; i++ {
			var a admission
			// The job's own steps see its tokens, so they get unmerged code only for an apply that can go ahead.
			if a, err = admit(ctx, b, comments[i]); a.head != "" && isRefusedUnplanned(ctx, b, a, comments[i]) {
				commit = a.tip
			} else {
				commit = a.commit
			}
		}
		if err != nil || commit != "" {
			return commit, err
		}
	}
	return b.protectedTip(ctx)
}

// isRefusedUnplanned reports whether an /apply on an open merge request will plan none of its stacks. The
// ledger may be out of reach until the job's own steps have run.
func isRefusedUnplanned(ctx context.Context, b *bot, a admission, c history.Comment) bool {
	tree, err := a.read(ctx, b.trees, b.trees.Preview)
	if err != nil {
		return false
	}
	file, err := b.history.States.OpenLedger(ctx, tree)
	if err != nil {
		return false
	}
	request, answer, err := requestOf(ctx, b, tree, file, assessment{}, c, a.head)
	if err == nil && len(answer) == 0 {
		err = b.addPreconditions(ctx, tree, request)
	}
	return err == nil && !slices.ContainsFunc(request.Targets, func(t apply.Target) bool { return !t.DependentOnly && len(gate.Admit(t.Preconditions)) == 0 })
}

// protectedTip returns that of the environment's branch, for a job that may run on another.
func (b *bot) protectedTip(ctx context.Context) (string, error) {
	_, settings, err := b.trees.SettingsAt(ctx, b.Env.Commit)
	if err == nil {
		err = b.history.RequireProtected(ctx, b.trees.Branch(settings))
	}
	if err != nil {
		return "", err
	}
	return b.trees.Tip(ctx, b.trees.Branch(settings))
}
