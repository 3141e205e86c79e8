package gitlabtest

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// NewMergeRequest is a merge request to open.
type NewMergeRequest struct {
	Source      string // a branch of the repository; with Fork, it stands for the fork's
	Target      string // by default the default branch
	Title       string // by default Source
	Description string
	Draft, Fork bool
}

// MergeRequest is a merge request as it stands.
type MergeRequest struct {
	NewMergeRequest
	ID, IID int64
	Author  User
	State   string // opened, closed or merged
	URL     string
	Head    string
	Base    string // where Head left the target

	MergeCommit, SquashCommit      string
	Before, Landed                 string // the target's tip before and after the merge
	CreatedAt, UpdatedAt, MergedAt time.Time
}

type mergeRequest struct {
	MergeRequest
	commits   []string
	versions  []version
	approvals []approval
	check     mergeCheck
	lag       int
}

type version struct {
	id                int64
	head, base, start string
	at                time.Time
}

type approval struct {
	user User
	at   time.Time
}

// OpenMergeRequest opens one from a branch that has been pushed.
func (s *Server) OpenMergeRequest(by User, n NewMergeRequest) (MergeRequest, error) {
	defer s.lock()()
	if !n.Fork {
		if err := s.require(by, Developer); err != nil {
			return MergeRequest{}, err
		}
	}
	n.Target, n.Title = cmp.Or(n.Target, s.options.DefaultBranch), cmp.Or(n.Title, n.Source)
	iid := int64(len(s.mergeRequests) + 1)
	m := &mergeRequest{MergeRequest: MergeRequest{
		NewMergeRequest: n, ID: s.nextID(), IID: iid, Author: by, State: "opened", CreatedAt: s.stamp(),
		URL: fmt.Sprintf("%s/-/merge_requests/%d", s.WebURL, iid),
	}}
	if err := s.addVersion(m); err != nil {
		return MergeRequest{}, err
	}
	s.mergeRequests = append(s.mergeRequests, m)
	m.Description = s.interpret(by, OnMergeRequest(iid), n.Description)
	return m.MergeRequest, nil
}

// Pushed tells the server that an open merge request's branch has moved. Approvals survive (E3).
func (s *Server) Pushed(by User, iid int64) (MergeRequest, error) {
	return s.withMergeRequest(iid, func(m *mergeRequest) error {
		if m.State != "opened" || s.tip(m.Source) == m.Head {
			return nil
		}
		if err := s.addVersion(m); err != nil {
			return err
		}
		s.systemNote(by, OnMergeRequest(iid), "added commits, up to "+m.Head[:8])
		return nil
	})
}

func (s *Server) addVersion(m *mergeRequest) error {
	head, start := s.tip(m.Source), s.tip(m.Target)
	if head == "" || start == "" {
		return fmt.Errorf("push both %s and %s first", m.Source, m.Target)
	}
	base, baseErr := s.git.MergeBase(start, head)
	commits, listErr := s.git.Between(start, head)
	refErr := s.git.SetRef(fmt.Sprintf("refs/merge-requests/%d/head", m.IID), head) // E11
	if err := cmp.Or(baseErr, listErr, refErr); err != nil {
		return err
	}
	m.Head, m.Base, m.commits, m.UpdatedAt = head, base, commits, s.stamp()
	m.versions = append(m.versions, version{s.nextID(), head, base, start, m.UpdatedAt})
	return nil
}

// Approve approves a merge request, which its author may do too (E3).
func (s *Server) Approve(by User, iid int64) error {
	return s.act(by, OnMergeRequest(iid), "approve", "")
}

// Unapprove takes an approval back.
func (s *Server) Unapprove(by User, iid int64) error {
	return s.act(by, OnMergeRequest(iid), "unapprove", "")
}

// SetDraft marks a merge request as a draft, or as ready.
func (s *Server) SetDraft(by User, iid int64, draft bool) error {
	return s.act(by, OnMergeRequest(iid), map[bool]string{true: "draft", false: "ready"}[draft], "")
}

// MergeRequest is the zero value for an unknown iid.
func (s *Server) MergeRequest(iid int64) MergeRequest {
	m, _ := s.withMergeRequest(iid, func(*mergeRequest) error { return nil })
	return m
}

// MergeRequests lists them all, oldest first.
func (s *Server) MergeRequests() (all []MergeRequest) {
	defer s.lock()()
	for _, m := range s.mergeRequests {
		all = append(all, m.MergeRequest)
	}
	return all
}

func (s *Server) mergeRequest(iid int64) *mergeRequest {
	return find(s.mergeRequests, func(m *mergeRequest) bool { return m.IID == iid })
}

func (s *Server) withMergeRequest(iid int64, do func(*mergeRequest) error) (MergeRequest, error) {
	defer s.lock()()
	m := s.mergeRequest(iid)
	if m == nil {
		return MergeRequest{}, errNotFound
	}
	err := do(m)
	return m.MergeRequest, err
}

// SourceProjectID differs from ProjectID for a fork (E6).
func (m MergeRequest) SourceProjectID() int64 {
	if m.Fork {
		return ProjectID + 1
	}
	return ProjectID
}

func (s *Server) mergeRequestJSON(m *mergeRequest) object {
	shown := object{
		"id": m.ID, "iid": m.IID, "project_id": ProjectID, "title": m.Title, "description": m.Description, "state": m.State,
		"author": s.userJSON(m.Author), "draft": m.Draft, "web_url": m.URL, "labels": []string{},
		"source_branch": m.Source, "target_branch": m.Target, "source_project_id": m.SourceProjectID(), "target_project_id": ProjectID,
		"sha": m.Head, "merge_commit_sha": orNull(m.MergeCommit), "squash_commit_sha": orNull(m.SquashCommit),
		"created_at": timeJSON(m.CreatedAt), "updated_at": timeJSON(m.UpdatedAt), "merged_at": timeJSON(m.MergedAt),
		"detailed_merge_status": m.mergeStatus(), "has_conflicts": m.check.conflict,
	}
	if m.State == "merged" && m.lag > 0 {
		m.lag--
		shown["state"], shown["merged_at"], shown["merge_commit_sha"], shown["squash_commit_sha"] = "locked", nil, nil, nil
	}
	return shown
}

func (s *Server) getMergeRequest(r *request) (any, error) {
	m := s.mergeRequest(r.id("iid"))
	if m == nil {
		return nil, errNotFound
	}
	err := s.advanceCheck(m)
	return s.mergeRequestJSON(m), err
}

func (s *Server) listMergeRequests(r *request) (any, error) {
	return page(r, newestFirst(r, s.mergeRequests), func(m *mergeRequest) bool {
		return (r.allows("state", m.State) || r.text("state") == "all") && r.allows("target_branch", m.Target) && r.after("updated_after", m.UpdatedAt)
	}, s.mergeRequestJSON), nil
}

// D2.1
func (s *Server) listMergeRequestsOfCommit(r *request) (any, error) {
	sha := s.git.Resolve(r.PathValue("sha"))
	if sha == "" {
		return nil, notFound("Commit")
	}
	return page(r, newestFirst(r, s.mergeRequests), func(m *mergeRequest) bool {
		return r.allows("state", m.State) && (sha == m.MergeCommit || sha == m.SquashCommit || slices.Contains(m.commits, sha))
	}, s.mergeRequestJSON), nil
}

// E5
func (s *Server) listVersions(r *request) (any, error) {
	m := s.mergeRequest(r.id("iid"))
	if m == nil {
		return nil, errNotFound
	}
	return page(r, newestFirst(r, m.versions), nil, func(v version) object {
		return object{
			"id": v.id, "merge_request_id": m.ID, "state": "collected", "created_at": timeJSON(v.at),
			"head_commit_sha": v.head, "base_commit_sha": v.base, "start_commit_sha": v.start,
		}
	}), nil
}

func (s *Server) getApprovals(r *request) (any, error) {
	m := s.mergeRequest(r.id("iid"))
	if m == nil {
		return nil, errNotFound
	}
	approvers := []object{}
	for _, a := range m.approvals {
		approver := object{"user": s.userJSON(a.user)}
		if !s.options.NoApprovalTimes { // E1
			approver["approved_at"] = timeJSON(a.at)
		}
		approvers = append(approvers, approver)
	}
	// An Enterprise build calls it approved when no rule applies (E2).
	return object{"approved": !s.options.Community || len(approvers) > 0, "approved_by": approvers}, nil
}
