package git

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// Remote is a repository that is reached over HTTP with a token.
type Remote struct{ URL, Token, CAFile string }

// Branch is one of a Remote, which is read and written with no clone. It is not safe for concurrent use.
type Branch struct {
	remote  Remote
	ref     string
	scratch *Repo
}

// Branch needs its Close.
func (to Remote) Branch(ctx context.Context, name string) (*Branch, error) {
	dir, err := os.MkdirTemp("", "tofubot-")
	if err != nil {
		return nil, err
	}
	b := &Branch{remote: to, ref: "refs/heads/" + name, scratch: &Repo{Root: dir}}
	if _, err = b.run(ctx, "", "init", "--quiet", "--bare", "--template="); err != nil {
		b.Close()
	}
	return b, err
}

// Close removes what was fetched.
func (b *Branch) Close() { _ = os.RemoveAll(b.scratch.Root) }

func (b *Branch) run(ctx context.Context, stdin string, args ...string) (string, error) {
	// In the environment, the token is in no file and no list of processes.
	env := []string{
		"GIT_DIR=" + b.scratch.Root, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http." + b.remote.URL + ".extraHeader",
		"GIT_CONFIG_VALUE_0=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("tofubot:"+b.remote.Token)),
	}
	if b.remote.CAFile != "" {
		env = append(env, "GIT_SSL_CAINFO="+b.remote.CAFile)
	}
	return b.scratch.do(ctx, call{[]string{"-c", "credential.helper=", "-c", "http.followRedirects=false"}, args, env, stdin})
}

// Fetch gets the tip alone, however long the history is, and lists the files of its top folder. It is "" where there is no such branch.
func (b *Branch) Fetch(ctx context.Context) (tip string, files []string, err error) {
	if _, err = b.run(ctx, "", "fetch", "--quiet", "--no-tags", "--depth=1", "--", b.remote.URL, "+"+b.ref+":refs/tip"); err != nil {
		if strings.Contains(err.Error(), "couldn't find remote ref") {
			err = nil
		}
		return "", nil, err
	}
	listed := ""
	if tip, err = b.run(ctx, "", "rev-parse", "refs/tip"); err == nil {
		listed, err = b.run(ctx, "", "ls-tree", "-z", "--name-only", "refs/tip")
	}
	return strings.TrimSpace(tip), strings.FieldsFunc(listed, func(r rune) bool { return r == 0 }), err
}

// Show reads a file of a commit that was fetched or pushed.
func (b *Branch) Show(ctx context.Context, commit, path string) (string, error) {
	return b.run(ctx, "", "cat-file", "blob", commit+":"+path)
}

// Push gives the branch a commit with these files and no other, and starts no pipeline. It fails unless the branch is still at
// parent, which must have been fetched or pushed. With no parent, it starts a history of its own.
func (b *Branch) Push(ctx context.Context, parent string, files map[string]string, message string) (commit string, err error) {
	var stream strings.Builder
	fmt.Fprintf(&stream, "reset refs/new\ncommit refs/new\nmark :1\ncommitter tofubot <tofubot@localhost> now\ndata %d\n%s\n", len(message), message)
	if parent != "" {
		fmt.Fprintf(&stream, "from %s\ndeleteall\n", parent)
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", path, len(files[path]), files[path])
	}
	if commit, err = b.run(ctx, stream.String()+"\nget-mark :1\n", "fast-import", "--quiet", "--force", "--date-format=now"); err == nil {
		_, err = b.run(ctx, "", "push", "--quiet", "--push-option=ci.skip", "--", b.remote.URL, "refs/new:"+b.ref)
	}
	return strings.TrimSpace(commit), err
}

// PushOnly gives a branch a commit that holds one file and no other.
func (to Remote) PushOnly(ctx context.Context, branch, parent, path, content, message string) error {
	b, err := to.Branch(ctx, branch)
	if err != nil {
		return err
	}
	defer b.Close()
	if parent != "" {
		_, _, err = b.Fetch(ctx)
	}
	if err == nil {
		_, err = b.Push(ctx, parent, map[string]string{path: content}, message)
	}
	return err
}
