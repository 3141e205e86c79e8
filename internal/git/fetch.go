package git

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	fullHash = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)
	// notOnOrigin tells a missing ref from an origin that cannot be reached.
	notOnOrigin = regexp.MustCompile(`not our ref|couldn't find remote ref|no such remote ref|unadvertised object`)
)

// Head returns the commit that is checked out.
func (r *Repo) Head(ctx context.Context) (string, error) { return r.Resolve(ctx, "HEAD") }

// Resolve returns the commit that rev names in the clone. It fetches nothing.
func (r *Repo) Resolve(ctx context.Context, rev string) (string, error) {
	found, err := r.lookUp(ctx, rev)
	if err != nil {
		return "", err
	}
	if found[0] == "" {
		return "", unknown(rev)
	}
	return found[0], nil
}

func unknown(rev string) error {
	return fmt.Errorf("%w: %q; check the name, or fetch it", ErrUnknown, rev)
}

// lookUp returns each revision's commit, or "". They go in on standard input, where none can be an option.
func (r *Repo) lookUp(ctx context.Context, revs ...string) ([]string, error) {
	if !slices.ContainsFunc(revs, func(rev string) bool { _, known := r.known.Load(rev); return !known }) {
		return slices.Clone(revs), nil
	}
	var asked strings.Builder
	for _, rev := range revs {
		if strings.ContainsAny(rev, "\r\n\x00") {
			return nil, unknown(rev)
		}
		asked.WriteString(rev + "^{commit}\n")
	}
	out, err := r.do(ctx, call{args: []string{"cat-file", "--batch-check=%(objectname)"}, stdin: asked.String()})
	if err != nil {
		return nil, err
	}
	found := strings.Split(out, "\n")[:len(revs)]
	for i, line := range found {
		if !fullHash.MatchString(line) {
			found[i] = ""
		} else {
			r.known.Store(line, true)
		}
	}
	return found, nil
}

// Ensure fetches a commit unless the clone has it.
func (r *Repo) Ensure(ctx context.Context, sha string) error {
	_, err := r.commits(ctx, sha)
	return err
}

// commits resolves revisions, and fetches those that are full hashes of missing commits.
func (r *Repo) commits(ctx context.Context, revs ...string) ([]string, error) {
	found, err := r.lookUp(ctx, revs...)
	if err != nil {
		return nil, err
	}
	for i, rev := range revs {
		if found[i] != "" {
			continue
		}
		// GitLab gives all zeros as the commit before a new branch.
		if !fullHash.MatchString(rev) || strings.Trim(rev, "0") == "" {
			return nil, unknown(rev)
		}
		if found[i], err = r.fetchRef(ctx, rev); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// FetchBranch fetches a branch of origin and returns its tip.
func (r *Repo) FetchBranch(ctx context.Context, name string) (string, error) {
	if name == "" || strings.ContainsAny(name, ":*^~?[\\ \n") {
		return "", fmt.Errorf("%w: %q cannot be a branch's name", ErrUnknown, name)
	}
	return r.fetchRef(ctx, "refs/heads/"+name)
}

// FetchMergeRequest fetches a merge request and returns its head.
func (r *Repo) FetchMergeRequest(ctx context.Context, iid int64) (string, error) {
	return r.fetchRef(ctx, fmt.Sprintf("refs/merge-requests/%d/head", iid))
}

func (r *Repo) fetchRef(ctx context.Context, ref string) (string, error) {
	// Runners reuse clones, where a ref left by the branch "a" would be in the way of "a/b".
	local := fmt.Sprintf("refs/tofubot/%x", sha256.Sum256([]byte(ref)))
	if err := r.fetch(ctx, "--depth=50", "+"+ref+":"+local); err != nil {
		if notOnOrigin.MatchString(err.Error()) {
			return "", fmt.Errorf("%w: origin has no %s", ErrUnknown, ref)
		}
		return "", err
	}
	return r.Resolve(ctx, local)
}

// fetch limits the depth only in a shallow clone: a complete one stays complete.
func (r *Repo) fetch(ctx context.Context, depth string, refs ...string) error {
	r.fetching.Lock()
	defer r.fetching.Unlock()
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap="}
	if r.shallow() {
		args = append(args, depth)
	}
	_, err := r.run(ctx, slices.Concat(args, []string{"origin"}, refs)...)
	return err
}

func (r *Repo) shallow() bool {
	_, err := os.Stat(r.shallowFile)
	return err == nil
}

// deepen fetches history until the range no longer ends at the edge of a shallow clone.
func (r *Repo) deepen(ctx context.Context, revs ...string) error {
	return r.deepenBy(ctx, []string{"--depth=100", "--depth=1000", "--unshallow"}, revs)
}

func (r *Repo) unshallow(ctx context.Context, revs ...string) error {
	return r.deepenBy(ctx, []string{"--unshallow"}, revs)
}

func (r *Repo) deepenBy(ctx context.Context, steps, revs []string) error {
	for _, depth := range steps {
		if !r.shallow() {
			return nil
		}
		// Commits at the edge seem to have no parent. Unlike a merge made here, origin has them all.
		edge, err := r.line(ctx, slices.Concat([]string{"rev-list", "--max-parents=0"}, revs, []string{"--"})...)
		if err != nil || edge == "" {
			return err
		}
		if err := r.fetch(ctx, depth, strings.Fields(edge)...); err != nil {
			return fmt.Errorf("fetch more history: %w", err)
		}
	}
	return nil
}
