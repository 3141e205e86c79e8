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
	maps.Copy(variables, p.variables)
	maps.Copy(variables, r.projectVariables(environment, protected))
	maps.Copy(variables, p.Variables)
	variables["TOFUBOT_ENVIRONMENT"] = r.environment // the component's script exports it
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

func mergeRequestVariables(m gitlabtest.MergeRequest, ref string) map[string]string {
	return map[string]string{
		"CI_COMMIT_REF_NAME":                  m.Source,
		"CI_MERGE_REQUEST_EVENT_TYPE":         "detached",
		"CI_MERGE_REQUEST_IID":                fmt.Sprint(m.IID),
		"CI_MERGE_REQUEST_ID":                 fmt.Sprint(m.ID),
		"CI_MERGE_REQUEST_PROJECT_ID":         fmt.Sprint(gitlabtest.ProjectID),
		"CI_MERGE_REQUEST_SOURCE_PROJECT_ID":  fmt.Sprint(m.SourceProjectID()),
		"CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": m.Source,
		"CI_MERGE_REQUEST_SOURCE_BRANCH_SHA":  "",
		"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": m.Target,
		"CI_MERGE_REQUEST_TARGET_BRANCH_SHA":  "",
		"CI_MERGE_REQUEST_REF_PATH":           ref,
		"CI_MERGE_REQUEST_DIFF_BASE_SHA":      m.Base,
		"CI_MERGE_REQUEST_DIFF_ID":            fmt.Sprint(m.UpdatedAt.UnixMilli()),
		"CI_MERGE_REQUEST_DRAFT":              fmt.Sprint(m.Draft),
		"CI_MERGE_REQUEST_TITLE":              m.Title,
		"CI_MERGE_REQUEST_LABELS":             "",
	}
}
