package tofu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// Session runs the tool on one stack, one command at a time.
type Session struct {
	// Dir is the stack's folder as the tool sees it.
	Dir string

	runner *Runner
	stack  *stack.Stack
	tool   *Tool
	// tree is the job's, or one of the stack's own.
	tree          *tree
	private, data string
	// environ is the stack's whole environment, and ours what the tool gets over it.
	environ, ours map[string]string
	// printed is what before and Terragrunt have printed.
	printed text.Head
	// unit is set once Terragrunt has run.
	unit *unitState

	varFiles []string
	// shownAs gives the name that a user knows each var file by.
	shownAs map[string]string
	// links holds, by name, what the stack's folder needs while a command runs.
	links map[string]string
	// newWorkspace is set while an empty local state stands in for a workspace that does not exist.
	newWorkspace bool
	// pinned is set if init left a committed lock file as it was, or needed none.
	pinned bool
	// attached is set where the arguments and the terminal are an operator's.
	attached bool
}

// Open prepares a stack's private files. It starts no process, and ends any earlier session of the stack.
func (r *Runner) Open(st *stack.Stack) (*Session, error) {
	s, err := r.newSession(st)
	if err == nil {
		err = os.RemoveAll(s.workFolder(r.tree))
	}
	if err == nil && (st.SharesFolder || len(st.Before) > 0) {
		s.tree, err = r.tree.mirror(filepath.Join(s.workFolder(r.tree), "tree"))
	}
	if err != nil {
		return nil, err
	}
	s.Dir = filepath.Join(s.tree.dir, st.Dir)
	if s.tree != r.tree && s.environ["CI_PROJECT_DIR"] != "" {
		s.environ["CI_PROJECT_DIR"] = s.tree.dir
	}
	maps.Copy(s.environ, st.Env)
	maps.Copy(s.environ, st.Login)
	if st.Workspace != "" || s.environ["TF_WORKSPACE"] != "" {
		s.environ["TF_WORKSPACE"] = cmp.Or(st.Workspace, "default")
	}
	if pin := st.Pin; pin.Version != "" && HasTenv() {
		s.environ[pin.Variable] = cmp.Or(s.environ[pin.Variable], pin.Version)
		s.environ["TENV_AUTO_INSTALL"] = cmp.Or(s.environ["TENV_AUTO_INSTALL"], "true")
	}
	return s, nil
}

func (r *Runner) newSession(st *stack.Stack) (*Session, error) {
	private, err := os.MkdirTemp(r.Private, "stack-")
	return &Session{
		runner: r, stack: st, tree: r.tree, private: private, data: filepath.Join(private, "data"),
		environ: config.Variables(config.ChildEnviron()), ours: map[string]string{}, shownAs: map[string]string{}, links: map[string]string{},
	}, err
}

// workFolder is the same in every job, since code can put its own path in a state.
func (s *Session) workFolder(t *tree) string {
	return filepath.Join(t.dir, workFolder, report.ID(s.stack.Name)[:12])
}

// Stack is the stack as it was last read: before and Terragrunt add to its files and variables.
func (s *Session) Stack() *stack.Stack { return s.stack }

// Tool tells one program from another, once the session is ready. A small file is a wrapper script, whose text counts.
func (s *Session) Tool() string {
	var script []byte
	if info, err := os.Stat(s.tool.Path); err == nil && info.Size() < 1<<20 {
		script, _ = os.ReadFile(s.tool.Path)
	}
	return s.tool.String() + string(script)
}

// Getenv gives a variable as the stack has it.
func (s *Session) Getenv(name string) string { return s.environ[name] }

// Added returns the variables that the stack, or the shell of its before commands, has and the job does not.
func (s *Session) Added() map[string]string {
	added := readEnviron(s.file("all.env"))
	maps.Copy(added, s.environ)
	maps.DeleteFunc(added, func(name, value string) bool { return os.Getenv(name) == value })
	return added
}

// ToolEnv gives the variables as the tool has them now.
func (s *Session) ToolEnv() func(string) string {
	all := maps.Clone(s.environ)
	maps.Copy(all, s.ours)
	return func(name string) string { return all[name] }
}

// TakePrinted returns what before and Terragrunt have printed since the last call.
func (s *Session) TakePrinted() string {
	printed := s.printed.String()
	s.printed = text.Head{}
	return s.steady(printed)
}

// Ready finds the tool and passes the variables, once the stack's files and its environment stand.
func (s *Session) Ready(ctx context.Context) []report.Diagnostic {
	if len(s.stack.Broken) > 0 {
		return s.stack.Broken
	}
	var err error
	if s.tool == nil {
		s.tool, err = s.findProgram(ctx)
	}
	if err == nil && s.runner.Complete != nil {
		err = s.runner.Complete(s.Getenv, s.private, s.ours)
	}
	if err == nil {
		err = s.prepareVariables()
	}
	return failure(err)
}

// reread reads the stack in the session's folder, with its environment.
func (s *Session) reread() *stack.Stack {
	dir, _ := filepath.Rel(s.tree.dir, s.Dir) // both are absolute
	return s.stack.Reread(s.tree.dir, dir, maps.Clone(s.environ))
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
	workFolder  = ".tofubot/work"
)
