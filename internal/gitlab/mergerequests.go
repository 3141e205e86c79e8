package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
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
	// Landed is the commit that the merge put on the target, unless it is Head and GitLab rebased that.
	Landed string
	// AutoMerge is set while it is due to be merged with nobody's further word, by a train too.
	AutoMerge bool
	// Pipeline is the status of its latest, or "". A list leaves it out.
	Pipeline string
	// PipelineOfMergeAt is when that was made, if it ran on a temporary merge.
	PipelineOfMergeAt time.Time
}

func mergeRequestOf(m *api.BasicMergeRequest) MergeRequest {
	mr := MergeRequest{
		IID: m.IID, State: m.State, Head: m.SHA, Target: m.TargetBranch, URL: m.WebURL, Author: userOf(m.Author),
		Fork: m.SourceProjectID != m.TargetProjectID, Draft: m.Draft, Conflict: m.HasConflicts, MergedAt: value(m.MergedAt),
		AutoMerge: m.MergeWhenPipelineSucceeds,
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

// Approval is one user's approval.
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
	mr := mergeRequestOf(&m.BasicMergeRequest)
	// That of an earlier commit stays there until the head has one. One on a temporary merge has its own commit, so only its age tells.
	if p := value(m.HeadPipeline); p.SHA == mr.Head {
		mr.Pipeline = p.Status
	} else if strings.HasSuffix(p.Ref, "/merge") || strings.HasSuffix(p.Ref, "/train") {
		mr.Pipeline, mr.PipelineOfMergeAt = p.Status, value(p.CreatedAt)
	}
	return mr, nil
}

func (c *Client) mergeRequest(ctx context.Context, iid int64) (*api.MergeRequest, error) {
	return call(ctx, c.session, needs(Reporter, "read merge request !%d", iid), func(o options) (*api.MergeRequest, *api.Response, error) {
		return c.api.MergeRequests.GetMergeRequest(c.project, iid, nil, o...)
	})
}

// MergeRequestsOf lists the merge requests that hold a commit or landed as it, in any state and for any target.
func (c *Client) MergeRequestsOf(ctx context.Context, sha string) ([]MergeRequest, error) {
	found, err := list(ctx, c.session, needs(Reporter, "find the merge requests of commit %.8s", sha), func(o options) ([]*api.BasicMergeRequest, *api.Response, error) {
		return c.api.Commits.ListMergeRequestsByCommit(c.project, sha, o...)
	})
	return convert(found, mergeRequestOf), err
}

// OpenMergeRequests lists those that aim at a branch.
func (c *Client) OpenMergeRequests(ctx context.Context, target string) ([]MergeRequest, error) {
	return c.mergeRequests(ctx, &api.ListProjectMergeRequestsOptions{State: new("opened"), TargetBranch: &target})
}

func (c *Client) mergeRequests(ctx context.Context, filter *api.ListProjectMergeRequestsOptions) ([]MergeRequest, error) {
	found, err := list(ctx, c.session, needs(Reporter, "list merge requests"), func(o options) ([]*api.BasicMergeRequest, *api.Response, error) {
		return c.api.MergeRequests.ListProjectMergeRequests(c.project, filter, o...)
	})
	// One that is opened between two pages pushes another onto both.
	return slices.CompactFunc(convert(found, mergeRequestOf), func(a, b MergeRequest) bool { return a.IID == b.IID }), err
}

// LastPush is a merge request's newest version. GitLab makes it shortly after the push, so compare its Head.
func (c *Client) LastPush(ctx context.Context, iid int64) (Version, error) {
	a := needs(Reporter, "read the pushes to !%d", iid)
	versions, err := list(ctx, c.session, a, func(o options) ([]*api.MergeRequestDiffVersion, *api.Response, error) {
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
	state, err := call(ctx, c.session, needs(Reporter, "read the approvals of !%d", iid), func(o options) (*api.MergeRequestApprovals, *api.Response, error) {
		return c.api.MergeRequestApprovals.GetConfiguration(c.project, iid, o...)
	})
	if err != nil {
		return nil, err
	}
	return convert(state.ApprovedBy, func(a *api.MergeRequestApproverUser) Approval { return Approval{userOf(a.User), value(a.ApprovedAt)} }), nil
}

// Commits returns the commit that a merge request left its target at, and its own commits' messages, newest first.
func (c *Client) Commits(ctx context.Context, iid int64) (base string, messages []string, err error) {
	m, err := c.mergeRequest(ctx, iid)
	if err != nil {
		return "", nil, err
	}
	commits, err := list(ctx, c.session, needs(Reporter, "list the commits of !%d", iid), func(o options) ([]*api.Commit, *api.Response, error) {
		return c.api.MergeRequests.GetMergeRequestCommits(c.project, iid, nil, o...)
	})
	return m.DiffRefs.BaseSha, convert(commits, func(commit *api.Commit) string { return commit.Message }), err
}
