package stack

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// LedgerPlace is the ledger's bucket, and each different set of settings that may reach it.
type LedgerPlace struct {
	// OnBranch is set where there is no bucket, and a ledger may be started on the branch.
	OnBranch bool
	Bucket   string
	// Ways has first those that most stacks use. No stack's name has a say in the order.
	Ways []map[string]any
}

// LedgerPlace is Options.Bucket, or else the one bucket that all S3 stacks name, or else the branch.
func (s *Set) LedgerPlace() (LedgerPlace, bool) {
	var all []map[string]any
	byBucket := map[string][]map[string]any{}
	named := ""
	for _, stack := range s.Stacks {
		if b := stack.Backend; b.Type == "s3" && b.Bucket != "" {
			all, byBucket[b.Bucket], named = append(all, b.Settings), append(byBucket[b.Bucket], b.Settings), b.Bucket
		}
	}
	configured := s.Defaults
	bucket := cmp.Or(s.options.Bucket, named, textAt(configured, "bucket"))
	switch {
	case bucket == "":
		return LedgerPlace{OnBranch: s.needsNoBucket()}, s.needsNoBucket()
	case s.options.Bucket == "" && len(byBucket) > 1:
		return LedgerPlace{}, false
	case byBucket[bucket] != nil:
		all = byBucket[bucket]
	case all == nil || s.HasEndpoint:
		all = []map[string]any{configured}
	}
	return LedgerPlace{Bucket: bucket, Ways: distinctWays(all)}, true
}

// needsNoBucket is false while a mistake or a missing variable may be all that hides the bucket of an existing ledger.
func (s *Set) needsNoBucket() bool {
	return slices.ContainsFunc(s.Stacks, func(stack *Stack) bool { return stack.Backend.Type != "local" }) &&
		!slices.ContainsFunc(s.Stacks, func(stack *Stack) bool {
			b := stack.Backend
			return b.Type == "s3" || b.Type == "local" && len(stack.Broken) > 0
		})
}

func distinctWays(backends []map[string]any) []map[string]any {
	ways, users := map[string]map[string]any{}, map[string]int{}
	for _, settings := range backends {
		connection := maps.Clone(settings)
		maps.DeleteFunc(connection, func(name string, _ any) bool { return !slices.Contains(ConnectionSettings, name) })
		id := fmt.Sprint(connection)
		ways[id] = settings // those with one id differ in nothing that the ledger uses
		users[id]++
	}
	encrypts := func(id string) string { return textAt(ways[id], "encrypt") }
	var sorted []map[string]any
	for _, id := range slices.SortedFunc(maps.Keys(ways), func(a, b string) int {
		return cmp.Or(cmp.Compare(users[b], users[a]), cmp.Compare(encrypts(b), encrypts(a)), cmp.Compare(a, b))
	}) {
		sorted = append(sorted, ways[id])
	}
	return sorted
}

func textAt(settings map[string]any, name string) string {
	if settings[name] == nil {
		return ""
	}
	return fmt.Sprint(settings[name])
}
