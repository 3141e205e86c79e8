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

// oracle knows what people did, and sees what they can: the cloud, the states, the logs, and the visible
// text of comments and issues. It reads neither the ledger nor a marker.
type oracle struct {
	Outcome
	Project
	world        World
	environments []string
	// now orders events.
	now int

	// branch holds those of the landings that no force push has dropped.
	branch, landings []*landing
	owedNews         []news
	appliedAlone     map[*landing]map[string]int
	commandCameFirst map[string]bool
	mergedByBot      []*landing
	requests         []*request
	commands         []*command
	standings        map[[2]string]*standing
	// adopted holds when an environment's first sound apply job ran. Until then, a merge that the bot never
	// wrote on cannot be told from the project's past, which only a drift check covers.
	adopted map[string]int
	reader
}

func newOracle(w World) *oracle {
	return &oracle{
		Outcome: Outcome{Counts: map[string]int{}}, Project: w.Project(), world: w,
		standings: map[[2]string]*standing{}, adopted: map[string]int{}, reader: newReader(),
		appliedAlone: map[*landing]map[string]int{}, commandCameFirst: map[string]bool{},
	}
}

func (o *oracle) tick() int {
	o.now++
	return o.now
}

type request struct {
	thread         gitlabtest.Thread
	changes        Files
	asks, approved bool // approved: by someone else, since the last push
	landing        *landing
	// seen holds the plans that stood when auto-merge was last set.
	seen []sighting
}

func (r *request) String() string { return reference(r.thread) }

func (r *request) touches(name string) bool {
	return slices.ContainsFunc(sorted(r.changes), func(file string) bool { return file == name || path.Dir(file) == name })
}

// onlySeen empties the plans that nobody can have seen before the merge was decided on.
func (r *request) onlySeen(reviews []sighting) []sighting {
	for i, s := range reviews {
		same := func(seen sighting) bool { return seen.environment == s.environment && maps.Equal(seen.plan, s.plan) }
		if !slices.ContainsFunc(r.seen, same) {
			reviews[i].plan = Things{}
		}
	}
	return reviews
}

// landing is a merge or a push.
type landing struct {
	commit                string
	files                 Files
	at                    int
	asks, forced, orphans bool
	// revives is set if it brings back what a force push dropped.
	revives bool
	request *request
	// own are its changes to things, and touches its stacks. reviews holds the plans that stood at the merge.
	own     Things
	touches map[string]bool
	reviews []sighting
	// owed holds, by environment, those of its own changes that have not been in place yet.
	owed map[string]Things
}

func (l *landing) sortedStacks() (all []*code) {
	stacks := l.files.stacks()
	for _, name := range sorted(stacks) {
		all = append(all, stacks[name])
	}
	return all
}

type command struct {
	note              gitlabtest.Note
	environment, head string
	request           *request
	at                int
	// stood holds the plans that the thread showed when it was written. used names the stacks that it has changed.
	stood   []sighting
	used    map[string]bool
	handled bool
	spoiled int
}

func (c *command) says(word string) bool  { return slices.Contains(strings.Fields(c.note.Body), word) }
func (c *command) covers(dir string) bool { return !c.says("-d") || c.says(dir) }

// standing is what has become of one stack in one environment.
type standing struct {
	// applied is the newest commit of the branch whose code a job has put in place, in whole or in part.
	// settled is the newest that a job has surely seen in place.
	// offered is the newest that a job which can apply has run with.
	applied, settled, offered string
	// lastChanges are the edits of the code that the last apply of the branch put in place.
	lastChanges Things
	// holder has surely applied before its merge, and mayHold lists all that may have.
	holder  *request
	mayHold []*request
	// troubled is set from a fault or a failure in a job that could apply, until the stack is settled.
	troubled, rewritten, refused bool
	// lost is set while the state lacks what a job made, and givenUp once a person has had it built anew from no state.
	lost, givenUp bool
	// changedAt and byHand say how each thing last changed, and had holds every name=value that was ever in place.
	changedAt   map[string]int
	byHand, had map[string]bool
}

func (o *oracle) standing(environment, stack string) *standing {
	key := [2]string{environment, stack}
	if o.standings[key] == nil {
		o.standings[key] = &standing{settled: o.branch[0].commit, changedAt: map[string]int{}, byHand: map[string]bool{}, had: map[string]bool{}}
	}
	return o.standings[key]
}

type job struct {
	Job
	name    string
	landing *landing
	request *request
	command *command
}

func (j *job) canApply() bool { return j.Command == "apply" || j.Command == "command" }

// attempt is one run of a job.
type attempt struct {
	job
	Exit
	repeated, frozen, overtakes bool
	began                       int
	at                          time.Time
	// moments holds the project as the job may have seen it. There are several if it was overtaken.
	moments      []moment
	before, seen view
	applied      Things
	builtTwice   []string
	delivered    []delivery
	posts        []post
}

// delivery is a merge whose change to a stack is in place for the first time.
type delivery struct {
	*landing
	stack string
}

type moment struct {
	tip *landing
	// heads and approved are those of the open merge requests.
	heads    map[*request]string
	approved map[*request]bool
}

func (a *attempt) sound() bool { return !a.Hit }

// view is an environment's cloud, and its states by key.
type view struct {
	cloud  Things
	states map[string]Things
}

func (o *oracle) tip() *landing          { return o.branch[len(o.branch)-1] }
func (o *oracle) head(r *request) string { return o.GitLab.MergeRequest(r.thread.IID).Head }
func (o *oracle) rules(name string) environment {
	return o.branch[0].files.settings().Environments[name]
}

func (o *oracle) defaultEnvironment() string { return slices.Min(o.environments) }

func (o *oracle) open() []*request {
	return slices.DeleteFunc(slices.Clone(o.requests), func(r *request) bool { return o.GitLab.MergeRequest(r.thread.IID).State != "opened" })
}

func (o *oracle) look(environment string) view {
	v := view{cloud: o.world.Cloud(environment), states: map[string]Things{}}
	for _, key := range o.world.Keys(environment) {
		v.states[key] = o.world.State(key)
	}
	return v
}

func (v view) state(key string) Things { return v.states[key] }

// things are the objects in the cloud, and the outputs in the states.
func (v view) things() Things {
	all := maps.Clone(v.cloud)
	for _, key := range sorted(v.states) {
		maps.Copy(all, v.states[key].where(isOutput))
	}
	return all
}

// freshPlan is nil for a stack that cannot be planned.
func (o *oracle) freshPlan(environment string, c *code, v view) Things {
	if wanted := c.wants(environment, v.state); wanted != nil {
		return refreshed(v.states[c.key(environment)], v.cloud).planTo(wanted)
	}
	return nil
}

// noteChanges returns what has changed since a view, with the objects that a state has gained.
func (o *oracle) noteChanges(environment string, before view, byBot bool) Things {
	after := o.look(environment)
	changes := before.cloud.planTo(after.cloud)
	for _, key := range slices.Concat(sorted(before.states), sorted(after.states)) {
		for name, value := range before.states[key].planTo(after.states[key]) {
			if value != "" || isOutput(name) || !byBot {
				changes[name] = value
			}
		}
	}
	for name, value := range changes {
		s := o.standing(environment, stackOf(name))
		s.changedAt[name], s.byHand[name], s.had[name+"="+value] = o.tick(), !byBot, true
	}
	o.forgive(environment, after.things())
	return changes
}

func (o *oracle) forgive(environment string, live Things) {
	for _, l := range o.branch[1:] {
		maps.DeleteFunc(l.owed[environment], func(name, value string) bool { return live[name] == value })
	}
}

// landed notes the branch's new commit.
func (o *oracle) landed(r *request, asks bool) *landing {
	previous, commit := o.tip().files, o.GitLab.Tip(branch)
	l := &landing{commit: commit, files: o.world.Files(commit, commit), at: o.tick(), asks: asks, request: r, touches: map[string]bool{}, owed: map[string]Things{}}
	l.own = thingsOf(previous).planTo(thingsOf(l.files))
	for name, c := range l.files.stacks() {
		l.touches[name] = !maps.Equal(folder(previous, c.dir), folder(l.files, c.dir)) || !c.sameSettings(previous.stacks()[name])
	}
	// A stack that is given another state starts anew.
	for name, c := range previous.stacks() {
		if now := l.files.stacks()[name]; now == nil || now.key(staging) != c.key(staging) || now.key(production) != c.key(production) {
			for _, earlier := range o.landings {
				earlier.own = earlier.own.without(earlier.own.in(name))
			}
			if l.touches[name], l.orphans = true, true; now == nil {
				l.own = l.own.without(l.own.in(name))
			}
		}
	}
	// A change that is made again belongs to the later merge.
	for _, earlier := range o.branch[1:] {
		earlier.own = earlier.own.without(l.own)
	}
	o.forgetUnseen(previous, l.files)
	// A branch that began before a force push brings back what that dropped.
	for _, dropped := range o.landings {
		if !slices.Contains(o.branch, dropped) && (o.GitLab.IsAncestor(dropped.commit, commit) || r != nil && o.GitLab.IsAncestor(dropped.commit, o.head(r))) {
			l.own, l.revives = l.own.without(dropped.own), l.revives || !o.GitLab.IsAncestor(dropped.commit, o.tip().commit)
		}
	}
	if r != nil {
		r.landing = l
		l.reviews = slices.DeleteFunc(slices.Clone(o.shown[r.thread]), func(s sighting) bool { return s.fresh || !strings.HasPrefix(o.head(r), s.commit) })
		if o.GitLab.MergeRequest(r.thread.IID).AutoMerge {
			l.reviews = r.onlySeen(l.reviews)
		}
	}
	o.branch, o.landings, o.appliedAlone[l] = append(o.branch, l), append(o.landings, l), map[string]int{}
	for _, name := range o.environments {
		l.owed[name] = l.own.where(func(thing string) bool {
			s := o.standing(name, stackOf(thing))
			return r == nil || !slices.Contains(s.mayHold, r) || !s.had[thing+"="+l.own[thing]]
		})
		o.forgive(name, o.look(name).things())
	}
	return l
}

// forgetUnseen gives up on a stack that is renamed before any job has seen it under its first name.
func (o *oracle) forgetUnseen(previous, files Files) {
	for name, c := range previous.stacks() {
		for _, environment := range o.environments {
			seen := func(l *landing) bool {
				return l.files[c.dir+"/main.tf"] != "" && l.commit == o.standing(environment, name).settled
			}
			if files[c.dir+"/main.tf"] == "" && !slices.ContainsFunc(o.branch, seen) {
				o.forgiveStack(environment, name, o.tip())
			}
		}
	}
}

func (o *oracle) forgiveStack(environment, stack string, upTo *landing) {
	for _, l := range o.landings {
		if o.GitLab.IsAncestor(l.commit, upTo.commit) {
			maps.DeleteFunc(l.owed[environment], func(name, _ string) bool { return stackOf(name) == stack })
		}
	}
}

func (o *oracle) rewritten() {
	for _, environment := range o.environments {
		for stack := range strings.SplitSeq("abcde", "") {
			o.standing(environment, stack).rewritten = true
		}
	}
}

func (o *oracle) commanded(note gitlabtest.Note, environment string) *command {
	c := &command{note: note, environment: environment, at: o.tick(), stood: slices.Clone(o.shown[note.Thread]), used: map[string]bool{}}
	if !note.Thread.Issue {
		c.request = o.requests[note.Thread.IID-1]
		c.head = o.head(c.request)
	}
	o.commands = append(o.commands, c)
	return c
}

func (o *oracle) moment() moment {
	m := moment{tip: o.tip(), heads: map[*request]string{}, approved: map[*request]bool{}}
	for _, r := range o.open() {
		m.heads[r], m.approved[r] = o.head(r), r.approved
	}
	return m
}

func (o *oracle) beginAttempt(j *job, repeated bool) *attempt {
	before := o.look(j.Environment)
	return &attempt{job: *j, repeated: repeated, began: o.tick(), at: o.GitLab.Now(), moments: []moment{o.moment()}, before: before, seen: before, applied: Things{}}
}

// catchUp notes what a job has done since it was last looked at.
func (o *oracle) catchUp(a *attempt) {
	after := o.look(a.Environment)
	for _, l := range o.branch[1:] {
		for name := range l.owed[a.Environment].where(func(name string) bool { return l.own.has(name, after.things()[name]) }) {
			a.delivered = append(a.delivered, delivery{l, stackOf(name)})
		}
	}
	changes := o.noteChanges(a.Environment, a.seen, true)
	for key, state := range after.states {
		for name := range state.objects() {
			if a.seen.states[key][name] == "" && a.seen.cloud[name] != "" && a.applied[name] == "" {
				a.builtTwice = append(a.builtTwice, name)
			}
		}
	}
	maps.Copy(a.applied, changes)
	a.seen, a.posts = after, append(a.posts, o.read(o.Project, a)...)
	for _, r := range o.requests {
		if r.landing == nil && o.GitLab.MergeRequest(r.thread.IID).State == "merged" {
			o.mergedByBot = append(o.mergedByBot, o.landed(r, false))
		}
	}
}

// interrupt lets something else happen in the middle of a job.
func (o *oracle) interrupt(a *attempt, meanwhile func()) {
	o.catchUp(a)
	o.world.Wait(2 * time.Second)
	meanwhile()
	a.seen, a.moments = o.look(a.Environment), append(a.moments, o.moment())
}

// fail keeps the first rule that is broken.
func (o *oracle) fail(a *attempt, rule, format string, args ...any) {
	if o.Broken != "" {
		return
	}
	if o.Broken, o.Evidence = rule+": "+fmt.Sprintf(format, args...), o.transcript(o.Project); a != nil {
		o.Evidence = "--- the job's log\n" + a.Log + o.Evidence
	}
}

// judge holds a job against every rule.
func (o *oracle) judge(a *attempt) {
	for stack := range strings.SplitSeq("abcde", "") {
		if len(a.applied.in(stack)) > 0 {
			o.Counts["stack applied by "+a.Command]++
			o.checkApplied(a, stack)
		}
	}
	o.checkTold(a)
	switch a.Command {
	case "plan":
		o.checkPlanJob(a)
	case "drift":
		o.checkDriftJob(a)
	case "apply":
		o.checkApplyJob(a)
	case "command":
		o.checkCommandJob(a)
	}
	if a.canApply() {
		o.noteTrouble(a)
	}
}
