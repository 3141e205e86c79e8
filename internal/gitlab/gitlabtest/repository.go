package gitlabtest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

func (s *Server) initRepository() error {
	if err := os.MkdirAll(s.Repo, 0o755); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "--quiet", "--bare"},
		{"symbolic-ref", "HEAD", "refs/heads/" + s.options.DefaultBranch},
		{"config", "uploadpack.allowAnySHA1InWant", "true"},
		{"config", "uploadpack.allowFilter", "true"},
		{"config", "receive.autogc", "false"},
	} {
		if _, err := s.git(args...); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) git(args ...string) (string, error) {
	return s.gitAs(User{Username: "gitlab"}, s.Repo, args...)
}

// gitAs runs git untouched by the configuration and the variables of whoever runs the tests.
func (s *Server) gitAs(u User, dir string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "LC_ALL=C"}
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		cmd.Env = append(cmd.Env, who+"_NAME="+u.Username, who+"_EMAIL="+u.Username+"@example.com", fmt.Sprintf("%s_DATE=%d +0000", who, s.now().Unix()))
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, stderr.Bytes())
	}
	return strings.TrimSpace(string(out)), nil
}

// Tip is a branch's commit, or "" if there is no such branch.
func (s *Server) Tip(branch string) string {
	defer s.lock()()
	return s.tip(branch)
}

func (s *Server) tip(branch string) string { return s.commit("refs/heads/" + branch) }

func (s *Server) commit(revision string) string {
	sha, _ := s.git("rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	return sha
}

func (s *Server) isAncestor(a, b string) bool {
	_, err := s.git("merge-base", "--is-ancestor", a, b)
	return err == nil
}

// mergedTree is the tree that merging head into tip gives, or "" on a conflict. It uses a work tree,
// since merge-tree needs a newer git than some systems have.
func (s *Server) mergedTree(tip, head string) (string, error) {
	if s.isAncestor(tip, head) {
		return s.git("rev-parse", head+"^{tree}")
	}
	dir, err := os.MkdirTemp("", "gitlabtest-merge-")
	if err != nil {
		return "", err
	}
	defer func() { _, _ = s.git("worktree", "remove", "--force", dir) }()
	if _, err := s.git("worktree", "add", "--quiet", "--detach", dir, tip); err != nil {
		return "", err
	}
	merger := User{Username: "gitlab"}
	if _, err := s.gitAs(merger, dir, "merge", "--no-commit", "--no-ff", head); err != nil {
		if conflicts, _ := s.gitAs(merger, dir, "ls-files", "--unmerged"); conflicts != "" {
			return "", nil
		}
		return "", err
	}
	return s.gitAs(merger, dir, "write-tree")
}
