package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

type object = map[string]any

// project is the scratch project and a clone of it. After a failure, its methods do nothing.
type project struct {
	options
	ID     int64
	Path   string `json:"path_with_namespace"`
	Branch string `json:"default_branch"`
	Clone  string `json:"http_url_to_repo"`

	ctx context.Context
	dir string
	err error
}

// A redirect would carry the token elsewhere.
var client = &http.Client{Timeout: 10 * time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// call sends bytes as they are, and any other body as JSON.
func (p *project) call(token, method, path string, body, answer any) error {
	data, raw := body.([]byte)
	if !raw && body != nil {
		data, _ = json.Marshal(body) // it holds only plain values
	}
	request, err := http.NewRequestWithContext(p.ctx, method, strings.TrimSuffix(p.server, "/")+"/api/v4"+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	if request.Header.Set("Private-Token", token); !raw && body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if data, err = io.ReadAll(response.Body); response.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s: %.300s", method, path, response.Status, data)
	} else if err != nil || answer == nil {
		return err
	} else if text, wanted := answer.(*[]byte); wanted {
		*text = data
		return nil
	}
	return json.Unmarshal(data, answer)
}

// try is for a call that may be refused.
func (p *project) try(token, method, path string, body, answer any) error {
	if p.err != nil {
		return p.err
	}
	return p.call(token, method, fmt.Sprint("/projects/", p.ID, path), body, answer)
}

func (p *project) api(method, path string, body, answer any) {
	p.err = p.try(p.token, method, path, body, answer)
}

func (p *project) create() {
	var group struct{ ID int64 }
	if p.err = p.call(p.token, "GET", "/groups/"+url.PathEscape(p.group), nil, &group); p.err == nil {
		p.err = p.call(p.token, "POST", "/projects", object{
			"name": "tofubot-live-" + strings.ToLower(rand.Text()[:8]), "namespace_id": group.ID, "visibility": "private",
			"initialize_with_readme": true, "default_branch": "main",
		}, p)
	}
}

func (p *project) newToken(role int) string {
	var made struct{ Token string }
	p.api("POST", "/access_tokens", object{
		"name": fmt.Sprint("role ", role), "scopes": []string{"api"}, "access_level": role, "expires_at": time.Now().AddDate(0, 0, 2).Format(time.DateOnly),
	}, &made)
	return made.Token
}

// exec runs a program in the clone, with none of the caller's own GitLab or tofubot variables.
func (p *project) exec(variables []string, program string, args ...string) {
	if p.err != nil {
		return
	}
	cmd := exec.CommandContext(p.ctx, program, args...)
	cmd.Dir, cmd.Env = p.dir, variables
	for _, v := range os.Environ() {
		if !strings.HasPrefix(v, "TOFUBOT_") && !strings.HasPrefix(v, "CI_PROJECT_") && !strings.HasPrefix(v, "CI_API_") {
			cmd.Env = append([]string{v}, cmd.Env...)
		}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		p.err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), args[0], err, out)
	}
}

func (p *project) git(args ...string) {
	p.exec([]string{
		"GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http." + p.Clone + ".extraHeader",
		"GIT_CONFIG_VALUE_0=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("live:"+p.token)),
	}, "git", args...)
}

// edit replaces the first occurrence of a text in a file, which need not exist.
func (p *project) edit(name, from, to string) {
	path := filepath.Join(p.dir, name)
	content, _ := os.ReadFile(path)
	if p.err == nil {
		p.err = os.WriteFile(path, []byte(strings.Replace(string(content), from, to, 1)), 0o600)
	}
}

func (p *project) push(branch string) {
	p.git("add", ".")
	p.git("commit", "--quiet", "--allow-empty", "--message=Try tofubot")
	p.git("push", "--quiet", "origin", "HEAD:refs/heads/"+branch)
}

func (p *project) await(what string, reached func() bool) {
	for deadline := time.Now().Add(p.patience); p.err == nil && !reached(); time.Sleep(min(5*time.Second, p.patience/1000)) {
		if p.err = cmp.Or(p.err, p.ctx.Err()); p.err == nil && time.Now().After(deadline) {
			p.err = fmt.Errorf("waited %s for %s; see that a runner takes the project's jobs", p.patience, what)
		}
	}
}
