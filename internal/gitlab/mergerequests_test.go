package gitlab_test

import (
	"fmt"
	"net/http"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

func TestCase01EveryMergeMethodLeadsBackToTheMergeRequest(t *testing.T) {
	for method, parents := range map[gitlabtest.Method]int{gitlabtest.MergeCommit: 2, gitlabtest.Squash: 2, gitlabtest.FastForward: 1, gitlabtest.SquashFastForward: 1} {
		t.Run(fmt.Sprint(method), func(t *testing.T) {
			f := start(t)
			merged := must(f.Merge(f.maintainer, 1, method, ""))
			tip := must(f.client.Branch(t.Context(), "main"))
			found := must(f.client.MergeRequestsOf(t.Context(), tip.Commit))
			equal(t, "merge requests", len(found), 1)
			equal(t, "merge request", found[0], gitlab.MergeRequest{
				IID: 1, State: "merged", Head: f.mr.Head, Target: "main", URL: f.mr.URL, Landed: tip.Commit,
				Author: gitlab.User{ID: f.author.ID, Username: "author"}, MergedAt: merged.MergedAt,
			})

			f.git("fetch", "--quiet", f.CloneURL, "main")
			equal(t, "files", f.git("ls-tree", "--name-only", "FETCH_HEAD"), "feature.tf\nmain.tf")
			equal(t, "parents", len(f.git("rev-parse", "FETCH_HEAD^@")+"\n")/41, parents)
			equal(t, "keeps the head", f.git("merge-base", "FETCH_HEAD", f.mr.Head) == f.mr.Head, method == gitlabtest.MergeCommit || method == gitlabtest.FastForward)
		})
	}
}

func TestForksDraftsAndConflicts(t *testing.T) {
	f, ctx := start(t), t.Context()
	head := f.push("team/other", "main", "feature.tf", "three")
	must(f.OpenMergeRequest(f.AddUser("outsider", gitlabtest.Outsider), gitlabtest.NewMergeRequest{Source: "team/other", Fork: true, Draft: true}))
	must(f.Merge(f.maintainer, 1, gitlabtest.MergeCommit, ""))

	equal(t, "conflict before the check", must(f.client.MergeRequest(ctx, 2)).Conflict, false)
	if mr := must(f.client.MergeRequest(ctx, 2)); !mr.Fork || !mr.Draft || !mr.Conflict || mr.Landed != "" {
		t.Errorf("got %+v, want an unmerged draft from a fork, with a conflict", mr)
	}
	equal(t, "branch", must(f.client.Branch(ctx, "team/other")), gitlab.Branch{Commit: head})
	equal(t, "open on main", len(must(f.client.OpenMergeRequests(ctx, "main"))), 1)
	equal(t, "open on feature", len(must(f.client.OpenMergeRequests(ctx, "feature"))), 0)

	f.clone = t.TempDir()
	f.git("init", "--quiet")
	f.git("fetch", "--quiet", "--depth=1", f.CloneURL, "refs/merge-requests/2/head", f.mr.Base)
	equal(t, "fetched head", f.git("rev-parse", "FETCH_HEAD"), head)
}

func TestApprovalsAreCountedAndDated(t *testing.T) {
	for _, o := range []gitlabtest.Options{{}, {Community: true}} {
		t.Run(fmt.Sprint("community: ", o.Community), func(t *testing.T) {
			f, ctx := start(t, o), t.Context()
			equal(t, "approvals", len(must(f.client.Approvals(ctx, 1))), 0)
			check(f.Approve(f.author, 1))
			check(f.Approve(f.maintainer, 1))
			head := f.push("feature", "feature", "feature.tf", "changed")
			must(f.Pushed(f.author, 1))
			f.comment(f.author, "approved this merge request") // typed, so it is no approval
			check(f.Unapprove(f.maintainer, 1))
			check(f.Approve(f.maintainer, 1))

			push, afterPush := must(f.client.LastPush(ctx, 1)), map[string]bool{}
			for _, a := range must(f.client.Approvals(ctx, 1)) {
				equal(t, "has no time", a.At.IsZero(), false)
				afterPush[a.User.Username] = a.At.After(push.At)
			}
			equal(t, "head", push.Head, head)
			equal(t, "approved after the push", fmt.Sprint(afterPush), "map[author:false maintainer:true]")
		})
	}
}

func TestMerge(t *testing.T) {
	f, ctx := start(t), t.Context()
	failure := func(_ bool, err error) error { return err }
	wantError(t, failure(f.as(f.author).Merge(ctx, 1, f.mr.Head)), "may not merge into main")
	wantError(t, failure(f.client.Merge(ctx, 1, f.mr.Base)), "its head is now "+f.mr.Head[:8])
	check(f.SetDraft(f.author, 1, true))
	wantError(t, failure(f.client.Merge(ctx, 1, f.mr.Head)), "draft_status")
	equal(t, "main", f.Tip("main"), f.mr.Base)

	check(f.SetDraft(f.author, 1, false))
	f.push("main", "main", "other.tf", "meanwhile")
	f.Inject(gitlabtest.Fault{Method: http.MethodPut, Drop: true, Stored: true})
	check(failure(f.client.Merge(ctx, 1, f.mr.Head)))
	f.git("fetch", "--quiet", f.CloneURL, "main")
	equal(t, "files", f.git("ls-tree", "--name-only", "FETCH_HEAD"), "feature.tf\nmain.tf\nother.tf")
}

func TestRolesAndJobs(t *testing.T) {
	f, ctx := start(t), t.Context()
	blocked := f.AddUser("blocked", gitlabtest.Owner)
	f.SetAccess(blocked, func(a *gitlabtest.Access) { a.Blocked = true })
	for user, want := range map[gitlabtest.User]int{f.author: gitlab.Developer, blocked: 0, f.AddUser("outsider", gitlabtest.Outsider): 0} {
		equal(t, "role of "+user.Username, must(f.client.Role(ctx, user.ID)), want)
	}

	job := f.StartJob(gitlabtest.Pipeline{User: f.maintainer}, "apply")
	for status, want := range map[string]bool{"running": true, "canceling": true, "failed": false, "success": false, "canceled": false} {
		f.FinishJob(job.ID, status)
		equal(t, status, must(f.client.CI.JobRunning(ctx, job.ID)), want)
	}
	equal(t, "a deleted job runs", must(f.client.CI.JobRunning(ctx, 1)), false)
	// A project that cannot be seen answers 404 too, which says nothing of the job.
	f.SetAccess(f.bot, func(a *gitlabtest.Access) { a.Role = gitlabtest.Outsider })
	wantError(t, errOf(f.client.CI.JobRunning(ctx, job.ID)), "no project")
}
