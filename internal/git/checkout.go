package git

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Checkout makes the working tree a commit's, with its submodules and LFS files, and detaches HEAD.
// Untracked files stay, unless the commit has a file in their place. So do edits to tracked files: it
// refuses to undo one.
func (r *Repo) Checkout(ctx context.Context, commit string) error {
	found, err := r.commits(ctx, commit, "HEAD")
	if err == nil && found[0] != found[1] {
		err = r.move(ctx, found[1], found[0])
	}
	if err != nil {
		return err
	}
	r.failures = map[string]string{}
	return r.fill(ctx, r, "")
}

func (r *Repo) move(ctx context.Context, from, to string) error {
	var changed, modified []string
	var asking errgroup.Group
	asking.Go(func() (err error) {
		changed, err = r.fields(ctx, "diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=all", from, to, "--")
		return err
	})
	asking.Go(func() (err error) { modified, err = r.fields(ctx, "ls-files", "-z", "--modified"); return err })
	asking.Go(func() error { _, err := r.index(ctx); return err })
	err := asking.Wait()
	if err == nil {
		err = r.refuseEdits(ctx, slices.DeleteFunc(slices.Clone(modified), func(file string) bool { return !slices.Contains(changed, file) }))
	}
	if err != nil {
		return err
	}
	if err := r.clearFormerSubmodules(ctx, to); err != nil {
		return err
	}
	if len(modified) == 0 {
		_, err = r.run(ctx, "checkout", "--quiet", "--force", "--detach", to, "--")
		return err
	}
	// Without --force, git keeps the other edits, and refuses to replace any file that it does not know as committed.
	root, err := os.OpenRoot(r.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range changed {
		_ = root.Remove(file) // git names what is still in its way
	}
	_, err = r.run(ctx, "checkout", "--quiet", "--detach", to, "--")
	return err
}

// refuseEdits finds one that someone has edited, among files that git takes for modified. The others are
// submodules or LFS files, or only have line ends that .gitattributes would change.
func (r *Repo) refuseEdits(ctx context.Context, modified []string) error {
	if len(modified) == 0 {
		return nil
	}
	large, err := r.largeFiles(ctx)
	if err != nil {
		return err
	}
	entries, err := r.index(ctx)
	for _, entry := range entries {
		stage, file, _ := strings.Cut(entry, "\t")
		if strings.HasPrefix(stage, submoduleMode) || !slices.Contains(modified, file) || slices.Contains(large, file) {
			continue
		}
		// One that was deleted has no hash, and is an edit too.
		if hash, _ := r.line(ctx, "hash-object", "--no-filters", "--", file); hash != strings.Fields(stage)[1] {
			return fmt.Errorf("this job has edited %s, and checking out the tree to plan would undo that; run `tofubot checkout` before the step that edits it", file)
		}
	}
	return err
}

const noteKey = "tofubot.prepared"

// Remember keeps one line in the clone, for the job's later commands.
func (r *Repo) Remember(ctx context.Context, note string) error {
	_, err := r.run(ctx, "config", "--local", noteKey, note)
	return err
}

// Recall returns what Remember was last given, in this job or in an earlier one that used the clone.
func (r *Repo) Recall(ctx context.Context) (string, error) {
	note, err := r.line(ctx, "config", "--local", "--get", noteKey)
	if saidNo(err) {
		return "", nil
	}
	return note, err
}
