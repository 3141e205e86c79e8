package bot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/apply"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
	"gitlab.com/tofubot/tofubot/internal/text"
	"gitlab.com/tofubot/tofubot/render"
)

// ApplyOptions are the options of Apply.
type ApplyOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
}

// Apply applies what was merged into the environment's branch and reviewed, and posts the result on each
// merge request. It returns an error if a stack failed or was refused.
func Apply(ctx context.Context, o ApplyOptions) error {
	return runJob(ctx, o.Dir, o.Stdout, o.Stderr, func(ctx context.Context, j *job) error {
		if err := j.connectTrusted(); err != nil {
			return err
		}
		j.findToolEarly(ctx)
		r, err := j.requestForMerges(ctx)
		if err != nil {
			return errors.Join(err, j.tellFailure(ctx, err))
		}
		if r == nil {
			return nil
		}
		return j.fulfil(ctx, r)
	})
}

// requestForMerges asks for every stack that is due, whichever pipeline its change came with.
func (j *job) requestForMerges(ctx context.Context) (*request, error) {
	c, err := j.checkOutTip(ctx, j.env.Branch)
	if err != nil {
		return nil, err
	}
	if branch := j.branch(c.settings); branch != j.env.Branch {
		return nil, fmt.Errorf("%s is deployed from %s, and this pipeline is for %s; make the component's branch input and %s agree",
			j.env.Environment, branch, j.env.Branch, config.FileName)
	}
	book, err := j.openBook(ctx, c, j.env.Environment)
	if errors.Is(err, errNoBucket) && len(c.stacks.Stacks) == 0 {
		j.logf("The branch has no stacks.")
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	s, err := j.trackPush(ctx, c, book)
	if err == nil && c.settings.Apply.When == config.OnMessage {
		c, s, err = j.goToMessage(ctx, c, book, s)
	}
	if err != nil {
		return nil, err
	}
	r := &request{checkout: c, book: book, survey: s, Request: apply.Request{
		Origin: state.Origin{Commit: c.commit}, ShowOnly: c.settings.Apply.When == config.OnCommand,
	}}
	for _, st := range c.stacks.Stacks {
		if p := s.stacks[st.Path]; p != nil && s.wantsApply(st) {
			review, err := j.reviewOfMerges(ctx, st.Path, p)
			if err != nil {
				return nil, err
			}
			r.add(st, review)
		}
	}
	return r, j.complete(ctx, r, nil)
}

// trackPush is track for a push pipeline, which starts a ledger from the commit before its push.
func (j *job) trackPush(ctx context.Context, tip *checkout, book *state.Book) (*survey, error) {
	before := j.env.Before
	if strings.Trim(before, "0") == "" {
		// All of a new branch is unapplied. A pipeline that a person started stands for its commit's push.
		if before = ""; j.env.Source != "push" {
			before, _ = j.repo.Resolve(ctx, j.env.Commit+"^")
		}
		return j.track(ctx, tip, book, before)
	}
	if err := j.rewind(ctx, tip, book, before); err != nil {
		return nil, err
	}
	if book.Ledger().Format == 0 {
		if err := j.repo.Ensure(ctx, before); errors.Is(err, git.ErrUnknown) {
			before = ""
		} else if err != nil {
			return nil, err
		}
	}
	return j.track(ctx, tip, book, before)
}

// wantsApply reports whether a merge's job has anything to do or to say about a stack.
func (s *survey) wantsApply(st *stack.Stack) bool {
	p := s.stacks[st.Path]
	upstreamHeld := slices.ContainsFunc(st.DependsOn, func(path string) bool { return s.stacks[path] != nil && s.stacks[path].held() })
	switch {
	case p.ahead:
		return false
	case !p.due():
		return p.holder.Landed
	case len(p.pending) > 0 || p.entry.Unfinished() && !p.running:
		return true
	}
	// The stack differs from the branch because of a merge request that is still open.
	return !p.held() && !upstreamHeld
}

func (j *job) reviewOfMerges(ctx context.Context, path string, p *position) (gate.Review, error) {
	pending := slices.Clone(p.pending)
	for i, l := range pending {
		if l.MergeRequest != 0 {
			t, err := j.thread(ctx, state.Thread{IID: l.MergeRequest})
			if err != nil {
				return gate.Review{}, err
			}
			pending[i].Records = t.records(j.env.Environment)
		}
	}
	return gate.AfterMerge(path, p.entry, pending), nil
}

// goToMessage checks out the newest merge whose message asks for an apply. With none, no stack is due.
func (j *job) goToMessage(ctx context.Context, tip *checkout, book *state.Book, s *survey) (*checkout, *survey, error) {
	pattern := text.NewWildcards("*" + tip.settings.Apply.Message + "*")
	searched := map[string]bool{}
	for _, p := range s.stacks {
		if from := p.entry.Commit; p.due() && !p.ahead && !searched[from] {
			searched[from] = true
			commit, err := j.newestMatch(ctx, tip, from, pattern)
			if err != nil || commit == tip.commit {
				return tip, s, err
			}
			if commit != "" {
				return j.surveyOlder(ctx, tip, book, commit)
			}
		}
	}
	j.logf("No merge since the last apply has %q in its message.", tip.settings.Apply.Message)
	for _, p := range s.stacks {
		p.ahead = p.due()
	}
	return tip, s, nil
}

func (j *job) surveyOlder(ctx context.Context, tip *checkout, book *state.Book, commit string) (*checkout, *survey, error) {
	c, err := j.checkOut(ctx, commit, tip)
	if err != nil {
		return nil, nil, err
	}
	s, err := j.survey(ctx, c, book.Ledger())
	return c, s, err
}

func (j *job) newestMatch(ctx context.Context, tip *checkout, from string, pattern text.Wildcards) (string, error) {
	commits, err := j.repo.History(ctx, from, tip.commit)
	if errors.Is(err, git.ErrUnknown) {
		commits, err = j.repo.History(ctx, "", tip.commit)
	}
	for _, commit := range slices.Backward(commits) {
		if pattern.Match(commit.Message) {
			// After a fast-forward merge, the message may be that of any of the merge request's commits.
			mr, err := j.mergedAs(ctx, j.env.Branch, commit.SHA)
			if slices.ContainsFunc(commits, func(c git.Commit) bool { return c.SHA == mr.Landed }) {
				return mr.Landed, err
			}
			return commit.SHA, err
		}
	}
	return "", err
}

// tellFailure says on this pipeline's merge request that nothing was applied, and why.
func (j *job) tellFailure(ctx context.Context, cause error) error {
	mr, err := j.mergedAs(ctx, j.env.Branch, j.env.Commit)
	if err != nil || mr.IID == 0 {
		return nil // the cause is what the log needs, and it is probably the same
	}
	marker := report.Marker{Kind: report.ReplyMarker, ID: report.ID(j.env.Environment, "failure", j.env.Commit)}
	return j.say(ctx, state.Thread{IID: mr.IID}, "", marker, render.Reply(j.byline(j.env.Commit), j.failure(cause)))
}
