package sandbox

import (
	"cmp"
	"fmt"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// Thread is a merge request or an issue, as a place to comment.
type Thread struct {
	gitlabtest.Thread
	s *Sandbox
}

// Issue is an issue's thread.
func (s *Sandbox) Issue(iid int64) Thread { return Thread{gitlabtest.OnIssue(iid), s} }

// Comment adds a comment, and returns the pipeline that the webhook starts for it.
func (t Thread) Comment(by gitlabtest.User, body string) *Pipeline {
	note, payload, err := t.s.GitLab.Comment(by, t.Thread, body)
	t.s.check(err)
	pipeline := t.s.Trigger(payload)
	pipeline.Note = note
	return pipeline
}

// Command has the Maintainer comment, and runs the job that handles it.
func (t Thread) Command(body string, options ...Option) Result {
	return t.Comment(t.s.Maintainer, body).Run(options...)
}

// Close closes it, as the Maintainer.
func (t Thread) Close() { t.s.check(t.s.GitLab.CloseThread(t.s.Maintainer, t.Thread)) }

// Comments are what these users wrote, oldest first.
func (t Thread) Comments(by ...gitlabtest.User) []gitlabtest.Note {
	return slices.DeleteFunc(t.s.GitLab.Comments(t.Thread), func(n gitlabtest.Note) bool { return !slices.Contains(by, n.Author) })
}

// Plans are the bodies of the comments from merge request pipelines, oldest first.
func (t Thread) Plans() []string { return bodies(t.Comments(t.s.PlanBot)) }

// Answers are the bodies of the comments from all other jobs, oldest first.
func (t Thread) Answers() []string { return bodies(t.Comments(t.s.Bot)) }

// LastPlan is the newest of Plans, or "".
func (t Thread) LastPlan() string { return last(t.Plans()) }

// LastAnswer is the newest of Answers, or "".
func (t Thread) LastAnswer() string { return last(t.Answers()) }

func bodies(notes []gitlabtest.Note) (all []string) {
	for _, note := range notes {
		all = append(all, note.Body)
	}
	return all
}

func last(all []string) string {
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}

// MergeRequest acts on a merge request.
type MergeRequest struct{ Thread }

// Open has the Developer commit files to a new branch and ask to merge it into the default one.
func (s *Sandbox) Open(files Files) MergeRequest {
	return s.OpenAs(s.Developer, gitlabtest.NewMergeRequest{}, files)
}

// OpenAs is Open for another author, target or title, a draft or a fork.
func (s *Sandbox) OpenAs(by gitlabtest.User, n gitlabtest.NewMergeRequest, files Files) MergeRequest {
	n.Source = cmp.Or(n.Source, fmt.Sprint("change-", len(s.GitLab.MergeRequests())+1))
	s.Commit(by, n.Source, s.GitLab.Tip(cmp.Or(n.Target, s.Main)), cmp.Or(n.Title, "Start "+n.Source), files)
	return s.open(by, n)
}

func (s *Sandbox) open(by gitlabtest.User, n gitlabtest.NewMergeRequest) MergeRequest {
	opened, err := s.GitLab.OpenMergeRequest(by, n)
	s.check(err)
	return MergeRequest{Thread{gitlabtest.OnMergeRequest(opened.IID), s}}
}

// OpenFrom has the Developer ask to merge a branch, as it is, into another.
func (s *Sandbox) OpenFrom(source, target string) MergeRequest {
	return s.open(s.Developer, gitlabtest.NewMergeRequest{Source: source, Target: target})
}

// Deploy takes files through a merge request, its plan, the merge and the apply, which must all succeed.
func (s *Sandbox) Deploy(files Files, options ...Option) MergeRequest {
	mr := s.Open(files)
	mr.Plan(options...).Want(0)
	mr.Merge().Run(options...).Want(0)
	return mr
}

// MergeRequest is one that someone else has opened.
func (s *Sandbox) MergeRequest(iid int64) MergeRequest {
	return MergeRequest{Thread{gitlabtest.OnMergeRequest(iid), s}}
}

// Info is the merge request as it stands.
func (m MergeRequest) Info() gitlabtest.MergeRequest { return m.s.GitLab.MergeRequest(m.IID) }

// Push adds a commit by the author.
func (m MergeRequest) Push(files Files) MergeRequest {
	info := m.Info()
	m.s.Commit(info.Author, info.Source, info.Head, "Update "+info.Source, files)
	return m.pushed()
}

// Rebase moves the branch onto the target's tip.
func (m MergeRequest) Rebase() MergeRequest {
	info := m.Info()
	dir := m.s.Checkout(info.Source)
	m.s.Git(dir, "rebase", "origin/"+info.Target)
	m.s.Git(dir, "push", "--force")
	return m.pushed()
}

func (m MergeRequest) pushed() MergeRequest {
	_, err := m.s.GitLab.Pushed(m.Info().Author, m.IID)
	m.s.check(err)
	return m
}

// Plan runs the plan job of a new pipeline.
func (m MergeRequest) Plan(options ...Option) Result { return m.Pipeline().Run(options...) }

// Approve adds an approval.
func (m MergeRequest) Approve(by gitlabtest.User) { m.s.check(m.s.GitLab.Approve(by, m.IID)) }

// Merge has the Maintainer merge with a merge commit, and returns the target's push pipeline.
func (m MergeRequest) Merge() *Pipeline { return m.MergeBy(gitlabtest.MergeCommit, "") }

// MergeBy is Merge by any method; "" is GitLab's usual message.
func (m MergeRequest) MergeBy(method gitlabtest.Method, message string) *Pipeline {
	_, err := m.s.GitLab.Merge(m.s.Maintainer, m.IID, method, message)
	m.s.check(err)
	return m.MergePipeline()
}

// MergePipeline is a push pipeline for the merge, whoever made it; the bot, for one.
func (m MergeRequest) MergePipeline() *Pipeline {
	info := m.Info()
	return m.s.pushPipeline(info.Target, info.Before, info.Landed)
}
