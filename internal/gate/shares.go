package gate

import (
	"cmp"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// A plan holds its own merge request's changes, and those of the merges that were on the branch and not
// yet applied when it was made. Digests add up, so each merge's own share is its plan's digest less theirs.

// mostTries bounds the search, which only grows where many plans overlap in time.
const mostTries = 5000

// shares returns the plans' own shares, if there is a way for those to add up to a digest.
func (r Review) shares(plans []reviewed, digest report.Digest) (shares []report.Digest, found bool) {
	// The apply job may hold the secrets that are in the state, where the plan jobs held others.
	for _, ifSecretsStay := range []bool{false, true} {
		s := search{Review: r, plans: plans, ifSecretsStay: ifSecretsStay, tries: mostTries}
		if shares, found = s.from(nil, digest); found {
			break
		}
	}
	return shares, found
}

type search struct {
	Review
	plans         []reviewed
	ifSecretsStay bool
	tries         int
}

// from goes on from the shares of the first plans. rest is what the others must add up to.
func (s *search) from(shares []report.Digest, rest report.Digest) ([]report.Digest, bool) {
	if s.tries--; len(shares) == len(s.plans) || s.tries < 0 {
		return shares, len(shares) == len(s.plans) && rest == report.Digest{}
	}
	plan := s.plans[len(shares)]
	digest := plan.Digest
	if s.ifSecretsStay {
		digest = *cmp.Or(plan.IfSecretsStay, &digest)
	}
	for _, included := range s.mayInclude(plan, shares) {
		own := digest.Less(included)
		if all, found := s.from(append(slices.Clip(shares), own), rest.Less(own)); found {
			return all, true
		}
	}
	return nil, false
}

// mayInclude returns each sum of other merges that a plan can hold: they follow one another, were not yet
// applied when its job began, and were merged before it was posted.
func (s *search) mayInclude(plan reviewed, earlier []report.Digest) []report.Digest {
	var others []report.Digest
	for _, apply := range s.applies {
		if apply.At.After(plan.started) {
			others = append(others, apply.Shares...)
		}
	}
	applied := len(others)
	for i, share := range earlier {
		if s.plans[i].mergedAt.Before(plan.At) {
			others = append(others, share)
		}
	}
	sums := []report.Digest{{}}
	for first := range applied + 1 {
		var sum report.Digest
		for _, share := range others[first:] {
			if sum = sum.Add(share); !slices.Contains(sums, sum) {
				sums = append(sums, sum)
			}
		}
	}
	return sums
}
