package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Check compares the plans, taken together, with the cloud as it is now. It returns a result for each
// stack, in order. Only a failure that is certain is blocking.
func (in *Inspector) Check(ctx context.Context, stacks []Stack) []Result {
	return in.survey(stacks).run(ctx, checkSight, checkUsers, checkExisting, checkQuotaSets, checkVolumes, checkGrants,
		checkQuotas, checkReferences, checkNames, checkRoom, findNames)
}

// Drift looks for what no plan shows. An object counts as a stray only if none of these stacks holds it.
func (in *Inspector) Drift(ctx context.Context, stacks []Stack) []Result {
	s := in.survey(stacks)
	checks := []func(context.Context, *survey, notes){checkSight, findServerActions, findServicesDown, findNames}
	if len(s.unread) == 0 {
		checks = append(checks, findStrayRules, findStrayAssignments, findUnmanaged)
	}
	return s.run(ctx, checks...)
}

// survey is one look at the clouds of some stacks.
type survey struct {
	*Inspector
	stacks    []Stack
	plans     []*plan
	unread    map[int]error // the stacks whose plan could not be read
	resources []*resource
	byKind    map[string][]*resource
	byID      map[string][]*resource // what any state holds
	sessions  memo
	sites     memo
}

func (in *Inspector) survey(stacks []Stack) *survey {
	s := &survey{Inspector: in, stacks: stacks, unread: map[int]error{}, byKind: map[string][]*resource{}, byID: map[string][]*resource{}}
	for i, stack := range stacks {
		p := &plan{}
		if Uses(stack.Plan) {
			if parsed, err := parsePlan(stack.Plan); err != nil {
				s.unread[i] = err
			} else {
				p = parsed
			}
		}
		for _, r := range p.resources {
			r.stack = i
			for _, id := range r.standsFor() {
				s.byID[id] = append(s.byID[id], r)
			}
			s.byKind[r.kind] = append(s.byKind[r.kind], r)
		}
		s.plans, s.resources = append(s.plans, p), append(s.resources, p.resources...)
	}
	return s
}

// run makes the checks side by side, and gathers what they say in a fixed order.
func (s *survey) run(ctx context.Context, checks ...func(context.Context, *survey, notes)) []Result {
	ctx, cancel := context.WithTimeout(ctx, timeoutsPerCall*s.timeout)
	defer cancel()
	said := make([]notes, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		said[i] = make(notes, len(s.stacks))
		running.Go(func() { check(ctx, s, said[i]) })
	}
	running.Wait()
	all := make(notes, len(s.stacks))
	for stack := range s.stacks {
		if err := s.unread[stack]; err != nil {
			all.skip(stack, "cloud", err)
		}
		for _, n := range said {
			all[stack].Quotas = append(all[stack].Quotas, n[stack].Quotas...)
			all[stack].Live = append(all[stack].Live, n[stack].Live...)
			for id, name := range n[stack].Names {
				all[stack].name(id, name)
			}
			for _, f := range n[stack].Findings {
				all.add(stack, f)
			}
		}
	}
	for _, r := range s.resources {
		if r.exists() && (slices.Contains(assignmentTypes, r.kind) || slices.Contains([]string{ruleType, flavorType, networkType, projectType}, r.kind)) {
			all[r.stack].Owns = append(all[r.stack].Owns, r.id())
		}
	}
	return all
}

// locate returns the site where the provider will act on the resource.
func (s *survey) locate(ctx context.Context, r *resource) (*site, error) {
	if r.pending("region") {
		return nil, errors.New("a resource's region is not known before the apply")
	}
	if r.creates() {
		return s.site(ctx, r, r.after.text("region"))
	}
	return s.siteBefore(ctx, r)
}

// siteBefore returns the site where the resource is now.
func (s *survey) siteBefore(ctx context.Context, r *resource) (*site, error) {
	return s.site(ctx, r, r.before.text("region"))
}

func (s *survey) site(ctx context.Context, r *resource, region string) (*site, error) {
	session, err := once(&s.sessions, [2]any{r.stack, r.provider}, func() (*session, error) {
		provider, err := s.provider(r)
		if err != nil {
			return nil, err
		}
		return s.connect(ctx, s.stacks[r.stack], provider)
	})
	if err != nil {
		return nil, err
	}
	region = cmp.Or(region, session.region)
	return once(&s.sites, [2]any{session, region}, func() (*site, error) { return &site{session: session, region: region}, nil })
}

// provider returns the block that configures the resource's provider.
func (s *survey) provider(r *resource) (Provider, error) {
	blocks, configured := s.stacks[r.stack].Providers, s.plans[r.stack].configured
	key := r.provider
	if key == "" {
		// The plan does not say which provider deletes a resource that has left the code.
		for other := range blocks {
			if key = other; len(blocks) > 1 {
				return Provider{}, errors.New("the plan does not say which of several providers a removed resource belongs to")
			}
		}
		key = cmp.Or(key, "openstack")
	}
	if block, known := blocks[key]; known {
		return block, nil
	}
	// A module without a block of its own inherits the default one.
	name := key[strings.LastIndex(key, ":")+1:]
	if block, known := blocks[name]; !configured[key] && !strings.Contains(name, ".") && (known || !configured[name]) {
		return block, nil
	}
	return Provider{}, fmt.Errorf("the settings of the provider %s are not known before the plan", key)
}

// anyOf reports whether the test holds for a resource of one of the types, in any stack.
func (s *survey) anyOf(test func(*resource) bool, kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return slices.ContainsFunc(s.byKind[kind], test) })
}

// notes are the results of the stacks, as they grow.
type notes []Result

// add merges findings that differ only in their items, and the checks that one cause prevented.
func (n notes) add(stack int, f report.Finding) {
	findings := n[stack].Findings
	for i, old := range findings {
		switch {
		case old.Kind != f.Kind:
		case f.Kind == Unchecked && old.Args["reason"] == f.Args["reason"]:
			if f.Level == report.Warning {
				findings[i].Level = f.Level
			}
			checks := strings.Split(old.Args["checks"]+", "+f.Args["checks"], ", ")
			slices.Sort(checks)
			old.Args["checks"] = strings.Join(slices.Compact(checks), ", ")
			return
		case old.Level == f.Level && maps.Equal(old.Args, f.Args):
			for _, item := range f.Items {
				if last := len(findings[i].Items) - 1; last < 0 || findings[i].Items[last] != item {
					findings[i].Items = append(findings[i].Items, item)
				}
			}
			return
		}
	}
	n[stack].Findings = append(n[stack].Findings, f)
}

func (n notes) about(r *resource, f report.Finding) { n.add(r.stack, f.Listing([]string{r.address})) }

func (n notes) skip(stack int, check string, cause error) {
	n.add(stack, report.Find(report.Note, Unchecked, "checks", check, "reason", cause))
}

// warn is skip for a check that guards other people's work.
func (n notes) warn(stack int, check string, cause error) {
	n.add(stack, report.Find(report.Warning, Unchecked, "checks", check, "reason", cause))
}

// levelFor blocks only where nothing speaks against the failure.
func levelFor(doubt string) report.Level {
	if doubt == "" {
		return report.Blocking
	}
	return report.Warning
}
