package sandbox

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// Threads lists every merge request, and then every issue.
func (s *Sandbox) Threads() (all []Thread) {
	for _, mr := range s.GitLab.MergeRequests() {
		all = append(all, Thread{gitlabtest.OnMergeRequest(mr.IID), s})
	}
	for _, issue := range s.GitLab.Issues() {
		all = append(all, s.Issue(issue.IID))
	}
	return all
}

// String is !12 or #12.
func (t Thread) String() string {
	if t.Issue {
		return fmt.Sprint("#", t.IID)
	}
	return fmt.Sprint("!", t.IID)
}

// Published is all that has ever left a job, by where it went: logs, artifacts, the ledgers, and
// whatever was sent to a comment or an issue, also if it was edited later.
func (s *Sandbox) Published() map[string]string {
	all := map[string]string{}
	for i, job := range s.Jobs() {
		name := fmt.Sprintf("run %d (%s)", i+1, job.Name)
		all["the log of "+name] = job.Log()
		for file, content := range job.Outputs() {
			all[file+" of "+name] = content
		}
	}
	for i, request := range s.GitLab.Requests() {
		var fields map[string]any // decoded, since JSON escapes would hide a secret from a search
		if threadPath.MatchString(request.Path) && json.Unmarshal([]byte(request.Body), &fields) == nil {
			all[fmt.Sprintf("request %d (%s %s)", i+1, request.Method, request.Path)] = fmt.Sprint(fields)
		}
	}
	for _, key := range s.S3.Keys("tofubot/") {
		if path.Base(key) == "ledger.json" {
			all[key] = string(s.S3.Get(key))
		}
	}
	if s.Git(s.GitLab.Repo, "branch", "--list", LedgerBranch) != "" {
		all["the history of "+LedgerBranch] = s.Git(s.GitLab.Repo, "log", "--patch", LedgerBranch)
	}
	return all
}

var threadPath = regexp.MustCompile(`/(merge_requests|issues)\b`)
