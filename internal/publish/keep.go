package publish

import (
	"context"
	"errors"
	"fmt"

	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/keep"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
)

// Kept is what a /keep has worked out.
type Kept struct {
	Origin        ledger.Origin
	Stack, Target string
	Branch        keep.Branch
	keep.Result
}

// Keep commits the edits, opens their merge request if it is not open, and answers. The log gets nothing of the drift.
func (p *Publisher) Keep(ctx context.Context, k Kept) error {
	answer, verdict := report.Refuse(report.NothingKept), errors.New("nothing was kept; the answer on the issue says why")
	if len(k.Kept) > 0 {
		mr, err := p.propose(ctx, k)
		if err != nil {
			return p.NotBegun(ctx, k.Origin, err)
		}
		p.Logf("The edits are in %s", mr.URL)
		answer, verdict = report.Find(report.Note, report.Kept, "mr", mr.IID).Listing(k.Kept), nil
	}
	marker := report.Marker{Kind: report.ReplyMarker, Command: k.Origin.Command, Refused: verdict != nil}
	reply := render.Reply(p.Byline(""), append([]report.Finding{answer}, k.Findings...)...)
	return errors.Join(verdict, p.postOnce(ctx, k.Origin.Thread, k.Origin.Discussion, marker, reply))
}

// propose makes the branch anew from the tip, unless people have committed to it.
func (p *Publisher) propose(ctx context.Context, k Kept) (mr gitlab.MergeRequest, err error) {
	issue, start, parent := k.Origin.Thread.IID, k.Origin.Commit, k.Origin.Commit
	if k.Branch.Shared {
		start, parent = "", k.Branch.Head
	}
	changes, err := p.History.ChangesTo(ctx, parent, k.Files)
	// Someone may have pushed while the plans ran.
	if now, unread := p.GitLab.Branch(ctx, k.Branch.Name); err == nil && now.Commit != k.Branch.Head {
		err = errors.Join(unread, fmt.Errorf("%s has moved meanwhile; retry this job", k.Branch.Name))
	}
	if err == nil && len(changes) > 0 {
		err = p.GitLab.Proposals.Commit(ctx, k.Branch.Name, start, keep.Message(k.Stack, k.Kept, changes), changes)
	}
	if err != nil {
		return mr, err
	}
	title, description := render.KeptProposal(p.Byline(""), k.Stack, issue)
	return p.GitLab.Proposals.Open(ctx, k.Branch.Name, k.Target, title, description)
}
