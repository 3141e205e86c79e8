package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
)

// Method is a way to merge.
type Method int

// The fast-forward methods need a branch that holds the target's tip.
const (
	MergeCommit       Method = iota
	Squash                   // a squash commit, brought in by a merge commit
	FastForward              // no new commit
	SquashFastForward        // a squash commit alone
	Rebase                   // a fast-forward to new commits, which GitLab makes on the target's tip (N4)
)

// Merge merges in git. The message is that of the target's new tip, where a commit is made; "" is GitLab's default.
func (s *Server) Merge(by User, iid int64, method Method, message string) (MergeRequest, error) {
	return s.withMergeRequest(iid, func(m *mergeRequest) error { return s.merge(by, m, method, message) })
}

// Lag makes a merged merge request read as locked the next few times, as it may when its pipeline starts (D2.2).
func (s *Server) Lag(iid int64, reads int) {
	_, _ = s.withMergeRequest(iid, func(m *mergeRequest) error {
		m.lag = reads
		return nil
	})
}

// E12
func (s *Server) putMerge(r *request) (any, error) {
	m := s.mergeRequest(r.id("iid"))
	switch {
	case m == nil:
		return nil, errNotFound
	case s.mayUpdate(r.user, m.Target) && m.State == "opened" && !r.allows("sha", m.Head):
		return nil, refuse(http.StatusConflict, "SHA does not match HEAD of source branch: "+m.Head)
	}
	method := MergeCommit
	switch {
	case s.options.MergeTrains: // N5
		return nil, refuse(http.StatusMethodNotAllowed, "405 Method Not Allowed")
	case r.flag("squash", false):
		method = Squash
	case s.options.SquashRequired: // N14
		return nil, refuse(http.StatusUnprocessableEntity, "Branch cannot be merged")
	}
	err := s.merge(r.user, m, method, r.text("merge_commit_message"))
	if err == nil {
		s.pushPipeline(r.user, m.Target, m.Before)
	}
	return s.mergeRequestJSON(m), err
}

// postTrainCar only queues a merge request. Merge is what the train does when its pipeline has passed.
func (s *Server) postTrainCar(r *request) (any, error) {
	m := s.mergeRequest(r.id("iid"))
	switch {
	case m == nil:
		return nil, errNotFound
	case !r.allows("sha", m.Head):
		return nil, refuse(http.StatusConflict, "SHA does not match HEAD of source branch: "+m.Head)
	case !s.options.MergeTrains || m.InTrain || !s.mayUpdate(r.user, m.Target) || s.options.SquashRequired && !r.flag("squash", false):
		return nil, refuse(http.StatusBadRequest, "Failed to merge")
	}
	m.AutoMerge, m.InTrain = true, true
	s.systemNote(r.user, r.thread(), "started a merge train")
	return []object{}, nil
}

// SetAutoMerge sets or cancels it. Merge is what GitLab then does when the checks have passed.
func (s *Server) SetAutoMerge(by User, iid int64, set bool) {
	_, _ = s.withMergeRequest(iid, func(m *mergeRequest) error {
		words := map[bool]string{true: "enabled an automatic merge when all merge checks for " + m.Head + " pass", false: "canceled the automatic merge"}
		m.AutoMerge = set
		s.systemNote(by, OnMergeRequest(iid), words[set])
		return nil
	})
}

// rebase makes each of a merge request's commits again, after tip.
func (s *Server) rebase(by User, m *mergeRequest, tip string) (last string, err error) {
	last = tip
	for _, commit := range slices.Backward(m.commits) {
		tree, mergeErr := s.git.MergedTree(tip, commit)
		message, readErr := s.git.Message(commit)
		if err = cmp.Or(mergeErr, readErr); err == nil && tree != "" {
			last, err = s.git.CommitTree(by, s.now(), tree, message, last)
		}
		if err != nil {
			return "", err
		}
	}
	return last, nil
}

func (s *Server) merge(by User, m *mergeRequest, method Method, message string) error {
	notMergeable := refuse(http.StatusMethodNotAllowed, "405 Method Not Allowed")
	if !s.mayUpdate(by, m.Target) {
		return errUnauthorized
	}
	if m.State != "opened" || m.Draft || s.options.ThreadsMustBeResolved && s.unresolved(OnMergeRequest(m.IID)) > 0 { // N3
		return notMergeable
	}
	tip := s.tip(m.Target)
	tree, err := s.git.MergedTree(tip, m.Head)
	if err != nil {
		return err
	}
	m.check = mergeCheck{of: tip + m.Head, done: true, conflict: tree == ""}
	fastForward := method == FastForward || method == SquashFastForward
	if m.check.conflict {
		return fmt.Errorf("!%d conflicts with %s: %w", m.IID, m.Target, notMergeable)
	}
	if fastForward && !s.git.IsAncestor(tip, m.Head) {
		return fmt.Errorf("!%d needs a rebase: %w", m.IID, notMergeable)
	}

	var squash, merge, rebased string
	switch method {
	case Squash:
		var own string
		if own, err = s.git.MergedTree(m.Base, m.Head); err == nil {
			squash, err = s.git.CommitTree(m.Author, s.now(), own, m.Title, m.Base)
		}
	case SquashFastForward:
		squash, err = s.git.CommitTree(m.Author, s.now(), tree, cmp.Or(message, m.Title), tip)
	case Rebase:
		rebased, err = s.rebase(by, m, tip)
	case MergeCommit, FastForward:
	}
	if err == nil && !fastForward && method != Rebase {
		usual := fmt.Sprintf("Merge branch '%s' into '%s'\n\n%s\n\nSee merge request %s!%d", m.Source, m.Target, m.Title, s.Project, m.IID)
		merge, err = s.git.CommitTree(by, s.now(), tree, cmp.Or(message, usual), tip, cmp.Or(squash, m.Head))
	}
	if err != nil {
		return err
	}
	landed := cmp.Or(merge, squash, rebased, m.Head) // D2.2
	if err := s.git.SetRef("refs/heads/"+m.Target, landed); err != nil {
		return err
	}

	m.State, m.MergeCommit, m.SquashCommit, m.Before, m.Landed = "merged", merge, squash, tip, landed
	m.MergedAt = s.stamp()
	m.UpdatedAt = m.MergedAt
	if m.Target == s.options.DefaultBranch {
		s.closeReferenced(by, m.Description+"\n"+message)
	}
	return nil
}

var closingWords = regexp.MustCompile(`(?i)\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):? +#(\d+)`)

// E15
func (s *Server) closeReferenced(by User, text string) {
	for _, match := range closingWords.FindAllStringSubmatch(text, -1) {
		iid, _ := strconv.ParseInt(match[1], 10, 64)
		_ = s.perform(by, OnIssue(iid), "close", "")
	}
}

// mergeCheck is GitLab's background check for conflicts.
type mergeCheck struct {
	of             string // the two commits
	done, conflict bool
}

// advanceCheck lets the first read after a change start the check, and the second see its result (E7).
func (s *Server) advanceCheck(m *mergeRequest) error {
	if m.State != "opened" {
		return nil
	}
	tip := s.tip(m.Target)
	if m.check.of != tip+m.Head {
		m.check = mergeCheck{of: tip + m.Head}
	} else if !m.check.done {
		tree, err := s.git.MergedTree(tip, m.Head)
		if err != nil {
			return err
		}
		m.check.done, m.check.conflict = true, tree == ""
	}
	return nil
}

func (m *mergeRequest) mergeStatus() string {
	switch {
	case m.State != "opened":
		return "not_open"
	case m.check.of == "":
		return "unchecked"
	case !m.check.done:
		return "checking"
	case m.Draft:
		return "draft_status"
	case m.check.conflict:
		return "conflict"
	}
	return "mergeable"
}
