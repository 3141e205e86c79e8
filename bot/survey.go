package bot

import (
	"context"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// survey says where the stacks of a branch's commit stand against the ledger.
type survey struct {
	stacks  map[string]*position
	orphans []gate.Orphan
}

type position struct {
	// entry is the ledger's, moved up to the commit if nothing is due.
	entry  state.Entry
	inputs string
	// pending holds what landed on the branch for this stack and is not applied.
	pending []gate.Landing
	// ahead is set if a newer commit is applied already.
	ahead  bool
	holder gate.Holder
	// running is set while the job of an unfinished attempt runs.
	running bool
}

func (p *position) due() bool  { return p.entry.Due(p.inputs) }
func (p *position) held() bool { return gate.Holds(p.entry.Hold, p.holder) }

// stretch is the branch's history since one of the ledger's commits.
type stretch struct {
	touches          map[string][]git.Commit
	ahead, rewritten bool
}

func (j *job) survey(ctx context.Context, c *checkout, ledger state.Ledger) (*survey, error) {
	inputs, err := j.inputs(ctx, c)
	if err != nil {
		return nil, err
	}
	s := &survey{stacks: map[string]*position{}}
	stretches := map[string]*stretch{c.commit: {}}
	for _, st := range c.stacks.Stacks {
		entry, known := ledger.Stacks[st.Path]
		if entry.Key == "" && len(st.Broken) == 0 {
			entry.Bucket, entry.Key = st.Backend.Bucket, st.Backend.Key
		}
		if !known {
			entry.Commit = ledger.Commit
		}
		p, err := j.position(ctx, entry, inputs[st.Path], c.commit)
		if err != nil {
			return nil, err
		}
		if s.stacks[st.Path] = p; !p.due() {
			p.entry.Commit, p.entry.OldInputs = c.commit, false
			continue
		}
		if stretches[entry.Commit] == nil {
			if stretches[entry.Commit], err = j.stretch(ctx, c, entry.Commit, c.commit); err != nil {
				return nil, err
			}
		}
		since := stretches[entry.Commit]
		if p.pending, err = j.landings(ctx, j.branch(c.settings), since.touches[st.Path]); err != nil {
			return nil, err
		}
		if err := j.addLandedHolder(ctx, p); err != nil {
			return nil, err
		}
		if p.ahead = since.ahead; since.rewritten {
			p.pending = []gate.Landing{{Commit: c.commit}}
		}
		// A stack that nothing touched since the ledger began is taken as it stands, and so is one that
		// only an upgrade has given another hash.
		upgraded := entry.OldInputs && entry.Inputs != "" && entry.Hold.MergeRequest == 0
		if neverSeen := !known || ledger.Format == 0; (neverSeen || upgraded) && len(p.pending) == 0 && !p.ahead {
			p.entry.Commit, p.entry.Inputs, p.entry.OldInputs = c.commit, p.inputs, false
		}
	}
	s.orphans, err = j.orphans(ctx, c, merged(ledger.Stacks))
	return s, err
}

// addLandedHolder counts the merge of a holder that took its change back. That merge touches none of the
// stack's files, and still changes what is applied.
func (j *job) addLandedHolder(ctx context.Context, p *position) error {
	holder := p.entry.Hold.MergeRequest
	if !p.holder.Landed || slices.ContainsFunc(p.pending, func(l gate.Landing) bool { return l.MergeRequest == holder }) {
		return nil
	}
	mr, err := j.gitlab.MergeRequest(ctx, holder)
	at := slices.IndexFunc(p.pending, func(l gate.Landing) bool { return l.MergedAt.After(mr.MergedAt) })
	if at < 0 {
		at = len(p.pending)
	}
	p.pending = slices.Insert(p.pending, at, gate.Landing{Commit: mr.Landed, MergeRequest: holder, Head: mr.Head, MergedAt: mr.MergedAt})
	return err
}

func (j *job) inputs(ctx context.Context, c *checkout) (map[string]string, error) {
	tree, err := j.repo.Tree(ctx, c.commit)
	return c.stacks.InputsHashes(tree), err
}

// position adds to a ledger's entry what only GitLab knows.
func (j *job) position(ctx context.Context, e state.Entry, inputs, commit string) (p *position, err error) {
	p = &position{entry: e, inputs: inputs}
	if p.holder, err = j.holder(ctx, e.Hold, commit); err == nil {
		p.running, err = j.stillRunning(ctx, e)
	}
	return p, err
}

func (j *job) stillRunning(ctx context.Context, e state.Entry) (bool, error) {
	if !e.Unfinished() || e.Attempt.Job == j.env.JobID || j.gitlab == nil {
		return false, nil
	}
	return j.gitlab.JobRunning(ctx, e.Attempt.Job)
}

func (j *job) stretch(ctx context.Context, c *checkout, from, to string) (s *stretch, err error) {
	s = &stretch{}
	follows := from == ""
	if !follows {
		if follows, err = j.repo.IsAncestor(ctx, from, to); err != nil {
			return nil, err
		}
	}
	if follows {
		s.touches, err = j.touches(ctx, c, from, to)
		return s, err
	}
	s.ahead, err = j.repo.IsAncestor(ctx, to, from)
	s.rewritten = !s.ahead
	return s, err
}
