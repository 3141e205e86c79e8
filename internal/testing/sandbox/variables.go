package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// jobVariables are what GitLab gives a job, from the lowest rank to the highest.
func (p *Pipeline) jobVariables(r *run, job gitlabtest.Job) map[string]string {
	gitlab := p.s.GitLab
	server, err := url.Parse(gitlab.URL)
	p.s.check(err)
	protected, environment := p.onBranch() && gitlab.Protected(p.Ref), r.environment
	if p.command == "plan" {
		environment += "/plan"
	}
	if r.job != nil {
		environment = r.job.Environment
	}
	variables := map[string]string{
		"CI":                      "true",
		"GITLAB_CI":               "true",
		"CI_API_V4_URL":           gitlab.APIURL,
		"CI_SERVER_URL":           gitlab.URL,
		"CI_SERVER_FQDN":          server.Host,
		"CI_SERVER_VERSION":       gitlab.Options().Version,
		"CI_PROJECT_ID":           fmt.Sprint(gitlabtest.ProjectID),
		"CI_PROJECT_PATH":         gitlab.Project,
		"CI_PROJECT_DIR":          r.dir,
		"CI_DEFAULT_BRANCH":       p.s.Main,
		"CI_COMMIT_SHA":           p.SHA,
		"CI_COMMIT_REF_PROTECTED": fmt.Sprint(protected),
		"CI_ENVIRONMENT_NAME":     environment,
		"CI_PIPELINE_ID":          fmt.Sprint(p.ID),
		"CI_PIPELINE_SOURCE":      p.Source,
		"CI_PIPELINE_URL":         p.URL,
		"CI_JOB_ID":               fmt.Sprint(job.ID),
		"CI_JOB_NAME":             job.Name,
		"CI_JOB_URL":              job.URL,
		"CI_JOB_TOKEN":            job.Token,
		"CI_JOB_TIMEOUT":          "7200",
		"CI_JOB_STARTED_AT":       job.StartedAt.Format(time.RFC3339),
		"CI_NODE_TOTAL":           "1",
		"CI_REPOSITORY_URL":       fmt.Sprintf("%s://gitlab-ci-token:%s@%s/%s.git", server.Scheme, job.Token, server.Host, gitlab.Project),
		"GITLAB_USER_ID":          fmt.Sprint(p.User.ID),
		"GITLAB_USER_LOGIN":       p.User.Username,
	}
	if p.onBranch() {
		variables["CI_COMMIT_BRANCH"], variables["CI_COMMIT_REF_NAME"] = p.Ref, p.Ref
	}
	if gitlab.Options().TLS {
		variables["CI_SERVER_TLS_CA_FILE"] = r.file("CI_SERVER_TLS_CA_FILE", string(gitlab.CA()))
	}
	if p.Payload != nil {
		variables["TRIGGER_PAYLOAD"] = r.file("TRIGGER_PAYLOAD", string(p.Payload))
	}
	maps.Copy(variables, p.Predefined)
	maps.Copy(variables, p.variables)
	if r.job != nil {
		maps.Copy(variables, r.job.Variables)
	}
	maps.Copy(variables, r.projectVariables(environment, protected))
	maps.Copy(variables, p.Variables)
	if r.job == nil {
		variables["TOFUBOT_ENVIRONMENT"] = r.environment // the CI file's script exports it
	}
	return variables
}

// projectVariables keeps the protected ones from other refs, and lets the narrowest scope win.
func (r *run) projectVariables(environment string, protected bool) map[string]string {
	narrowness := func(v gitlabtest.Variable) int { return len(strings.ReplaceAll(v.Scope, "*", "")) }
	all := r.s.GitLab.Variables()
	slices.SortStableFunc(all, func(a, b gitlabtest.Variable) int { return cmp.Compare(narrowness(a), narrowness(b)) })
	variables := map[string]string{}
	for _, v := range all {
		if v.Protected && !protected || !text.NewWildcards(v.Scope).Match(environment) {
			continue
		}
		if variables[v.Key] = v.Value; v.File {
			variables[v.Key] = r.file(v.Key, v.Value)
		}
	}
	return variables
}
