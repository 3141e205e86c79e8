package sim

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

var (
	unlockAdvice = regexp.MustCompile("`(/force-unlock[^`[]*)`")
	applyAdvice  = regexp.MustCompile("(?:comment|needs|waits for|, or) `(/apply[^`]*)`")
	keyAdvice    = regexp.MustCompile("set the `state_key` of `(\\w+)` to `([^`]+)`")
	orphanAdvice = regexp.MustCompile("No stack uses the state of `(\\w+)` any more.*?\\(key `(?:staging|production)(/[^`]+)`")
)

// followAdvice does what the bot last asked for somewhere, and reports whether there was anything.
func (h *history) followAdvice() bool {
	environment := pick(h, h.environments...)
	threads := slices.DeleteFunc(h.threads(), func(where gitlabtest.Thread) bool {
		return !applyAdvice.MatchString(h.lastWord(where, environment)) && !unlockAdvice.MatchString(h.lastWord(where, environment))
	})
	return len(threads) > 0 && h.follow(pick(h, threads[max(0, len(threads)-3):]...), environment)
}

func (h *history) repair(environment string) {
	before := h.look(environment)
	for _, repair := range h.repairs[environment] {
		repair()
	}
	if len(h.repairs[environment]) > 0 {
		h.did("repair", "a maintainer restores what the states of %s lack", environment)
		h.noteChanges(environment, before, false)
	}
	h.repairs[environment] = nil
}

// follow does what a thread's last word on an environment says, and goes on while the answers say more.
func (h *history) follow(where gitlabtest.Thread, environment string) (followed bool) {
	const patience = 4
	for round := 0; round < patience && h.Broken == ""; round++ {
		text, words := h.lastWord(where, environment), ""
		switch unlock, applies := unlockAdvice.FindStringSubmatch(text), applyAdvice.FindAllStringSubmatch(text, -1); {
		case keyAdvice.MatchString(text) || orphanAdvice.MatchString(text):
			return h.ending && h.mendCode(text, environment)
		case h.ending && environment == production && strings.Contains(text, "Apply it to these stacks there"):
			h.applyToStaging()
			words = applies[0][1]
		case unlock != nil:
			// Someone in a hurry skips the steps for a rescued state, which must then guard the stack.
			if words = unlock[1]; h.ending || !strings.Contains(text, "its state, and kept it") || h.chance(50) {
				h.repair(environment)
			}
		case applies != nil:
			if words = applies[0][1]; strings.Contains(text, "--allow-destroy") && !strings.Contains(words, "--allow-destroy") {
				words += " --allow-destroy"
			}
			if strings.Contains(text, "its state is empty") {
				h.repair(environment)
			}
		default:
			return round > 0
		}
		h.Counts["advice followed"]++
		if h.start(h.comment(where, h.Maintainer, words, environment)); !h.ending && h.chance(40) {
			break
		}
	}
	return true
}

// applyToStaging asks on each merge request that staging may not have had.
func (h *history) applyToStaging() {
	if tip := h.tip(); len(h.branch) == 1 && h.rules(staging).Apply.When == "message" {
		h.tell("push a note that asks for an apply")
		h.world.Commit(h.Maintainer, branch, tip.commit, message("Push", true), Files{"README.md": h.value()})
		h.start(h.applyJobs(tip.commit, h.landed(nil, true))[0])
	}
	for _, c := range h.tip().sortedStacks() {
		for _, l := range h.unsettled(staging, c.name, h.tip()) {
			if l.request != nil && l.touches[c.name] {
				h.start(h.comment(l.request.thread, h.Maintainer, "/apply", staging))
				h.follow(l.request.thread, staging)
			}
		}
	}
}

// mendCode keeps a moved stack's state, or destroys what a removed stack has left.
func (h *history) mendCode(advice, environment string) bool {
	files := h.tip().files
	s := files.settings()
	if match := keyAdvice.FindStringSubmatch(advice); match != nil && files[match[1]+"/main.tf"] != "" {
		e := s.Environments[environment]
		e.Stacks = map[string]stackSettings{match[1]: {StateKey: match[2]}}
		maps.Copy(e.Stacks, s.Environments[environment].Stacks)
		s.Environments[environment] = e
		return h.deploy("the state_key of "+match[1], s.file())
	}
	match := orphanAdvice.FindStringSubmatch(advice)
	if match == nil || files.stacks()[stackOf(match[1])] != nil {
		return false
	}
	s.Stacks[match[1]] = stackSettings{StateKey: "{environment}" + match[2], Destroy: true}
	return h.deploy("the destruction of "+match[1], s.file().with(stackCode(match[1], stackOf(match[1]), "v0")))
}

func (h *history) deploy(what string, changes Files) bool {
	if maps.Equal(h.tip().files, h.tip().files.with(changes)) {
		return false
	}
	h.trigger(h.push(nil, what, changes)...)
	h.merge(h.requests[len(h.requests)-1], gitlabtest.MergeCommit, true)
	return true
}

// end checks that no history is a dead end: what the bot advises brings every stack to the branch's code.
func (h *history) end() {
	h.tell("the end: all causes of failure are mended")
	h.ending, h.orderly = true, true
	for _, name := range h.refused {
		h.world.Refuse(name[0], name[1], false)
	}
	for _, r := range h.open() {
		h.close(r)
	}
	h.world.Wait(4 * time.Hour) // a younger lock is taken for an operator's work
	const rounds = 6
	for range rounds {
		followed := false
		for _, environment := range h.environments {
			h.start(h.manualJob(environment))
			if h.start(h.driftJob(environment)); h.Broken != "" {
				return
			}
			for _, where := range slices.Backward(h.threads()) {
				followed = h.follow(where, environment) || followed
			}
		}
		if !followed {
			break
		}
	}
	h.checkEnd()
}
