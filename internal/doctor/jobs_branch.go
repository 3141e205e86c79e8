package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/install"
	"gitlab.com/tofubot/tofubot/internal/setup"
)

// readJobs asks as the bot, since GitLab resolves includes as a pipeline's user. ownFile stands in until the default branch has one.
func readJobs(ctx context.Context, bot *gitlab.Client, p *setup.Project, ownFile string) (err error) {
	read := func(ref, path string) (content string) {
		if err == nil && ref != "" && path != "" {
			content, err = bot.Files.Read(ctx, ref, path)
		}
		return content
	}
	branch, err := bot.Branch(ctx, config.JobsBranch)
	if errors.Is(err, gitlab.ErrNotFound) {
		err = nil
	}
	merged, elsewhere := read(p.DefaultBranch, install.OwnFile), p.CIPath() == ""
	p.Jobs = setup.Jobs{
		Commit: branch.Commit, File: read(branch.Commit, p.JobsPath()), Wanted: install.JobsBranchFile(cmp.Or(merged, ownFile)),
		Included: merged != "" && (elsewhere || install.Includes(read(p.DefaultBranch, p.CIPath()))),
	}
	switch {
	case err != nil || !p.Jobs.Included:
	case !elsewhere:
		p.Jobs.Merged, p.Jobs.Errors, err = bot.Files.Lint(ctx, p.JobsContent(), "")
	case branch.Commit != "":
		p.Jobs.Merged, p.Jobs.Errors, err = bot.Files.Lint(ctx, p.JobsContent(), config.JobsBranch)
	}
	return err
}

// writeJobsBranch protects first, so that the branch is never open to Developers. No API makes a branch with no history.
func (t *Terminal) writeJobsBranch(ctx context.Context, p setup.Project, c setup.WriteJobsBranch) error {
	if err := t.gitlab.Admin.Protect(ctx, config.JobsBranch, gitlab.Maintainer); err != nil {
		return err
	}
	err := git.Remote{URL: p.CloneURL, Token: t.Env.Token, CAFile: t.Env.CAFile}.PushOnly(ctx, config.JobsBranch, c.Parent, c.Path, c.Content, "Run tofubot's jobs here")
	if err != nil {
		err = fmt.Errorf("%w; see that git over HTTPS is allowed, and that no push rule refuses the commit", err)
	}
	return errors.Join(err, t.gitlab.Admin.Protect(context.WithoutCancel(ctx), config.JobsBranch, 0))
}
