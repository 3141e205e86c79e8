package sim

import (
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

const toldOnce = "Each result is told once"

// news is an apply that a thread must hear of.
type news struct {
	thread gitlabtest.Thread
	of     *attempt
}

// answersTo leaves out the notes about a job that failed before it began, since a retry still handles the command,
// and the plan that a pipeline adds.
func (o *oracle) answersTo(c *command) []post {
	return slices.DeleteFunc(slices.Clone(o.posts[c.note.Thread]), func(p post) bool {
		return p.discussion != c.note.Discussion || strings.Contains(p.text, "The job stopped with an error") || strings.Contains(p.title, " Plan for ")
	})
}

var ofOneJob = regexp.MustCompile(`\(http[^)]*\)|locked by .*`)

func (o *oracle) checkTold(a *attempt) {
	for _, p := range a.posts {
		if p.edited {
			continue
		}
		if a.repeated {
			o.fail(a, "Every job can be run twice", "a second run of %s posted on %s", a.name, reference(p.thread))
		}
		var earlier []post
		for _, other := range o.posts[p.thread] {
			if other.environment == p.environment && other.id < p.id {
				earlier = append(earlier, other)
			}
		}
		answers := o.isAnswer(p)
		isPlan := func(p post) bool { return strings.Contains(p.title, " Plan for ") && !o.isAnswer(p) }
		switch {
		// GitLab has no conditional post, so of two plan jobs in one moment both may.
		case isPlan(p) && a.sound() && slices.ContainsFunc(earlier, isPlan):
			o.fail(a, toldOnce, "%s has two plan comments", reference(p.thread))
		case !answers && !p.thread.Issue && !isPlan(p) && len(earlier) > 0 && o.repeats(p, earlier[len(earlier)-1]):
			o.fail(a, toldOnce, "%s has %q twice in a row", reference(p.thread), p.title)
		case strings.Contains(p.title, " Applied to") && slices.ContainsFunc(earlier, func(e post) bool { return e.jobURL == p.jobURL && e.title == p.title && !answers && !o.isAnswer(e) }):
			o.fail(a, toldOnce, "%s has heard twice what %s applied", reference(p.thread), p.jobURL)
		case p.jobURL == a.URL && strings.Contains(p.title, "pplied to") && !strings.Contains(p.title, "Not applied") && !strings.Contains(p.title, "Waiting") && len(a.applied) == 0:
			o.fail(a, "Results are true", "%s changed nothing, and says %q", a.name, p.title)
		case p.jobURL == a.URL && a.Code > 0 && a.sound() && a.landing != nil && a.landing.request != nil && p.thread == a.landing.request.thread && a.Code != 3 && !saysWrong(p.text):
			o.fail(a, trueExit, "%s is red, and says %q", a.name, p.title)
		}
	}
	var titles []string
	for _, issue := range o.GitLab.Issues() {
		if slices.Contains(titles, issue.Title) {
			o.fail(a, toldOnce, "there are two issues %q", issue.Title)
		}
		titles = append(titles, issue.Title)
	}
}

// repeats reports whether a post says again what the one before it said of the same code, with no new try in between.
func (o *oracle) repeats(p, before post) bool {
	tried := strings.Contains(p.title, "❌") || strings.Contains(p.title, "✅ Applied") || strings.Contains(p.title, " still fail")
	return !tried && before.at > o.tip().at && ofOneJob.ReplaceAllString(before.text, "") == ofOneJob.ReplaceAllString(p.text, "")
}

func (o *oracle) isAnswer(p post) bool {
	return slices.ContainsFunc(o.commands, func(c *command) bool { return c.note.Discussion == p.discussion })
}

func (o *oracle) checkEnd() {
	const rule = "The bot's advice reaches the end"
	for _, environment := range o.environments {
		v := o.look(environment)
		for _, c := range o.tip().sortedStacks() {
			if plan := o.freshPlan(environment, c, v); plan == nil || len(plan) > 0 {
				o.fail(nil, rule, "%s in %s still lacks %v", c.dir, environment, plan)
			}
		}
		for _, issue := range o.openIssues(environment) {
			// Where people chose to build a moved stack a second time, two states claim the same objects.
			if _, dir, _ := strings.Cut(issue.Title, ": "); dir == "" || o.tip().files[dir+"/main.tf"] != "" || o.tip().files.stacks()[stackOf(dir)] == nil {
				o.fail(nil, rule, "%q is still open", issue.Title)
			}
		}
	}
	for _, n := range o.owedNews {
		if !slices.ContainsFunc(o.posts[n.thread], func(p post) bool { return strings.Contains(p.text, n.of.URL+")") }) {
			o.fail(n.of, toldOnce, "%s never heard that %s applied %v", reference(n.thread), n.of.name, n.of.applied)
		}
	}
}
