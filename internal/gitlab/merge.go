package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	api "gitlab.com/gitlab-org/api/client-go/v3"
)

// Merge merges a merge request if its head is still sha, or adds it to the train where the project has those.
// One that is already merged or queued is no error.
func (c *Client) Merge(ctx context.Context, iid int64, sha string) (queued bool, err error) {
	project, err := c.Project(ctx)
	if err != nil {
		return false, err
	}
	m, err := c.checked(ctx, iid)
	if err != nil {
		return false, err
	}
	a := needs(Maintainer, "merge !%d", iid)
	_, err = call(ctx, c.session, a, func(o options) (_ any, response *api.Response, err error) {
		if project.MergeTrains {
			_, response, err = c.api.MergeTrains.AddMergeRequestToMergeTrain(c.project, iid, &api.AddMergeRequestToMergeTrainOptions{SHA: &sha, Squash: &m.SquashOnMerge}, o...)
		} else {
			_, response, err = c.api.MergeRequests.AcceptMergeRequest(c.project, iid, &api.AcceptMergeRequestOptions{SHA: &sha, Squash: &m.SquashOnMerge}, o...)
		}
		return nil, response, err
	})
	if err == nil {
		return project.MergeTrains, nil
	}
	m, readErr := c.mergeRequest(ctx, iid)
	switch status := api.StatusCode(err); {
	case readErr != nil:
		return false, err
	case m.SHA != sha:
		return false, fmt.Errorf("%s: its head is now %.8s, not %.8s", a.what, m.SHA, sha)
	case m.State == "merged", project.MergeTrains && m.MergeWhenPipelineSucceeds: // the first answer was lost
		return m.State != "merged", nil
	case status == http.StatusUnauthorized: // the token has just worked, so this is about rights
		return false, fmt.Errorf("%s: the user of %s may not merge into %s; allow it in the branch's protection", a.what, c.tokenName, m.TargetBranch)
	case status == http.StatusMethodNotAllowed:
		return false, fmt.Errorf("%s: GitLab holds it back (%s); settle that and merge it yourself", a.what, m.DetailedMergeStatus)
	}
	return false, err
}

// checked gives GitLab some time for the check that a read starts, since it refuses to merge meanwhile.
func (c *Client) checked(ctx context.Context, iid int64) (m *api.MergeRequest, err error) {
	for attempt := range attempts {
		m, err = c.mergeRequest(ctx, iid)
		if err != nil || !slices.Contains([]string{"unchecked", "checking", "preparing", "approvals_syncing"}, m.DetailedMergeStatus) {
			break
		}
		pause(ctx, c.retryWait<<attempt)
	}
	return m, err
}
