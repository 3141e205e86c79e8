package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
)

// questions are those that neither GitLab's documentation nor its source settles.
var questions = [...]string{
	"Does an ordinary comment make a pipeline that runs no job, and /apply one that does?",
	"Does that hold while no one may set pipeline variables?",
	"Can a project's bot own the trigger and start pipelines?",
	"Which is the lowest role that can comment, and manage labelled and confidential issues?",
	"Can an author approve, and does an approval outlast a push?",
}

type trial struct {
	*project
	tokens       []string
	mergeRequest string // the path of the current one
	answers      [len(questions)]string
}

type step struct {
	name string
	do   func()
}

func (t *trial) steps() []step {
	return []step{
		{"tofubot init", t.init},
		{"tofubot setup", t.setup},
		{"The first merge request gets its plan", func() { t.open("first"); t.awaitComment("1 to create") }},
		{"Its merge is applied", func() { t.merge(); t.awaitComment("Applied to") }},
		{"A second setup adds the webhook", t.setup},
		{"A second merge request gets its plan", t.change},
		{"An ordinary comment starts a pipeline", t.comment},
		{"/apply applies it", t.apply},
		{"Drift becomes an issue", t.drift},
		{"Each role is tried", t.roles},
	}
}

const code = `variable "size" { default = 1 }
resource "terraform_data" "a" { input = var.size }
`

// startStore gives each job a bucket of its own making, so that the trial needs no S3.
const startStore = `    inputs:
      before_script:
        - |
          echo "JOB-TOKEN: $CI_JOB_TOKEN" | curl -fsSL --header @- --output .git/store "$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/live/0/store"
          chmod +x .git/store && rm -f .git/store.env
          .git/store .git/store.env >.git/store.log 2>&1 &
          until [ -e .git/store.env ]; do kill -0 $! || { cat .git/store.log; exit 1; }; sleep 0.1; done
          . .git/store.env
`

func (t *trial) init() {
	t.tokens = []string{"TOFUBOT_TOKEN=" + t.newToken(40), "TOFUBOT_PLAN_TOKEN=" + t.newToken(20)}
	t.git("clone", "--quiet", "--config=user.name=tofubot", "--config=user.email=tofubot@example.com", "--config=commit.gpgsign=false", t.Clone, ".")
	t.edit("main.tf", "", code)
	t.exec(nil, t.tofubot, "init")
	inputs := startStore
	if t.image != "" {
		inputs += fmt.Sprintf("      image: %q\n", t.image)
	}
	if t.tag != "" {
		inputs += fmt.Sprintf("      tags: [%q]\n", t.tag)
	}
	t.edit(".gitlab/tofubot.yml", "    inputs:\n", inputs)
	store, err := os.ReadFile(t.store)
	t.err = cmp.Or(t.err, err)
	t.api("PUT", "/packages/generic/live/0/store", store, nil)
}

func (t *trial) setup() {
	t.exec(t.tokens, t.tofubot, "setup", "--yes", "--server", t.server, "--project", t.Path)
}

func (t *trial) open(branch string) {
	var opened struct{ IID int64 }
	t.push(branch)
	t.api("POST", "/merge_requests", object{"source_branch": branch, "target_branch": t.Branch, "title": "Try tofubot"}, &opened)
	t.mergeRequest = fmt.Sprint("/merge_requests/", opened.IID)
}

// merge is refused until GitLab has checked that it can.
func (t *trial) merge() {
	t.await("the merge", func() bool { return t.try(t.token, "PUT", t.mergeRequest+"/merge", object{}, nil) == nil })
}

type pipeline struct {
	ID             int64
	Status, Source string
	URL            string `json:"web_url"`
	User           struct{ Username string }
}

func (t *trial) pipelines(query string) (newestFirst []pipeline) {
	t.api("GET", "/pipelines?"+query, nil, &newestFirst)
	return newestFirst
}

// awaitJob gives up at once if a pipeline has failed.
func (t *trial) awaitJob(what string, done func() bool) {
	t.await(what, func() bool {
		if failed := t.pipelines("status=failed"); len(failed) > 0 {
			var jobs []struct {
				ID     int64
				Status string
			}
			t.api("GET", fmt.Sprintf("/pipelines/%d/jobs", failed[0].ID), nil, &jobs)
			var log []byte
			for _, job := range jobs {
				if job.Status == "failed" {
					_ = t.try(t.token, "GET", fmt.Sprintf("/jobs/%d/trace", job.ID), nil, &log) // the failure is told without it too
				}
			}
			t.err = fmt.Errorf("a %s pipeline failed before %s:\n%s", failed[0].Source, what, log[max(0, len(log)-3000):])
		}
		return done()
	})
}

func (t *trial) awaitComment(text string) {
	t.awaitJob(fmt.Sprintf("a comment with %q", text), func() bool {
		var notes []struct{ Body string }
		t.api("GET", t.mergeRequest+"/notes?per_page=100", nil, &notes)
		return slices.ContainsFunc(notes, func(n struct{ Body string }) bool { return strings.Contains(n.Body, text) })
	})
}

// awaitQuiet waits until no job is left to run.
func (t *trial) awaitQuiet() {
	t.awaitJob("the pipelines' end", func() bool {
		return !slices.ContainsFunc(t.pipelines(""), func(p pipeline) bool {
			return !slices.Contains([]string{"success", "failed", "canceled", "skipped", "manual"}, p.Status)
		})
	})
}

func yes(holds bool) string { return map[bool]string{true: "yes", false: "no"}[holds] }

func (t *trial) change() {
	t.git("pull", "--quiet", "--ff-only", "origin", t.Branch)
	t.edit("main.tf", "default = 1", "default = 2")
	t.open("second")
	t.awaitComment("1 to update")
	authorMay := t.try(t.token, "POST", t.mergeRequest+"/approve", object{}, nil) == nil
	t.err = t.try(t.newToken(30), "POST", t.mergeRequest+"/approve", object{}, nil)
	t.edit("main.tf", "default = 2", "default = 345")
	t.push("second")
	t.awaitComment("345")
	t.awaitQuiet()
	var approvals struct {
		By []any `json:"approved_by"`
	}
	if t.api("GET", t.mergeRequest+"/approvals", nil, &approvals); t.err == nil {
		t.answers[4] = fmt.Sprintf("The author can: %s. It outlasts a push: %s.", yes(authorMay), yes(len(approvals.By) > 0))
	}
}

// say comments, and returns the pipeline that this starts, once all have ended.
func (t *trial) say(body string) (started pipeline) {
	before := len(t.pipelines("source=trigger&per_page=100"))
	t.api("POST", t.mergeRequest+"/notes", object{"body": body}, nil)
	t.awaitJob("the comment's pipeline", func() bool {
		all := t.pipelines("source=trigger&per_page=100")
		if len(all) > before {
			started = all[len(all)-before-1]
		}
		return started.ID != 0
	})
	t.awaitQuiet()
	t.api("GET", fmt.Sprint("/pipelines/", started.ID), nil, &started)
	return started
}

func (t *trial) comment() {
	if started := t.say("Looks good."); t.err == nil {
		t.answers[0] = "The comment's pipeline is " + started.Status + "."
		t.answers[2] = fmt.Sprintf("%s: it ran as %s.", yes(strings.HasPrefix(started.User.Username, "project_")), started.User.Username)
	}
}

func (t *trial) apply() {
	started := t.say("/apply")
	t.awaitComment("Applied to")
	var settings struct {
		Role string `json:"ci_pipeline_variables_minimum_override_role"`
	}
	if t.api("GET", "", nil, &settings); t.err == nil {
		t.answers[0] += " That of /apply is " + started.Status + "."
		t.answers[1] = fmt.Sprintf("%s: the setting was %s for both.", yes(settings.Role == "no_one_allowed"), settings.Role)
	}
	t.merge()
	t.awaitQuiet()
}

func (t *trial) drift() {
	var schedules []struct{ ID int64 }
	t.api("POST", "/variables", object{"key": "TF_VAR_size", "value": "678"}, nil)
	t.api("GET", "/pipeline_schedules", nil, &schedules)
	for _, s := range schedules {
		t.api("POST", fmt.Sprintf("/pipeline_schedules/%d/play", s.ID), object{}, nil)
	}
	t.awaitJob("a drift issue", func() bool {
		var issues []struct{ Description string }
		t.api("GET", "/issues", nil, &issues)
		return len(issues) > 0 && strings.Contains(issues[0].Description, "678")
	})
}

func (t *trial) roles() {
	comments, manages := "none", "none"
	for _, role := range []struct {
		level int
		name  string
	}{{30, "Developer"}, {20, "Reporter"}, {15, "Planner"}, {10, "Guest"}} {
		token := t.newToken(role.level)
		if t.try(token, "POST", t.mergeRequest+"/notes", object{"body": "From a " + role.name}, nil) == nil {
			comments = role.name
		}
		var issue struct {
			IID    int64
			Labels []string
		}
		if t.try(token, "POST", "/issues", object{"title": role.name, "confidential": true}, &issue) == nil &&
			t.try(token, "PUT", fmt.Sprint("/issues/", issue.IID), object{"add_labels": "tried"}, &issue) == nil && len(issue.Labels) > 0 {
			manages = role.name
		}
	}
	if t.err == nil {
		t.answers[3] = fmt.Sprintf("On a merge request: %s. Issues: %s.", comments, manages)
	}
}
