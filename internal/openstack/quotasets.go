package openstack

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// quotaSets says where each type's live values are. The arguments have the names of the API.
var quotaSets = map[string]struct {
	api             service
	path, key, used string
	// refuses is set if the service takes no limit below the use. Neutron does so only in its later releases.
	refuses bool
}{
	"openstack_compute_quotaset_v2":      {nova, "os-quota-sets/%s/detail", "quota_set", "in_use", true},
	"openstack_blockstorage_quotaset_v3": {cinder, "os-quota-sets/%s?usage=true", "quota_set", "in_use", true},
	"openstack_networking_quota_v2":      {neutron, "quotas/%s/details.json", "quota", "used", false},
}

// sideBySide is for the questions that a service answers only for one project at a time.
func sideBySide[T any](items []T, ask func(T)) {
	var group errgroup.Group
	group.SetLimit(8)
	for _, item := range items {
		group.Go(func() error {
			ask(item)
			return nil
		})
	}
	_ = group.Wait()
}

// checkQuotaSets compares each limit that the plans set with its use, and finds the live ones that a new set replaces.
func checkQuotaSets(ctx context.Context, s *survey, n notes) {
	sets := func(r *resource) bool { return (r.creates() || r.updates()) && r.after.text("project_id") != "" }
	for _, g := range s.bySite(ctx, n, "quota", sets, slices.Sorted(maps.Keys(quotaSets))...) {
		read := func(r *resource) (values, error) {
			set := quotaSets[r.kind]
			return g.one(ctx, set.api, fmt.Sprintf(set.path, url.PathEscape(r.after.text("project_id"))), set.key)
		}
		sideBySide(g.resources, func(r *resource) { _, _ = read(r) })
		for _, r := range g.resources {
			if live, err := read(r); err != nil {
				n.warn(r.stack, "quota", err)
			} else {
				s.compareLimits(ctx, g, r, live)
			}
		}
	}
}

func (s *survey) compareLimits(ctx context.Context, g siteGroup, r *resource, live values) {
	set, project := quotaSets[r.kind], r.after.text("project_id")
	// The plans may free some first. Objects of a project that is not known may be this one's.
	mayFree := s.actsUnseen() || slices.ContainsFunc(s.resources, func(other *resource) bool {
		return other.counts() && other.before != nil && g.owner(other.before) == project
	})
	for _, name := range slices.Sorted(maps.Keys(live)) {
		wanted, isSet := r.after[name].(float64)
		limit, used := live.object(name).number("limit"), live.object(name).number(set.used)
		if !isSet || live.object(name) == nil || int(wanted) == limit {
			continue
		}
		if r.before == nil {
			g.notes[r.stack].Live = append(g.notes[r.stack].Live, Live{r.address, name, strconv.Itoa(limit)})
		}
		if wanted >= 0 && int(wanted) < used {
			level := report.Warning
			if set.refuses && !mayFree {
				level = report.Blocking
			}
			g.notes.add(r.stack, report.Find(level, BelowUse, "project", g.projectName(ctx, project)).
				Listing([]string{fmt.Sprintf("%s = %d, with %d in use", name, int(wanted), used)}))
		}
	}
}
