package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// JobsBranch is where the pipelines of comments and schedules run. It holds none of the project's files.
const JobsBranch = "tofubot-jobs"

// LedgerBranch holds the ledgers of a project with no bucket.
const LedgerBranch = "tofubot-ledger"

// Project says where the job's own project is. Any part may be unknown.
type Project struct{ API, ID, Path string }

// OwnProject is as the variables have it.
func (e Env) OwnProject() Project {
	p := Project{API: strings.TrimRight(strings.TrimSpace(e.GitLabURL()), "/"), ID: e.ProjectID, Path: e.ProjectPath}
	if p.API != "" && !strings.HasSuffix(p.API, "/api/v4") {
		p.API += "/api/v4"
	}
	return p
}

// OwnCIFile holds tofubot's jobs, and ProjectCIFile includes it, unless the project's settings name another.
const (
	OwnCIFile     = ".gitlab/tofubot.yml"
	ProjectCIFile = ".gitlab-ci.yml"
)

// The descriptions by which the CI file tells its schedules from the project's others.
const (
	DriftSchedule   = "tofubot drift"
	CommandSchedule = "tofubot commands"
)

// JobName is what the CI file calls an environment's job for a command.
func JobName(environment, command string) string { return "tofubot:" + environment + ":" + command }

// HasPlanJob reports whether one of a merge request's jobs plans this environment. Where a project writes
// its own jobs, their names say nothing.
func (e Env) HasPlanJob(jobs []string) bool {
	ownNames := e.JobName != JobName(e.Environment, "command")
	return slices.ContainsFunc(jobs, func(name string) bool {
		name, _, _ = strings.Cut(name, " ") // a parallel job's ends in its number
		return ownNames || name == JobName(e.Environment, "plan")
	})
}

// oldestGitLab is the first version on which a comment can safely start a pipeline. Before it,
// forbidding pipeline variables could refuse every trigger.
const oldestGitLab = "18.6"

// Older compares versions, and passes over a suffix such as -ee. What is no version counts as old.
func Older(have, than string) bool {
	v, err := version.NewVersion(have)
	return err != nil || v.Core().LessThan(version.Must(version.NewVersion(than)))
}

// RequireGitLab refuses a server that is too old.
func RequireGitLab(version string) error {
	if Older(version, oldestGitLab) {
		return fmt.Errorf("GitLab %s is too old for tofubot; upgrade it to %s or later", version, oldestGitLab)
	}
	return nil
}
