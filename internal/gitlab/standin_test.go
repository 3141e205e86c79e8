package gitlab_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// These tests are of the stand-in: other tests prove things by what it does not record or start.

func TestStandInRunsQuickActionsWithTheAuthorsRights(t *testing.T) {
	f := start(t)
	equal(t, "stored", f.comment(f.AddUser("reporter", gitlabtest.Reporter), "Plan\n/merge\nend").Body, "Plan\nend")
	equal(t, "state", f.MergeRequest(1).State, "opened")

	note := must(f.client.Comments.Post(t.Context(), onMR, "", "Plan"))
	check(f.client.Comments.Edit(t.Context(), onMR, note.ID, "Plan for @all\n/mer\rge"))
	equal(t, "state", f.MergeRequest(1).State, "merged")
	actions := f.QuickActions()
	equal(t, "ran", fmt.Sprint(len(actions), actions[0].Ran, actions[1].Ran), "2 false true")
	equal(t, "mention", f.Mentions()[0], gitlabtest.Mention{User: f.bot, Thread: thread, Name: "all"})
}

func TestStandInStartsAPipelineForEachCommentAndEdit(t *testing.T) {
	f := start(t)
	f.ConnectComments(f.bot, "main")
	note, payload, err := f.Comment(f.author, thread, "/apply -d \"a b\"")
	check(err)
	check(f.Approve(f.maintainer, 1)) // a system note
	for range 2 {                     // the second changes nothing
		check(f.client.Comments.Edit(t.Context(), onMR, note.ID, "/plan"))
	}

	pipelines := f.Pipelines()
	equal(t, "pipelines", len(pipelines), 2)
	equal(t, "payload", string(pipelines[0].Payload), string(payload))
	equal(t, "user", pipelines[0].User, f.bot)
	equal(t, "commit", pipelines[0].SHA, f.Tip("main"))
	var edit struct {
		ID, Ref, Token string
		User           struct{ Username string }
		Note           struct{ Action, Note string } `json:"object_attributes"`
		MergeRequest   struct{ IID int }             `json:"merge_request"`
	}
	check(json.Unmarshal(pipelines[1].Payload, &edit))
	equal(t, "edit", fmt.Sprint(edit), "{42 main  {author} {update /plan} {1}}")
}

func TestStandInDisablesAHookAfterFourFailures(t *testing.T) {
	f := start(t, gitlabtest.Options{Hosted: true})
	f.push("main", "main", ".gitlab-ci.yml", "test: {script: [make], rules: [{when: never}]}")
	f.ConnectComments(f.bot, "main")
	for range 4 {
		f.comment(f.author, "Looks good.")
	}
	f.push("main", "main", ".gitlab-ci.yml", "test: {script: [make]}")
	f.comment(f.maintainer, "/apply") // lost
	f.Advance(time.Minute)
	f.comment(f.maintainer, "/apply")
	equal(t, "deliveries", fmt.Sprint(f.Hooks()[0].Deliveries), "[400 400 400 400 201]")
}

func TestStandInTriggerEndpoint(t *testing.T) {
	f := start(t)
	status := func(owner gitlabtest.User, ref string, form url.Values) int {
		address := fmt.Sprintf("%s/projects/42/ref/%s/trigger/pipeline?token=%s", f.APIURL, ref, f.AddTrigger(owner, "test").Token)
		response := must(http.PostForm(address, form)) //nolint:bodyclose // on the next line
		defer response.Body.Close()
		return response.StatusCode
	}
	variable := url.Values{"variables[TF_CLI_ARGS]": {"-destroy"}}
	equal(t, "with a variable", status(f.bot, "main", variable), 201)
	equal(t, "variable", f.Pipelines()[0].Variables["TF_CLI_ARGS"], "-destroy")
	f.Configure(func(o *gitlabtest.Options) { o.VariablesRole = "no_one_allowed" })
	equal(t, "with a forbidden variable", status(f.bot, "main", variable), 400)
	equal(t, "with none", status(f.bot, "main", nil), 201)
	equal(t, "a Developer's, on a protected branch", status(f.author, "main", nil), 400)
	equal(t, "unknown ref", status(f.bot, "gone", nil), 400)
	equal(t, "unknown token", status(f.bot, "main", url.Values{"token": {"wrong"}}), 404)
}

func TestStandInJobTokenReadsUntilTheJobEnds(t *testing.T) {
	f := start(t)
	job := f.StartJob(gitlabtest.Pipeline{User: f.maintainer}, "plan")
	status := func(method string) int {
		request := must(http.NewRequest(method, f.APIURL+"/projects/42/merge_requests/1/notes?body=x", nil))
		request.Header.Set("JOB-TOKEN", job.Token)
		response := must(http.DefaultClient.Do(request)) //nolint:bodyclose // on the next line
		defer response.Body.Close()
		return response.StatusCode
	}
	equal(t, "GET", status(http.MethodGet), 200)
	equal(t, "POST", status(http.MethodPost), 401)
	f.FinishJob(job.ID, "success")
	equal(t, "GET afterwards", status(http.MethodGet), 401)
}

func TestStandInMergesOnlyWhatGitLabWould(t *testing.T) {
	f := start(t)
	must(f.OpenIssue(f.bot, gitlabtest.Issue{Title: "Drift"}))
	f.push("main", "main", "other.tf", "meanwhile")
	wantError(t, errOf(f.Merge(f.maintainer, 1, gitlabtest.FastForward, "")), "needs a rebase")
	wantError(t, errOf(f.Merge(f.author, 1, gitlabtest.MergeCommit, "")), "401")

	const message = "Deploy [deploy-opentofu]\n\nFixes #1"
	must(f.Merge(f.maintainer, 1, gitlabtest.Squash, message))
	f.git("fetch", "--quiet", f.CloneURL, "main")
	equal(t, "message", f.git("log", "-1", "--format=%B", "FETCH_HEAD"), message)
	equal(t, "issue", f.Issues()[0].State, "closed")
	equal(t, "work trees", strings.Count(f.git("-C", f.Repo, "worktree", "list"), "\n"), 0)

	f.Lag(1, 1)
	equal(t, "state", must(f.client.MergeRequest(t.Context(), 1)).State, "locked")
	equal(t, "state", must(f.client.MergeRequest(t.Context(), 1)).State, "merged")
}
