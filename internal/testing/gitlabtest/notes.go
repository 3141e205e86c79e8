package gitlabtest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Thread is a merge request or an issue, as a place for notes.
type Thread struct {
	Issue bool
	IID   int64
}

// OnMergeRequest is a merge request's thread.
func OnMergeRequest(iid int64) Thread { return Thread{IID: iid} }

// OnIssue is an issue's thread.
func OnIssue(iid int64) Thread { return Thread{Issue: true, IID: iid} }

// Note is a comment or a system note.
type Note struct {
	ID                   int64
	Thread               Thread
	Discussion           string
	Author               User
	Body                 string
	CreatedAt, UpdatedAt time.Time
	System               bool
	Threaded, Resolved   bool // Threaded: its discussion has replies
	Edits                int
	Reactions            []Reaction

	hidden bool
}

// Reaction is an emoji on a note.
type Reaction struct {
	Name string
	User User
}

// Comment adds a comment, and returns it with the TRIGGER_PAYLOAD that its delivery to the default
// branch gives a job. A text of quick actions alone makes no note and no payload (B2.2).
func (s *Server) Comment(by User, t Thread, body string) (Note, []byte, error) {
	return s.Reply(by, t, "", body)
}

// Reply is Comment within a discussion.
func (s *Server) Reply(by User, t Thread, discussion, body string) (Note, []byte, error) {
	defer s.lock()()
	n, err := s.addNote(by, t, discussion, body)
	return s.withPayload(n, "create", err)
}

// EditComment edits one's own comment or, for a Maintainer, anyone's; the author stays (B1.6).
func (s *Server) EditComment(by User, t Thread, noteID int64, body string) (Note, []byte, error) {
	defer s.lock()()
	n, err := s.editNote(by, t, noteID, body)
	return s.withPayload(n, "update", err)
}

func (s *Server) withPayload(n *Note, action string, err error) (Note, []byte, error) {
	if n == nil {
		return Note{}, nil, err
	}
	return *n, triggerPayload(s.noteEvent(n, action), fmt.Sprint(ProjectID), s.options.DefaultBranch), nil
}

// DeleteComment removes a comment, which fires no hook.
func (s *Server) DeleteComment(by User, t Thread, noteID int64) error {
	defer s.lock()()
	n, err := s.editableNote(by, t, noteID)
	if err == nil {
		s.removeNote(n)
	}
	return err
}

// Resolve resolves or reopens a discussion that has replies (B1.10).
func (s *Server) Resolve(t Thread, discussion string, resolved bool) error {
	defer s.lock()()
	return s.resolve(t, discussion, resolved)
}

// N3
func (s *Server) putDiscussion(r *request) (any, error) {
	if len(s.discussion(r.thread(), r.PathValue("discussion"))) == 0 {
		return nil, notFound("Discussion")
	}
	return object{"id": r.PathValue("discussion")}, s.resolve(r.thread(), r.PathValue("discussion"), r.flag("resolved", false))
}

// Unresolved counts the discussions that would block a merge.
func (s *Server) Unresolved(t Thread) int {
	defer s.lock()()
	return s.unresolved(t)
}

func (s *Server) unresolved(t Thread) int {
	open := map[string]bool{}
	for _, n := range s.notes[t] {
		if n.resolvable() && !n.Resolved {
			open[n.Discussion] = true
		}
	}
	return len(open)
}

func (s *Server) resolve(t Thread, discussion string, resolved bool) error {
	notes := s.discussion(t, discussion)
	if len(notes) == 0 || !notes[0].resolvable() {
		return refuse(http.StatusBadRequest, "400 Bad request")
	}
	for _, n := range notes {
		n.Resolved = resolved
	}
	return nil
}

// AddHiddenNotes adds cross-references from projects that no reader can see. They make pages short (B1.3).
func (s *Server) AddHiddenNotes(t Thread, count int) {
	defer s.lock()()
	for range count {
		s.storeNote(&Note{Thread: t, System: true, hidden: true})
	}
}

// Notes lists a thread's notes, oldest first, system notes included.
func (s *Server) Notes(t Thread) []Note {
	defer s.lock()()
	return slices.DeleteFunc(copies(s.notes[t]), func(n Note) bool { return n.hidden })
}

// Comments is Notes without the system notes.
func (s *Server) Comments(t Thread) []Note {
	return slices.DeleteFunc(s.Notes(t), func(n Note) bool { return n.System })
}

func (n *Note) resolvable() bool { return n.Threaded && !n.Thread.Issue }

func (s *Server) discussion(t Thread, id string) []*Note {
	return slices.DeleteFunc(slices.Clone(s.notes[t]), func(n *Note) bool { return n.Discussion != id })
}

// mayRead checks that a thread exists for a user. Whoever can read it can comment.
func (s *Server) mayRead(u User, t Thread) error {
	role, exists := Reporter, s.mergeRequest(t.IID) != nil
	if t.Issue {
		issue := s.issue(t.IID)
		role, exists = Guest, issue != nil && s.seesIssue(u, issue)
	}
	if err := s.require(u, role); err != nil || exists {
		return err
	}
	return errNotFound
}

func (s *Server) note(u User, t Thread, id int64) (*Note, error) {
	if err := s.mayRead(u, t); err != nil {
		return nil, err
	}
	if n := find(s.notes[t], func(n *Note) bool { return n.ID == id && !n.hidden }); n != nil {
		return n, nil
	}
	return nil, errNotFound
}

func (s *Server) editableNote(by User, t Thread, id int64) (*Note, error) {
	n, err := s.note(by, t, id)
	if err == nil && (n.System || n.Author.ID != by.ID && s.account(by).Role < Maintainer) {
		return nil, errForbidden
	}
	return n, err
}

// B1.2
func checkNote(body string) error {
	switch {
	case strings.TrimSpace(body) == "":
		return invalid("note", "can't be blank")
	case utf8.RuneCountInString(body) > 1_000_000:
		return invalid("note", "is too long (maximum is 1000000 characters)")
	}
	return nil
}

func (s *Server) addNote(by User, t Thread, discussion, body string) (*Note, error) {
	if err := s.mayRead(by, t); err != nil {
		return nil, err
	}
	earlier := s.discussion(t, discussion)
	switch err := checkNote(body); {
	case err != nil:
		return nil, err
	case len(s.notes[t]) >= 5000: // B1.2
		return nil, invalid("base", "Maximum number of comments exceeded")
	case discussion != "" && len(earlier) == 0:
		return nil, notFound("Discussion")
	case discussion != "" && earlier[0].System:
		return nil, refuse(http.StatusBadRequest, "400 Bad request - Replies to system notes are not allowed.")
	}
	if body = s.interpret(by, t, body); body == "" {
		return nil, nil
	}
	n := s.storeNote(&Note{Thread: t, Discussion: discussion, Author: by, Body: body, Threaded: discussion != ""})
	for _, e := range earlier { // B1.9
		e.Threaded, n.Resolved = true, e.Resolved
	}
	s.fireHooks(n, "create")
	return n, nil
}

func (s *Server) editNote(by User, t Thread, id int64, body string) (*Note, error) {
	n, err := s.editableNote(by, t, id)
	if err == nil {
		err = checkNote(body)
	}
	if err != nil {
		return nil, err
	}
	switch body = s.interpret(by, t, body); body {
	case "": // B2.2
		s.removeNote(n)
		return nil, nil
	case n.Body: // only an edit that changes the text fires (A3.6)
		return n, nil
	}
	n.Body, n.UpdatedAt = body, s.touch(t)
	n.Edits++
	s.fireHooks(n, "update")
	return n, nil
}

func (s *Server) systemNote(by User, t Thread, body string) *Note {
	return s.storeNote(&Note{Thread: t, Author: by, Body: body, System: true})
}

func (s *Server) storeNote(n *Note) *Note {
	n.ID, n.CreatedAt = s.nextID(), s.touch(n.Thread)
	n.UpdatedAt = n.CreatedAt
	if n.Discussion == "" {
		n.Discussion = fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, n.ID)))
	}
	s.notes[n.Thread] = append(s.notes[n.Thread], n)
	return n
}

func (s *Server) removeNote(n *Note) {
	s.notes[n.Thread] = slices.DeleteFunc(s.notes[n.Thread], func(other *Note) bool { return other == n })
}

// touch marks a thread as updated now.
func (s *Server) touch(t Thread) time.Time {
	now := s.stamp()
	if issue := s.issue(t.IID); t.Issue && issue != nil {
		issue.UpdatedAt = now
	} else if m := s.mergeRequest(t.IID); !t.Issue && m != nil {
		m.UpdatedAt = now
	}
	return now
}
