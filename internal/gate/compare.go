package gate

import (
	"maps"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Compare refuses a plan unless exactly that plan was reviewed, and then marks what is new in it.
// Otherwise it returns the shares of the merges in the plan's digest.
func (r Review) Compare(plan *report.Stack) (shares []report.Digest, refusals []report.Refusal) {
	if len(plan.Changes) == 0 {
		return nil, nil
	}
	if !r.newest {
		return nil, []report.Refusal{r.lacking}
	}
	// The newest plan shows all, if it was made after the other merges.
	ways := [][]reviewed{r.shown[len(r.shown)-1:]}
	if r.whole {
		ways = slices.Insert(ways, 0, r.shown)
	}
	for _, shown := range ways {
		if shares, found := r.shares(shown, plan.Digest()); found && len(otherTerms(shown, plan)) == 0 && len(misplaced(shown, plan)) == 0 {
			return shares, nil
		}
	}
	refusals = otherTerms(ways[0], plan)
	sameKey := len(refusals) == 0 || refusals[0].Kind == report.ProviderDiffers
	if _, addsUp := r.shares(ways[0], plan.Digest()); sameKey && (len(refusals) == 0 || !addsUp) {
		refusals = append(refusals, r.differences(plan))
	}
	return nil, refusals
}

// Explain accounts for the reviewed changes that an empty plan lacks: it names the job that applied them,
// and refuses if there is none.
func (r Review) Explain(plan *report.Stack) []report.Finding {
	if !r.newest || len(otherTerms(r.shown, plan)) > 0 || r.shown[0].At.Before(r.failedAt) {
		return nil
	}
	jobURL, applied := "", ""
	for _, apply := range r.applies {
		if apply.At.After(r.shown[0].started) {
			jobURL, applied = apply.JobURL, applied+" "+apply.Changes
		}
	}
	shown := r.shown
	if !r.whole {
		shown = shown[len(shown)-1:]
	}
	if _, cancelOut := (Review{}).shares(shown, report.Digest{}); cancelOut {
		return nil
	}
	_, addsUp := r.shares(shown, report.Digest{})
	if !addsUp && slices.ContainsFunc(shown, func(s reviewed) bool { return !s.Within(applied) }) {
		return []report.Finding{report.Refuse(report.ChangesGone)}
	}
	return []report.Finding{report.Find(report.Note, report.AppliedSince, "job", jobURL)}
}

// otherTerms says how the plan was made on other terms than the shown ones. An empty plan is empty on any.
func otherTerms(shown []reviewed, plan *report.Stack) (refusals []report.Refusal) {
	reviewed := map[string]string{}
	for _, s := range shown {
		switch {
		case s.Digest == report.Digest{}:
		case s.Key == "":
			return []report.Refusal{report.Refuse(report.OldRecord)}
		case s.Key != plan.Key:
			return []report.Refusal{report.Refuse(report.KeyRotated)}
		}
		// A later merge request may be the one that upgrades a provider.
		maps.Copy(reviewed, s.Providers)
	}
	for _, provider := range slices.Sorted(maps.Keys(plan.Providers)) {
		if version, installed := reviewed[provider], plan.Providers[provider]; version != "" && version != installed {
			refusals = append(refusals, report.Refuse(report.ProviderDiffers, "provider", provider, "reviewed", version, "installed", installed))
		}
	}
	return refusals
}

func misplaced(shown []reviewed, plan *report.Stack) map[int][]string {
	all := map[int][]string{}
	for _, s := range shown {
		if s.Key == plan.Key {
			maps.Copy(all, plan.Misplaced(s.Shown))
		}
	}
	return all
}

// differences names what is new in the plan, or else what is gone from it.
func (r Review) differences(plan *report.Stack) report.Refusal {
	var all []report.Shown
	for _, shown := range r.shown {
		all = append(all, shown.Shown)
	}
	gone, elsewhere := plan.MarkNew(all...), misplaced(r.shown, plan)
	var destroyed, others []string
	lacking := map[string]map[string]string{}
	for _, shown := range r.shown {
		maps.Copy(lacking, shown.Parts)
	}
	for i := range plan.Changes {
		c := &plan.Changes[i]
		delete(lacking, c.Address)
		paths := elsewhere[i]
		if c.New {
			paths = r.differing(c)
		}
		if c.New = c.New || len(paths) > 0; c.New && c.Destructive() {
			destroyed = append(destroyed, named(c.Address, paths))
		} else if c.New {
			others = append(others, named(c.Address, paths))
		}
	}
	// A change that differs is new and gone at once.
	for _, shown := range r.shown {
		for i := range plan.Changes {
			if c := &plan.Changes[i]; c.New && elsewhere[i] == nil && shown.Parts[c.Address] != nil && gone > 0 {
				gone--
			}
		}
	}
	refusal := report.Refuse(report.PlanDiffers, "destroyed", len(destroyed), "others", len(others), "gone", gone)
	switch {
	case len(destroyed) > 0:
		return refusal.Listing(destroyed)
	case len(others) > 0 || gone == 0:
		return refusal.Listing(others)
	}
	return refusal.Listing(slices.Sorted(maps.Keys(lacking)))
}

// differing compares a change with the newest shown plan that has its address.
func (r Review) differing(c *report.Change) []string {
	for _, shown := range slices.Backward(r.shown) {
		if paths := shown.Differing(c); paths != nil {
			return paths
		}
	}
	return nil
}

func named(address string, paths []string) string {
	const mostPaths = 5
	if paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == "" }); len(paths) > mostPaths {
		paths = append(paths[:mostPaths], "…")
	}
	return strings.TrimSuffix(address+": "+strings.Join(paths, ", "), ": ")
}

// DiffersInValues reports whether the plan gives a reviewed change another value.
func (r Review) DiffersInValues(plan report.Stack) bool {
	return plan.Any(func(c report.Change) bool { return c.New && len(r.differing(&c)) > 0 })
}
