package main

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/gitlab/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/sandbox"
	"gitlab.com/tofubot/tofubot/internal/state/s3test"
)

// jobsPerHistory holds the lengths of histories, which take turns by seed.
var jobsPerHistory = []int{32, 12, 18, 24}

// TestSimulation plays random histories, and has an oracle judge every job. TOFUBOT_TEST_HISTORIES says
// how many, and TOFUBOT_TEST_SEED is the first one's seed.
func TestSimulation(t *testing.T) {
	t.Parallel()
	setting := func(name, fallback string) uint64 {
		n, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fallback), 10, 64)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		return n
	}
	first := setting("TOFUBOT_TEST_SEED", "1")
	for n := range setting("TOFUBOT_TEST_HISTORIES", "2") {
		t.Run(fmt.Sprint("seed ", first+n), func(t *testing.T) {
			h := newHistory(t, first+n)
			defer func() {
				if t.Logf("\n%s", strings.Join(h.story, "\n")); t.Failed() {
					t.Logf("replay: TOFUBOT_TEST_SEED=%d TOFUBOT_TEST_HISTORIES=1 go test -run TestSimulation ./cmd/tofubot", first+n)
				}
			}()
			for len(h.s.Jobs()) < jobsPerHistory[(first+n)%4] && !t.Failed() {
				h.step()
			}
			if !t.Failed() {
				h.end()
			}
		})
	}
}

// history is what people, runners and servers do to a project with the stacks "a" and "b".
type history struct {
	*oracle
	random *rand.Rand
	values int
	// queued pipelines have not run, and may never. Those in ran may be retried.
	queued, ran []*event
	story       []string
}

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{random: rand.New(rand.NewPCG(seed, 0))}
	approvals := h.random.IntN(4) / 3
	s := start(t, sandbox.Options{Files: files{
		".tofubot.yml": fmt.Sprintf("apply: {approvals: %d, lock_timeout: 1s}", approvals),
		"a/main.tf":    "terraform {}\n", "b/main.tf": "terraform {}\n",
	}})
	h.oracle = &oracle{t: t, s: s, approvals: approvals, tip: things{}, owed: map[string]*request{}, used: map[*event]bool{}}
	return h
}

func pick[T any](h *history, items ...T) T { return items[h.random.IntN(len(items))] }

func (h *history) chance(percent int) bool { return h.random.IntN(100) < percent }

func (h *history) tell(format string, args ...any) {
	h.story = append(h.story, fmt.Sprintf(format, args...))
}

// step mostly does what a team would do next, so that a short history gets somewhere.
func (h *history) step() {
	open := slices.DeleteFunc(slices.Clone(h.requests), func(r *request) bool { return !r.open() })
	switch roll := h.random.IntN(100); {
	case roll < 4:
		h.pushDirectly()
	case roll < 10:
		h.editOutside()
	case roll < 22 && len(h.queued) > 0:
		i := h.random.IntN(len(h.queued))
		late := h.queued[i]
		h.queued = slices.Delete(h.queued, i, i+1)
		h.run(late)
	case roll < 28 && len(h.ran) > 0:
		h.run(pick(h, h.ran...))
	case roll < 36 && len(h.requests) > 0:
		h.comment(pick(h, h.requests...))
	case len(open) == 0 || roll < 50 && len(open) < 3:
		h.propose(nil)
	default:
		h.advance(pick(h, open...))
	}
}

func (h *history) advance(r *request) {
	switch roll := h.random.IntN(100); {
	case roll < 12:
		h.propose(r)
	case roll < 22:
		by := pick(h, h.s.Colleague, h.s.Colleague, h.s.Developer)
		if !slices.Contains(r.approvers, by) {
			h.tell("%s approves %s", by.Username, r)
			r.Approve(by)
			r.approvers, r.approved = append(r.approvers, by), r.approved || by != h.s.Developer
		}
	case roll < 52:
		h.comment(r)
	case roll < 57:
		h.tell("close %s", r)
		r.Close()
	default:
		h.tell("merge %s", r)
		pipeline := r.MergeBy(pick(h, gitlabtest.MergeCommit, gitlabtest.Squash), "")
		h.merged(r)
		h.trigger(&event{name: "apply for " + r.String(), pipeline: pipeline})
	}
}

// edit makes, changes or deletes a thing that no other open merge request touches, so that git finds no conflict.
func (h *history) edit(own *request) (things, files) {
	h.values++
	name, value := fmt.Sprint(pick(h, "a", "a", "b"), "_", h.values), fmt.Sprint("v", h.values)
	free := slices.DeleteFunc(slices.Sorted(maps.Keys(h.tip)), func(name string) bool {
		return own != nil && own.base[name] != h.tip[name] ||
			slices.ContainsFunc(h.requests, func(r *request) bool { _, edits := r.edits[name]; return edits && r.open() })
	})
	if len(free) > 0 && h.chance(50) {
		name, value = pick(h, free...), pick(h, value, "")
	}
	code := sandbox.Deleted
	if value != "" {
		code = strings.Replace(h.s.Journaled(name), "{\n", fmt.Sprintf("{\n  input = %q\n", value), 1)
	}
	return things{name: value}, files{stackOf(name) + "/" + name + ".tf": code}
}

// propose pushes to a merge request, or opens one if r is nil.
func (h *history) propose(r *request) {
	edits, change := h.edit(r)
	if r == nil {
		r = &request{MergeRequest: h.s.Open(change), base: maps.Clone(h.tip), edits: things{}}
		h.requests = append(h.requests, r)
	} else {
		r.Push(change)
	}
	h.tell("push %v to %s", edits, r)
	maps.Copy(r.edits, edits)
	r.approved = false
	h.trigger(&event{name: "plan for " + r.String(), pipeline: r.Pipeline()})
}

func (h *history) pushDirectly() {
	edits, change := h.edit(nil)
	h.tell("push %v to the branch", edits)
	h.pushed(edits)
	h.trigger(&event{name: "apply for a direct push", pipeline: h.s.Push(h.s.Main, change)})
}

func (h *history) editOutside() {
	if names := slices.Sorted(maps.Keys(h.look().things)); len(names) > 0 {
		name := pick(h, names...)
		h.tell("delete %s by hand", name)
		h.s.EditState(sandbox.Key(sandbox.Staging, stackOf(name)), func(st sandbox.State) { delete(st.Resources, "terraform_data."+name) })
	}
}

func (h *history) comment(r *request) {
	by, body := h.s.Maintainer, pick(h, "/apply", "/apply", "/apply", "/apply", "/plan")
	if h.chance(10) {
		by = h.s.Developer
	}
	h.tell("%s comments %s on %s", by.Username, body, r)
	h.trigger(h.command(r.Thread, r, by, body))
}

func (h *history) trigger(e *event) {
	if h.chance(25) {
		h.queued = append(h.queued, e)
	} else {
		h.run(e)
	}
}

// run runs a pipeline's job, sometimes with a fault and sometimes twice.
func (h *history) run(e *event) {
	h.ran = append(h.ran, e)
	if h.chance(20) {
		mend := h.fault()
		h.tell("    %s: %s", e.name, h.judge(e, faulty))
		if mend(); h.chance(30) {
			return
		}
	}
	h.tell("    %s: %s", e.name, h.judge(e, sound))
	if h.chance(15) {
		h.tell("    %s again: %s", e.name, h.judge(e, repeated))
	}
}

// fault spoils one request, which is named by its place among its like: other requests depend on timing.
func (h *history) fault() (mend func()) {
	nth := 1 + h.random.IntN(3)
	if h.chance(50) {
		fault := pick(h,
			gitlabtest.Fault{Method: http.MethodPost, Path: "/notes$", Status: http.StatusForbidden},
			gitlabtest.Fault{Method: http.MethodPost, Path: "/notes$", Stored: true, Drop: true},
			gitlabtest.Fault{Method: http.MethodGet, Path: "/(notes|discussions)$", Nth: nth, Status: http.StatusForbidden},
			gitlabtest.Fault{Method: http.MethodGet, Path: "merge_requests(/[0-9]+)?$", Nth: nth, Status: http.StatusForbidden})
		h.tell("GitLab fault: %s %s #%d, stored %t", fault.Method, fault.Path, fault.Nth, fault.Stored)
		h.s.GitLab.Inject(fault)
		return h.s.GitLab.ClearFaults
	}
	fault := pick(h,
		s3test.Fault{Method: http.MethodPut, Suffix: "ledger.json", Skip: nth - 1, Status: http.StatusForbidden},
		s3test.Fault{Method: http.MethodPut, Suffix: "ledger.json", Skip: nth - 1, Status: s3test.Disconnect, Stored: true},
		s3test.Fault{Method: http.MethodPut, Suffix: "a/terraform.tfstate", Status: http.StatusForbidden},
		s3test.Fault{Method: http.MethodPut, Suffix: "a/terraform.tfstate.tflock", Status: http.StatusForbidden})
	fault.Times = 1
	h.tell("S3 fault: %s %s #%d, stored %t", fault.Method, fault.Suffix, fault.Skip+1, fault.Stored)
	return h.s.S3.Fail(fault)
}

// end checks that no history is a dead end: what the bot offers brings every stack to the branch's code.
func (h *history) end() {
	for _, r := range h.requests {
		if r.open() {
			r.Close()
		}
	}
	if maps.Equal(h.look().things, h.tip) {
		return
	}
	h.tell("    drift at the end: %s", h.judge(&event{pipeline: h.s.Schedule()}, sound))
	for _, issue := range h.s.GitLab.Issues() {
		if issue.State != "opened" {
			continue
		}
		thread := h.s.Issue(issue.IID)
		h.tell("    /apply on %s: %s", thread, h.judge(h.command(thread, nil, h.s.Maintainer, "/apply"), sound))
		if unlock := unlockHint.FindString(thread.LastAnswer()); unlock != "" {
			thread.Command(unlock).Want(0)
			h.tell("    /apply after %s: %s", unlock, h.judge(h.command(thread, nil, h.s.Maintainer, "/apply"), sound))
		}
	}
	if got := h.look().things; !maps.Equal(got, h.tip) {
		h.t.Errorf("rule 3: at the end the states hold %v, and the branch %v", got, h.tip)
	}
}
