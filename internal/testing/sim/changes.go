package sim

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// The first two stacks stay where they are, so that others can read them.
const lastingStacks = "ab"

func (h *history) value() string {
	h.values++
	return fmt.Sprint("v", h.values)
}

func (h *history) newObject(c *code) (string, Files) {
	name := fmt.Sprint(c.name, h.values+2)
	return name, h.objectCode(c.dir, name, h.value())
}

func (h *history) newStack() Files {
	name := string(rune('a' + h.stacks))
	_, files := h.newObject(&code{name: name, dir: name})
	maps.Copy(files, stackCode(name, name, h.value()))
	if upstream := pick(h, "a", "b", "z"); upstream < name && (len(h.branch) == 0 || h.tip().files.stacks()[upstream] != nil) {
		h.did("dependency", "%s reads %s", name, upstream)
		maps.Copy(files, h.linkCode(name, name, upstream))
	}
	h.stacks++
	return files
}

// edit returns a change to some files. Its stack's folder is not one that another merge request moves.
func (h *history) edit(files Files, own *request) (what string, changes Files) {
	stacks := files.stacks()
	c, others := stacks[pick(h, sorted(stacks)...)], slices.DeleteFunc(h.open(), func(r *request) bool { return r == own })
	object := pick(h, sorted(c.things.objects())...)
	lasts := strings.Contains(lastingStacks, c.name)
	alone := !slices.ContainsFunc(others, func(r *request) bool { return r.touches(c.dir) })
	switch roll := h.random.IntN(100); {
	case slices.ContainsFunc(others, func(r *request) bool { return r.changes[c.dir+"/main.tf"] == "" && r.touches(c.dir+"/main.tf") }),
		files[c.dir+"/main.tf"] != h.tip().files[c.dir+"/main.tf"], c.Destroy, roll < 3:
		return "a note", Files{"README.md": h.value() + "\n"}
	case roll < 11 && h.stacks < 5:
		what = "the new stack " + string(rune('a'+h.stacks))
		return what, h.newStack()
	case roll < 35 && !lasts && alone:
		return h.moveStack(files, c)
	case roll < 45 && object != "":
		changes = h.objectCode(c.dir, object, pick(h, "", h.value()))
	case roll < 57:
		changes = outputCode(c.dir, c.name, h.value())
	case roll < 62 && len(h.branch) > 1 && own == nil:
		changes = Files(Things(files).planTo(Things(h.branch[len(h.branch)-2].files)).where(func(file string) bool {
			return path.Dir(file) == c.dir && h.branch[len(h.branch)-2].files[c.dir+"/main.tf"] != ""
		}))
	default:
		if object, changes = h.newObject(c); !h.calm && h.chance(40) {
			h.refuse(pick(h, h.environments...), object)
		}
	}
	if other := stacks[pick(h, "a", "b")]; h.chance(25) && other != nil && h.tip().files.stacks()[other.name] != nil {
		_, more := h.newObject(other)
		maps.Copy(changes, more)
	}
	return thingsOf(files).planTo(thingsOf(files.with(changes))).String(), changes
}

func thingsOf(files Files) Things {
	all := Things{}
	for _, c := range files.stacks() {
		maps.Copy(all, c.things)
	}
	return all
}

func (h *history) refuse(environment, name string) {
	h.did("failing resource", "%s refuses %s", environment, name)
	h.world.Refuse(environment, name, true)
	h.refused, h.standing(environment, stackOf(name)).refused = append(h.refused, [2]string{environment, name}), true
}

func folder(files Files, dir string) Things {
	return Things(files).where(func(file string) bool { return path.Dir(file) == dir })
}

// moveStack removes a stack or renames its folder, with or without keeping its state.
func (h *history) moveStack(files Files, c *code) (what string, changes Files) {
	changes, s, to := Files(folder(files, c.dir).planTo(nil)), files.settings(), pick(h, "", c.dir+"x", c.dir+"x")
	delete(s.Stacks, c.dir)
	if what = "the removal of " + c.dir; to == "" {
		h.Counts["removed stack"]++
	} else {
		h.Counts["renamed stack"]++
		for file, content := range folder(files, c.dir) {
			changes[to+"/"+path.Base(file)] = content
		}
		if what = "the move of " + c.dir + " to " + to; h.chance(60) {
			s.Stacks[to], what = stackSettings{StateKey: c.key("{environment}")}, what+", with its state"
		}
	}
	if s.file()[settingsFile] != files[settingsFile] {
		maps.Copy(changes, s.file())
	}
	return what, changes
}

// propose pushes to a merge request, or opens one if r is nil.
func (h *history) propose(r *request) {
	files := h.tip().files
	if r != nil {
		files = h.world.Files(h.head(r), h.head(r))
	}
	if what, changes := h.edit(files, r); len(changes) > 0 {
		h.trigger(h.push(r, what, changes)...)
	}
}

func (h *history) push(r *request, what string, changes Files) []*job {
	if r != nil {
		return h.pushOnto(r, h.head(r), what, changes)
	}
	r = &request{changes: Files{}, thread: gitlabtest.OnMergeRequest(int64(len(h.requests) + 1)), asks: h.chance(70)}
	h.requests = append(h.requests, r)
	return h.pushOnto(r, h.tip().commit, what, changes)
}

func (h *history) pushOnto(r *request, parent, what string, changes Files) (plans []*job) {
	h.tell("push %s to %s", what, r)
	source := fmt.Sprint("change-", r.thread.IID)
	h.world.Commit(h.Developer, source, parent, message("Change", r.asks), changes)
	var err error
	if h.head(r) == "" {
		_, err = h.GitLab.OpenMergeRequest(h.Developer, gitlabtest.NewMergeRequest{Source: source})
	} else {
		_, err = h.GitLab.Pushed(h.Developer, r.thread.IID)
	}
	h.must(err)
	maps.Copy(r.changes, changes)
	r.approved = false
	return h.planJobs(r)
}

func message(text string, asks bool) string {
	if asks {
		return text + " " + asksForApply
	}
	return text
}

func (h *history) approve(r *request, by gitlabtest.User) {
	h.tell("%s approves %s", by.Username, r)
	h.must(h.GitLab.Approve(by, r.thread.IID))
	r.approved = r.approved || by != h.Developer
}

func (h *history) close(r *request) {
	h.tell("close %s", r)
	h.must(h.GitLab.CloseThread(h.Maintainer, r.thread))
}

var methods = map[gitlabtest.Method]string{
	gitlabtest.MergeCommit: "merge commit", gitlabtest.Squash: "squash", gitlabtest.FastForward: "fast-forward", gitlabtest.SquashFastForward: "squash and fast-forward",
	gitlabtest.Rebase: "rebase by GitLab",
}

func (h *history) merge(r *request, method gitlabtest.Method, asks bool) {
	tip := h.tip()
	merged := h.world.Files(tip.commit, h.head(r))
	if merged == nil || maps.Equal(merged, tip.files) || !merged.whole() {
		h.close(r)
		return
	}
	if (method == gitlabtest.FastForward || method == gitlabtest.SquashFastForward) && !h.GitLab.IsAncestor(tip.commit, h.head(r)) {
		h.trigger(h.pushOnto(r, tip.commit, "a rebase", Files(Things(tip.files).planTo(Things(merged))))...)
	}
	if tip != h.tip() || !slices.Contains(h.open(), r) { // meanwhile
		return
	}
	h.trigger(h.mergeBy(r, method, asks)...)
}

func (h *history) mergeBy(r *request, method gitlabtest.Method, asks bool) []*job {
	if h.world.Wait(2 * time.Second); method == gitlabtest.FastForward || method == gitlabtest.Rebase {
		asks = r.asks
	}
	before := h.tip().commit
	h.did(methods[method], "merge %s by %s", r, methods[method])
	_, err := h.GitLab.Merge(h.Maintainer, r.thread.IID, method, message("Merge", asks))
	h.must(err)
	return h.applyJobs(before, h.landed(r, asks))
}

// setAutoMerge decides on the merge. The plans that come later are seen by nobody.
func (h *history) setAutoMerge(r *request) {
	if !h.GitLab.MergeRequest(r.thread.IID).AutoMerge {
		h.did("auto-merge", "set %s to auto-merge", r)
		h.GitLab.SetAutoMerge(h.Maintainer, r.thread.IID, true)
		r.seen = slices.Clone(h.shown[r.thread])
	}
}

func (h *history) pushDirectly() {
	tip := h.tip()
	if what, changes := h.edit(tip.files, nil); len(changes) > 0 {
		h.did("direct push", "push %s to the branch", what)
		h.world.Commit(h.Maintainer, branch, tip.commit, message("Push", true), changes)
		h.trigger(h.applyJobs(tip.commit, h.landed(nil, true))...)
	}
}

func (h *history) forcePush() {
	if dropped, before := pick(h, 1, 1, 2), h.tip().commit; len(h.branch) > dropped {
		h.did("force push", "a force push drops %d changes", dropped)
		h.branch = h.branch[:len(h.branch)-dropped]
		h.world.Reset(branch, h.tip().commit)
		h.rewritten()
		h.trigger(h.applyJobs(before, &landing{commit: h.tip().commit, files: h.tip().files, forced: true})...)
	}
}
