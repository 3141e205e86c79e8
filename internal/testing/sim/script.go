package sim

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// Script is a history before it is played. Each step draws from a seed of its own, so that any can be left out.
type Script struct {
	Seed uint64
	// Portable keeps to the faults that both worlds have.
	Portable bool
	Steps    []Step
}

// Step is one thing that a person or a runner does, and the jobs that it starts. In a calm one they meet no fault.
type Step struct {
	Seed uint64
	Calm bool
}

// NewScript returns the history of a seed, with at most so many steps.
func NewScript(seed uint64, steps int, portable bool) Script {
	random, s := rand.New(rand.NewPCG(seed, 1)), Script{Seed: seed, Portable: portable}
	// With many faults, a history rarely gets to where nothing is in a merge's way.
	faults := []int{0, 15, 40}[random.IntN(3)]
	for range steps - random.IntN(steps/2+1) {
		s.Steps = append(s.Steps, Step{Seed: random.Uint64(), Calm: random.IntN(100) >= faults})
	}
	return s
}

// Outcome is what came of a history.
type Outcome struct {
	// Story is the same in both worlds. Broken is the first rule that a job broke, and Evidence what the bot had said.
	Story            []string
	Broken, Evidence string
	// Counts says how often each kind of thing happened.
	Counts map[string]int
}

// Kinds are what any 200 histories must count, or they prove little.
var Kinds = []string{
	"dependency", "when: merge", "when: command", "when: message", "/apply", "/plan", "/release", "/force-unlock", "/help",
	"merge commit", "squash", "fast-forward", "squash and fast-forward", "rebase by GitLab", "auto-merge", "pipeline by the bot",
	"direct push", "force push", "removed stack", "renamed stack",
	"failing resource", "drift", "apply by hand", "state deleted", "retry", "repair", "advice followed", "stack applied by apply", "stack applied by command",
	string(Refusal), string(Kill), string(LostAnswer), string(Outage), string(Cancellation), string(Overlap),
}

func (o Outcome) String() string {
	return strings.Join(o.Story, "\n") + "\n" + o.Broken + "\n\n" + o.Evidence
}

func (o Outcome) rule() string {
	rule, _, _ := strings.Cut(o.Broken, ":")
	return rule
}

// Shrink drops the steps and the faults of a history that its broken rule does not need.
func Shrink(s Script, play func(Script) Outcome) Outcome {
	smallest := play(s)
	stillBreaks := func(steps []Step) bool {
		o := play(Script{Seed: s.Seed, Portable: s.Portable, Steps: steps})
		if o.rule() == smallest.rule() {
			s.Steps, smallest = steps, o
		}
		return o.rule() == smallest.rule()
	}
	for shrunk := smallest.Broken != ""; shrunk; {
		shrunk = false
		for i := len(s.Steps) - 1; i >= 0; i-- {
			calmer := slices.Clone(s.Steps)
			calmer[i].Calm = true
			if stillBreaks(slices.Delete(slices.Clone(s.Steps), i, i+1)) || !s.Steps[i].Calm && stillBreaks(calmer) {
				shrunk = true
			}
		}
	}
	return smallest
}
