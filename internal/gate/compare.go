package gate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Compare refuses a plan unless exactly that plan was reviewed, and then marks what is new in it.
func (r Review) Compare(plan *report.Stack) []report.Refusal {
	if len(plan.Changes) == 0 {
		return nil
	}
	if len(r.accepted) == 0 {
		return []report.Refusal{r.lacking}
	}
	for _, shown := range r.accepted {
		if addsUpTo(shown, plan.Digest()) && len(otherTerms(shown, plan)) == 0 && len(misplaced(shown, plan)) == 0 {
			return nil
		}
	}
	widest := r.accepted[len(r.accepted)-1]
	refusals := otherTerms(widest, plan)
	sameKey := len(refusals) == 0 || refusals[0].Kind == report.ProviderDiffers
	if sameKey && (len(refusals) == 0 || !addsUpTo(widest, plan.Digest())) {
		refusals = append(refusals, r.differences(plan))
	}
	return refusals
}

// addsUpTo allows for a job that holds the secrets in the state, where the plan job held others.
func addsUpTo(shown []report.Shown, digest report.Digest) bool {
	var all, ifSecretsStay report.Digest
	for _, s := range shown {
		all, ifSecretsStay = all.Add(s.Digest), ifSecretsStay.Add(*cmp.Or(s.IfSecretsStay, &s.Digest))
	}
	return digest == all || digest == ifSecretsStay
}

// otherTerms says how the plan was made on other terms than the shown ones. An empty plan is empty on any.
func otherTerms(shown []report.Shown, plan *report.Stack) (refusals []report.Refusal) {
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

func misplaced(shown []report.Shown, plan *report.Stack) map[int][]string {
	all := map[int][]string{}
	for _, s := range shown {
		if s.Key == plan.Key {
			maps.Copy(all, plan.Misplaced(s))
		}
	}
	return all
}

// differences names what is new in the plan, or else what is gone from it.
func (r Review) differences(plan *report.Stack) report.Refusal {
	gone, elsewhere := plan.MarkNew(r.shown...), misplaced(r.shown, plan)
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
