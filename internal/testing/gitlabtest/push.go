package gitlabtest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// gitBackend serves the repository over git's HTTP protocol, under a project's path.
func (s *Server) gitBackend(project, user string) http.Handler {
	git, _ := exec.LookPath("git") // the repository was made with it
	return &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Root: "/" + project + ".git",
		Env: []string{"GIT_PROJECT_ROOT=" + s.Repo, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "REMOTE_USER=" + user},
	}
}

var refUpdate = regexp.MustCompile(`([0-9a-f]{40}) [0-9a-f]{40} refs/heads/([^\x00\n]+)`)

// serveGit takes pushes of one branch each. It obeys the branch's protection (O6), and starts its pipelines (K5).
func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	defer s.lock()()
	_, token, _ := r.BasicAuth()
	a := find(s.accounts, func(a *account) bool { return a.Token == token })
	if a == nil || s.require(a.User, Reporter) != nil {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitLab"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	body, _ := io.ReadAll(r.Body) // withFaults has it in memory
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	commands, _, _ := strings.Cut(string(body), "PACK")
	update := refUpdate.FindStringSubmatch(commands)
	if update == nil || !strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
		s.gitBackend(s.Project, a.Username).ServeHTTP(w, r)
		return
	}
	before, branch := update[1], update[2]
	if !s.mayPush(a.User, branch, false) {
		http.Error(w, "You are not allowed to push code to protected branches on this project.", http.StatusForbidden)
		return
	}
	_, _ = bare(s.Repo).run("config", "receive.denyNonFastForwards", map[bool]string{true: "false", false: "true"}[s.mayPush(a.User, branch, true)])
	s.gitBackend(s.Project, a.Username).ServeHTTP(w, r)
	_, _ = bare(s.Repo).run("config", "receive.denyNonFastForwards", "false")
	if s.tip(branch) == before || strings.Contains(commands, "ci.skip") {
		return
	}
	s.afterPush(a.User, branch, before)
}

func (s *Server) afterPush(by User, branch, before string) {
	s.pushPipeline(by, branch, before)
	for _, m := range s.mergeRequests {
		if m.Source == branch && m.State == "opened" && s.pushed(by, m) == nil {
			_, _ = s.createPipeline(m.pipeline(by))
		}
	}
}
