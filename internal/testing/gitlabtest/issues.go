package gitlabtest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Issue is an issue as it stands.
type Issue struct {
	ID, IID              int64
	Title, Description   string
	State                string // opened or closed
	URL                  string
	Author               User
	Labels               []string // sorted
	Assignees            []User
	Confidential         bool
	CreatedAt, UpdatedAt time.Time
}

// OpenIssue files an issue with the title, description, labels, assignees and confidentiality given.
func (s *Server) OpenIssue(by User, issue Issue) (Issue, error) {
	defer s.lock()()
	err := s.addIssue(by, &issue)
	return issue, err
}

// Issues lists them all, oldest first.
func (s *Server) Issues() []Issue {
	defer s.lock()()
	return copies(s.issues)
}

func (s *Server) issue(iid int64) *Issue {
	return find(s.issues, func(i *Issue) bool { return i.IID == iid })
}

func (s *Server) seesIssue(u User, i *Issue) bool {
	return !i.Confidential || s.account(u).Role >= Planner || i.Author.ID == u.ID || slices.Contains(i.Assignees, u)
}

func (i *Issue) relabel(add, remove []string) {
	labels := slices.DeleteFunc(slices.Concat(i.Labels, add), func(l string) bool { return slices.Contains(remove, l) })
	slices.Sort(labels)
	i.Labels = slices.Compact(labels)
}

// F1.1
func checkIssue(title, description string) error {
	switch {
	case strings.TrimSpace(title) == "":
		return invalid("title", "can't be blank")
	case utf8.RuneCountInString(title) > 255:
		return invalid("title", "is too long (maximum is 255 characters)")
	case len(description) > 1<<20:
		return invalid("description", "is too long (maximum is 1 MiB)")
	}
	return nil
}

func (s *Server) addIssue(by User, i *Issue) error {
	if err := cmp.Or(s.require(by, Guest), checkIssue(i.Title, i.Description)); err != nil {
		return err
	}
	if s.options.IssuesOff { // N15
		return errForbidden
	}
	if s.account(by).Role < Planner { // F1.2
		i.Labels, i.Assignees = nil, nil
	}
	i.Assignees = i.Assignees[:min(len(i.Assignees), 1)] // more need Premium (F1.3)
	i.relabel(nil, nil)
	i.ID, i.IID, i.Author, i.State, i.CreatedAt = s.nextID(), int64(len(s.issues)+1), by, "opened", s.stamp()
	i.URL, i.UpdatedAt = fmt.Sprintf("%s/-/issues/%d", s.WebURL, i.IID), i.CreatedAt
	s.issues = append(s.issues, i)
	i.Description = s.interpret(by, OnIssue(i.IID), i.Description) // F1.5
	return nil
}

func (s *Server) issueJSON(i *Issue) object {
	assignees := []object{}
	for _, u := range i.Assignees {
		assignees = append(assignees, s.userJSON(u))
	}
	return object{
		"id": i.ID, "iid": i.IID, "project_id": ProjectID, "title": i.Title, "description": i.Description, "state": i.State,
		"author": s.userJSON(i.Author), "assignees": assignees, "labels": append([]string{}, i.Labels...), "confidential": i.Confidential,
		"web_url": i.URL, "created_at": timeJSON(i.CreatedAt), "updated_at": timeJSON(i.UpdatedAt),
	}
}

// F1.2
func (r *request) labels(name string) (labels []string) {
	for label := range strings.SplitSeq(r.text(name), ",") {
		if label = strings.TrimSpace(label); label != "" {
			labels = append(labels, label)
		}
	}
	return labels
}

// F1.4
func (s *Server) listIssues(r *request) (any, error) {
	return page(r, newestFirst(r, s.issues), func(i *Issue) bool {
		lacksLabel := slices.ContainsFunc(r.labels("labels"), func(l string) bool { return !slices.Contains(i.Labels, l) })
		return !s.options.IssuesOff && s.seesIssue(r.user, i) && !lacksLabel && (r.allows("state", i.State) || r.text("state") == "all") &&
			r.allows("author_id", i.Author.ID) && r.after("updated_after", i.UpdatedAt) && r.after("created_after", i.CreatedAt)
	}, s.issueJSON), nil
}

func (s *Server) getIssue(r *request) (any, error) {
	if err := s.mayRead(r.user, r.thread()); err != nil {
		return nil, err
	}
	return s.issueJSON(s.issue(r.id("iid"))), nil
}

func (s *Server) postIssue(r *request) (any, error) {
	i := &Issue{Title: r.text("title"), Description: r.text("description"), Labels: r.labels("labels"), Confidential: r.flag("confidential", false)}
	ids, _ := r.params["assignee_ids"].([]any)
	for _, id := range ids {
		if a := find(s.accounts, func(a *account) bool { return fmt.Sprint(a.ID) == fmt.Sprint(id) }); a != nil && s.require(a.User, Guest) == nil {
			i.Assignees = append(i.Assignees, a.User)
		}
	}
	if err := s.throttle(r.user, "issues", 200); err != nil {
		return nil, err
	}
	err := s.addIssue(r.user, i)
	return s.issueJSON(i), err
}

func (s *Server) putIssue(r *request) (any, error) {
	if err := s.mayRead(r.user, r.thread()); err != nil {
		return nil, err
	}
	i, plans := s.issue(r.id("iid")), s.account(r.user).Role >= Planner
	switch err := checkIssue(cmp.Or(r.text("title"), i.Title), r.text("description")); {
	case !plans && i.Author.ID != r.user.ID:
		return nil, errForbidden
	case !slices.ContainsFunc(slices.Collect(maps.Keys(r.params)), r.has):
		return nil, refuse(http.StatusBadRequest, "at least one parameter must be provided")
	case r.has("state_event") && stateAfter[r.text("state_event")] == "":
		return nil, invalid("state_event", "does not have a valid value")
	case err != nil:
		return nil, err
	}

	i.Title, i.State = cmp.Or(r.text("title"), i.Title), cmp.Or(stateAfter[r.text("state_event")], i.State)
	i.Confidential = r.flag("confidential", i.Confidential)
	if plans {
		if r.has("labels") {
			i.Labels = r.labels("labels")
		}
		i.relabel(r.labels("add_labels"), r.labels("remove_labels"))
	}
	if r.has("description") {
		if description := s.interpret(r.user, r.thread(), r.text("description")); description != i.Description {
			i.Description = description
			s.systemNote(r.user, r.thread(), "changed the description")
		}
	}
	s.touch(r.thread())
	return s.issueJSON(i), nil
}
