package sim

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const workGetsDone, trueExit = "Work gets done", "Exit codes are true"

func saysUndone(text string) bool { return saysWrong(text) || strings.Contains(text, "⏸️") }

func saysWrong(text string) bool {
	return strings.Contains(text, "⛔") || strings.Contains(text, "### ❌") || strings.Contains(text, "Partly applied") || strings.Contains(text, "This job is red")
}

// explains reports whether a text gives the reason for an exit code that is not 0.
func explains(text string, code int) bool {
	return code == 3 && strings.Contains(text, "⏸️") || code == 1 && saysWrong(text)
}

func (o *oracle) checkApplyJob(a *attempt) {
	onBranch := slices.ContainsFunc(o.branch, func(l *landing) bool { return l.commit == a.landing.commit })
	if !onBranch || a.Code < 0 {
		return
	}
	if a.Code == 0 {
		o.checkGreen(a)
	}
	if !a.sound() {
		return
	}
	if o.adopted[a.Environment] == 0 {
		o.adopted[a.Environment] = o.tick()
	}
	reportsAnother := slices.ContainsFunc(a.landing.sortedStacks(), func(c *code) bool { return o.standing(a.Environment, c.name).troubled })
	leavesOrphans := a.landing.forced && strings.Contains(a.Log, "off the branch, and its resources still exist")
	if a.Code != 0 && !explains(a.Log, a.Code) && !reportsAnother && !leavesOrphans {
		o.fail(a, trueExit, "%s exits %d, and shows no reason for that", a.name, a.Code)
	}
	t := tree{base: a.landing, files: a.landing.files}
	for _, c := range a.landing.sortedStacks() {
		s := o.standing(a.Environment, c.name)
		if o.superseded(a, c) {
			continue
		}
		o.checkNothingForgotten(a, c)
		if plan := o.freshPlan(a.Environment, c, a.seen); len(plan) > 0 && o.mergesShow(a, c, plan) && !o.inTheWay(a, t, c, plan) {
			o.fail(a, workGetsDone, "%s left %v, which was reviewed", a.name, plan)
		} else if plan != nil && len(plan) == 0 && a.Code == 0 && !saysUndone(a.Log) && !strings.Contains(a.Log, "No merge since") && !o.GitLab.IsAncestor(t.base.commit, s.settled) && len(s.mayHold) == 0 {
			o.settle(s, t)
		}
	}
}

// superseded reports whether the job leaves a stack to a later commit, of which a job has run.
func (o *oracle) superseded(a *attempt, c *code) bool {
	offered := o.standing(a.Environment, c.name).offered
	return offered != a.landing.commit && o.GitLab.IsAncestor(a.landing.commit, offered)
}

func (o *oracle) unasked(a *attempt, c *code) bool {
	changes := slices.DeleteFunc(o.unsettled(a.Environment, c.name, a.landing), func(l *landing) bool { return !l.touches[c.name] && !l.asks })
	return o.rules(a.Environment).Apply.When == "message" && (len(changes) == 0 || !changes[len(changes)-1].asks)
}

// stillOwed returns those of a merge's changes to a stack that the code still asks for, and that were never in place.
func (o *oracle) stillOwed(a *attempt, l *landing, c *code) Things {
	plan := o.freshPlan(a.Environment, c, a.seen)
	return l.owed[a.Environment].in(c.name).where(func(name string) bool {
		return l.own.has(name, c.things[name]) && !c.Destroy && (plan == nil || plan.has(name, l.own[name]))
	})
}

// checkGreen wants a green job's own change in place, unless it waits by design.
func (o *oracle) checkGreen(a *attempt) {
	for _, c := range a.landing.sortedStacks() {
		waits := o.rules(a.Environment).Apply.When == "command" || o.unasked(a, c) || o.superseded(a, c)
		owed, s := o.stillOwed(a, a.landing, c), o.standing(a.Environment, c.name)
		if a.landing.forced && s.applied != "" && !o.GitLab.IsAncestor(s.applied, a.landing.commit) && a.landing.commit == o.tip().commit {
			owed = s.lastChanges.where(func(name string) bool {
				return !s.byHand[name] && name != linkOf(c.name) && c.things[name] != s.lastChanges[name]
			})
		}
		if len(owed) > 0 && !waits {
			o.fail(a, trueExit, "%s is green, and has not applied %v", a.name, owed)
		}
	}
}

func (o *oracle) checkNothingForgotten(a *attempt, c *code) {
	for _, l := range o.branch[1:] {
		owed := o.stillOwed(a, l, c)
		if len(owed) == 0 || l.request == nil || !o.concerns(a.Environment, l) || o.unasked(a, c) || !o.GitLab.IsAncestor(l.commit, a.landing.commit) || o.standing(a.Environment, c.name).rewritten {
			continue
		}
		saysSo := func(p post) bool { return p.environment == a.Environment && p.at > l.at && saysUndone(p.text) }
		if !slices.ContainsFunc(o.posts[l.request.thread], saysSo) {
			o.fail(a, "A merged change is never forgotten", "%v of %s is not applied, and nothing there says so", owed, l.request)
		}
	}
}

// isCurrent reports whether nothing that a plan changes has changed since its job began.
func (o *oracle) isCurrent(shown sighting, names Things) bool {
	s := o.standing(shown.environment, shown.stack)
	return shown.usable && len(names.where(func(name string) bool { return s.changedAt[name] > shown.began })) == 0
}

// mergesShow reports whether the unapplied merges' reviews show just this plan: the newest one alone, or
// each its own part, beside the parts of merges that came before it.
func (o *oracle) mergesShow(a *attempt, c *code, plan Things) bool {
	merges := slices.DeleteFunc(o.unsettled(a.Environment, c.name, a.landing), func(l *landing) bool { return !l.touches[c.name] })
	if len(merges) == 0 || o.standing(a.Environment, c.name).rewritten || o.rules(a.Environment).Apply.When == "command" || o.unasked(a, c) {
		return false
	}
	if last := merges[len(merges)-1]; slices.Contains(o.standing(a.Environment, c.name).mayHold, last.request) && strings.Contains(a.Log, "was applied before its merge") && len(o.stillOwed(a, last, c)) == 0 {
		return false // what differs since is drift
	}
	sum, addsUp, newestShowsAll := Things{}, true, false
	for _, l := range merges {
		if l.request == nil || l.revives || !o.concerns(a.Environment, l) {
			return false
		}
		shown := standingPlans(l.reviews, a.Environment, c.name)
		if newestShowsAll = len(shown) == 1 && maps.Equal(shown[0].plan, plan) && o.isCurrent(shown[0], plan); len(shown) != 1 {
			addsUp = false
			continue
		}
		own := l.own.in(c.name)
		others := shown[0].plan.without(own)
		for _, earlier := range o.landings {
			if theirs := earlier.own.in(c.name); earlier.at < l.at && earlier.request != nil && len(theirs.without(others)) == 0 && (slices.Contains(merges, earlier) || o.appliedAlone[earlier][a.Environment+c.name] > shown[0].began) {
				others = others.without(theirs)
			}
		}
		disjoint := len(own.where(func(name string) bool { _, twice := sum[name]; return twice })) == 0
		addsUp = addsUp && disjoint && len(others) == 0 && len(own.without(shown[0].plan)) == 0 && o.isCurrent(shown[0], own)
		maps.Copy(sum, own)
	}
	return newestShowsAll || addsUp && maps.Equal(sum, plan)
}

// inTheWay reports whether anything may rightly have kept a job from applying a reviewed plan.
func (o *oracle) inTheWay(a *attempt, t tree, c *code, plan Things) bool {
	s, rules := o.standing(a.Environment, c.name), o.rules(a.Environment)
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(a.Log, word) })
	}
	switch {
	case a.frozen, s.refused && says("❌"), s.troubled && says("/force-unlock", "stopped halfway"):
	case says("holds this stack") && slices.ContainsFunc(s.mayHold, func(r *request) bool { return r != t.open && o.holds(r, t.base) }):
	case rules.Guardrails.MaxDestroy != nil && o.destroys(a, c, plan) && (t.command == nil || !t.command.says("--allow-destroy")):
	case rules.After != "" && says("comes after") && o.stagingLags(t, c):
	case t.command == nil && says("undoes what was changed outside") && len(o.undoes(a, c, plan)) > 0:
	case t.command == nil && says("approval needed") && slices.ContainsFunc(o.unsettled(a.Environment, c.name, t.base), func(l *landing) bool { return !o.approved(a.Environment, l) }):
	case c.upstream != "" && says("t depends on `"+c.upstream+"`") && o.lags(a.Environment, t, t.files.stacks()[c.upstream]):
	case len(a.before.states[c.key(a.Environment)].objects()) == 0 && says("its state is empty", "starts from no state") && o.mayBeElsewhere(a, t, c):
	default:
		return false
	}
	return true
}

// lags reports whether a stack may lack some of a tree's code.
func (o *oracle) lags(environment string, t tree, c *code) bool {
	s, plan := o.standing(environment, c.name), o.freshPlan(environment, c, o.look(environment))
	touched := slices.ContainsFunc(o.unsettled(environment, c.name, t.base), func(l *landing) bool { return l.touches[c.name] })
	return plan == nil || len(plan) > 0 || touched || s.troubled || s.rewritten || len(s.mayHold) > 0 || c.upstream != "" && o.lags(environment, t, t.files.stacks()[c.upstream])
}

func (o *oracle) stagingLags(t tree, c *code) bool {
	s := o.standing(staging, c.name)
	touched := slices.ContainsFunc(o.unsettled(staging, c.name, t.base), func(l *landing) bool { return l.touches[c.name] })
	// With one commit and no ledger, nothing says that the past was applied.
	return touched || len(o.branch) == 1 || s.rewritten || o.standing(production, c.name).rewritten || t.open != nil
}

// mayBeElsewhere reports whether an empty state can mean that the stack's objects are in another, or in none.
func (o *oracle) mayBeElsewhere(a *attempt, t tree, c *code) bool {
	s := o.standing(a.Environment, c.name)
	orphans := slices.ContainsFunc(o.unsettled(a.Environment, c.name, t.base), func(l *landing) bool { return l.orphans })
	return orphans || len(a.before.cloud.in(c.name)) > 0 || s.troubled || slices.Contains(slices.Collect(maps.Values(s.byHand)), true)
}

func (o *oracle) checkCommandJob(a *attempt) {
	c := a.command
	first := c != nil && !c.handled
	for _, c := range o.commandsOf(a) {
		if c.handled = true; !a.sound() {
			c.spoiled++
		}
	}
	if c == nil || !a.sound() {
		return
	}
	answers := o.answersTo(c)
	// A job that met a fault may have left a part of the answer for another to post.
	if len(answers) == 0 || len(answers) > 1+c.spoiled {
		o.fail(a, toldOnce, "%s has %d answers", a.name, len(answers))
		return
	}
	last := answers[len(answers)-1]
	if a.Code == 0 && saysUndone(last.text) && c.says("/apply") || a.Code != 0 && !explains(last.text, a.Code) && first {
		o.fail(a, trueExit, "%s exits %d, and its answer is %q", a.name, a.Code, last.title)
	}
	for _, t := range o.treesOf(a) {
		for _, name := range sorted(t.files.stacks()) {
			code := t.files.stacks()[name]
			plan := o.freshPlan(a.Environment, code, a.seen)
			switch {
			case len(plan) == 0 || !o.commandShows(a, t, code, plan):
			case first && !o.inTheWay(a, t, code, plan):
				o.fail(a, workGetsDone, "%s left %v, which stood there", a.name, plan)
			case a.Code == 0:
				o.fail(a, trueExit, "%s is green, and has not applied %v", a.name, plan)
			}
		}
	}
}

// commandShows reports whether a command asks for just this plan.
func (o *oracle) commandShows(a *attempt, t tree, c *code, plan Things) bool {
	order := t.command
	stood, stands := standingPlans(order.stood, a.Environment, c.name), standingPlans(o.shown[order.note.Thread], a.Environment, c.name)
	if len(stood) != 1 || !maps.Equal(stood[0].plan, plan) || !o.isCurrent(stood[0], plan) || !order.covers(c.dir) || a.at.Sub(order.note.CreatedAt) > 24*time.Hour {
		return false
	}
	for _, p := range o.posts[order.note.Thread] {
		if p.environment == a.Environment && p.at > stood[0].began && p.discussion != order.note.Discussion {
			return false // it may show another plan, or an empty one
		}
	}
	switch {
	case len(stands) == 0, strings.Contains(a.Log, "cannot be given for") && order.says("-d") && !order.says(c.dir):
		return false
	case t.open != nil:
		return strings.HasPrefix(order.head, stood[0].commit) && !maps.Equal(folder(t.files, c.dir), folder(t.base.files, c.dir))
	case order.request != nil:
		return len(o.stillOwed(a, order.request.landing, c)) > 0 && slices.Contains(o.branch, order.request.landing) && o.concerns(a.Environment, order.request.landing) && !o.standing(a.Environment, c.name).rewritten
	}
	return strings.HasSuffix(o.GitLab.Issues()[order.note.Thread.IID-1].Title, ": "+c.dir) && o.GitLab.Issues()[order.note.Thread.IID-1].State == "opened"
}

// checkPlanJob wants the comment to show what the merge would do.
func (o *oracle) checkPlanJob(a *attempt) {
	head, open := a.moments[0].heads[a.request]
	if !a.sound() || !open || head != a.Pipeline.SHA {
		return
	}
	i := slices.IndexFunc(a.posts, func(p post) bool { return p.thread == a.request.thread })
	if stopped := i >= 0 && (strings.Contains(a.posts[i].title, "⛔") || strings.Contains(a.posts[i].title, "❌")); stopped != (a.Code != 0) {
		o.fail(a, trueExit, "%s exits %d", a.name, a.Code)
	}
	files := o.world.Files(o.tip().commit, head)
	if files == nil {
		return
	}
	for name, c := range files.stacks() {
		plan, shown := o.freshPlan(a.Environment, c, a.seen), Things{}
		if i >= 0 {
			shown = planIn(a.posts[i].text).in(name)
		}
		// The answer to a /plan of some stacks shows only those, and is not given twice.
		leftOut := a.Pipeline.User == o.Bot && slices.ContainsFunc(o.commands, func(order *command) bool {
			return order.request == a.request && order.says("-d") && (i < 0 || order.note.Discussion == a.posts[i].discussion && !order.covers(c.dir))
		})
		if !maps.Equal(folder(files, c.dir), folder(o.tip().files, c.dir)) && !maps.Equal(plan, shown) && !leftOut {
			o.fail(a, "A plan shows what the merge would do", "%s shows %v, and not %v", a.name, shown, plan)
		}
	}
}

// checkDriftJob wants an open issue for each stack that differs from the code, and for no other.
func (o *oracle) checkDriftJob(a *attempt) {
	if !a.sound() || a.overtakes {
		return
	}
	var titles []string
	for _, issue := range o.openIssues(a.Environment) {
		titles = append(titles, issue.Title)
	}
	failing := slices.Contains(titles, "Drift checks fail in "+a.Environment)
	if a.Code == 0 && len(titles) > 0 && !strings.Contains(a.Log, "was not judged") || a.Code != 0 && len(titles) == 0 || a.Code == 1 != failing {
		o.fail(a, trueExit, "%s exits %d, and the open issues are %q", a.name, a.Code, titles)
	}
	for _, c := range o.tip().sortedStacks() {
		s, plan := o.standing(a.Environment, c.name), o.freshPlan(a.Environment, c, a.seen)
		held := slices.ContainsFunc(s.mayHold, func(r *request) bool { return r.landing == nil && o.holds(r, o.tip()) })
		unknown := failing && (plan == nil || len(a.seen.states[c.key(a.Environment)].objects()) == 0)
		reported := slices.ContainsFunc(titles, func(title string) bool { return strings.HasSuffix(title, " in "+a.Environment+": "+c.dir) })
		if reported != (len(plan) > 0) && !unknown && !held && !s.troubled {
			o.fail(a, "Drift is reported", "%s would change %v, and the open issues are %q", c.dir, plan, titles)
		}
	}
}
