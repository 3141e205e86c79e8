package gitlabtest

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"time"
)

// subject is a thread's type and its global id.
func (s *Server) subject(t Thread) (kind string, id int64) {
	if t.Issue {
		return "Issue", s.issue(t.IID).ID
	}
	return "MergeRequest", s.mergeRequest(t.IID).ID
}

func (n *Note) typeJSON() any {
	if n.Threaded {
		return "DiscussionNote"
	}
	return nil
}

// noteJSON names neither the discussion nor the editor (B1.5).
func (s *Server) noteJSON(n *Note) object {
	if n.hidden {
		return nil
	}
	kind, id := s.subject(n.Thread)
	shown := object{
		"id": n.ID, "type": n.typeJSON(), "body": n.Body, "author": s.userJSON(n.Author), "system": n.System,
		"created_at": timeJSON(n.CreatedAt), "updated_at": timeJSON(n.UpdatedAt), "resolvable": n.resolvable(), "internal": false,
		"noteable_id": id, "noteable_iid": n.Thread.IID, "noteable_type": kind, "project_id": ProjectID, //nolint:misspell // GitLab's spelling
	}
	if n.resolvable() {
		shown["resolved"] = n.Resolved
	}
	return shown
}

// B1.3
func (s *Server) listNotes(r *request) (any, error) {
	if err := s.mayRead(r.user, r.thread()); err != nil {
		return nil, err
	}
	return page(r, newestFirst(r, s.notes[r.thread()]), nil, s.noteJSON), nil
}

// B1.9
func (s *Server) listDiscussions(r *request) (any, error) {
	if err := s.mayRead(r.user, r.thread()); err != nil {
		return nil, err
	}
	var openers []*Note
	notes := map[string][]object{}
	for _, n := range s.notes[r.thread()] {
		if notes[n.Discussion] == nil {
			openers = append(openers, n)
		}
		notes[n.Discussion] = append(notes[n.Discussion], s.noteJSON(n))
	}
	return page(r, openers, nil, func(n *Note) object {
		if n.hidden {
			return nil
		}
		return object{"id": n.Discussion, "individual_note": !n.Threaded, "notes": notes[n.Discussion]}
	}), nil
}

func (s *Server) getNote(r *request) (any, error) {
	n, err := s.note(r.user, r.thread(), r.id("note"))
	return s.answerNote(r, n, err)
}

func (s *Server) postNote(r *request) (any, error) {
	if err := cmp.Or(r.missing("body"), s.throttle(r.user, "notes", 60)); err != nil {
		return nil, err
	}
	n, err := s.addNote(r.user, r.thread(), r.PathValue("discussion"), r.text("body"))
	if at, malformed := time.Parse(time.RFC3339, r.text("created_at")); n != nil && malformed == nil && s.account(r.user).Role >= Owner {
		n.CreatedAt = at // B1.8
	}
	return s.answerNote(r, n, err)
}

func (s *Server) putNote(r *request) (any, error) {
	n, err := s.editNote(r.user, r.thread(), r.id("note"), r.text("body"))
	return s.answerNote(r, n, err)
}

func (s *Server) answerNote(r *request, n *Note, err error) (any, error) {
	switch {
	case err != nil:
		return nil, err
	case n == nil: // B2.2
		r.status = http.StatusAccepted
		return object{"commands_changes": object{}, "summary": []string{}}, nil
	}
	return s.noteJSON(n), nil
}

func (s *Server) reactionJSON(reaction Reaction) object {
	return object{"name": reaction.Name, "user": s.userJSON(reaction.User), "awardable_type": "Note"}
}

func (s *Server) listReactions(r *request) (any, error) {
	n, err := s.note(r.user, r.thread(), r.id("note"))
	if err != nil {
		return nil, err
	}
	return page(r, n.Reactions, nil, s.reactionJSON), nil
}

var emojiName = regexp.MustCompile(`^[a-z0-9_+-]+$`)

func (s *Server) postReaction(r *request) (any, error) {
	reaction := Reaction{r.text("name"), r.user}
	n, err := s.note(r.user, r.thread(), r.id("note"))
	if err != nil || n.System || !emojiName.MatchString(reaction.Name) || slices.Contains(n.Reactions, reaction) {
		return nil, notFound("Award Emoji") // B1.11
	}
	n.Reactions = append(slices.Clip(n.Reactions), reaction)
	n.UpdatedAt = s.stamp() // B1.7
	return s.reactionJSON(reaction), nil
}
