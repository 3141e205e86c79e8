package sim

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// tree is code that a job may have worked on: a commit of the branch, perhaps with an open merge request merged in.
type tree struct {
	base    *landing
	files   Files
	open    *request
	command *command
}

// commandsOf returns those that a job may have handled.
func (o *oracle) commandsOf(a *attempt) []*command {
	if a.command != nil || a.Command != "command" {
		return slices.DeleteFunc([]*command{a.command}, func(c *command) bool { return c == nil })
	}
	return slices.DeleteFunc(slices.Clone(o.commands), func(c *command) bool {
		return c.environment != a.Environment || a.at.Sub(c.note.CreatedAt) > 24*time.Hour
	})
}

// treesOf returns all that a job had the right to apply.
func (o *oracle) treesOf(a *attempt) (trees []tree) {
	if a.Command == "apply" {
		if slices.ContainsFunc(a.moments, func(m moment) bool { return o.GitLab.IsAncestor(a.landing.commit, m.tip.commit) }) {
			trees = append(trees, tree{base: a.landing, files: a.landing.files})
		}
		return trees
	}
	for _, c := range o.commandsOf(a) {
		for _, m := range a.moments {
			switch head, open := m.heads[c.request]; {
			case !c.says("/apply") || c.note.Author != o.Maintainer:
			case open && head == c.head && (m.approved[c.request] || o.rules(a.Environment).Apply.Approvals == 0):
				for _, other := range a.moments {
					if files := o.world.Files(other.tip.commit, head); files != nil {
						trees = append(trees, tree{base: other.tip, files: files, open: c.request, command: c})
					}
				}
			case !open && (c.request == nil || c.request.landing != nil):
				trees = append(trees, tree{base: m.tip, files: m.tip.files, command: c})
			}
		}
	}
	return trees
}

// checkApplied wants a right for all that a job did to a stack.
func (o *oracle) checkApplied(a *attempt, stack string) {
	s, applied := o.standing(a.Environment, stack), a.applied.in(stack)
	rule, why := "Nothing is applied unasked", "nothing gave it the right"
	for _, t := range o.treesOf(a) {
		c := t.files.stacks()[stack]
		if c == nil {
			continue
		}
		rest := o.freshPlan(a.Environment, c, a.seen)
		whole := len(rest) == 0
		if len(applied.without(valuesOf(c.wants(a.Environment, a.seen.state), applied))) > 0 || !whole && a.sound() && !s.refused {
			rule, why = "A job applies its own tree", "the code asks for "+c.things.String()
		} else if rule, why = o.objection(a, t, c, whole); rule == "" {
			o.noteApplied(a, t, c, whole)
			return
		}
	}
	o.fail(a, rule, "%s applied %v, but %s", a.name, applied, why)
}

// valuesOf returns the wanted value, or "", of each name in a plan.
func valuesOf(wanted, plan Things) Things {
	values := Things{}
	for name := range plan {
		values[name] = wanted[name]
	}
	return values
}

// objection names the rule that forbade applying a tree's stack, if any.
func (o *oracle) objection(a *attempt, t tree, c *code, whole bool) (rule, why string) {
	s, rules, applied := o.standing(a.Environment, c.name), o.rules(a.Environment), a.applied.in(c.name)
	twice := slices.ContainsFunc(a.builtTwice, func(name string) bool { return stackOf(name) == c.name })
	switch {
	case a.frozen:
		return "A freeze stops every apply", "it ran in one"
	case a.repeated || t.command != nil && t.command.used[c.name]:
		return "Every job can be run twice", "that was a second run"
	case s.applied != "" && s.applied != t.base.commit && o.GitLab.IsAncestor(t.base.commit, s.applied) && o.GitLab.IsAncestor(s.applied, a.moments[0].tip.commit) && o.GitLab.IsAncestor(s.applied, o.tip().commit):
		return "An older commit never undoes a newer one", "a newer one had been applied"
	case s.holder != nil && s.holder != t.open && o.holds(s.holder, t.base):
		return "A hold keeps others out", s.holder.String() + " was applied before its merge"
	// A person may choose to build from a state that is empty, if no job has lost what it made.
	case twice && (t.command == nil && !s.givenUp || s.lost):
		return "Nothing is built twice", "the cloud had some of it"
	case rules.Guardrails.MaxDestroy != nil && o.destroys(a, c, applied) && (t.command == nil || !t.command.says("--allow-destroy")):
		return "Guardrails hold", "it may destroy nothing"
	case t.command == nil && !o.asked(a.Environment, t.base, c.name):
		return "Nothing is applied unasked", "the environment applies on " + rules.Apply.When
	case t.command == nil && !s.troubled && !s.refused && len(o.undoes(a, c, applied)) > 0:
		return "A merge undoes no outside change", "someone had deleted that"
	case t.command == nil && slices.ContainsFunc(a.delivered, func(d delivery) bool {
		return d.stack == c.name && o.concerns(a.Environment, d.landing) && !o.approved(a.Environment, d.landing)
	}):
		return "Approvals govern every apply", "a merge in it has none"
	case rules.After != "" && !o.promoted(t, c, applied):
		return "Staging comes first", "staging has not had it"
	case !o.reviewed(a, t, c, whole):
		return "What is applied is the review that stood", "no plan that counts showed that"
	}
	return "", ""
}

// undoes returns the objects that a plan would bring back, though their state has them.
func (o *oracle) undoes(a *attempt, c *code, plan Things) Things {
	state := a.before.states[c.key(a.Environment)]
	return plan.objects().where(func(name string) bool {
		return plan[name] != "" && state[name] != "" && a.before.cloud[name] != state[name]
	})
}

func (o *oracle) approved(environment string, l *landing) bool {
	return o.rules(environment).Apply.Approvals == 0 || l.request != nil && l.request.approved
}

// holds reports whether a merge request that was applied early still keeps a commit's job out.
func (o *oracle) holds(r *request, l *landing) bool {
	if r.landing == nil {
		return slices.Contains(o.open(), r)
	}
	return !o.GitLab.IsAncestor(r.landing.commit, l.commit) && o.GitLab.IsAncestor(r.landing.commit, o.tip().commit)
}

func (o *oracle) destroys(a *attempt, c *code, plan Things) bool {
	before := refreshed(a.before.states[c.key(a.Environment)], a.before.cloud)
	return len(plan.objects().where(func(name string) bool { return before[name] != "" })) > 0
}

// unsettled returns the changes up to a commit that no job has surely seen in place for a stack, oldest first.
func (o *oracle) unsettled(environment, stack string, upTo *landing) []*landing {
	settled := o.standing(environment, stack).settled
	return slices.DeleteFunc(slices.Clone(o.landings), func(l *landing) bool {
		return !o.GitLab.IsAncestor(l.commit, upTo.commit) || o.GitLab.IsAncestor(l.commit, settled)
	})
}

func (o *oracle) asked(environment string, l *landing, stack string) bool {
	if when := o.rules(environment).Apply.When; when != "message" {
		return when == "merge"
	}
	return slices.ContainsFunc(o.unsettled(environment, stack, l), func(l *landing) bool { return l.asks || l.request != nil && l.request.asks })
}

// promoted reports whether staging has had each value that a merge since production's adoption brought, or a later commit.
func (o *oracle) promoted(t tree, c *code, applied Things) bool {
	first := o.standing(staging, c.name)
	for name, value := range applied {
		brings := func(l *landing) bool {
			return l.own.has(name, value) && o.concerns(production, l) && o.concerns(staging, l) && !o.GitLab.IsAncestor(l.commit, first.offered)
		}
		unmerged := t.open != nil && thingsOf(t.base.files)[name] != value && name != linkOf(c.name) && value != "" && !slices.Contains(first.mayHold, t.open)
		if !first.had[name+"="+value] && (unmerged || slices.ContainsFunc(o.unsettled(production, c.name, t.base), brings)) && o.look(staging).things()[name] != value {
			return false
		}
	}
	return true
}

// concerns reports whether the bot can know that a change is not just the project's past.
func (o *oracle) concerns(environment string, l *landing) bool {
	adopted := o.adopted[environment]
	return adopted != 0 && adopted < l.at || slices.ContainsFunc(l.reviews, func(s sighting) bool { return s.environment == environment }) && !o.commandCameFirst[environment]
}

func (o *oracle) reviewed(a *attempt, t tree, c *code, whole bool) bool {
	s, applied := o.standing(a.Environment, c.name), a.applied.in(c.name)
	// Of a plan, only what a job has applied since may be left out, and what a later merge has taken back.
	exactly := func(shown sighting) bool {
		missing := shown.plan.without(applied).where(func(name string) bool {
			takenBack := t.command == nil && name != linkOf(c.name) && c.things[name] != shown.plan[name]
			return !takenBack && (s.changedAt[name] < shown.began || s.byHand[name])
		})
		return !whole || len(missing) == 0
	}
	if t.command != nil {
		stood := slices.DeleteFunc(slices.Clone(t.command.stood), func(s sighting) bool { return t.open != nil && !strings.HasPrefix(t.command.head, s.commit) })
		return t.command.covers(c.dir) && slices.ContainsFunc(standingPlans(stood, a.Environment, c.name), func(shown sighting) bool {
			return len(applied.without(shown.plan)) == 0 && exactly(shown)
		})
	}
	// Merges that land together add up.
	rest, anyExact := maps.Clone(applied), false
	merges := o.unsettled(a.Environment, c.name, t.base)
	if s.rewritten {
		merges = o.landings
	}
	for _, l := range merges {
		for _, shown := range standingPlans(l.reviews, a.Environment, c.name) {
			rest, anyExact = rest.without(shown.plan), anyExact || exactly(shown) && len(applied.without(shown.plan)) < len(applied)
		}
	}
	return len(rest) == 0 && anyExact
}

func (o *oracle) noteApplied(a *attempt, t tree, c *code, whole bool) {
	s := o.standing(a.Environment, c.name)
	if s.lastChanges = a.applied.in(c.name).where(func(name string) bool { return t.base.own.has(name, a.applied[name]) }); t.command != nil {
		t.command.used[c.name], s.givenUp = true, s.givenUp || len(a.before.states[c.key(a.Environment)]) == 0
	}
	if s.applied, s.holder, s.lost = t.base.commit, t.open, len(a.Repairs) > 0; !s.lost {
		if lacking := a.applied.in(c.name).without(valuesOf(a.seen.states[c.key(a.Environment)], a.applied)); len(lacking) > 0 {
			o.fail(a, "State is never lost", "%s made %v, and the state lacks it", a.name, lacking)
		}
	}
	for _, l := range o.unsettled(a.Environment, c.name, t.base) {
		if own := l.own.in(c.name); whole && a.Code >= 0 && l.request != nil && slices.Contains(a.delivered, delivery{l, c.name}) && o.concerns(a.Environment, l) && !s.rewritten {
			o.owedNews = append(o.owedNews, news{l.request.thread, a})
			if a.sound() && maps.Equal(own, a.applied.in(c.name)) {
				o.appliedAlone[l][a.Environment+c.name] = a.began
			}
		}
	}
	if whole {
		o.forgiveStack(a.Environment, c.name, t.base)
	}
	if whole && a.sound() {
		o.settle(s, t)
	}
}

func (o *oracle) settle(s *standing, t tree) {
	if s.settled, s.troubled, s.rewritten, s.mayHold = t.base.commit, false, false, nil; t.open != nil {
		s.mayHold = []*request{t.open}
	}
}

// noteTrouble keeps what a job may have left behind that the oracle cannot see.
func (o *oracle) noteTrouble(a *attempt) {
	if a.Command == "command" && o.adopted[a.Environment] == 0 {
		o.commandCameFirst[a.Environment] = true
	}
	for stack := range strings.SplitSeq("abcde", "") {
		s := o.standing(a.Environment, stack)
		s.troubled = s.troubled || a.Hit && a.Fault.Harm != Overlap || s.refused && strings.Contains(a.Log, "❌")
		offered := o.tip()
		if a.landing != nil {
			offered = a.landing
		}
		if !o.GitLab.IsAncestor(offered.commit, s.offered) {
			s.offered = offered.commit
		}
		for _, c := range o.commandsOf(a) {
			if _, open := a.moments[0].heads[c.request]; open && c.says("/apply") && !slices.Contains(s.mayHold, c.request) {
				s.mayHold = append(s.mayHold, c.request)
			} else if c.says("/release") && c.request == s.holder && c.note.Author == o.Maintainer {
				s.holder = nil
			}
		}
	}
}
