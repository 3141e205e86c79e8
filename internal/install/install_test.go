package install

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/testing/cifile"
)

type repository map[string]string

// install writes the files, and checks that a second run has none to write.
func (r repository) install(t *testing.T) (first Result) {
	t.Helper()
	settings, err := config.Parse([]byte(r[config.FileName]))
	if err != nil {
		t.Fatal(err)
	}
	for run := range 2 {
		result, err := Plan(Request{Read: func(path string) string { return r[path] }, Paths: slices.Sorted(maps.Keys(r)), CIFile: RootFile, Settings: settings, Environment: "staging"})
		if err != nil || run == 1 && len(result.Files) > 0 {
			t.Fatalf("run %d: %v, and it writes %+v", run+1, err, result.Files)
		}
		for _, file := range result.Files {
			r[file.Path] = file.Content
		}
		if run == 0 {
			first = result
		}
	}
	return first
}

// pipeline is what the stand-in for GitLab makes of a CI file.
func (r repository) pipeline(t *testing.T, content string, variables ...string) (merged map[string]any, jobs []string) {
	t.Helper()
	all := map[string]string{"CI_PROJECT_PATH": "ops/cloud", "CI_DEFAULT_BRANCH": "main", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
	for pair := range slices.Chunk(variables, 2) {
		all[pair[0]] = pair[1]
	}
	read := func(_ cifile.Place, path string) ([]byte, error) { return []byte(r[path]), nil }
	c, err := cifile.Loader{Variables: all, Read: read}.Load([]byte(content), cifile.Place{})
	if err != nil {
		t.Fatalf("%v:\n%s\n%s", err, content, r[OwnFile])
	}
	found, err := c.Jobs()
	if err != nil {
		t.Fatalf("%v:\n%s", err, content)
	}
	for _, job := range found {
		jobs = append(jobs, job.Name)
	}
	return c.Merged, jobs
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

const job = "build:\n    script:   [ make ]   # as typed\n"

var ciFiles = map[string]string{
	"none":                       "",
	"only comments":              "# Nothing yet\n",
	"no final line end":          strings.TrimSpace(job),
	"stages in one line":         "# Top\n\nstages: [test, release] # ours\n\n" + job,
	"stages in a block":          "stages:\n- test # first\n# between\n- release\n# after\n\n# The job\n" + job,
	"stages by an alias":         ".all: &all [test]\nstages: *all\n" + job,
	"one include as text":        "include: other.yml # shared\n" + job,
	"one include as a map":       "include:\n  local: other.yml\n" + job,
	"includes, and comments":     "include:\n  # theirs\n  - local: other.yml\n\n  # - local: old.yml\n\n" + job,
	"an empty include":           "include:\n" + job,
	"a start and an end":         "---\n" + job,
	"a header of inputs":         "spec:\n  inputs:\n    a: {default: b}\n---\nstages: [test]\n" + job,
	"rules for pushes only":      "workflow:\n  name: Ours\n  rules:\n    - if: $CI_COMMIT_BRANCH\n" + job,
	"a workflow with no rules":   "workflow:\n  name: Ours\n" + job,
	"anchors and references":     ".base: &base\n  script: [a]\nlint:\n  <<: *base\n  after_script: !reference [.base, script]\n" + job,
	"text that looks like YAML":  job + "notes:\n  script:\n    - |\n      # include:\n      stages: []\n",
	"variables, some the tool's": "variables:\n  # The region\n  REGION: one\n  GOFLAGS: -v\n  TF_VAR_region: $REGION # for the code\n" + job,
}

func TestAnyCIFileGetsTheJobsAndKeepsItsOwn(t *testing.T) {
	for name, content := range ciFiles {
		for form, save := range map[string]func(string) string{
			"":                func(s string) string { return s },
			", as on Windows": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		} {
			t.Run(name+form, func(t *testing.T) {
				r := repository{RootFile: save(content), "other.yml": "other: {script: [a]}"}
				if result := r.install(t); result.ByHand != "" {
					t.Fatal(result.ByHand)
				}
				for _, match := range comment.FindAllStringSubmatch(content, -1) {
					wantIn(t, r[RootFile]+r[OwnFile], match[1])
				}
				if strings.Contains(content, "as typed") {
					wantIn(t, r[RootFile], strings.TrimPrefix(save(strings.TrimSpace(job)), byteOrderMark))
				}
				if crlf := strings.Count(r[RootFile], "\r\n"); crlf > 0 && crlf != strings.Count(r[RootFile], "\n") {
					t.Errorf("the line ends are mixed: %q", r[RootFile])
				}
				_, jobs := r.pipeline(t, r[RootFile], "CI_PIPELINE_SOURCE", "merge_request_event")
				wantIn(t, strings.Join(jobs, " "), "tofubot:staging:plan")
				_, jobs = r.pipeline(t, r[RootFile], "CI_PIPELINE_SOURCE", "push", "CI_COMMIT_BRANCH", "main")
				wantIn(t, strings.Join(jobs, " "), "tofubot:staging:apply")
				if _, jobs = r.pipeline(t, JobsBranchFile(r[OwnFile]), "CI_PIPELINE_SOURCE", "trigger", "CI_COMMIT_BRANCH", config.JobsBranch); len(jobs) != 1 {
					t.Errorf("a comment has the jobs %v", jobs)
				}
			})
		}
	}
}

func TestACIFileThatCannotBeEditedSafelyIsLeft(t *testing.T) {
	for name, content := range map[string]string{
		"not YAML":                               "build:\n\tscript: [make]\n",
		"a repeated key":                         job + job,
		"JSON":                                   `{"stages": ["test"], "build": {"script": ["make"]}}`,
		"a last text that keeps its blank lines": job + "notes:\n  script: |+\n    echo\n",
		"a list":                                 "- build\n",
		"an end marker":                          job + "...\n",
	} {
		r := repository{RootFile: content}
		result := r.install(t)
		if wantIn(t, result.ByHand, "include:\n  - local: "+OwnFile); r[RootFile] != content || r[OwnFile] == "" {
			t.Errorf("%s: got %q", name, r[RootFile])
		}
	}
}

func TestAnUpgradeGivesTheJobsBranchWhatItsJobsHad(t *testing.T) {
	const earlier = `stages: [test, infra]
include:
  - local: other.yml
  # Staging first
  - local: ci/tofubot.yml
    inputs: &common
      image: registry.example.com/ours:1
      stage: infra
      id_tokens: .aws
      tags: [cloud]
  - local: ci/tofubot.yml
    inputs:
      <<: *common
      environment: production
      after: staging

variables: &variables
  REGION: one

.aws:
  id_tokens: {AWS_ID_TOKEN: {aud: sts.amazonaws.com}}
.runner: &runner
  tags: [protected]
.slow: {extends: .patient}
.patient: {timeout: 5h}

# Only protected runners
tofubot:production:command:
  <<: *runner
  extends: [".tofubot:production", .slow]
tofubot:production:apply:
  <<: *runner
  needs: [build]
build:
  variables: *variables
  script: [make]
`
	r := repository{RootFile: earlier, "other.yml": "other: {script: [a]}", "ci/tofubot.yml": (&installer{Request: Request{Read: func(string) string { return "" }}}).componentCopy()}
	push := []string{"CI_PIPELINE_SOURCE", "push", "CI_COMMIT_BRANCH", "main"}
	before, _ := r.pipeline(t, earlier, push...)
	wantIn(t, r.install(t).ByHand+r[OwnFile], "# Staging first", "# Only protected runners")
	after, _ := r.pipeline(t, r[RootFile], push...)
	if !reflect.DeepEqual(before, after) {
		t.Errorf("the default branch's jobs have changed:\n%s\n%s", r[RootFile], r[OwnFile])
	}
	alone, _ := r.pipeline(t, JobsBranchFile(r[OwnFile]), "CI_PIPELINE_SOURCE", "trigger", "CI_COMMIT_BRANCH", config.JobsBranch)
	for _, key := range []string{"variables", ".aws", ".slow", ".patient", ".tofubot:production", "tofubot:production:command"} {
		if !reflect.DeepEqual(before[key], alone[key]) {
			t.Errorf("%s is %v on the jobs branch, and was %v", key, alone[key], before[key])
		}
	}
	if alone["build"] != nil || alone["other"] != nil {
		t.Errorf("the jobs branch has the team's jobs: %v", slices.Sorted(maps.Keys(alone)))
	}
}

func TestAnUpgradeDropsWhatIsGone(t *testing.T) {
	r := repository{RootFile: `include:
  - component: $CI_SERVER_FQDN/Tools/tofubot/tofubot@v1.0.0
    inputs: {image: "$CI_REGISTRY/tools/tofubot:v1.0.0", hold_other_jobs: false}
tofubot:staging:hold-other-jobs: {tags: [a]}
`}
	r.install(t)
	if all := r[RootFile] + r[OwnFile]; strings.Contains(all, "hold") || strings.Contains(all, "v1.0.0") {
		t.Errorf("got:\n%s", all)
	}
}

func TestANewEnvironmentGetsJobsLikeTheOthersAndNamesStayText(t *testing.T) {
	r := repository{}
	r.install(t)
	r[OwnFile] = strings.Replace(r[OwnFile], "inputs:\n", "inputs:\n      tags: [cloud] # ours\n", 1)
	r[config.FileName] = `environments: {staging: , "no": {after: staging}, "2": {branch: "1.10", after: "no"}}`
	r.install(t)
	wantIn(t, r[OwnFile], "# ours", `environment: "no"`+"\n      after: staging", `environment: "2"`+"\n      branch: \"1.10\"\n")
	if strings.Count(r[OwnFile], "tags: [cloud]") != 3 || strings.Count(r[OwnFile], "after:") != 1 {
		t.Errorf("want every include tagged, and no wait for another branch's job:\n%s", r[OwnFile])
	}
}

func TestNoJobOfTheTeamsNewlyRunsInAMergeRequest(t *testing.T) {
	const deploy, branchJob = "deploy: {script: [./deploy]}\n", "build: {script: [a], rules: [{if: $CI_COMMIT_BRANCH}]}\ntest: {script: [a], needs: [build]}\n"
	rules := func(rules string) string { return "workflow:\n  rules: [" + rules + "]\n" + deploy }
	for name, c := range map[string]struct{ content, says string }{
		"only the default branch":             {rules(`{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}`), "could run your jobs there: deploy"},
		"merge requests are ruled out":        {rules(`{if: $CI_MERGE_REQUEST_IID, when: never}, {when: always}`), "could run your jobs there: deploy"},
		"drafts are ruled out":                {rules(`{if: $CI_MERGE_REQUEST_TITLE =~ /^Draft/, when: never}, {if: $CI_MERGE_REQUEST_IID, variables: {TO: review}}, {if: $CI_COMMIT_BRANCH}`), ""},
		"only with a label":                   {rules(`{if: $CI_MERGE_REQUEST_LABELS =~ /e2e/}, {if: $CI_COMMIT_BRANCH}`), "only some merge requests"},
		"only for some files":                 {rules(`{if: $CI_MERGE_REQUEST_IID, changes: [src/*]}, {if: $CI_COMMIT_BRANCH}`), "only some merge requests"},
		"no branches":                         {rules(`{if: $CI_MERGE_REQUEST_IID}, {if: $CI_COMMIT_TAG}`), "give a push no pipeline"},
		"jobs that are ruled by their branch": {branchJob, "give any job that must pass"},
	} {
		r := repository{RootFile: c.content}
		result := r.install(t)
		wantIn(t, result.ByHand+strings.Join(result.Notes, " "), c.says)
		if rest := strings.TrimPrefix(r[RootFile], c.content); rest != "" && rest != "\ninclude:\n  - local: "+OwnFile+"\n" || (rest == "") != (result.ByHand != "") {
			t.Errorf("%s: more than the include has changed:\n%s", name, r[RootFile])
		}
	}
}

func TestTheFilesThatTheCIFileIncludesAreTheTeamsToo(t *testing.T) {
	r := repository{
		RootFile:        "include: [ci/*.yml, {template: Jobs/SAST.gitlab-ci.yml}]\nvariables: {TF_VAR_size: large}\n",
		"ci/bot.yml":    "include:\n  - component: host/tools/tofubot/tofubot@v1\n    inputs: {environment: live, id_tokens: .aws}\n",
		"ci/common.yml": "variables: {TF_VAR_size: small, TF_WORKSPACE: live}\n.aws: {id_tokens: {A: {aud: b}}}\ntofubot:live:command: {tags: [protected]}\nlint: {script: [a]}\n",
	}
	wantIn(t, strings.Join(r.install(t).Notes, " "), "no overrides from Jobs/SAST.gitlab-ci.yml")
	alone, jobs := r.pipeline(t, JobsBranchFile(r[OwnFile]), "CI_PIPELINE_SOURCE", "trigger", "CI_COMMIT_BRANCH", config.JobsBranch)
	wantIn(t, fmt.Sprint(jobs, alone["variables"], alone[".aws"], alone["tofubot:live:command"]), "[tofubot:live:command]", "TF_VAR_size:large TF_WORKSPACE:live", "aud:b", "tags:[protected]")
	if strings.Contains(r["ci/bot.yml"], "component") {
		t.Errorf("the component is included twice: %s", r["ci/bot.yml"])
	}
}

func TestStagesAndTagsAreFoundInAnInclude(t *testing.T) {
	r := repository{RootFile: "include: ci/base.yml\n", "ci/base.yml": "stages: [test]\ndefault: {tags: [ours]}\n" + job}
	r.install(t)
	merged, _ := r.pipeline(t, r[RootFile], "CI_PIPELINE_SOURCE", "merge_request_event")
	wantIn(t, fmt.Sprint(merged["stages"], merged[".tofubot:staging"]), "[test deploy]", "tags:[ours]")
}

func TestALaterRunKeepsEachVariablesValue(t *testing.T) {
	r := repository{"first.yml": "variables: {AWS_PROFILE: loses, OTHER: a}", "last.yml": "variables: {AWS_REGION: loses}"}
	r.install(t)
	r[OwnFile] += "variables: {AWS_PROFILE: wins}\n"
	r[RootFile] = "include: [first.yml, " + OwnFile + ", last.yml]\nvariables: {AWS_REGION: wins}\n"
	r.install(t)
	for _, content := range []string{r[RootFile], JobsBranchFile(r[OwnFile])} {
		merged, _ := r.pipeline(t, content, "CI_PIPELINE_SOURCE", "web", "CI_COMMIT_BRANCH", config.JobsBranch)
		wantIn(t, fmt.Sprint(merged["variables"]), "AWS_PROFILE:wins AWS_REGION:wins")
	}
}

func TestAWildcardThatTakesInTheComponentIsRefused(t *testing.T) {
	_, err := Plan(Request{Read: func(path string) string { return repository{RootFile: "include: .gitlab/**.yml"}[path] }, CIFile: RootFile})
	if err == nil || !strings.Contains(err.Error(), "narrow that") {
		t.Errorf("got %v", err)
	}
}
