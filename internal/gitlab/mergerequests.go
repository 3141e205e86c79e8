package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"
)

// MergeRequest is what the bot needs to know of one.
type MergeRequest struct {
	IID               int64
	State             string // opened, closed, merged or locked
	Head, Target, URL string
	Author            User
	Fork, Draft       bool
	Conflict          bool // false until GitLab has checked, so only git can rule one out
	MergedAt          time.Time
	Landed            string // the commit that the merge put on the target
}

func mergeRequestOf(m *api.BasicMergeRequest) MergeRequest {
	mr := MergeRequest{
		IID: m.IID, State: m.State, Head: m.SHA, Target: m.TargetBranch, URL: m.WebURL, Author: userOf(m.Author),
		Fork: m.SourceProjectID != m.TargetProjectID, Draft: m.Draft, Conflict: m.HasConflicts, MergedAt: value(m.MergedAt),
	}
	if m.State == "merged" {
		mr.Landed = cmp.Or(m.MergeCommitSHA, m.SquashCommitSHA, m.SHA)
	}
	return mr
}

// Version is a merge request's head, and when GitLab saw it. A commit's own dates are up to its author.
type Version struct {
	Head string
	At   time.Time
}

// Approval is one user's approval. At is zero when GitLab does not tell.
type Approval struct {
	User User
	At   time.Time
}

// MergeRequest reads a merge request.
func (c *Client) MergeRequest(ctx context.Context, iid int64) (MergeRequest, error) {
	m, err := c.mergeRequest(ctx, iid)
	if err != nil {
		return MergeRequest{}, err
	}
	return mergeRequestOf(&m.BasicMergeRequest), nil
}

func (c *Client) mergeRequest(ctx context.Context, iid int64) (*api.MergeRequest, error) {
	return call(ctx, c, needs(Reporter, "read merge request !%d", iid), func(o options) (*api.MergeRequest, *api.Response, error) {
		return c.api.MergeRequests.GetMergeRequest(c.project, iid, nil, o...)
	})
}

// MergeRequestsOf lists the merge requests that hold a commit or landed as it, in any state and for any target.
func (c *Client) MergeRequestsOf(ctx context.Context, sha string) ([]MergeRequest, error) {
	found, err := list(ctx, c, needs(Reporter, "find the merge requests of commit %.8s", sha), func(o options) ([]*api.BasicMergeRequest, *api.Response, error) {
		return c.api.Commits.ListMergeRequestsByCommit(c.project, sha, o...)
	})
	return convert(found, mergeRequestOf), err
}

// OpenMergeRequests lists those that aim at a branch.
func (c *Client) OpenMergeRequests(ctx context.Context, target string) ([]MergeRequest, error) {
	return c.mergeRequests(ctx, &api.ListProjectMergeRequestsOptions{State: new("opened"), TargetBranch: &target})
}

func (c *Client) mergeRequests(ctx context.Context, filter *api.ListProjectMergeRequestsOptions) ([]MergeRequest, error) {
	found, err := list(ctx, c, needs(Reporter, "list merge requests"), func(o options) ([]*api.BasicMergeRequest, *api.Response, error) {
		return c.api.MergeRequests.ListProjectMergeRequests(c.project, filter, o...)
	})
	// One that is opened between two pages pushes another onto both.
	return slices.CompactFunc(convert(found, mergeRequestOf), func(a, b MergeRequest) bool { return a.IID == b.IID }), err
}

// LastPush is a merge request's newest version. GitLab makes it shortly after the push, so compare its Head.
func (c *Client) LastPush(ctx context.Context, iid int64) (Version, error) {
	a := needs(Reporter, "read the pushes to !%d", iid)
	versions, err := list(ctx, c, a, func(o options) ([]*api.MergeRequestDiffVersion, *api.Response, error) {
		return c.api.MergeRequests.GetMergeRequestDiffVersions(c.project, iid, nil, o...)
	})
	if err != nil {
		return Version{}, err
	}
	if len(versions) == 0 {
		return Version{}, fmt.Errorf("%s: GitLab has not prepared it yet; try again shortly", a.what)
	}
	last := slices.MaxFunc(versions, func(a, b *api.MergeRequestDiffVersion) int { return cmp.Compare(a.ID, b.ID) })
	return Version{last.HeadCommitSHA, value(last.CreatedAt)}, nil
}

// Approvals lists who approves now. GitLab's own verdict is left out: it is true when no rule applies.
func (c *Client) Approvals(ctx context.Context, iid int64) ([]Approval, error) {
	state, err := call(ctx, c, needs(Reporter, "read the approvals of !%d", iid), func(o options) (*api.MergeRequestApprovals, *api.Response, error) {
		return c.api.MergeRequestApprovals.GetConfiguration(c.project, iid, o...)
	})
	if err != nil {
		return nil, err
	}
	approvals := convert(state.ApprovedBy, func(a *api.MergeRequestApproverUser) Approval {
		return Approval{userOf(a.User), value(a.ApprovedAt)}
	})
	if !slices.ContainsFunc(approvals, func(a Approval) bool { return a.At.IsZero() }) {
		return approvals, nil
	}

	// Older servers tell the time only in a system note.
	notes, err := c.Notes(ctx, Thread{IID: iid})
	if err != nil {
		return nil, err
	}
	approvedAt := map[int64]time.Time{}
	for _, note := range notes {
		if note.System && note.Body == "approved this merge request" {
			approvedAt[note.Author.ID] = note.CreatedAt
		}
	}
	for i, a := range approvals {
		approvals[i].At = cmp.Or(a.At, approvedAt[a.User.ID])
	}
	return approvals, nil
}

// Merge merges a merge request if its head is still sha. One that is already merged there is no error.
func (c *Client) Merge(ctx context.Context, iid int64, sha string) error {
	if err := c.awaitMergeCheck(ctx, iid); err != nil {
		return err
	}
	a := needs(Maintainer, "merge !%d", iid)
	_, err := call(ctx, c, a, func(o options) (*api.MergeRequest, *api.Response, error) {
		return c.api.MergeRequests.AcceptMergeRequest(c.project, iid, &api.AcceptMergeRequestOptions{SHA: &sha}, o...)
	})
	if err == nil {
		return nil
	}
	m, readErr := c.mergeRequest(ctx, iid)
	switch status := api.StatusCode(err); {
	case readErr != nil:
		return err
	case m.State == "merged" && m.SHA == sha: // the first answer was lost
		return nil
	case m.SHA != sha:
		return fmt.Errorf("%s: its head is now %.8s, not %.8s", a.what, m.SHA, sha)
	case status == http.StatusUnauthorized: // the token has just worked, so this is about rights
		return fmt.Errorf("%s: the user of %s may not merge into %s; allow it in the branch's protection", a.what, c.tokenName, m.TargetBranch)
	case status == http.StatusMethodNotAllowed:
		return fmt.Errorf("%s: GitLab holds it back (%s); settle that and merge it yourself", a.what, m.DetailedMergeStatus)
	}
	return err
}

// awaitMergeCheck gives GitLab some time for the check that a read starts, since it refuses to merge meanwhile.
func (c *Client) awaitMergeCheck(ctx context.Context, iid int64) error {
	for attempt := range attempts {
		m, err := c.mergeRequest(ctx, iid)
		if err != nil || !slices.Contains([]string{"unchecked", "checking", "preparing", "approvals_syncing"}, m.DetailedMergeStatus) {
			return err
		}
		pause(ctx, c.retryWait<<attempt)
	}
	return nil
}
