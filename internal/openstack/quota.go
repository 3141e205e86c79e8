package openstack

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// account is one project in one region, and the steps that count against its quotas. For keypairs it is one user.
type account struct {
	site          *site
	project, user string
	flavors       []string // the ids of those that new and resized servers get
	steps         map[string][]step
	// vague holds the quotas of which the plans may free more than was counted.
	vague map[string]bool
}

// books are the accounts that the plans touch.
type books struct {
	*survey
	notes    notes
	accounts []*account
	vague    bool // something is freed, and it is not known where
}

func checkQuotas(ctx context.Context, s *survey, n notes) {
	b := &books{survey: s, notes: n}
	for _, r := range s.resources {
		if r.counts() {
			b.enter(ctx, r)
		}
	}
	sideBySide(b.accounts, func(a *account) {
		a.addDefaultGroup(ctx)
		for quota := range a.steps {
			if a.matters(quota) {
				_, _ = a.site.usage(ctx, a.project, quota) // the answer is kept
			}
		}
	})
	for _, a := range b.accounts {
		for _, quota := range allQuotas {
			b.judge(ctx, a, quota)
		}
	}
}

func (b *books) account(at *site, kind string, object values) *account {
	project, user := at.owner(object), ""
	if kind == keyType {
		project, user = "", cmp.Or(object.text("user_id"), at.token.User.ID)
	}
	for _, a := range b.accounts {
		if a.project == project && a.user == user && a.site.place() == at.place() {
			return a
		}
	}
	a := &account{site: at, project: project, user: user, steps: map[string][]step{}, vague: map[string]bool{}}
	b.accounts = append(b.accounts, a)
	return a
}

// enter books what the resource frees and what it takes. A replacement may move it to another account.
func (b *books) enter(ctx context.Context, r *resource) {
	var from, to *account
	old, fresh := &footprint{}, &footprint{}
	if r.deletes() || r.updates() {
		if at, err := b.siteBefore(ctx, r); err != nil {
			b.notes.skip(r.stack, "quota", err)
			b.vague = true
		} else {
			from, old = b.account(at, r.kind, r.before), b.before(ctx, at, r)
			for _, quota := range old.unknown {
				from.vague[quota] = true
			}
			// A subnet takes its DHCP ports with it.
			from.vague[ports] = from.vague[ports] || r.before.flag("enable_dhcp")
		}
	}
	if r.creates() || r.updates() {
		switch at, err := b.locate(ctx, r); {
		case err != nil:
			b.notes.skip(r.stack, "quota", err)
		case r.pending("tenant_id") || r.pending("value_specs"):
			fresh.unknown = []string{"project"}
		case r.kind == keyType && (r.pending("user_id") || !slices.Contains([]string{"", at.token.User.ID}, r.after.text("user_id"))):
			fresh.unknown = []string{keyPairs} // Nova tells each user only of their own limit
		default:
			to, fresh = b.account(at, r.kind, r.after), b.after(ctx, at, r)
			to.flavors = append(to.flavors, fresh.flavor)
		}
	}
	unknown := slices.Concat(old.unknown, fresh.unknown)
	if err := cmp.Or(old.err, fresh.err); err != nil {
		b.notes.skip(r.stack, "quota", err)
	} else if len(unknown) > 0 {
		what := slices.DeleteFunc(append(slices.Clone(allQuotas), "project"), func(q string) bool { return !slices.Contains(unknown, q) })
		b.notes.add(r.stack, report.Find(report.Note, NotCounted).Listing([]string{r.address + ": " + strings.Join(what, ", ")}))
	}
	for _, quota := range allQuotas {
		s := step{r.stack, fresh.sure[quota], fresh.likely[quota], fresh.passing[quota], old.sure[quota], r.actions.CreateBeforeDestroy()}
		if r.updates() {
			if from == nil || to == nil {
				continue
			}
			if slices.Contains(unknown, quota) {
				from.vague[quota] = true
				continue
			}
			s.takes, s.frees = max(0, s.takes-s.frees), max(0, s.frees-s.takes)
		}
		if from != to {
			from.book(quota, step{stack: r.stack, frees: s.frees})
			s.frees = 0
		}
		to.book(quota, s)
	}
}

func (a *account) book(quota string, s step) {
	if a != nil && s.takes+s.likely+s.passing+s.frees > 0 {
		a.steps[quota] = append(a.steps[quota], s)
	}
}

// Neutron gives a project its default group along with its first network or group.
func (a *account) addDefaultGroup(ctx context.Context) {
	first := slices.Concat(a.steps[groups], a.steps[networks])
	if len(first) == 0 {
		return
	}
	if now, err := a.site.usage(ctx, a.project, groups); err != nil || now.used > 0 {
		return
	}
	defaults, _ := a.site.defaultRules(ctx, true) // without them the count is low, which blocks nothing
	a.book(groups, step{stack: first[0].stack, likely: 1})
	a.book(rules, step{stack: first[0].stack, likely: len(defaults)})
}

// matters leaves out another user's keypairs, and another project's quota that does not move: there may be hundreds of those.
func (a *account) matters(quota string) bool {
	if a.user != "" {
		return len(a.steps[quota]) > 0 && a.user == a.site.token.User.ID
	}
	t := add(a.steps[quota])
	return len(a.steps[quota]) > 0 && (a.project == a.site.token.Project.ID || t.change != 0 || t.most > 0)
}

func (b *books) judge(ctx context.Context, a *account, quota string) {
	steps := a.steps[quota]
	if !a.matters(quota) {
		return
	}
	takers := map[int]bool{}
	for _, s := range steps {
		takers[s.stack] = takers[s.stack] || s.asks() || s.likely > 0
	}
	now, err := a.site.usage(ctx, a.project, quota)
	t := add(steps)
	row := report.Quota{Project: a.label(ctx), Resource: quota, Used: now.used, Change: t.change, Peak: now.used + t.most, Limit: now.limit}
	certain := now.limit >= 0 && t.asks && now.used+t.least > now.limit
	doubt := ""
	if err == nil && (certain || row.Exceeded()) {
		doubt = b.doubt(ctx, a, quota, now.limit)
	}
	for stack, takes := range takers {
		if err != nil {
			b.notes.skip(stack, "quota", err)
			continue
		}
		if t.change != 0 || t.most > 0 || certain {
			b.notes[stack].Quotas = append(b.notes[stack].Quotas, row)
		}
		facts := []any{"project", row.Project, "resource", quota, "used", row.Used, "limit", row.Limit, "stacks", len(takers)}
		switch {
		case !takes:
		case certain && doubt == "":
			b.notes.add(stack, report.Refuse(OverQuota, append(facts, "needs", now.used+t.least)...))
		case certain || row.Exceeded():
			b.notes.add(stack, report.Find(report.Warning, MayExceedQuota, append(facts, "needs", row.Peak, "doubt", doubt)...))
		}
	}
}

// doubt says why a count over the limit may still fit.
func (b *books) doubt(ctx context.Context, a *account, quota string, limit int) string {
	shelves := func(r *resource) bool {
		return r.changes("power_state") && r.after.text("power_state") == "shelved_offloaded"
	}
	switch {
	case b.anyOf((*resource).acts, sourceOf(quota).setBy...):
		return "quota"
	case limit == 0 && sourceOf(quota).api.name == nova.name:
		return "unified" // Nova says 0 for a unified limit that nobody registered, and may not enforce it
	case quota == keyPairs && a.site.mayBeAnotherUser(ctx):
		return "user"
	case a.vague[quota] || b.vague || len(b.unread) > 0:
		return "frees"
	case (quota == cores || quota == ram) && b.anyOf(shelves, serverType): // frees them on some clouds
		return "frees"
	case (quota == cores || quota == ram) && slices.ContainsFunc(a.flavors, func(id string) bool { return a.site.mayTakeNone(ctx, id, quota) }):
		return "flavor"
	}
	return ""
}

func (a *account) label(ctx context.Context) string {
	label := a.site.token.User.Name
	if a.user == "" {
		label = a.site.projectName(ctx, a.project)
	}
	if regions := a.site.regions(); len(regions) > 1 {
		label += " (" + cmp.Or(a.site.region, regions[0]) + ")"
	}
	return label
}
