package git

import (
	"context"
	"encoding/base64"
	"os"
	"strings"
)

// Remote is a repository that is reached over HTTP with a token.
type Remote struct{ URL, Token, CAFile string }

// PushOnly gives a branch a commit that holds one file and no other, and starts no pipeline. With no parent, it
// starts a history of its own. It needs no clone.
func (to Remote) PushOnly(ctx context.Context, branch, parent, path, content, message string) error {
	dir, err := os.MkdirTemp("", "tofubot-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// In the environment, the token is in no file and no list of processes.
	env := []string{
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http." + to.URL + ".extraHeader",
		"GIT_CONFIG_VALUE_0=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("tofubot:"+to.Token)),
	}
	if to.CAFile != "" {
		env = append(env, "GIT_SSL_CAINFO="+to.CAFile)
	}
	run := func(stdin string, args ...string) (line string) {
		if err == nil {
			line, err = (&Repo{Root: dir}).do(ctx, call{[]string{"-c", "credential.helper=", "-c", "http.followRedirects=false"}, args, env, stdin})
		}
		return strings.TrimSpace(line)
	}
	run("", "init", "--quiet", "--template=")
	run("", "update-index", "--add", "--cacheinfo", "100644", run(content, "hash-object", "-w", "--stdin"), path)
	commit := []string{"commit-tree", run("", "write-tree")}
	if parent != "" {
		run("", "fetch", "--quiet", "--depth=1", "--", to.URL, "refs/heads/"+branch)
		commit = append(commit, "-p", parent)
	}
	run("", "push", "--quiet", "--push-option=ci.skip", "--", to.URL, run(message, commit...)+":refs/heads/"+branch)
	return err
}
