package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/gitlab/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/sandbox"
)

// oracle holds a history against three rules:
//
//   - Rule 1: Nothing is applied that was not shown for review.
//   - Rule 3: State is never lost, a merged change is never forgotten, and an older commit never undoes a newer one.
//   - Rule 5: Every job can be run twice.
//
// It knows what people did, and sees what they can: the states, the cloud, and the visible text of
// comments. It reads neither the ledger nor a review record.
type oracle struct {
	t         *testing.T
	s         *sandbox.Sandbox
	approvals int
	tip       things
	requests  []*request
	// owed names the merge request of each thing whose merged code has not been in the state yet.
	owed map[string]*request
	used map[*event]bool
	// adopted is set once a merge's job has run with no fault. Until then, a merge that the bot never
	// wrote on cannot be told from the project's past, which only the drift check at the end covers.
	adopted bool
}

// things are values by name. A name starts with its stack's. In edits and plans, "" means destroyed.
type things map[string]string

func stackOf(name string) string { return name[:1] }

func (all things) in(stack string) things {
	some := things{}
	maps.Copy(some, all)
	maps.DeleteFunc(some, func(name, _ string) bool { return stackOf(name) != stack })
	return some
}

func (all things) with(edits things) things {
	edited := maps.Clone(all)
	maps.Copy(edited, edits)
	maps.DeleteFunc(edited, func(_, value string) bool { return value == "" })
	return edited
}

// editsTo is the plan that leads to other things.
func (all things) editsTo(other things) things {
	edits := maps.Clone(other)
	for name, value := range all {
		if edits[name] = other[name]; other[name] == value {
			delete(edits, name)
		}
	}
	return edits
}

type request struct {
	sandbox.MergeRequest
	base, edits things
	approvers   []gitlabtest.User
	approved    bool // by someone else, since the last push
	// planAtMerge is what stood in the plan comment, and answersAtMerge how much the bot had said.
	planAtMerge    things
	answersAtMerge int
	holds          []string // stacks
}

func (r *request) open() bool { return r.Info().State == "opened" }

// event is a pipeline. That of a Maintainer's /apply also has what could be seen when it was written.
type event struct {
	name     string
	pipeline *sandbox.Pipeline
	request  *request
	head     string
	seen     []things
}

var (
	hunk       = regexp.MustCompile(`(?m)^@@ (\w+) terraform_data\.(\w+).*@@\n((?:.+\n)*)`)
	newInput   = regexp.MustCompile(`(?m)^[+~] +input = .*"(v\d+)"$`)
	unlockHint = regexp.MustCompile(`/force-unlock -d \w+`)
)

// planIn reads a comment's diffs as a reviewer does.
func planIn(comment string) things {
	plan := things{}
	for _, match := range hunk.FindAllStringSubmatch(comment, -1) {
		if value := newInput.FindStringSubmatch(match[3]); value != nil {
			plan[match[2]] = value[1]
		} else if match[1] == "destroy" {
			plan[match[2]] = ""
		}
	}
	return plan
}

func (o *oracle) pushed(edits things) {
	o.tip = o.tip.with(edits)
	maps.DeleteFunc(o.owed, func(name string, _ *request) bool { _, edited := edits[name]; return edited })
}

func (o *oracle) merged(r *request) {
	o.pushed(r.edits)
	r.planAtMerge, r.answersAtMerge = planIn(r.LastPlan()), len(r.Answers())
	for name := range r.edits {
		if !slices.Contains(r.holds, stackOf(name)) && (o.adopted || len(r.Plans()) > 0) {
			o.owed[name] = r
		}
	}
	o.forgive(o.look())
}

func (o *oracle) forgive(now view) {
	maps.DeleteFunc(o.owed, func(name string, _ *request) bool { return now.things[name] == o.tip[name] })
}

func (o *oracle) command(thread sandbox.Thread, r *request, by gitlabtest.User, body string) *event {
	e := &event{name: fmt.Sprint(body, " on ", thread), request: r}
	if by == o.s.Maintainer && body == "/apply" {
		shown := slices.Concat(thread.Plans(), thread.Answers())
		if r != nil {
			e.head = r.Info().Head
		} else {
			shown = append(shown, o.s.GitLab.Issues()[thread.IID-1].Description)
		}
		for _, comment := range shown {
			e.seen = append(e.seen, planIn(comment))
		}
	}
	e.pipeline = thread.Comment(by, body)
	return e
}

// view is the world between two jobs.
type view struct {
	things  things
	ids     things
	created []string
	posts   []string // comments and issues
}

func (o *oracle) look() view {
	v := view{things: things{}, ids: things{}, created: o.s.Journal()}
	for _, stack := range []string{"a", "b"} {
		st := o.s.State(stack)
		for address, attributes := range st.Resources {
			name := strings.TrimPrefix(address, "terraform_data.")
			v.things[name], v.ids[name] = fmt.Sprint(st.Input(name)), fmt.Sprint(attributes["id"])
		}
	}
	for _, thread := range o.s.Threads() {
		v.posts = append(v.posts, thread.String())
		for _, note := range thread.Comments(o.s.Bot, o.s.PlanBot) {
			v.posts = append(v.posts, fmt.Sprint("note ", note.ID))
		}
	}
	return v
}

// conditions are those under which a job runs.
type conditions int

const (
	sound conditions = iota
	faulty
	repeated // straight after a sound run
)

// judge runs a job, checks the rules, and says what the job did.
func (o *oracle) judge(e *event, c conditions) string {
	before := o.look()
	result := e.pipeline.Run()
	after := o.look()
	applied := before.things.editsTo(after.things)
	for _, stack := range []string{"a", "b"} {
		if len(applied.in(stack)) > 0 {
			o.checkReviewed(e, stack, applied.in(stack))
			o.checkNothingUndone(e, stack, after.things.in(stack))
		}
	}
	o.checkStateKept(before, after)
	if o.forgive(after); e.pipeline.Source == "push" && c != faulty {
		o.adopted = true
		o.checkNothingForgotten()
	}
	if len(applied) > 0 && (c == repeated || o.used[e] && e.pipeline.Source == "trigger") {
		o.t.Errorf("rule 5: a second run of %s applied %v", e.name, applied)
	}
	if c == repeated && !slices.Equal(before.posts, after.posts) {
		o.t.Errorf("rule 5: a second run of %s turned %v into %v", e.name, before.posts, after.posts)
	}
	o.used[e] = o.used[e] || len(applied) > 0
	o.checkNothingSaidTwice()
	return fmt.Sprintf("job %d exits %d, applied %v", result.ID, result.Code, applied)
}

func (o *oracle) checkReviewed(e *event, stack string, applied things) {
	plans := e.seen
	if e.pipeline.Source == "push" {
		// Merge requests that land together add up.
		plans = []things{{}}
		for _, r := range o.requests {
			for _, sum := range plans {
				if own := r.planAtMerge.in(stack); len(own) > 0 {
					maps.Copy(own, sum)
					plans = append(plans, own)
				}
			}
		}
	}
	if !slices.ContainsFunc(plans, func(plan things) bool { return maps.Equal(plan.in(stack), applied) }) {
		o.t.Errorf("rule 1: %s applied %v, and the plans that count were %v", e.name, applied, plans)
	}
	if r := e.request; r != nil && r.open() && (r.Info().Head != e.head || o.approvals > 0 && !r.approved) {
		o.t.Errorf("rule 1: %s applied code that was pushed since, or not approved", e.name)
	}
}

func (o *oracle) checkNothingUndone(e *event, stack string, got things) {
	code := o.tip
	for _, r := range o.requests {
		switch {
		case !r.open():
		case r == e.request:
			code, r.holds = code.with(r.edits), append(r.holds, stack)
		case slices.Contains(r.holds, stack):
			o.t.Errorf("rule 3: %s changed %s, which %s applied before its merge", e.name, stack, r)
		}
	}
	if !maps.Equal(got, code.in(stack)) {
		o.t.Errorf("rule 3: %s left %v, and the newest code says %v", e.name, got, code.in(stack))
	}
}

// checkStateKept wants each object that the job made in the cloud to be a new one in the state.
func (o *oracle) checkStateKept(before, after view) {
	fresh := before.ids.editsTo(after.ids)
	maps.DeleteFunc(fresh, func(_, id string) bool { return id == "" })
	made := slices.Sorted(slices.Values(after.created[len(before.created):]))
	wantList(o.t, "rule 3: new in the state", slices.Sorted(maps.Keys(fresh)), made...)
}

func (o *oracle) checkNothingForgotten() {
	for name, r := range o.owed {
		refused := func(answer string) bool {
			return strings.Contains(answer, "`"+stackOf(name)+"`") && regexp.MustCompile(`(?i)not applied|failed`).MatchString(answer)
		}
		if !slices.ContainsFunc(r.Answers()[r.answersAtMerge:], refused) {
			o.t.Errorf("rule 3: %s of %s is merged and not applied, and nothing there says so", name, r)
		}
	}
}

func (o *oracle) checkNothingSaidTwice() {
	for _, thread := range o.s.Threads() {
		answers := thread.Answers()
		if len(thread.Plans()) > 1 || len(slices.Compact(slices.Sorted(slices.Values(answers)))) < len(answers) {
			o.t.Errorf("rule 5: %s has two plan comments, or one answer twice", thread)
		}
	}
	if issues := o.s.GitLab.Issues(); len(issues) > 2 {
		o.t.Errorf("rule 5: two stacks have %d issues", len(issues))
	}
}
