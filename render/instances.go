package render

import (
	"slices"
	"strconv"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// stackChange is a change and the stack it is in.
type stackChange struct {
	stack string
	*report.Change
}

func changesOf(stacks []report.Stack, keep func(*report.Change) bool) []stackChange {
	var all []stackChange
	for _, s := range stacks {
		for i := range s.Changes {
			if c := &s.Changes[i]; keep == nil || keep(c) {
				all = append(all, stackChange{s.Path, c})
			}
		}
	}
	return all
}

// kindOfChange is equal for the instances of one block that change in one way and for one reason.
type kindOfChange struct {
	stack, block, rawAction, reason, forcedBy, deposed string
	action                                             report.Action
	harm                                               report.Kind
	isNew, moved, imported                             bool
}

func (c stackChange) kind() kindOfChange {
	block := c.Block
	if block == "" {
		block = c.Address
	}
	return kindOfChange{
		c.stack, block, c.RawAction, c.Reason, strings.Join(c.ForcedBy, "\n"), c.Deposed,
		c.Action, c.Harm, c.New, c.MovedFrom != "", c.Imported,
	}
}

// instances names several instances of a block: a pattern such as a.b[*], and what stands for its star in each.
type instances struct {
	pattern string
	keys    []string
}

func instancesOf(changes []stackChange) instances {
	prefix, suffix := changes[0].Address, changes[0].Address
	for _, c := range changes {
		for !strings.HasPrefix(c.Address, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	prefix = prefix[:strings.LastIndexByte(prefix, '[')+1]
	for _, c := range changes {
		for !strings.HasSuffix(c.Address[len(prefix):], suffix) {
			suffix = suffix[1:]
		}
	}
	if at := strings.IndexByte(suffix, ']'); at >= 0 {
		suffix = suffix[at:]
	} else {
		suffix = ""
	}
	named := instances{pattern: prefix + "*" + suffix, keys: make([]string, len(changes))}
	for i, c := range changes {
		named.keys[i] = c.Address[len(prefix) : len(c.Address)-len(suffix)]
	}
	return named
}

// ranges returns the keys, with each run of three or more numbers as one.
func (named instances) ranges() []string {
	numbers := make([]int, len(named.keys))
	for i, key := range named.keys {
		n, err := strconv.Atoi(key)
		if err != nil {
			return named.keys
		}
		numbers[i] = n
	}
	slices.Sort(numbers)
	var runs []string
	for from := 0; from < len(numbers); from++ {
		to := from
		for to+1 < len(numbers) && numbers[to+1] == numbers[to]+1 {
			to++
		}
		run := strconv.Itoa(numbers[from])
		if to-from >= 2 {
			run, from = run+"–"+strconv.Itoa(numbers[to]), to
		}
		runs = append(runs, run)
	}
	return runs
}

// fewInstances is how many instances are named by their whole addresses.
const fewInstances = 3

// names words the addresses of instances of one block.
func (w *writer) names(changes []stackChange) string {
	if len(changes) <= fewInstances {
		return w.codes(distinct(changes, func(c stackChange) string { return c.Address }))
	}
	named := instancesOf(changes)
	return w.say("instances", data{"Count": len(changes), "Pattern": named.pattern, "Keys": named.ranges()})
}
