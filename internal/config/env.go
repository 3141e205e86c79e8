package config

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sethvargo/go-envconfig"
)

// Prefix starts the names of the bot's own variables, which no other program gets to see.
const Prefix = "TOFUBOT_"

// Env holds the environment variables that the bot reads.
type Env struct {
	PlanToken        string `env:"TOFUBOT_PLAN_TOKEN"`
	Token            string `env:"TOFUBOT_TOKEN"`
	Environment      string `env:"TOFUBOT_ENVIRONMENT"`
	StateBucket      string `env:"TOFUBOT_STATE_BUCKET"`
	Binary           string `env:"TOFUBOT_BINARY"`
	RescuePassphrase string `env:"TOFUBOT_RESCUE_PASSPHRASE"`

	GitLabCI      string `env:"GITLAB_CI"`
	ServerVersion string `env:"CI_SERVER_VERSION"`
	APIURL        string `env:"CI_API_V4_URL"`
	ServerURL     string `env:"CI_SERVER_URL"`
	CAFile        string `env:"CI_SERVER_TLS_CA_FILE"`
	SSHHost       string `env:"CI_SERVER_SHELL_SSH_HOST"`
	SSHPort       string `env:"CI_SERVER_SHELL_SSH_PORT"`
	ProjectID     string `env:"CI_PROJECT_ID"`
	ProjectPath   string `env:"CI_PROJECT_PATH"`
	ProjectDir    string `env:"CI_PROJECT_DIR"`
	DefaultBranch string `env:"CI_DEFAULT_BRANCH"`
	Source        string `env:"CI_PIPELINE_SOURCE"`
	Commit        string `env:"CI_COMMIT_SHA"`
	Before        string `env:"CI_COMMIT_BEFORE_SHA"`
	Branch        string `env:"CI_COMMIT_BRANCH"`
	RefProtected  bool   `env:"CI_COMMIT_REF_PROTECTED"`
	Freeze        string `env:"CI_DEPLOY_FREEZE"`
	MergeRequest  int64  `env:"CI_MERGE_REQUEST_IID"`
	SourceCommit  string `env:"CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"`
	Target        string `env:"CI_MERGE_REQUEST_TARGET_BRANCH_NAME"`
	Event         string `env:"CI_MERGE_REQUEST_EVENT_TYPE"`
	UserID        int64  `env:"GITLAB_USER_ID"`
	PipelineID    int64  `env:"CI_PIPELINE_ID"`
	JobID         int64  `env:"CI_JOB_ID"`
	JobToken      string `env:"CI_JOB_TOKEN"`
	JobURL        string `env:"CI_JOB_URL"`
	JobTimeout    int    `env:"CI_JOB_TIMEOUT"`
	JobStartedAt  string `env:"CI_JOB_STARTED_AT"`
	Shard         int    `env:"CI_NODE_INDEX"`
	Shards        int    `env:"CI_NODE_TOTAL"`
	JobName       string `env:"CI_JOB_NAME"`
	Schedule      string `env:"CI_PIPELINE_SCHEDULE_DESCRIPTION"`
	Payload       string `env:"TRIGGER_PAYLOAD"`
}

// ParseEnv reads the variables. Environment stays empty if it is not set: File.Environment has the default.
func ParseEnv(ctx context.Context, lookUp func(string) (string, bool)) (Env, error) {
	var env Env
	if err := envconfig.ProcessWith(ctx, &envconfig.Config{Target: &env, Lookuper: envconfig.LookuperFunc(lookUp)}); err != nil {
		return env, fmt.Errorf("read the environment variables: %w", err)
	}
	// A value pasted into GitLab's form often ends in a line break.
	for _, pasted := range []*string{&env.PlanToken, &env.Token, &env.StateBucket, &env.Environment} {
		*pasted = strings.TrimSpace(*pasted)
	}
	if env.Environment != "" && !plainName.MatchString(env.Environment) {
		return env, fmt.Errorf("TOFUBOT_ENVIRONMENT is %q; it may hold only letters, digits, _, . and -", env.Environment)
	}
	return env, nil
}

// InCI reports whether this is a GitLab CI job.
func (e Env) InCI() bool { return e.GitLabCI != "" }

// Work names the command that this job is for: by the end of its name, as the CI file names jobs, or else by its pipeline.
func (e Env) Work() string {
	switch named := e.JobName[strings.LastIndexByte(e.JobName, ':')+1:]; {
	case e.MergeRequest != 0:
		return "plan"
	case named == "apply", named == "command", named == "drift":
		return named
	case e.Source == "trigger", e.Source == "schedule" && e.Schedule == CommandSchedule:
		return "command"
	case e.Source == "schedule":
		return "drift"
	}
	return "apply"
}

// InTrain reports whether the job is in a merge train's pipeline, which runs after Merge was pressed.
func (e Env) InTrain() bool { return e.Event == "merge_train" }

// Frozen reports whether the job runs in a deploy freeze.
func (e Env) Frozen() bool { return e.Freeze != "" && e.Freeze != "false" }

// GitLabURL is the address of the API, or of the server.
func (e Env) GitLabURL() string { return cmp.Or(e.APIURL, e.ServerURL) }

// Project is the project's id, or its path.
func (e Env) Project() string { return cmp.Or(e.ProjectID, e.ProjectPath) }

// Deadline is when the bot must stop the tool to have its state saved before the runner's time-out.
func (e Env) Deadline(now time.Time) (time.Time, bool) {
	started, err := time.Parse(time.RFC3339, e.JobStartedAt)
	if err != nil {
		started = now
	}
	timeout := time.Duration(e.JobTimeout) * time.Second
	return started.Add(timeout - min(timeout/5, 5*time.Minute)), timeout > 0
}

// Require reports, all together, which of the named variables have no value.
func (e Env) Require(names ...string) error {
	const fromGitLab = "GitLab sets it in every CI job"
	known := map[string]struct {
		set  bool
		hint string
	}{
		"GITLAB_CI":            {e.InCI(), "this command runs only as a GitLab CI job; at a terminal, use tofubot exec"},
		"TOFUBOT_PLAN_TOKEN":   {e.PlanToken != "", "add an unprotected CI/CD variable with a Reporter's token (scope api)"},
		"TOFUBOT_TOKEN":        {e.Token != "", "add a protected CI/CD variable with a Maintainer's token (scope api); only protected branches get it"},
		"CI_API_V4_URL":        {e.GitLabURL() != "", fromGitLab + "; elsewhere, set CI_SERVER_URL"},
		"CI_PROJECT_ID":        {e.Project() != "", fromGitLab + "; elsewhere, set CI_PROJECT_PATH"},
		"CI_COMMIT_SHA":        {e.Commit != "", fromGitLab},
		"CI_DEFAULT_BRANCH":    {e.DefaultBranch != "", fromGitLab},
		"CI_JOB_ID":            {e.JobID != 0, fromGitLab},
		"CI_COMMIT_BRANCH":     {e.Branch != "", "run this job in a pipeline of a protected branch"},
		"CI_MERGE_REQUEST_IID": {e.MergeRequest != 0, "run this job in a merge request pipeline"},
	}
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(known)) {
		if slices.Contains(names, name) && !known[name].set {
			// After a colon, the hint would be hidden as the token.
			missing = append(missing, name+" is not set; "+known[name].hint)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("missing settings:\n  - %s", strings.Join(missing, "\n  - "))
}

// ChildEnviron is the environment for the programs that the bot runs.
func ChildEnviron(more ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, Prefix) }), more...)
}
