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
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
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
	l.Missing = map[string]string{}
	var missing errgroup.Group
	missing.Go(func() error { return r.findMissing(ctx, r, "", l.Missing) })
	entries, err := r.fields(ctx, slices.Concat(untracked, []string{"--cached", "--modified", "-t"})...)
	if err = errors.Join(err, missing.Wait()); err != nil {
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
	l.Files = slices.Compact(l.Files)
	return l, nil
}

// findMissing adds the submodules that are not at their commits, and the LFS files that are only pointers, of r or a repository within it.
func (r *Repo) findMissing(ctx context.Context, within *Repo, prefix string, missing map[string]string) error {
	submodules, pointers, err := within.contents(ctx)
	for _, file := range pointers {
		missing[prefix+file] = cmp.Or(r.failures[prefix+file], "It is a Git LFS pointer. Run git lfs pull.")
	}
	for _, s := range submodules {
		if !s.filled {
			missing[prefix+s.dir] = cmp.Or(r.failures[prefix+s.dir], "It is a submodule. Run git submodule update --init --recursive.")
		} else if err == nil {
			err = r.findMissing(ctx, s.Repo, prefix+s.dir+"/", missing)
		}
	}
	return err
}

type submodule struct {
	*Repo
	dir string
	// cloned is set if it has a repository, and filled if that is at its commit.
	cloned, filled bool
}

// contents goes by the index, since .gitmodules may lack a submodule.
func (r *Repo) contents(ctx context.Context) (submodules []submodule, pointers []string, err error) {
	entries, err := r.index(ctx)
	hasAttributes := false
	for _, entry := range entries {
		stage, file, _ := strings.Cut(entry, "\t")
		if hasAttributes = hasAttributes || path.Base(file) == ".gitattributes"; !strings.HasPrefix(stage, submoduleMode) {
			continue
		}
		s := submodule{Repo: &Repo{Root: filepath.Join(r.Root, file)}, dir: file}
		if _, err := os.Lstat(filepath.Join(s.Root, ".git")); err == nil {
			head, _ := s.line(ctx, "rev-parse", "HEAD") // one that is damaged is not filled
			s.cloned, s.filled = true, head == strings.Fields(stage)[1]
		}
		submodules = append(submodules, s)
	}
	if err == nil && hasAttributes {
		pointers, err = r.pointers(ctx)
	}
	return submodules, pointers, err
}

// index lists its entries. It asks git again only if the file has changed.
func (r *Repo) index(ctx context.Context) ([]string, error) {
	r.listing.Lock()
	defer r.listing.Unlock()
	data, _ := os.ReadFile(r.indexFile) // a submodule's is not known, and so is always asked for
	if len(data) == 0 || !bytes.Equal(data, r.indexData) {
		entries, err := r.fields(ctx, "ls-files", "-z", "--stage")
		if err != nil {
			return nil, err
		}
		r.indexData, r.indexEntries = data, entries
	}
	return r.indexEntries, nil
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

// fill fetches the submodules and the LFS files of r, or of a repository within it. One that cannot be
// fetched fails only the stacks that read it.
func (r *Repo) fill(ctx context.Context, within *Repo, prefix string) error {
	submodules, pointers, err := within.contents(ctx)
	for _, s := range submodules {
		if failure := r.update(ctx, within, s); failure != nil {
			r.failures[prefix+s.dir] = "It is a submodule that could not be fetched. It needs a relative URL in .gitmodules, and this project in its job token allowlist. " + failure.Error()
		} else if err == nil {
			err = r.fill(ctx, s.Repo, prefix+s.dir+"/")
		}
	}
	if err != nil || len(pointers) == 0 {
		return err
	}
	why := "It is in Git LFS, and this job has no git-lfs. Add git-lfs to the job's image."
	if _, err := exec.LookPath("git-lfs"); err == nil {
		_, err = within.do(ctx, call{args: []string{"lfs", "pull"}, settings: withLFS})
		why = fmt.Sprint("It is in Git LFS, and git-lfs did not fetch it. Check lfs.fetchexclude, and that the file was pushed. ", cmp.Or(err, errors.New("")))
	}
	for _, file := range pointers {
		r.failures[prefix+file] = strings.TrimSpace(why)
	}
	return nil
}

func (r *Repo) update(ctx context.Context, within *Repo, s submodule) error {
	if s.filled {
		return nil
	}
	// The address that it was cloned from may hold an earlier job's token.
	if _, err := within.run(ctx, "submodule", "--quiet", "sync", "--", s.dir); err != nil {
		return err
	}
	_, err := within.run(ctx, slices.Concat([]string{"submodule", "--quiet", "update", "--init", "--checkout"}, r.forceIfReused(ctx), []string{"--", s.dir})...)
	return err
}

// forceIfReused lets git undo the edits that an earlier job left in a submodule. The runner does not.
func (r *Repo) forceIfReused(ctx context.Context) []string {
	if note, _ := r.Recall(ctx); note != "" {
		return []string{"--force"}
	}
	return nil
}

// clearFormerSubmodules empties those that a commit lacks, since git would leave their files in place.
func (r *Repo) clearFormerSubmodules(ctx context.Context, commit string) error {
	submodules, _, err := r.contents(ctx)
	for _, s := range submodules {
		if !s.cloned || err != nil {
			continue
		}
		if entry, _ := r.line(ctx, "ls-tree", commit, "--", s.dir); !strings.HasPrefix(entry, submoduleMode) {
			_, err = r.run(ctx, slices.Concat([]string{"submodule", "--quiet", "deinit"}, r.forceIfReused(ctx), []string{"--", s.dir})...)
		}
	}
	return err
}

var withLFS = []string{"-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.clean=git-lfs clean -- %f", "-c", "filter.lfs.smudge=git-lfs smudge -- %f"}
