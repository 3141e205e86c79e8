package hcl

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

const (
	usernameVariable, passwordVariable = "TF_HTTP_USERNAME", "TF_HTTP_PASSWORD"
	longestStateName                   = 255
)

// A slash is lost to some proxies, and GitLab serves no versions of a name with a dot.
var inStateName = strings.NewReplacer("/", "--", ".", "_")

// placeInGitLab completes an http backend that is to get a state of its own, or whose address is the job's own GitLab's.
func (e *environment) placeInGitLab(b *stack.Backend, written map[string]any, where hcl.Range) (problems []report.Diagnostic) {
	_, hasAddress := written["address"]
	address, pass := cmp.Or(stringAt(written, "address"), e.env["TF_HTTP_ADDRESS"]), map[string]any{}
	// The job's own is not meant for a stack that has said where its state is.
	if !hasAddress && (e.Settings.State != config.StateInGitLab || !b.Add && e.own.StateKey == "") {
		address = e.Getenv("TF_HTTP_ADDRESS")
	}
	b.MayBeInGitLab = stringAt(written, "address") == "" || strings.Contains(address, "/terraform/state/")
	switch named := e.Settings.State == config.StateInGitLab && !hasAddress && address == "" && e.unit == nil; {
	case named:
		name := cmp.Or(e.fill(e.own.StateKey), inStateName.Replace(strings.TrimSuffix(e.Environment+"/"+e.name, "/.")))
		b.InGitLab = stack.Address{Backend: stack.GitLab, Key: name}
		address = e.Project.API + "/projects/" + url.PathEscape(cmp.Or(e.Project.ID, e.Project.Path)) + "/terraform/state/" + url.PathEscape(name)
		pass["address"] = address
	case e.foreign && !hasAddress && e.env["TF_HTTP_ADDRESS"] == "":
		return nil
	default:
		if b.InGitLab = e.stateInGitLab(address); b.InGitLab.Key == "" {
			return nil
		} else if _, name, _ := strings.Cut(strings.TrimSuffix(address, "/"), "/terraform/state/"); strings.Contains(name, "/") {
			problems = append(problems, problemAt(where, "GitLab would take this state for an empty one", "Write each slash in the state's name as %2F."))
		}
	}
	// A variable of the job may have another state's.
	if lock := strings.TrimSuffix(address, "/") + "/lock"; stringAt(written, "lock_address") == "" {
		maps.Copy(pass, map[string]any{"lock_address": lock, "lock_method": "POST", "unlock_address": lock, "unlock_method": "DELETE"})
	}
	b.Locks, b.Pass = true, merged(pass, b.Pass)
	b.Settings = merged(e.login(*b), pass, b.Settings)
	if e.workspace() != "" {
		problems = append(problems, problemAt(where, "A state in GitLab has no workspaces", "Remove the workspace. Each stack of each environment has a state of its own."))
	}
	if len([]rune(b.InGitLab.Key)) > longestStateName {
		problems = append(problems, problemAt(where, "The state's name is too long for GitLab", "Give the stack a shorter state_key in "+config.FileName+"."))
	}
	return problems
}

var statePath = regexp.MustCompile(`^/projects/([^/]+)/terraform/state/(.+?)/?$`)

// stateInGitLab is zero for an address on any other server, which must get none of the job's tokens.
func (e *environment) stateInGitLab(address string) stack.Address {
	given, err := url.Parse(address)
	api, apiErr := url.Parse(e.Project.API)
	if err != nil || apiErr != nil || api.Host == "" || given.User != nil || given.Scheme != api.Scheme || !strings.EqualFold(given.Host, api.Host) {
		return stack.Address{}
	}
	parts := statePath.FindStringSubmatch(strings.TrimPrefix(given.EscapedPath(), api.EscapedPath()))
	if parts == nil {
		return stack.Address{}
	}
	at := stack.Address{Backend: stack.GitLab}
	at.Key, _ = url.PathUnescape(parts[2]) // Parse has checked both
	if project, _ := url.PathUnescape(parts[1]); project != e.Project.ID && !strings.EqualFold(project, e.Project.Path) {
		at.Project = strings.ToLower(project)
	}
	return at
}

// login is the user's own, or else the job's. A state that tofubot has placed takes the job's first, since protection rules refuse any other.
func (e *environment) login(b stack.Backend) map[string]any {
	token, password := e.Getenv("CI_JOB_TOKEN"), e.Getenv(passwordVariable)
	if token != "" && (password == "" || b.Pass["address"] != nil && e.own.Backend["address"] == nil) {
		return map[string]any{"username": "gitlab-ci-token", "password": token}
	}
	return map[string]any{"username": cmp.Or(e.Getenv(usernameVariable), "tofubot"), "password": password}
}

// logIn gives a stack that keeps or reads a state in GitLab the variables for that.
func (e *environment) logIn(s *stack.Stack, reads []stack.RemoteState) {
	inGitLab, elsewhere, anonymous := s.Backend.InGitLab.Key != "", false, false
	other := func(settings map[string]any) {
		_, hasPassword := settings["password"]
		elsewhere, anonymous = true, anonymous || !hasPassword && settings["username"] != ""
	}
	if s.Backend.Type == http && !inGitLab {
		other(s.Backend.Settings)
	}
	login := e.login(s.Backend)
	for _, read := range reads {
		if at := s.Locate(read); at.Backend == stack.GitLab {
			inGitLab, s.ReadWith[at] = true, merged(login, read.Config)
		} else if read.Backend == http {
			other(read.Config)
		}
	}
	if !inGitLab || login["password"] == "" {
		return
	}
	s.Login = map[string]string{usernameVariable: stringAt(login, "username"), passwordVariable: stringAt(login, "password")}
	if anonymous && login["password"] != e.Getenv(passwordVariable) {
		s.Fail(problem(s.Dir, "The job's token for GitLab could go to the server of another state",
			`Give that state's settings a username and a password, or username = "" if it needs none.`))
	}
	// These take the place of the system's.
	const authorities = "TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"
	if certificates, err := os.ReadFile(e.Getenv("CI_SERVER_TLS_CA_FILE")); err == nil && !elsewhere {
		s.Login[authorities] = cmp.Or(e.Getenv(authorities), string(certificates))
	}
}
