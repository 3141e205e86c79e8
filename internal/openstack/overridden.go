package openstack

import (
	"cmp"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Overridden finds the provider blocks whose own login the provider will ignore, because OS_CLOUD
// names another. It needs no cloud.
func Overridden(getenv func(string) string, s Stack) (findings []report.Finding) {
	name := getenv("OS_CLOUD")
	for _, key := range slices.Sorted(maps.Keys(s.Providers)) {
		p := s.Providers[key]
		if name == "" || p.Args["cloud"] != "" || slices.Contains(p.Unresolved, "cloud") {
			continue
		}
		// The provider reports an entry that cannot be read, and then nothing is planned.
		entry, _ := loadCloud(getenv, s.Dir, name, cmp.Or(p.Args["region"], getenv("OS_REGION_NAME")))
		used := overlay(entry.Auth, nil)
		fillFromEnvironment(used, getenv)
		used["auth_url"] = cmp.Or(used["auth_url"], p.Args["auth_url"]) // the one that a block may fill in
		var ignored []string
		for _, authKey := range authKeys {
			argument := argumentName(authKey)
			if own := p.Args[argument]; own != "" && own != used[authKey] || slices.Contains(p.Unresolved, argument) {
				ignored = append(ignored, argument)
			}
		}
		if ignored != nil {
			findings = append(findings, report.Find(report.Warning, BlockOverridden, "provider", key, "cloud", name).Listing(ignored))
		}
	}
	return findings
}
