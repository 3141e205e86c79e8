package sim

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

type commit struct {
	git.Commit
	files Files
	// ancestors holds the commit itself too.
	ancestors map[string]bool
}

// graph is a repository in memory. Two changes of one file always conflict.
type graph struct {
	commits map[string]*commit
	refs    map[string]string
	trees   map[string]Files
}

func hash(parts ...string) string {
	id := report.ID(parts...)
	return id + id[:16]
}

func changed(from, to Files) []string { return sorted(Things(from).planTo(Things(to))) }

func (g *graph) files(sha string) Files {
	if sha == "" {
		return Files{}
	}
	return g.commits[sha].files
}

func (g *graph) add(files Files, at time.Time, message string, parents ...string) string {
	sha := hash(append([]string{Things(files).String(), at.String(), message}, parents...)...)
	c := &commit{Commit: git.Commit{SHA: sha, Parents: parents, Message: message}, files: files, ancestors: map[string]bool{sha: true}}
	for _, parent := range parents {
		maps.Copy(c.ancestors, g.commits[parent].ancestors)
	}
	c.Changed, g.commits[sha] = changed(g.files(cmp.Or(parents...)), files), c
	return sha
}

func (f Files) with(changes Files) Files {
	edited := maps.Clone(f)
	maps.Copy(edited, changes)
	maps.DeleteFunc(edited, func(_, content string) bool { return content == "" })
	return edited
}

func (g *graph) merge(tip, head string) (merged Files, conflicts []string) {
	base, _ := g.MergeBase(tip, head)
	ours := Things(g.files(base)).planTo(Things(g.files(tip)))
	theirs := Things(g.files(base)).planTo(Things(g.files(head)))
	for _, file := range sorted(theirs) {
		if content, both := ours[file]; both && content != theirs[file] {
			conflicts = append(conflicts, file)
		}
	}
	if conflicts != nil {
		return nil, conflicts
	}
	return g.files(tip).with(Files(theirs)), nil
}

func (g *graph) Resolve(revision string) string {
	name, parent := strings.CutSuffix(revision, "^")
	switch c := g.commits[cmp.Or(g.refs[name], name)]; {
	case c == nil:
		return ""
	case parent:
		return cmp.Or(c.Parents...)
	default:
		return c.SHA
	}
}

func (g *graph) SetRef(ref, commit string) error {
	g.refs[ref] = commit
	return nil
}

func (g *graph) IsAncestor(a, b string) bool { return g.commits[b] != nil && g.commits[b].ancestors[a] }

func (g *graph) MergeBase(a, b string) (base string, err error) {
	for _, sha := range sorted(g.commits[a].ancestors) {
		if g.IsAncestor(sha, b) && (base == "" || len(g.commits[sha].ancestors) > len(g.commits[base].ancestors)) {
			base = sha
		}
	}
	return base, nil
}

func (g *graph) Between(from, to string) ([]string, error) {
	commits := slices.DeleteFunc(sorted(g.commits[to].ancestors), func(sha string) bool { return g.IsAncestor(sha, from) })
	slices.SortStableFunc(commits, func(a, b string) int { return len(g.commits[b].ancestors) - len(g.commits[a].ancestors) })
	return commits, nil
}

func (g *graph) Message(sha string) (string, error) { return g.commits[sha].Message, nil }

func (g *graph) Show(sha, file string) ([]byte, error) {
	if content := g.files(sha)[file]; content != "" {
		return []byte(content), nil
	}
	return nil, fs.ErrNotExist
}

func (g *graph) MergedTree(tip, head string) (string, error) {
	files, _ := g.merge(tip, head)
	if files == nil {
		return "", nil
	}
	tree := hash(Things(files).String())
	g.trees[tree] = files
	return tree, nil
}

func (g *graph) CommitTree(_ gitlabtest.User, at time.Time, tree, message string, parents ...string) (string, error) {
	return g.add(g.trees[tree], at, message, parents...), nil
}

// clone is one job's checkout.Repo.
type clone struct {
	*run
	head, note string
}

// fetch is the seam of every question that may need origin.
func (c *clone) fetch(commits ...string) error {
	if slices.ContainsFunc(commits, func(sha string) bool { return c.git.commits[sha] == nil }) {
		return git.ErrUnknown
	}
	return c.seam("git", Anything, nil)
}

func (c *clone) known(revision string) (string, error) {
	if sha := c.git.Resolve(revision); sha != "" {
		return sha, nil
	}
	return "", git.ErrUnknown
}

func (c *clone) fetchRef(ref string) (string, error) {
	if err := c.fetch(); err != nil {
		return "", err
	}
	return c.known(ref)
}

func (c *clone) Head(context.Context) (string, error)                  { return c.head, nil }
func (c *clone) Resolve(_ context.Context, rev string) (string, error) { return c.known(rev) }
func (c *clone) Ensure(_ context.Context, sha string) error            { return c.fetch(sha) }
func (c *clone) DefaultBranch(context.Context) (string, error)         { return branch, nil }
func (c *clone) Dirty(context.Context) (bool, error)                   { return false, nil }
func (c *clone) Recall(context.Context) (string, error)                { return c.note, nil }

func (c *clone) Remember(_ context.Context, note string) error {
	c.note = note
	return nil
}

func (c *clone) FetchBranch(_ context.Context, name string) (string, error) {
	return c.fetchRef("refs/heads/" + name)
}

func (c *clone) FetchMergeRequest(_ context.Context, iid int64) (string, error) {
	return c.fetchRef(fmt.Sprintf("refs/merge-requests/%d/head", iid))
}

func (c *clone) Checkout(_ context.Context, sha string) error {
	c.head = sha
	return nil
}

func (c *clone) Merge(_ context.Context, tip, head string) (string, []string, error) {
	files, conflicts := c.git.merge(tip, head)
	switch err := c.fetch(tip, head); {
	case err != nil || files == nil:
		return "", conflicts, err
	case c.git.IsAncestor(tip, head):
		return head, nil, nil
	case c.git.IsAncestor(head, tip):
		return tip, nil, nil
	}
	return c.git.add(files, time.Time{}, "Merge", tip, head), nil, nil
}

func (c *clone) MergeBase(_ context.Context, a, b string) (string, error) {
	return c.git.MergeBase(a, b)
}

func (c *clone) IsAncestor(_ context.Context, a, b string) (bool, error) {
	return c.git.IsAncestor(a, b), c.fetch()
}

func (c *clone) History(_ context.Context, from, to string) (commits []git.Commit, err error) {
	for sha := to; sha != "" && !c.git.IsAncestor(sha, from); sha = cmp.Or(c.git.commits[sha].Parents...) {
		commits = append(commits, c.git.commits[sha].Commit)
	}
	slices.Reverse(commits)
	return commits, c.fetch()
}

func (c *clone) Changed(_ context.Context, from, to string) (changes []git.Change, err error) {
	if err := c.fetch(from, to); err != nil {
		return nil, err
	}
	before, after := c.git.files(from), c.git.files(to)
	files := changed(before, after)
	for _, file := range files {
		change := git.Change{Path: file, Deleted: after[file] == ""}
		twin := slices.IndexFunc(files, func(other string) bool { return before[other] == after[file] && after[other] == before[file] })
		if twin >= 0 && before[file] == "" {
			change.From = files[twin]
		}
		if twin < 0 || !change.Deleted {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func (c *clone) Tree(_ context.Context, sha string) (map[string]string, error) {
	return c.git.files(sha), nil
}

func (c *clone) Show(_ context.Context, sha, file string) ([]byte, error) {
	return c.git.Show(sha, file)
}
