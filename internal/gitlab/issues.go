package gitlab

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"
)

// Issues makes the calls about issues.
type Issues struct{ *session }

// Issue is what the bot needs to know of one.
type Issue struct {
	IID                     int64
	Title, Description, URL string
	Open, Confidential      bool
	Labels                  []string
	Author                  User
	AuthorActive            bool
}

func issueOf(i *api.Issue) Issue {
	return Issue{
		IID: i.IID, Title: i.Title, Description: i.Description, URL: i.WebURL, Open: i.State == "opened",
		Confidential: i.Confidential, Labels: i.Labels, AuthorActive: value(i.Author).State == "active", Author: User{ID: value(i.Author).ID, Username: value(i.Author).Username},
	}
}

// NewIssue is an issue to create.
type NewIssue struct {
	Title, Description string
	Labels             []string
	Assignees          []string // user names
	Confidential       bool
}

// IssueUpdate changes the fields that are set.
type IssueUpdate struct {
	Title, Description *string
	Open               *bool
	RemoveLabels       []string
}

// Get reads an issue.
func (c Issues) Get(ctx context.Context, iid int64) (Issue, error) {
	issue, err := call(ctx, c.session, needs(Reporter, "read issue #%d", iid), func(o options) (*api.Issue, *api.Response, error) {
		return c.api.Issues.GetIssue(c.project, iid, o...)
	})
	if err != nil {
		return Issue{}, err
	}
	return issueOf(issue), nil
}

// By lists an author's issues with a label, open and closed, newest first. An empty label, or the author 0, matches all.
func (c Issues) By(ctx context.Context, label string, authorID int64) ([]Issue, error) {
	filter := &api.ListProjectIssuesOptions{}
	if authorID != 0 {
		filter.AuthorID = &authorID
	}
	if label != "" {
		filter.Labels = &api.LabelOptions{label}
	}
	issues, err := c.list(ctx, filter)
	return convert(issues, issueOf), err
}

func (c Issues) list(ctx context.Context, filter *api.ListProjectIssuesOptions) ([]*api.Issue, error) {
	found, err := list(ctx, c.session, needs(Reporter, "list issues"), func(o options) ([]*api.Issue, *api.Response, error) {
		return c.api.Issues.ListProjectIssues(c.project, filter, o...)
	})
	return slices.CompactFunc(found, func(a, b *api.Issue) bool { return a.IID == b.IID }), err
}

// Create creates an issue exactly once. A title that GitLab would refuse as too long is cut.
func (c Issues) Create(ctx context.Context, n NewIssue) (Issue, error) {
	const longestTitle = 255
	if title := []rune(n.Title); len(title) > longestTitle {
		n.Title = string(title[:longestTitle-1]) + "…"
	}
	assignees, err := c.userIDs(ctx, n.Assignees)
	if err != nil {
		return Issue{}, err
	}
	fields := &api.CreateIssueOptions{Title: &n.Title, Description: &n.Description, Confidential: &n.Confidential}
	if len(n.Labels) > 0 {
		fields.Labels = new(api.LabelOptions(n.Labels))
	}
	if len(assignees) > 0 {
		fields.AssigneeIDs = &assignees
	}
	issue, err := create(ctx, c.session, needs(Reporter, "create an issue"), func(o options) (*api.Issue, *api.Response, error) {
		return c.api.Issues.CreateIssue(c.project, fields, o...)
	}, func(since time.Time) (*api.Issue, bool, error) {
		recent, err := c.list(ctx, &api.ListProjectIssuesOptions{CreatedAfter: new(since.UTC())})
		return first(recent, err, func(i *api.Issue) bool {
			return sameText(i.Title, n.Title) && sameText(i.Description, n.Description) &&
				c.justMade(creation{issue: i.IID}, issueOf(i).Author, value(i.CreatedAt), since)
		})
	})
	if err != nil {
		if project, _ := c.Project(ctx); project.IssuesOff {
			err = errors.New("create an issue: issues are turned off in this project; turn them on under Settings > General > Visibility")
		}
		return Issue{}, err
	}
	c.created.Store(creation{issue: issue.IID}, true)
	return issueOf(issue), nil
}

// userIDs leaves out unknown names: an assignee who has left must not keep an issue from being filed.
func (c Issues) userIDs(ctx context.Context, names []string) ([]int64, error) {
	var ids []int64
	for _, name := range names {
		name = strings.TrimPrefix(name, "@")
		users, err := call(ctx, c.session, needs(Guest, "look up user %s", name), func(o options) ([]*api.User, *api.Response, error) {
			return c.api.Users.ListUsers(&api.ListUsersOptions{Username: &name}, o...)
		})
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(users, func(u *api.User) bool { return strings.EqualFold(u.Username, name) }); i >= 0 {
			ids = append(ids, users[i].ID)
		} else {
			slog.WarnContext(ctx, "GitLab has no such user, so the issue is not assigned to them", "user", name)
		}
	}
	return ids, nil
}

// Update changes an issue.
func (c Issues) Update(ctx context.Context, iid int64, u IssueUpdate) error {
	fields := api.UpdateIssueOptions{Title: u.Title, Description: u.Description}
	if u.Open != nil {
		fields.StateEvent = new(map[bool]string{true: "reopen", false: "close"}[*u.Open])
	}
	if len(u.RemoveLabels) > 0 {
		fields.RemoveLabels = new(api.LabelOptions(u.RemoveLabels))
	}
	if fields == (api.UpdateIssueOptions{}) {
		return nil // GitLab refuses an empty update
	}
	_, err := call(ctx, c.session, needs(Reporter, "update issue #%d", iid), func(o options) (*api.Issue, *api.Response, error) {
		return c.api.Issues.UpdateIssue(c.project, iid, &fields, o...)
	})
	return err
}
