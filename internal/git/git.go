// Package git runs git on the repository that holds the stacks.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// ErrUnknown is wrapped by the errors about a commit or a branch that neither the clone nor origin has.
var ErrUnknown = errors.New("no such commit or branch")

// Repo is a clone with a working tree. Only Checkout changes its files.
type Repo struct {
	// Root is the absolute path of the working tree.
	Root string

	// failures says why Checkout could not fetch a submodule or an LFS file.
	failures    map[string]string
	shallowFile string
	fetching    sync.Mutex // two fetches would fight over the shallow file
	// known holds the full hashes of commits that the clone was seen to have, and trees what Tree has read.
	known, trees sync.Map

	listing      sync.Mutex
	indexFile    string
	indexData    []byte
	indexEntries []string
}

var settings = []string{
	"-c", "core.hooksPath=/dev/null",
	"-c", "core.fsmonitor=false",
	"-c", "safe.directory=*", // the runner clones as one user and runs the job as another
	"-c", "merge.directoryRenames=false", // a file added to a folder that the other side renamed stays where it is
	// The runner may have set git-lfs up outside the job's image. Checkout fetches LFS files by itself.
	"-c", "filter.lfs.process=", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.clean=", "-c", "filter.lfs.required=false",
	"-c", "gc.auto=0",
	"-c", "maintenance.auto=false",
	"-c", "http.lowSpeedLimit=1",
	"-c", "http.lowSpeedTime=120",
}

var environment = []string{
	"LC_ALL=C", // some messages are matched
	"GIT_OPTIONAL_LOCKS=0",
	"GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=force", "SSH_ASKPASS=false",
	"GIT_AUTHOR_NAME=tofubot", "GIT_AUTHOR_EMAIL=tofubot@localhost",
	"GIT_COMMITTER_NAME=tofubot", "GIT_COMMITTER_EMAIL=tofubot@localhost",
}

// Open finds the repository that dir is in.
func Open(ctx context.Context, dir string) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	out, err := (&Repo{Root: dir}).line(ctx, "rev-parse", "--show-toplevel", "--path-format=absolute", "--git-path", "shallow", "--git-path", "index")
	if err != nil {
		return nil, fmt.Errorf("%w; run tofubot in a git clone, with git 2.31 or later on the path", err)
	}
	root, shallowFile, _ := strings.Cut(out, "\n")
	shallowFile, indexFile, _ := strings.Cut(shallowFile, "\n")
	if !filepath.IsAbs(shallowFile) { // an older git echoes the option that it does not know
		return nil, errors.New("this git is too old; install git 2.31 or later")
	}
	return &Repo{Root: root, shallowFile: shallowFile, indexFile: indexFile}, nil
}

// call is one run of git.
type call struct {
	settings, args, env []string
	stdin               string
}

func (r *Repo) do(ctx context.Context, c call) (string, error) {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(settings, c.settings, c.args)...) // refs are resolved to hashes first
	cmd.Dir, cmd.WaitDelay = r.Root, 5*time.Second
	// Inside a git hook these name the caller's repository, which need not be ours.
	inherited := slices.DeleteFunc(config.ChildEnviron(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	})
	cmd.Env = slices.Concat(inherited, environment, c.env)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", &failure{c.args[0], withoutCredentials(strings.TrimSpace(stderr.String())), cmp.Or(ctx.Err(), err)}
	}
	return stdout.String(), nil
}

func (r *Repo) run(ctx context.Context, args ...string) (string, error) {
	return r.do(ctx, call{args: args})
}

func (r *Repo) line(ctx context.Context, args ...string) (string, error) {
	out, err := r.run(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// fields runs a command whose output is NUL-terminated.
func (r *Repo) fields(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.run(ctx, args...)
	if out == "" {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00"), nil
}

type failure struct {
	command, said string
	cause         error
}

func (f *failure) Error() string { return "git " + f.command + ": " + cmp.Or(f.said, f.cause.Error()) }
func (f *failure) Unwrap() error { return f.cause }

// saidNo reports whether git gave the exit code by which it answers a question with "no".
func saidNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

var userInfo = regexp.MustCompile(`://[^/\s]*@`)

func withoutCredentials(s string) string { return userInfo.ReplaceAllString(s, "://") }

// RemoteURL returns the address of origin, without any credentials.
func (r *Repo) RemoteURL(ctx context.Context) (string, error) {
	address, err := r.line(ctx, "config", "--get", "remote.origin.url")
	if saidNo(err) {
		return "", errors.New("the clone has no remote named origin; add it with git remote add origin URL")
	}
	return withoutCredentials(address), err
}

// DefaultBranch returns the name of origin's default branch, as far as the clone knows it.
func (r *Repo) DefaultBranch(ctx context.Context) (string, error) {
	const remote = "refs/remotes/origin/"
	if ref, err := r.line(ctx, "symbolic-ref", "--quiet", remote+"HEAD"); !saidNo(err) {
		return strings.TrimPrefix(ref, remote), err
	}
	usual := []string{remote + "main", remote + "master", "refs/heads/main", "refs/heads/master"}
	found, err := r.lookUp(ctx, usual...)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(found, func(sha string) bool { return sha != "" }); i >= 0 {
		return filepath.Base(usual[i]), nil
	}
	return "", errors.New("the clone does not know the default branch; run git remote set-head origin --auto")
}
