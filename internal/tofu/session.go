package tofu

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Session runs the tool on one stack, one command at a time.
type Session struct {
	// Dir is the stack's folder as the tool sees it.
	Dir string

	runner  *Runner
	stack   *stack.Stack
	private string
	environ map[string]string

	varFiles []string
	// shownAs gives the name that a user knows each var file by.
	shownAs map[string]string
	// links holds, by name, what the stack's folder needs while a command runs.
	links map[string]string
	// newWorkspace is set while an empty local state stands in for a workspace that does not exist.
	newWorkspace bool
	// attached is set where the arguments and the terminal are an operator's.
	attached bool
}

// Open prepares a stack's private files. It starts no process.
func (r *Runner) Open(st *stack.Stack) (*Session, error) {
	private, err := os.MkdirTemp(r.Private, "stack-")
	if err != nil {
		return nil, err
	}
	s := &Session{
		Dir: filepath.Join(r.tree.dir, st.Dir), runner: r, stack: st, private: private,
		environ: maps.Clone(r.Environ), shownAs: map[string]string{}, links: map[string]string{},
	}
	s.environ["TF_DATA_DIR"] = s.file("data")
	s.environ["CHECKPOINT_DISABLE"] = "1"
	if st.Workspace != "" {
		s.environ["TF_WORKSPACE"] = st.Workspace
	}
	if err := s.prepareVariables(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Session) file(name string) string { return filepath.Join(s.private, name) }

// link puts the session's links in the stack's folder. They are there only while a command runs,
// so that git and stack discovery never see them.
func (s *Session) link() (unlink func(), err error) {
	var placed, moved []string
	// Code may write to the folder that init makes. It goes again unless something did.
	if data := filepath.Join(s.Dir, dataFolder); os.Mkdir(data, 0o755) == nil {
		placed = append(placed, data)
	}
	unlink = func() {
		for _, path := range slices.Backward(placed) {
			_ = os.Remove(path) // a provisioner may have been first
		}
		for _, path := range moved {
			_ = os.Rename(path+asideSuffix, path)
		}
	}
	for name, target := range s.links {
		path := filepath.Join(s.Dir, name)
		if strings.Contains(name, "tofubot") {
			_ = os.Remove(path) // left by a job that was killed
		} else if err := os.Rename(path, path+asideSuffix); err == nil {
			moved = append(moved, path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return unlink, err
		}
		if err := os.Symlink(target, path); err != nil {
			return unlink, fmt.Errorf("prepare the stack's folder: %w", err)
		}
		placed = append(placed, path)
	}
	return unlink, nil
}

const (
	dataFolder  = ".terraform"
	asideSuffix = ".tofubot-aside"
)
