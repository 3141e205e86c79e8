package gitlabtest

import (
	"cmp"
	"fmt"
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

	AutoMerge, InTrain bool // N5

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
	return s.openMergeRequest(by, n)
}

func (s *Server) openMergeRequest(by User, n NewMergeRequest) (MergeRequest, error) {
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
	return s.withMergeRequest(iid, func(m *mergeRequest) error { return s.pushed(by, m) })
}

func (s *Server) pushed(by User, m *mergeRequest) error {
	if m.State != "opened" || s.tip(m.Source) == m.Head {
		return nil
	}
	if err := s.addVersion(m); err != nil {
		return err
	}
	if s.systemNote(by, OnMergeRequest(m.IID), "added commits, up to "+m.Head[:8]); m.AutoMerge {
		m.AutoMerge, m.InTrain = false, false
		s.systemNote(by, OnMergeRequest(m.IID), "aborted the automatic merge because the source branch was updated")
	}
	return nil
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
