package gitlab

import (
	"context"
	"encoding/base64"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"gitlab.com/tofubot/tofubot/internal/keep"
)

// Proposals makes the calls for a merge request of the bot's own.
type Proposals struct{ client *Client }

// Commit adds a commit to a branch. Given a start, it makes the branch anew from there.
func (p Proposals) Commit(ctx context.Context, branch, start, message string, files []keep.FileChange) error {
	c, request := p.client, &api.CreateCommitOptions{Branch: &branch, CommitMessage: &message}
	if start != "" {
		request.StartSHA, request.Force = &start, new(true)
	}
	for _, f := range files {
		action := map[bool]api.FileActionValue{true: api.FileUpdate, false: api.FileCreate}[f.Old != nil]
		request.Actions = append(request.Actions, &api.CommitActionOptions{
			Action: &action, FilePath: &f.Path, Encoding: new("base64"), Content: new(base64.StdEncoding.EncodeToString(f.New)),
		})
	}
	_, err := call(ctx, c.session, needs(Developer, "commit to %s", branch), func(o options) (*api.Commit, *api.Response, error) {
		return c.api.Commits.CreateCommit(c.project, request, o...)
	})
	return err
}

// Find returns a branch's open merge request.
func (p Proposals) Find(ctx context.Context, source, target string) (MergeRequest, bool, error) {
	all, err := p.client.mergeRequests(ctx, &api.ListProjectMergeRequestsOptions{State: new("opened"), SourceBranch: &source, TargetBranch: &target})
	return first(all, err, func(mr MergeRequest) bool { return !mr.Fork })
}

// Open opens one, unless the branch has it.
func (p Proposals) Open(ctx context.Context, source, target, title, description string) (MergeRequest, error) {
	c := p.client
	if mr, found, err := p.Find(ctx, source, target); found || err != nil {
		return mr, err
	}
	return create(ctx, c.session, needs(Developer, "open a merge request"), func(o options) (MergeRequest, *api.Response, error) {
		opened, response, err := c.api.MergeRequests.CreateMergeRequest(c.project, &api.CreateMergeRequestOptions{
			SourceBranch: &source, TargetBranch: &target, Title: &title, Description: &description, RemoveSourceBranch: new(true),
		}, o...)
		return mergeRequestOf(new(value(opened).BasicMergeRequest)), response, err
	}, func(time.Time) (MergeRequest, bool, error) { return p.Find(ctx, source, target) })
}
