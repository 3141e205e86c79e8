package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// Files are a commit's changes, by path. A file that starts with #! is executable.
type Files map[string]string

const (
	// Deleted in place of the content removes a file or a whole folder.
	Deleted = "\x00deleted"
	// LinkTo followed by a path makes a symbolic link.
	LinkTo = "\x00link:"
	// Submodule followed by a commit makes one.
	Submodule = "\x00submodule:"
)

// Push commits straight to a branch, as the Maintainer. A new branch starts from the default one.
func (s *Sandbox) Push(branch string, files Files, message ...string) *Pipeline {
	before := s.GitLab.Tip(branch)
	text := cmp.Or(strings.Join(message, "\n\n"), "Change "+branch)
	s.Commit(s.Maintainer, branch, cmp.Or(before, s.GitLab.Tip(s.Main)), text, files)
	return s.pushPipeline(branch, before, s.GitLab.Tip(branch))
}

// Reset moves a branch to any commit, as a force push does.
func (s *Sandbox) Reset(branch, commit string) *Pipeline {
	before := s.GitLab.Tip(branch)
	s.Git(s.GitLab.Repo, "update-ref", "refs/heads/"+branch, commit)
	return s.pushPipeline(branch, before, commit)
}

// AddBranch starts a protected branch from the default one, for an environment of its own.
func (s *Sandbox) AddBranch(name string) {
	s.Git(s.GitLab.Repo, "branch", name, s.Main)
	s.GitLab.Protect(gitlabtest.Protection{Name: name, Push: gitlabtest.Maintainer, Merge: gitlabtest.Maintainer})
}

// Commit puts a commit with this parent on a branch, and starts no pipeline.
func (s *Sandbox) Commit(by gitlabtest.User, branch, parent, message string, files Files) {
	var script strings.Builder
	fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter %s <%[2]s@example.com> %d +0000\ndata %d\n%s\n",
		branch, by.Username, s.GitLab.Now().Unix(), len(message), message)
	if parent != "" {
		fmt.Fprintf(&script, "from %s\n", parent)
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		mode, content := "100644", files[path]
		switch {
		case content == Deleted:
			fmt.Fprintf(&script, "D %q\n", path)
			continue
		case strings.HasPrefix(content, Submodule):
			fmt.Fprintf(&script, "M 160000 %s %q\n", strings.TrimPrefix(content, Submodule), path)
			continue
		case strings.HasPrefix(content, LinkTo):
			mode, content = "120000", strings.TrimPrefix(content, LinkTo)
		case strings.HasPrefix(content, "#!"):
			mode = "100755"
		}
		fmt.Fprintf(&script, "M %s inline %q\ndata %d\n%s\n", mode, path, len(content), content)
	}
	s.git(s.GitLab.Repo, script.String(), "fast-import", "--quiet", "--force")
}

// Checkout is a person's full clone of a branch, with these uncommitted files written into it.
func (s *Sandbox) Checkout(branch string, files ...Files) (dir string) {
	dir = s.newFolder("clone")
	s.Git(dir, "clone", "--quiet", "--branch", branch, s.GitLab.CloneURL, ".")
	for _, more := range files {
		s.writeFiles(dir, more)
	}
	return dir
}

func (s *Sandbox) writeFiles(dir string, files Files) {
	for path, content := range files {
		if path = filepath.Join(dir, path); content == Deleted {
			s.check(os.RemoveAll(path))
		} else {
			s.writeFile(path, content)
		}
	}
}

// Git runs git in a checkout, or in GitLab.Repo, and returns what it printed.
func (s *Sandbox) Git(dir string, args ...string) string { return s.git(dir, "", args...) }

func (s *Sandbox) git(dir, input string, args ...string) string {
	identity := []string{"-c", "user.name=developer", "-c", "user.email=developer@example.com"}
	cmd := exec.Command("git", append(identity, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		s.fail(fmt.Errorf("git %s: %w\n%s%s", strings.Join(args, " "), err, out, &stderr))
	}
	return strings.TrimSpace(string(out))
}

// ReadFiles loads a folder, such as one of the examples, for a commit.
func (s *Sandbox) ReadFiles(folder fs.FS) Files {
	files := Files{}
	s.check(fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		files[path] = string(content)
		return err
	}))
	return files
}
