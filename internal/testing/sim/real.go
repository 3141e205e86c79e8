package sim

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// sandboxed is the world with the real binary, git and tool.
type sandboxed struct{ s *sandbox.Sandbox }

// InSandbox makes a new sandbox a world.
func InSandbox(s *sandbox.Sandbox) World {
	s.GitLab.Configure(func(o *gitlabtest.Options) { o.PlanJobs = PlanJobs })
	return sandboxed{s}
}

func (w sandboxed) Project() Project {
	s := w.s
	return Project{
		GitLab: s.GitLab, Maintainer: s.Maintainer, Developer: s.Developer, Colleague: s.Colleague, Bot: s.Bot, PlanBot: s.PlanBot,
		Bucket: s.S3.Bucket, CloudFolder: s.CloudPath(""),
	}
}

func (w sandboxed) Wait(d time.Duration)        { w.s.GitLab.Advance(d) }
func (w sandboxed) Reset(branch, commit string) { w.s.Reset(branch, commit) }
func (w sandboxed) Delete(environment, name string) {
	w.s.RemoveCloud(environment + "/" + name + "/object")
}

func (w sandboxed) Commit(by gitlabtest.User, branch, parent, message string, changes Files) {
	files := sandbox.Files{}
	for file, content := range changes {
		files[file] = cmp.Or(content, sandbox.Deleted)
	}
	w.s.Commit(by, branch, parent, message, files)
}

func (w sandboxed) Files(tip, head string) Files {
	tree := w.s.GitLab.MergedTree(tip, head)
	if tree == "" {
		return nil
	}
	// git grep prints every line of the tree in one process.
	files := Files{}
	for line := range strings.Lines(w.s.Git(w.s.GitLab.Repo, "grep", "--null", "", tree) + "\n") {
		file, text, _ := strings.Cut(strings.TrimPrefix(line, tree+":"), "\x00")
		files[file] += text
	}
	return files
}

func (w sandboxed) Cloud(environment string) Things {
	things := Things{}
	objects, _ := fs.Glob(os.DirFS(w.s.CloudPath(environment)), "*/object") // the pattern is sound
	for _, object := range objects {
		things[filepath.Dir(object)] = w.s.ReadCloud(environment + "/" + object)
	}
	return things
}

func (w sandboxed) State(key string) Things {
	things, state := Things{}, w.s.StateAt(key)
	for address, attributes := range state.Resources {
		things[strings.TrimPrefix(address, "local_file.")] = fmt.Sprint(attributes["content"])
	}
	for name, output := range state.Outputs {
		things[name] = fmt.Sprint(output.Value)
	}
	return things
}

func (w sandboxed) Keys(environment string) []string {
	return slices.DeleteFunc(w.s.S3.Keys(environment+"/"), func(key string) bool { return !strings.HasSuffix(key, ".tfstate") })
}

// Refuse puts a file where the object's folder would go.
func (w sandboxed) Refuse(environment, name string, refused bool) {
	if refused {
		w.s.WriteCloud(environment+"/"+name, "refused")
	} else if err := os.Remove(w.s.CloudPath(environment + "/" + name)); !errors.Is(err, fs.ErrNotExist) && err != nil {
		panic(err)
	}
}

func (w sandboxed) Apply(environment, dir, only string) {
	args := []string{"exec", "-d", dir, "--", "apply", "-auto-approve"}
	if only != "" {
		args = append(args, "-target="+address(only))
	}
	w.s.Terminal(w.s.Checkout(branch), sandbox.Args(args...), sandbox.Env(environment)).Want(0)
}

func (w sandboxed) DeleteState(key string) (restore func()) {
	state := w.s.S3.Get(key)
	w.s.S3.Delete(key)
	return func() { w.s.S3.Put(key, state) }
}

func (w sandboxed) Run(j Job) Exit {
	held, release := make(chan struct{}, 1), make(chan struct{})
	defer close(release)
	hit := func() {
		if held <- struct{}{}; j.Fault.Harm == Kill {
			<-release
		}
	}
	switch j.Fault.Seam {
	case Posting:
		w.s.GitLab.Inject(gitlabtest.Fault{Method: http.MethodPost, Path: "/notes$", Nth: j.Fault.Nth, Before: hit, Status: http.StatusForbidden})
		defer w.s.GitLab.ClearFaults()
	case LedgerWrite:
		defer w.s.S3.Fail(s3test.Fault{Method: http.MethodPut, Suffix: "ledger.json", Skip: j.Fault.Nth - 1, Times: 1, Before: hit, Status: http.StatusForbidden})()
	}
	job := w.s.Runnable(j.Pipeline, j.Command, j.Variables).Start(sandbox.Env(j.Environment), sandbox.BeforeScript(":"))
	if j.Fault.Harm == Kill {
		job.Await(func() bool { return len(held) > 0 || job.Ended() }).Kill()
	}
	result := job.Wait()
	return Exit{URL: result.URL, Log: result.Log(), Code: result.Code, Hit: len(held) > 0}
}
