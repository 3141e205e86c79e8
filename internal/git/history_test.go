package git_test

import (
	"errors"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/git"
)

func TestMergeOfAnOldBranchFromAShallowClone(t *testing.T) {
	origin := newOrigin(t)
	origin.commit("start", "a.tf", "a")
	base := origin.pad(600)
	origin.git("checkout", "-qb", "old")
	head := origin.commit("mine", "mine.tf", "mine")
	origin.git("update-ref", "refs/merge-requests/7/head", head)
	origin.git("checkout", "-q", "main")
	origin.commit("newer work", "newer.tf", "newer")
	tip := origin.pad(80)

	clone, repo := origin.clone("main")
	clone.write("secret.tfvars", "kept", "mine.tf", "in the way")
	ctx := t.Context()
	gives(t, tip)(repo.FetchBranch(ctx, "main"))
	gives(t, head)(repo.FetchMergeRequest(ctx, 7))
	merged, conflicts, err := repo.Merge(ctx, tip, head)
	gives(t, []string(nil))(conflicts, err)
	again, _, err := repo.Merge(ctx, tip, head)
	gives(t, merged)(again, err)
	check(t, repo.Checkout(ctx, merged))
	gives(t, "a mine newer kept")(clone.read("a.tf")+" "+clone.read("mine.tf")+" "+clone.read("newer.tf")+" "+clone.read("secret.tfvars"), nil)
	gives(t, []git.Change{{Path: "mine.tf"}})(repo.Changed(ctx, tip, merged))
	gives(t, base)(repo.MergeBase(ctx, tip, head))
	gives(t, "true")(clone.git("rev-parse", "--is-shallow-repository"), nil)

	// Origin lacks the merge, and still has to deepen for questions about it.
	gives(t, true)(repo.IsAncestor(ctx, origin.git("rev-parse", base+"~550"), merged))
}

func TestMergeWhereOneHoldsTheOther(t *testing.T) {
	origin := newOrigin(t)
	older, newer := origin.commit("one", "a", "1"), origin.commit("two", "a", "2")
	_, repo := origin.clone("main")
	for _, pair := range [][2]string{{older, newer}, {newer, older}, {newer, newer}} {
		merged, _, err := repo.Merge(t.Context(), pair[0], pair[1])
		gives(t, newer)(merged, err)
	}
}

func TestConflictIsNamedAndLeavesTheTreeAlone(t *testing.T) {
	origin := newOrigin(t)
	origin.commit("start", "réseau privé/main.tf", "start")
	origin.git("checkout", "-qb", "mine")
	head := origin.commit("mine", "réseau privé/main.tf", "mine", "new.tf", "new")
	origin.git("checkout", "-q", "main")
	tip := origin.commit("theirs", "réseau privé/main.tf", "theirs")

	_, repo := origin.clone("mine")
	merged, conflicts, err := repo.Merge(t.Context(), tip, head)
	gives(t, []string{"réseau privé/main.tf"})(conflicts, err)
	gives(t, "")(merged, nil)
	gives(t, head)(repo.Head(t.Context()))
	gives(t, false)(repo.Dirty(t.Context()))
}

func TestUnrelatedHistories(t *testing.T) {
	origin := newOrigin(t)
	tip := origin.commit("start")
	origin.git("checkout", "-q", "--orphan", "other")
	head := origin.commit("elsewhere")
	_, repo := origin.clone("main")
	if _, _, err := repo.Merge(t.Context(), tip, head); err == nil || !strings.Contains(err.Error(), "share no history") {
		t.Fatalf("got %v", err)
	}
}

func TestIsAncestor(t *testing.T) {
	origin := newOrigin(t)
	first := origin.commit("start")
	origin.git("checkout", "-qb", "side")
	side := origin.commit("side")
	origin.git("checkout", "-q", "main")
	tip := origin.pad(1300)
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{first, tip, true}, {tip, tip, true}, {tip, first, false}, {side, tip, false},
		{strings.Repeat("ab", 20), tip, false}, {strings.Repeat("0", 40), tip, false}, {"", tip, false},
	} {
		_, repo := origin.clone("main")
		gives(t, c.want)(repo.IsAncestor(t.Context(), c.a, c.b))
	}
}

func TestAnOriginOutOfReachIsAnErrorNotANo(t *testing.T) {
	origin := newOrigin(t)
	first, tip := origin.commit("one"), origin.commit("two")
	clone, repo := origin.clone("main")
	clone.git("remote", "set-url", "origin", "file://"+origin.dir+"/gone")
	if _, err := repo.IsAncestor(t.Context(), first, tip); err == nil || errors.Is(err, git.ErrUnknown) {
		t.Fatalf("got %v", err)
	}
}

func TestHistoryFollowsFirstParents(t *testing.T) {
	origin := newOrigin(t)
	root := origin.commit("start", "old name.tf", "some content")
	origin.git("checkout", "-qb", "side")
	origin.commit("on the side", "côté.tf", "x")
	side := origin.commit("more on the side", "\nodd", "y")
	origin.git("checkout", "-q", "main")
	origin.git("mv", "old name.tf", "new name.tf")
	renamed := origin.commit("Rename\n\n[deploy] é")
	empty := origin.commit("")
	origin.git("merge", "-q", "--no-ff", "-m", "Merge side", "side")
	merge := origin.git("rev-parse", "HEAD")
	want := []git.Commit{
		{SHA: root, Parents: []string{}, Message: "start", Changed: []string{"old name.tf"}},
		{SHA: renamed, Parents: []string{root}, Message: "Rename\n\n[deploy] é", Changed: []string{"new name.tf", "old name.tf"}},
		{SHA: empty, Parents: []string{renamed}},
		{SHA: merge, Parents: []string{empty, side}, Message: "Merge side", Changed: []string{"\nodd", "côté.tf"}},
	}
	for from, commits := range map[string][]git.Commit{"": want, root: want[1:], side: want[1:], empty: want[3:], merge: nil} {
		_, repo := origin.clone("main")
		gives(t, commits)(repo.History(t.Context(), from, merge))
	}
	_, repo := origin.clone("main")
	gives(t, want[:3])(repo.History(t.Context(), "", empty))
}

func TestHistoryPastTheEdgeOfTheClone(t *testing.T) {
	origin := newOrigin(t)
	origin.commit("start")
	from := origin.pad(1200)
	to := origin.pad(120)
	clone, repo := origin.clone("main")
	commits, err := repo.History(t.Context(), from, to)
	gives(t, 120)(len(commits), err)
	gives(t, []string{from})(commits[0].Parents, nil)
	gives(t, "true")(clone.git("rev-parse", "--is-shallow-repository"), nil)
}

func TestFetchLeavesACompleteCloneComplete(t *testing.T) {
	origin := newOrigin(t)
	origin.commit("start")
	clone := folder{t, t.TempDir()}
	clone.git("clone", "-q", "file://"+origin.dir, ".")
	tip := origin.pad(100)
	gives(t, tip)(clone.open().FetchBranch(t.Context(), "main"))
	gives(t, "false")(clone.git("rev-parse", "--is-shallow-repository"), nil)
}

func TestFetchFollowsRewrittenAndRenamedBranches(t *testing.T) {
	origin := newOrigin(t)
	first, second := origin.commit("one"), origin.commit("two")
	_, repo := origin.clone("main")
	for _, step := range [][2]string{{"été", second}, {"été", first}, {"été/b", second}} {
		origin.git("update-ref", "refs/heads/"+step[0], step[1])
		gives(t, step[1])(repo.FetchBranch(t.Context(), step[0]))
		origin.git("update-ref", "-d", "refs/heads/"+step[0])
	}
	if _, err := repo.FetchBranch(t.Context(), "été"); !errors.Is(err, git.ErrUnknown) {
		t.Errorf("a deleted branch gave %v", err)
	}
}
