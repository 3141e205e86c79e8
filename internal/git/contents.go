package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	submoduleMode  = "160000"
	pointerStart   = "version https://git-lfs.github.com/spec/"
	largestPointer = 1024
)

// Listing is what the working tree holds. Its lists are sorted.
type Listing struct {
	// Files are tracked, or untracked and not ignored. Uncommitted are those that are untracked or edited.
	Files, Uncommitted []string
	// Missing says, of each submodule and LFS file that is not there, why and what to do.
	Missing map[string]string
}

// List looks at the working tree.
func (r *Repo) List(ctx context.Context) (l Listing, err error) {
	entries, err := r.fields(ctx, slices.Concat(untracked, []string{"--cached", "--modified", "-t"})...)
	if err != nil {
		return l, err
	}
	l.Files = []string{}
	for _, entry := range entries {
		tag, file, _ := strings.Cut(entry, " ")
		if l.Files = append(l.Files, file); tag != "H" {
			l.Uncommitted = append(l.Uncommitted, file)
		}
	}
	slices.Sort(l.Files)
	slices.Sort(l.Uncommitted)
	l.Files, l.Missing = slices.Compact(l.Files), map[string]string{}
	submodules, pointers, err := r.unfilled(ctx, l.Files)
	for _, dir := range submodules {
		l.Missing[dir] = cmp.Or(r.failures[dir], "It is a submodule. Run git submodule update --init --recursive.")
	}
	for _, file := range pointers {
		l.Missing[file] = cmp.Or(r.failures[file], "It is a Git LFS pointer. Run git lfs pull.")
	}
	return l, err
}

// unfilled lists the submodules that are not at their commits, and the LFS files that are only pointers.
func (r *Repo) unfilled(ctx context.Context, files []string) (submodules, pointers []string, err error) {
	if submodules, err = r.unfilledSubmodules(ctx); err != nil || !slices.ContainsFunc(files, func(file string) bool { return path.Base(file) == ".gitattributes" }) {
		return submodules, nil, err
	}
	pointers, err = r.pointers(ctx)
	return submodules, pointers, err
}

var submoduleStatus = regexp.MustCompile(`(?m)^[-+U][0-9a-f]+ (.*?)(?: \(.*\))?$`)

func (r *Repo) unfilledSubmodules(ctx context.Context) (dirs []string, err error) {
	if _, err := os.Stat(filepath.Join(r.Root, ".gitmodules")); err != nil {
		return nil, nil // then there are none
	}
	status, err := r.run(ctx, "submodule", "status", "--recursive")
	for _, match := range submoduleStatus.FindAllStringSubmatch(status, -1) {
		dirs = append(dirs, match[1])
	}
	return dirs, err
}

func (r *Repo) largeFiles(ctx context.Context) ([]string, error) {
	return r.fields(ctx, "ls-files", "-z", "--", ":(attr:filter=lfs)")
}

func (r *Repo) pointers(ctx context.Context) ([]string, error) {
	files, err := r.largeFiles(ctx)
	return slices.DeleteFunc(files, func(file string) bool {
		name := filepath.Join(r.Root, file)
		if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > largestPointer {
			return true
		}
		content, _ := os.ReadFile(name)
		return !bytes.HasPrefix(content, []byte(pointerStart))
	}), err
}

// fill fetches the submodules and the LFS files. One that cannot be fetched fails only the stacks that read it.
func (r *Repo) fill(ctx context.Context) error {
	submodules, err := r.unfilledSubmodules(ctx)
	if err != nil {
		return err
	}
	r.failures = map[string]string{}
	if len(submodules) > 0 {
		// git goes on after one that it cannot clone, but then checks none out.
		declared, _ := r.fields(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
		for _, entry := range declared {
			_, dir, _ := strings.Cut(entry, "\n")
			if _, err := r.run(ctx, "submodule", "--quiet", "update", "--init", "--checkout", "--recursive", "--", dir); err != nil {
				r.failures[dir] = "It is a submodule that could not be fetched. Give it a relative URL, and add this project to its job token allowlist. " + err.Error()
			}
		}
	}
	pointers, err := r.pointers(ctx)
	if err != nil || len(pointers) == 0 {
		return err
	}
	why := "It is in Git LFS, and this job has no git-lfs. Add git-lfs to the job's image."
	if _, err := exec.LookPath("git-lfs"); err == nil {
		_, err = r.do(ctx, call{args: []string{"lfs", "pull"}, settings: withLFS})
		why = fmt.Sprint("It is in Git LFS, and git-lfs did not fetch it. Check lfs.fetchexclude, and that the file was pushed. ", cmp.Or(err, errors.New("")))
	}
	for _, file := range pointers {
		r.failures[file] = strings.TrimSpace(why)
	}
	return nil
}

var withLFS = []string{"-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.clean=git-lfs clean -- %f", "-c", "filter.lfs.smudge=git-lfs smudge -- %f"}
