package gitlabtest

import (
	"net/http"
	"slices"
	"strings"
)

// CloseThread closes a merge request or an issue.
func (s *Server) CloseThread(by User, t Thread) error { return s.act(by, t, "close", "") }

// Retitle gives a merge request or an issue a new title.
func (s *Server) Retitle(by User, t Thread, title string) error { return s.act(by, t, "title", title) }

// Describe gives an issue a new description. A browser sends its lines with CR LF.
func (s *Server) Describe(by User, iid int64, description string) error {
	return s.act(by, OnIssue(iid), "description", strings.ReplaceAll(description, "\n", "\r\n"))
}

// Label adds a label to an issue.
func (s *Server) Label(by User, iid int64, label string) error {
	return s.act(by, OnIssue(iid), "label", label)
}

func (s *Server) act(by User, t Thread, action, args string) error {
	defer s.lock()()
	return s.perform(by, t, action, args)
}

// perform does what a button or a quick action does. Those that touch nothing kept here only check the role.
func (s *Server) perform(by User, t Thread, action, args string) error {
	err := s.mayRead(by, t)
	switch {
	case err != nil:
	case t.Issue:
		err = s.performOnIssue(by, s.issue(t.IID), action, args)
	default:
		err = s.performOnMergeRequest(by, s.mergeRequest(t.IID), action, args)
	}
	if err == nil {
		s.touch(t)
	}
	return err
}

func (s *Server) performOnMergeRequest(by User, m *mergeRequest, action, args string) error {
	t := OnMergeRequest(m.IID)
	approving := action == "approve" || action == "unapprove"
	if s.account(by).Role < Developer && (approving || by.ID != m.Author.ID) {
		return errForbidden
	}
	if approving {
		m.approvals = slices.DeleteFunc(m.approvals, func(a approval) bool { return a.user.ID == by.ID })
	}
	switch action {
	case "approve":
		m.approvals = append(m.approvals, approval{by, s.systemNote(by, t, "approved this merge request").CreatedAt})
	case "unapprove":
		s.systemNote(by, t, "unapproved this merge request")
	case "close", "reopen":
		if m.State == "merged" {
			return refuse(http.StatusMethodNotAllowed, "405 Method Not Allowed")
		}
		m.State = stateAfter[action]
	case "draft", "ready":
		m.Draft = action == "draft"
		s.systemNote(by, t, "marked this merge request as **"+action+"**")
	case "title":
		m.Title = args
	case "merge":
		return s.merge(by, m, MergeCommit, "")
	}
	return nil
}

var stateAfter = map[string]string{"close": "closed", "reopen": "opened"}

func (s *Server) performOnIssue(by User, issue *Issue, action, args string) error {
	own := by.ID == issue.Author.ID && slices.Contains([]string{"close", "reopen", "title"}, action)
	if s.account(by).Role < Planner && !own {
		return errForbidden
	}
	label := strings.Trim(args, `~"`)
	switch action {
	case "close", "reopen":
		issue.State = stateAfter[action]
	case "title":
		s.systemNote(by, OnIssue(issue.IID), "changed title from **"+issue.Title+"** to **"+args+"**")
		issue.Title = args
	case "description":
		issue.Description = args
	case "confidential":
		issue.Confidential = true
	case "label":
		issue.relabel([]string{label}, nil)
	case "unlabel":
		issue.relabel(nil, []string{label})
	}
	return nil
}
