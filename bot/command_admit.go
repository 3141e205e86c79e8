package bot

import (
	"context"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// admission is what becomes of a command before any of the repository's code runs.
type admission struct {
	// elsewhere names the environment that it is for, if that is another. answered is its earlier answer.
	elsewhere string
	answered  *thread.Post
	// answer is all there is to say to one that needs no tree.
	answer []report.Finding
	// commit is the tree that it needs: tip, or the head of an open merge request merged into that.
	commit, tip, head string
	// planned is the head for a /plan on an open merge request, whose code this job never gets.
	planned string
}

// admit decides whose command it is and whether it may run. It reads settings only from commits of
// protected branches, since the working tree may already be the merge request's.
func admit(ctx context.Context, b *bot, c history.Comment) (a admission, err error) {
	// The default branch says which environment answers.
	file, settings, err := b.trees.SettingsAt(ctx, b.Env.Commit)
	if err != nil {
		return a, err
	}
	known, fallback := file.EnvironmentsOr(b.Env.Environment), file.Default(b.Env.Environment)
	if c.Issue != nil && slices.Contains(known, c.Issue.Environment) && c.Name != command.Help {
		fallback = c.Issue.Environment
	}
	addressee, mistakes := c.Addressee(known, fallback)
	if addressee != b.Env.Environment {
		return admission{elsewhere: addressee}, nil
	}
	t, err := b.Reread(ctx, c.Thread)
	if err != nil {
		return a, err
	}
	switch a.answered = t.AnswerTo(c.Note.ID); {
	case a.answered != nil:
	case len(mistakes) > 0:
		a.answer = mistakes
	case c.Name == command.OtherBots:
		a.answer = []report.Finding{report.Find(report.Note, report.OtherBotsCommand, "meant", c.Meant)}
	case c.Name == command.Help:
		a.answer = []report.Finding{report.Find(report.Note, report.Help, "several", len(known) > 1).Listing(known)}
	default:
		a, err = authorise(ctx, b, c, b.trees.Branch(settings))
	}
	if err != nil || a.commit == "" || c.Name != command.Apply {
		return a, err
	}
	var d gate.Deployments
	d.NeedApprovals, d.Approved, err = b.GitLab.CI.Deployments(ctx, b.Env.Environment)
	if refusals := gate.MayDeploy(d, a.tip, a.head != ""); len(refusals) > 0 {
		a = refused(refusals...)
	}
	return a, err
}

func refused(refusals ...report.Refusal) admission { return admission{answer: refusals} }

func authorise(ctx context.Context, b *bot, c history.Comment, branch string) (a admission, err error) {
	if err = b.history.RequireProtected(ctx, branch); err == nil {
		a.tip, err = b.trees.Tip(ctx, branch)
	}
	if err != nil {
		return a, err
	}
	_, settings, err := b.trees.SettingsAt(ctx, a.tip)
	if err != nil {
		return a, err
	}
	level, err := b.GitLab.Role(ctx, c.Note.Author.ID)
	if err != nil {
		return a, err
	}
	role := settings.Apply.Role
	if c.Name == command.ForceUnlock {
		role = gate.UnlockRole(role)
	}
	if refusals := gate.MayCommand(gate.Commenter{AccessLevel: level, Written: c.Note.CreatedAt, Now: b.Now(), MaybeEdited: c.MaybeEdited}, role); len(refusals) > 0 {
		return refused(refusals...), nil
	}
	switch a.commit = a.tip; {
	case c.Thread.Issue && c.Name != command.ForceUnlock && (c.Name == command.Release || c.Issue == nil || c.Issue.Environment != b.Env.Environment):
		return refused(report.Refuse(report.NotHere, "command", c.Name)), nil
	case c.Name == command.Keep && !c.Thread.Issue:
		return refused(report.Refuse(report.KeepNotHere)), nil
	case c.Thread.Issue || c.Name == command.Release || c.Name == command.ForceUnlock:
		return a, nil
	}
	switch mr, err := b.history.MergeRequest(ctx, c.Thread.IID); {
	case err != nil:
		return a, err
	case mr.Target != branch:
		return refused(report.Refuse(report.WrongTarget, "target", mr.Target, "branch", branch)), nil
	case mr.State == "merged":
		if included, err := b.trees.Repo.IsAncestor(ctx, mr.Landed, a.tip); err != nil || included {
			return a, err
		}
		return refused(report.Refuse(report.MergeMissing, "branch", branch)), nil
	case mr.State != "opened":
		return refused(report.Refuse(report.Closed, "state", mr.State)), nil
	default:
		return authoriseOpen(ctx, b, c, mr, a.tip, settings.Apply)
	}
}

// authoriseOpen is the last gate before an open merge request's code meets write credentials.
func authoriseOpen(ctx context.Context, b *bot, c history.Comment, mr gitlab.MergeRequest, tip string, rules config.Apply) (a admission, err error) {
	facts, err := b.comments().OpenRequest(ctx, mr, c.Name == command.Apply)
	if err != nil {
		return a, err
	}
	refusals := gate.MayRun(facts, c.Note.CreatedAt)
	if c.Name == command.Apply {
		refusals = slices.Concat(refusals, gate.Ready(facts, rules), gate.Admit(gate.Preconditions{Frozen: b.Env.Frozen()}))
	}
	if len(refusals) > 0 {
		return refused(refusals...), nil
	} else if c.Name == command.Plan {
		return admission{commit: tip, tip: tip, planned: mr.Head}, nil
	}
	if a.head, err = b.trees.Repo.FetchMergeRequest(ctx, mr.IID); err != nil {
		return a, err
	} else if a.head != mr.Head {
		return refused(report.Refuse(report.PushedSince)), nil
	}
	var conflicts []string
	if a.tip, a.commit, conflicts, err = b.trees.Merge(ctx, mr.Target, a.head); len(conflicts) > 0 {
		return refused(report.Refuse(report.Conflict, "target", mr.Target).Listing(conflicts)), nil
	}
	return a, err
}

// opener is Reader.Open, or Reader.Preview.
type opener func(ctx context.Context, commit, base string, trusted *checkout.Tree) (*checkout.Tree, error)

// read reads the tree of an admitted command. The tip's rules stay in force over a merge request's.
func (a admission) read(ctx context.Context, trees *checkout.Reader, open opener) (trusted *checkout.Tree, err error) {
	if a.head != "" {
		if trusted, err = trees.At(ctx, a.tip); err != nil {
			return nil, err
		}
	}
	return open(ctx, a.commit, a.tip, trusted)
}
