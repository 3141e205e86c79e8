package main

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestAnAnsweredCommandDoesNotBlockTheMerge(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{ThreadsMustBeResolved: true}, Files: files{".tofubot.yml": "apply: {merge_after: true}\n"}})
	mr := reviewed(s, files{"net/main.tf": resource("router", "1")})
	mr.Comment(s.Developer, "/apply").Run().Want(1, "needs the role")
	wantEqual(t, "unresolved after a refusal", s.GitLab.Unresolved(mr.Thread.Thread), 0)

	discussed := mr.Comment(s.Maintainer, "/help")
	_, _, err := s.GitLab.Reply(s.Colleague, mr.Thread.Thread, discussed.Note.Discussion, "Wait, why one router?")
	must(t, err)
	discussed.Run().Want(0)
	wantEqual(t, "unresolved where a person wrote", s.GitLab.Unresolved(mr.Thread.Thread), 1)
	must(t, s.GitLab.Resolve(mr.Thread.Thread, discussed.Note.Discussion, true))

	// The note about a failed first try opens the command's own thread before the bot merges.
	command := mr.Comment(s.Maintainer, "/apply")
	s.GitLab.Inject(gitlabtest.Fault{Path: "/members/", Status: http.StatusForbidden})
	command.Run().Want(1)
	command.Run().Want(0)
	wantEqual(t, "the merge request", mr.Info().State, "merged")
	wantEqual(t, "unresolved at the end", s.GitLab.Unresolved(mr.Thread.Thread), 0)
}

func TestAMergeThatGitLabRebasedIsReviewedAndEndsItsHold(t *testing.T) {
	s := start(t)
	s.Deploy(files{"dns/main.tf": resource("zone", "1")})
	// Only the last of the new commits leads to its merge request, and it touches no stack.
	mr := s.Open(files{"net/main.tf": resource("router", "1")}).Push(files{"dns/main.tf": resource("zone", "2")}).Push(files{"notes.md": "x"})
	early := s.Open(files{"app/main.tf": resource("server", "1")}).Push(files{"app/notes.md": "x"})
	mr.Plan().Want(0)
	early.Plan().Want(0)
	early.Command("/apply").Want(0)
	s.Push(s.Main, files{"README.md": "Moved on"})

	mr.MergeBy(gitlabtest.Rebase, "").Run().Want(0)
	wantText(t, mr.LastAnswer(), "Applied to", "`net`", "`dns`")
	early.MergeBy(gitlabtest.Rebase, "").Run().Want(0, "Its hold has ended")
	s.Deploy(files{"app/main.tf": resource("server", "2")})

	unplanned := s.Open(files{"net/main.tf": resource("router", "2")})
	s.Push(s.Main, files{"dns/main.tf": resource("zone", "3")})
	unplanned.MergeBy(gitlabtest.Rebase, "").Run().Want(1, "without a merge request", "No plan of this stack was posted")
	unplanned.Command("/apply").Want(0, "Applied to")
}

func TestATrainsPlanIsComparedWithTheReviewAndNeverReplacesIt(t *testing.T) {
	s := start(t)
	s.WriteCloud("size", "small")
	s.Deploy(files{"app/main.tf": resource("server", "1")})
	mr := reviewed(s, files{"app/size.tf": output("size", s.CloudData("size"))})
	ahead := reviewed(s, files{"app/disk.tf": resource("disk", "1")})
	review := only(t, mr.Plans())

	// The car ahead is merged, and its apply has yet to run.
	late := ahead.Merge()
	mr.TrainPipeline().Run().Want(0)
	late.Run().Want(0)
	published, _ := mr.TrainPipeline().RunShards(2)
	published.Want(0)

	s.WriteCloud("size", "huge")
	mr.TrainPipeline().Run().Want(1, "output.size")
	wantText(t, mr.LastPlan(), "merge train")
	wantText(t, mr.Plans()[0], review[:200])
	wantNoText(t, mr.Plans()[0], "huge")
	mr.Merge().Run().Want(1, "not the one that was reviewed")
}

func TestAPlanFromAfterAutoMergeWasSetWaitsForACommand(t *testing.T) {
	s := start(t)
	unseen := s.Open(files{"net/main.tf": s.Journaled("router")})
	s.GitLab.SetAutoMerge(s.Maintainer, unseen.IID, true)
	unseen.Plan().Want(0)
	unseen.Plan().Want(0)
	wantText(t, unseen.LastPlan(), "auto-merge")
	unseen.Merge().Run().Want(1, "auto-merge")
	wantList(t, "created", s.Journal())
	unseen.Command("/apply").Want(0)

	// The plan that was seen is posted again for a commit that does not change it.
	same := reviewed(s, files{"dns/main.tf": s.Journaled("zone")}).Push(files{"notes.md": "x"})
	s.GitLab.SetAutoMerge(s.Maintainer, same.IID, true)
	same.Plan().Want(0)
	same.Merge().Run().Want(0)

	cancelled := s.Open(files{"app/main.tf": s.Journaled("server")})
	s.GitLab.SetAutoMerge(s.Maintainer, cancelled.IID, true)
	cancelled.Plan().Want(0)
	s.GitLab.SetAutoMerge(s.Maintainer, cancelled.IID, false)
	cancelled.Merge().Run().Want(0)
	wantList(t, "created", s.Journal(), "router", "zone", "server")
}

func TestMergeAfterSquashesAndJoinsTheTrainWhereTheProjectDemandsIt(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{SquashRequired: true}, Files: files{".tofubot.yml": "apply: {merge_after: true}\n"}})
	squashed := reviewed(s, files{"net/main.tf": resource("router", "1")})
	squashed.Command("/apply").Want(0)
	wantEqual(t, "squashed", squashed.Info().SquashCommit != "", true)

	s.GitLab.Configure(func(o *gitlabtest.Options) { o.MergeTrains = true })
	queued := reviewed(s, files{"dns/main.tf": resource("zone", "1")})
	queued.Command("/apply").Want(0)
	wantText(t, queued.LastAnswer(), "joined the merge train")
	wantEqual(t, "in the train", queued.Info().InTrain, true)
	queued.TrainPipeline().Run().Want(0)
	queued.MergeBy(gitlabtest.Squash, "").Run().Want(0, "the merge changes nothing")
}

func TestApplyDoesNotGoRoundARequiredPipeline(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{PipelinesMustSucceed: true}})
	mr := s.Open(files{"net/main.tf": s.Journaled("router")})
	pipeline := mr.Pipeline()
	pipeline.Run().Want(0)
	tests := s.GitLab.StartJob(pipeline.Pipeline, "tests")
	mr.Command("/apply").Want(1, "`running`")
	s.GitLab.FinishJob(tests.ID, "failed")
	mr.Command("/apply").Want(1, "`failed`", "must succeed")
	wantList(t, "created", s.Journal())

	s.GitLab.FinishJob(s.GitLab.StartJob(pipeline.Pipeline, "tests").ID, "success")
	mr.Command("/apply").Want(0)
	wantList(t, "created", s.Journal(), "router")
}

func TestApplyDoesNotGoRoundDeploymentApprovals(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{ApprovedEnvironment: "staging"}})
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	mr.Command("/apply").Want(1, "deployment approvals", "Merge")

	// A group's rule shows only in the deployments.
	s.GitLab.Configure(func(o *gitlabtest.Options) { o.ApprovedEnvironment = "" })
	merge := mr.Merge()
	for _, d := range []gitlabtest.Deployment{{SHA: merge.SHA}, {SHA: merge.SHA, Rejected: true}, {SHA: mr.Info().Before, Approved: true}} {
		d.Environment = "staging"
		s.GitLab.AddDeployment(d)
		mr.Command("/apply").Want(1, "deployment approvals")
	}
	wantList(t, "created", s.Journal())

	s.GitLab.AddDeployment(gitlabtest.Deployment{Environment: "staging", SHA: merge.SHA, Approved: true})
	mr.Command("/apply").Want(0)
	wantList(t, "created", s.Journal(), "router")
}

func TestPollingMissesNoCommandHoweverFarApartItsJobsRun(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	mr.Comment(s.Maintainer, "/apply")
	s.GitLab.Advance(23 * time.Hour)
	s.Poll().Run().Want(0)
	wantList(t, "created", s.Journal(), "router")

	mr.Comment(s.Maintainer, "/release")
	s.GitLab.Advance(8 * 24 * time.Hour)
	s.Drift().Want(0)
	s.GitLab.Advance(2 * 24 * time.Hour)
	s.Poll().Run().Want(1, "more than a day old")
	s.Poll().Run().Want(0, "no command")
}

func TestMarkingManyPlansOutOfDateDoesNotPauseTheWebhook(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{Hosted: true}})
	first := reviewed(s, files{"net/main.tf": resource("router", "1")})
	for range 34 {
		_, _, err := s.GitLab.Comment(s.PlanBot, s.OpenFrom(first.Info().Source, s.Main).Thread.Thread, only(t, first.Plans()))
		must(t, err)
	}
	s.GitLab.ConnectComments(s.Bot, sandbox.JobsBranch)
	// Time passes only while the job waits, which it does by asking again and again.
	s.GitLab.Inject(gitlabtest.Fault{Path: "/pipelines$", Times: gitlabtest.Always, Before: func() {
		if asked := s.GitLab.Requests(); asked[len(asked)-1].Path == asked[len(asked)-2].Path {
			s.GitLab.Advance(time.Minute)
		}
	}})
	first.Merge().Run().Want(0)

	for _, thread := range s.Threads()[1:] {
		wantText(t, thread.LastPlan(), "out of date")
	}
	wantNoText(t, fmt.Sprint(only(t, s.GitLab.Hooks()).Deliveries), "400")
}

func TestErrorsNameWhatIsWrongInGitLab(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{IssuesOff: true}, Files: files{"net/main.tf": resource("router", "1")}})
	s.Drift().Want(1, "issues are turned off")

	mr := reviewed(s, files{"net/main.tf": resource("router", "2")})
	s.GitLab.Inject(gitlabtest.Fault{Method: http.MethodPut, Status: http.StatusForbidden})
	mr.Plan().Want(1, "needs the Reporter role")

	s.GitLab.Configure(func(o *gitlabtest.Options) { o.Version = "18.5.2" })
	before := len(s.GitLab.Requests())
	mr.Plan().Want(1, "GitLab 18.5.2", "18.6 or later")
	wantEqual(t, "requests", len(s.GitLab.Requests()), before)
}

func TestTheFullPlanIsAnArtifactThatGitLabDisplays(t *testing.T) {
	s := start(t)
	var many string
	for i := range 400 {
		many += output(fmt.Sprint("name_", i), fmt.Sprintf(`"%0300d"`, i))
	}
	mr := s.Open(files{"net/main.tf": many})
	planned := mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "/artifacts/file/.tofubot/plan.txt")
	wantText(t, planned.Artifacts[".tofubot/plan.txt"], "name_399")
}

func TestAnEarlierCommitsPipelineIsNotTheRequiredOne(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{PipelinesMustSucceed: true}})
	mr := reviewed(s, files{"net/main.tf": resource("router", "1")})
	mr.Push(files{"net/main.tf": resource("router", "2")}).Command("/apply").Want(1, "has none")
	mr.MergedResultPipeline().Run().Want(0)
	mr.Push(files{"net/main.tf": resource("router", "3")}).Command("/apply").Want(1, "has none")
	mr.MergedResultPipeline().Run().Want(0)
	mr.Command("/apply").Want(0)
}
