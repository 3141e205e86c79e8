package sim

import (
	"maps"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// scenes each lead up to one job, in a project whose stack b reads a.
var scenes = map[string]func(h *history) *job{
	"a merge of three stacks": func(h *history) *job { return h.mergeJob(h.changeAll(true)) },
	"an /apply before the merge": func(h *history) *job {
		return h.comment(h.changeAll(true).thread, h.Maintainer, "/apply", staging)
	},
	"the merge after an /apply": func(h *history) *job {
		r := h.changeAll(true)
		h.start(h.comment(r.thread, h.Maintainer, "/apply -d c", staging))
		return h.mergeJob(r)
	},
	"an /apply after a refusal": func(h *history) *job {
		r := h.changeAll(false)
		h.start(h.mergeJob(r))
		return h.comment(r.thread, h.Maintainer, "/apply", staging)
	},
	"an /apply on a drift issue": func(h *history) *job {
		h.deleteByHand(staging, linkOf("b"))
		h.start(h.driftJob(staging))
		return h.comment(gitlabtest.OnIssue(1), h.Maintainer, "/apply", staging)
	},
	"a /plan": func(h *history) *job { return h.comment(h.changeAll(false).thread, h.Maintainer, "/plan", staging) },
	"a /release": func(h *history) *job {
		r := h.changeAll(true)
		h.start(h.comment(r.thread, h.Maintainer, "/apply", staging))
		return h.comment(r.thread, h.Maintainer, "/release", staging)
	},
	"a /force-unlock": func(h *history) *job {
		r := h.changeAll(true)
		h.run(h.mergeJob(r), Fault{Seam: StateWrite, Nth: 1, Harm: Kill}, false)
		h.repair(staging)
		return h.comment(r.thread, h.Maintainer, "/force-unlock -d a", staging)
	},
}

// Scenes names the jobs that Spoil can play.
func Scenes() []string { return sorted(scenes) }

// Spoil plays a scene whose job meets a fault and is retried, and then follows the bot's advice to the end.
func Spoil(w World, scene string, fault Fault) (o Outcome, hit bool) {
	h := newHistory(w, Script{})
	h.calm, h.orderly = true, true
	e := environment{Variables: map[string]string{"environment": staging}}
	e.Apply.When, e.Apply.LockTimeout = "merge", "1s"
	files := settings{Parallelism: 1, Environments: map[string]environment{staging: e}}.file().with(h.linkCode("b", "b", "a"))
	for _, name := range []string{"a", "b", "c"} {
		_, object := h.newObject(&code{name: name, dir: name})
		files = files.with(object).with(stackCode(name, name, h.value()))
	}
	h.environments = []string{staging}
	h.adopt(files)
	h.start(h.manualJob(staging))
	j := scenes[scene](h)
	hit = h.run(j, fault, false).Hit
	if h.run(j, Fault{}, false); h.Broken == "" {
		h.end()
	}
	return h.Outcome, hit
}

// changeAll opens a merge request with a new object in each stack.
func (h *history) changeAll(planned bool) *request {
	changes := Files{}
	for _, c := range h.tip().sortedStacks() {
		_, object := h.newObject(c)
		maps.Copy(changes, object)
	}
	if plans := h.push(nil, "an object for each stack", changes); planned {
		h.trigger(plans...)
	}
	return h.requests[len(h.requests)-1]
}

func (h *history) mergeJob(r *request) *job { return h.mergeBy(r, gitlabtest.MergeCommit, true)[0] }
