package gitlabtest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Repository is what the server needs of git.
type Repository interface {
	// Resolve gives the commit of a ref or a hash, or "".
	Resolve(revision string) string
	SetRef(ref, commit string) error
	IsAncestor(a, b string) bool
	MergeBase(a, b string) (string, error)
	// Between lists the commits that to has and from lacks, newest first.
	Between(from, to string) ([]string, error)
	Message(commit string) (string, error)
	Show(commit, path string) ([]byte, error)
	// MergedTree is the tree that merging head into tip gives, or "" on a conflict.
	MergedTree(tip, head string) (string, error)
	CommitTree(by User, at time.Time, tree, message string, parents ...string) (string, error)
}

// Tip is a branch's commit, or "" if there is no such branch.
func (s *Server) Tip(branch string) string {
	defer s.lock()()
	return s.tip(branch)
}

// MergedTree is the tree that merging head into tip gives, or "" if they cannot be merged.
func (s *Server) MergedTree(tip, head string) string {
	tree, _ := s.git.MergedTree(tip, head)
	return tree
}

// IsAncestor reports whether newer is older, or descends from it.
func (s *Server) IsAncestor(older, newer string) bool { return s.git.IsAncestor(older, newer) }

func (s *Server) tip(branch string) string { return s.git.Resolve("refs/heads/" + branch) }

// bare is the folder of a real repository.
type bare string

func (b bare) create(defaultBranch string) error {
	if err := os.MkdirAll(string(b), 0o755); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "--quiet", "--bare"},
		{"symbolic-ref", "HEAD", "refs/heads/" + defaultBranch},
		{"config", "uploadpack.allowAnySHA1InWant", "true"},
		{"config", "uploadpack.allowFilter", "true"},
		{"config", "receive.autogc", "false"},
		{"config", "receive.advertisePushOptions", "true"},
	} {
		if _, err := b.run(args...); err != nil {
			return err
		}
	}
	return nil
}

func (b bare) run(args ...string) (string, error) {
	return b.runAs(User{Username: "gitlab"}, time.Now(), args...)
}

// runAs runs git untouched by the configuration and the variables of whoever runs the tests.
func (b bare) runAs(u User, at time.Time, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir = string(b)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "LC_ALL=C"}
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		cmd.Env = append(cmd.Env, who+"_NAME="+u.Username, who+"_EMAIL="+u.Username+"@example.com", fmt.Sprintf("%s_DATE=%d +0000", who, at.Unix()))
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, stderr.Bytes())
	}
	return strings.TrimSpace(string(out)), nil
}

func (b bare) Resolve(revision string) string {
	sha, _ := b.run("rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	return sha
}

func (b bare) SetRef(ref, commit string) error {
	_, err := b.run("update-ref", ref, commit)
	return err
}

func (b bare) IsAncestor(older, newer string) bool {
	_, err := b.run("merge-base", "--is-ancestor", older, newer)
	return err == nil
}

func (b bare) MergeBase(one, other string) (string, error) { return b.run("merge-base", one, other) }

func (b bare) Between(from, to string) ([]string, error) {
	commits, err := b.run("rev-list", "--topo-order", from+".."+to)
	return strings.Fields(commits), err
}

func (b bare) Message(commit string) (string, error) {
	return b.run("log", "-1", "--format=%B", commit)
}

func (b bare) Show(commit, path string) ([]byte, error) {
	content, err := b.run("cat-file", "blob", commit+":"+path)
	return []byte(content + "\n"), err
}

// MergedTree uses a work tree, since merge-tree needs a newer git than some systems have.
func (b bare) MergedTree(tip, head string) (string, error) {
	if b.IsAncestor(tip, head) {
		return b.run("rev-parse", head+"^{tree}")
	}
	dir, err := os.MkdirTemp("", "gitlabtest-merge-")
	if err != nil {
		return "", err
	}
	defer func() { _, _ = b.run("worktree", "remove", "--force", dir) }()
	if _, err := b.run("worktree", "add", "--quiet", "--detach", "--no-checkout", dir, tip); err != nil {
		return "", err
	}
	side := bare(dir)
	if _, err := side.run("read-tree", tip); err != nil {
		return "", err
	}
	if _, err := side.run("merge", "--no-commit", "--no-ff", head); err != nil {
		if conflicts, _ := side.run("ls-files", "--unmerged"); conflicts != "" {
			return "", nil
		}
		return "", err
	}
	return side.run("write-tree")
}

func (b bare) CommitTree(by User, at time.Time, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", "-m", message}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return b.runAs(by, at, append(args, tree)...)
}
