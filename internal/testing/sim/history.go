package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

const staging, production, asksForApply = "staging", "production", "[apply]"

// history is what people and runners do to a project.
type history struct {
	*oracle
	random *rand.Rand
	// While it is calm no job meets a fault, and while it is orderly each runs at once, and once.
	portable, calm, orderly, ending bool
	// values and stacks count those that were ever made.
	values, stacks int
	// queued jobs have not run, and may never. Those in ran may be retried.
	queued, ran []*job
	running     []*attempt
	noticed     int64
	// repairs are what a person who looks into a failure would do, by environment.
	repairs map[string][]func()
	refused [][2]string
}

func newHistory(w World, s Script) *history {
	return &history{oracle: newOracle(w), random: rand.New(rand.NewPCG(s.Seed, 2)), portable: s.Portable, repairs: map[string][]func(){}}
}

// Play plays a history to its end, or to the first broken rule.
func Play(w World, s Script) Outcome {
	h := newHistory(w, s)
	h.begin()
	for _, step := range s.Steps {
		if h.random, h.calm = rand.New(rand.NewPCG(step.Seed, 3)), step.Calm; h.Broken == "" {
			h.world.Wait(time.Duration(5+h.random.IntN(300)) * time.Second)
			h.step()
		}
	}
	if h.calm = true; h.Broken == "" {
		h.end()
	}
	return h.Outcome
}

func pick[T any](h *history, items ...T) (item T) {
	if n := h.random.Uint64(); len(items) > 0 {
		item = items[n%uint64(len(items))]
	}
	return item
}

func (h *history) chance(percent int) bool { return h.random.IntN(100) < percent }

func (h *history) tell(format string, args ...any) {
	if h.Broken == "" {
		h.Story = append(h.Story, strings.Repeat("        ", len(h.running))+fmt.Sprintf(format, args...))
	}
}

// did tells of an action, and counts its kind.
func (h *history) did(kind, format string, args ...any) {
	h.Counts[kind]++
	h.tell(format, args...)
}

func (h *history) must(err error) {
	if err != nil {
		panic(fmt.Sprintf("%v\n%s", err, h.Outcome))
	}
}

func (h *history) begin() {
	s := settings{Parallelism: 1, Environments: map[string]environment{}}
	h.environments = []string{staging, production}[:pick(h, 1, 1, 2)]
	for _, name := range h.environments {
		e := environment{Variables: map[string]string{"environment": name}}
		e.Apply.When, e.Apply.LockTimeout = pick(h, "merge", "merge", "merge", "merge", "command", "message"), "1s"
		if e.Apply.Approvals, e.Apply.MergeAfter = pick(h, 0, 0, 0, 1), h.chance(10); e.Apply.When == "message" {
			e.Apply.Message = asksForApply
		}
		if e.Guardrails.MaxDestroy = pick(h, nil, nil, nil, new(0)); name == production && h.chance(70) {
			e.After = staging
		}
		s.Environments[name] = e
		h.did("when: "+e.Apply.When, "%s applies on %s, after %q, with %d approvals", name, e.Apply.When, e.After, e.Apply.Approvals)
	}
	files := s.file()
	for range pick(h, 1, 2, 2, 3) {
		files = files.with(h.newStack())
	}
	h.adopt(files)
}

// adopt makes a project that has been applied by hand, and has no ledger yet.
func (h *history) adopt(files Files) {
	h.world.Commit(h.Maintainer, branch, "", "Start", files)
	h.branch = []*landing{{commit: h.GitLab.Tip(branch), files: files}}
	for _, name := range h.environments {
		for _, stack := range sorted(files.stacks()) {
			h.world.Apply(name, stack, "")
		}
		h.tell("%s has %v", name, h.world.Cloud(name))
	}
}

// step mostly does what a team would do next, so that a short history gets somewhere.
func (h *history) step() {
	open := h.open()
	switch roll := h.random.IntN(100); {
	case roll < 3:
		h.pushDirectly()
	case roll < 5:
		h.forcePush()
	case roll < 10 && len(h.running) == 0:
		h.actByHand(pick(h, h.environments...))
	case roll < 15:
		h.trigger(h.driftJob(pick(h, h.environments...)))
	case roll < 25 && len(h.queued) > 0:
		late := pick(h, h.queued...)
		h.queued = slices.DeleteFunc(h.queued, func(j *job) bool { return j == late })
		h.start(late)
	case roll < 28 && len(h.ran) > 0:
		h.Counts["retry"]++
		h.start(pick(h, h.ran[max(0, len(h.ran)-6):]...))
	case roll < 30:
		h.trigger(h.pollJob(pick(h, h.environments...)))
	case roll < 35:
		h.commentAtRandom(pick(h, h.threads()...))
	case roll < 45 && len(h.running) == 0 && h.followAdvice():
	case len(open) == 0 || roll < 62 && len(open) < 3:
		h.propose(nil)
	default:
		h.advance(pick(h, open...))
	}
}

func (h *history) advance(r *request) {
	switch roll := h.random.IntN(100); {
	case roll < 10:
		h.propose(r)
	case roll < 18:
		h.approve(r, pick(h, h.Colleague, h.Colleague, h.Developer))
	case roll < 38:
		h.commentAtRandom(r.thread)
	case roll < 43:
		h.close(r)
	case roll < 48:
		h.setAutoMerge(r)
	default:
		h.merge(r, pick(h, gitlabtest.MergeCommit, gitlabtest.Squash, gitlabtest.FastForward, gitlabtest.SquashFastForward, gitlabtest.Rebase), h.chance(70))
	}
}

func (h *history) actByHand(environment string) {
	c := pick(h, h.tip().sortedStacks()...)
	object := pick(h, sorted(h.world.Cloud(environment).in(c.name))...)
	plan := h.freshPlan(environment, c, h.look(environment))
	undisturbed := len(h.repairs[environment]) == 0 && !h.standing(environment, c.name).troubled
	before := h.look(environment)
	switch roll := h.random.IntN(100); {
	case roll < 50 && len(plan) > 0 && undisturbed && len(h.refused) == 0 && !h.leavesOrphans(environment, c):
		only := pick(h, "", pick(h, sorted(plan.objects())...))
		h.did("apply by hand", "someone applies %s %s by hand in %s", c.dir, only, environment)
		h.world.Apply(environment, c.dir, only)
	case roll < 60 && undisturbed && len(before.states[c.key(environment)]) > 0:
		h.did("state deleted", "someone deletes the state of %s in %s", c.dir, environment)
		restore := h.world.DeleteState(c.key(environment))
		h.repairs[environment] = append(h.repairs[environment], func() {
			if len(h.world.State(c.key(environment))) == 0 {
				restore()
			}
		})
	case object != "":
		h.deleteByHand(environment, object)
	}
	h.noteChanges(environment, before, false)
}

func (h *history) deleteByHand(environment, object string) {
	h.did("drift", "someone deletes %s in %s", object, environment)
	h.world.Delete(environment, object)
}

// leavesOrphans reports whether the cloud has objects of a stack that its state lacks.
func (h *history) leavesOrphans(environment string, c *code) bool {
	return len(h.world.Cloud(environment).in(c.name).without(h.world.State(c.key(environment)))) > 0
}
