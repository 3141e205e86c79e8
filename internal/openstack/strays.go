package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	secrules "github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"gitlab.com/tofubot/tofubot/internal/report"
)

type rule = secrules.SecGroupRule

// ownGroup stands in a default rule for the group that gets the rule.
const ownGroup = "PARENT"

var ruleFields = []string{"protocol", "port_range_min", "port_range_max", "remote_ip_prefix", "remote_group_id", "remote_address_group_id"}

// ruleOf reads one of Neutron's or of a plan's, which have the same names.
func ruleOf(v values) rule {
	r := rule{
		ID: v.text("id"), SecGroupID: v.text("security_group_id"), Direction: v.text("direction"), EtherType: v.text("ethertype"),
		Protocol: v.text("protocol"), PortRangeMin: v.number("port_range_min"), PortRangeMax: v.number("port_range_max"), Description: v.text("description"),
		RemoteIPPrefix: v.text("remote_ip_prefix"), RemoteGroupID: v.text("remote_group_id"), RemoteAddressGroupID: v.text("remote_address_group_id"),
	}
	r.CreatedAt, _ = time.Parse(time.RFC3339, v.text("created_at"))
	return r
}

// groupOf is the id of a security group, or of a rule's.
func groupOf(r *resource) string { return cmp.Or(r.before.text("security_group_id"), r.id()) }

// findStrayRules looks into each group that a state holds, or holds a rule of.
func findStrayRules(ctx context.Context, s *survey, n notes) {
	seen := map[string]bool{}
	first := func(r *resource) bool {
		defer func() { seen[groupOf(r)] = true }()
		return r.exists() && !seen[groupOf(r)]
	}
	for _, g := range s.bySite(ctx, n, "rules", first, groupType, ruleType) {
		strays, err := s.strays(ctx, g)
		for _, r := range g.resources {
			if err != nil {
				n.add(r.stack, report.Find(report.Note, StrayRulesUnchecked, "reason", err))
			}
			for _, stray := range strays[groupOf(r)] {
				f := report.Find(report.Warning, StrayRule, "group", r.address, "rule", describe(stray))
				if r.kind == ruleType {
					f.Args["project"] = g.projectName(ctx, projectOf(r.before))
				}
				s.stray(n, r, f, ruleType, stray.ID[:min(8, len(stray.ID))], stray.ID, func(body *hclwrite.Body) { fillRule(body, r, stray) })
			}
		}
	}
}

// strays returns them by group.
func (s *survey) strays(ctx context.Context, g siteGroup) (map[string][]rule, error) {
	ids, strays := g.texts(groupOf), map[string][]rule{}
	all, err := g.all(ctx, allRules.where("security_group_id", ids))
	if err != nil {
		return nil, err
	}
	for _, v := range all {
		if r := ruleOf(v); s.byID[r.ID] == nil {
			strays[r.SecGroupID] = append(strays[r.SecGroupID], r)
		}
	}
	groups, err := g.all(ctx, allGroups.where("id", ids))
	for i := 0; i < len(groups) && err == nil; i++ {
		id := groups[i].text("id")
		slices.SortFunc(strays[id], func(a, b rule) int { return cmp.Compare(a.ID, b.ID) })
		if !slices.ContainsFunc(s.byID[id], func(r *resource) bool { return r.before.flag("delete_default_rules") }) {
			strays[id], err = g.withoutDefaults(ctx, groups[i], strays[id])
		}
	}
	if err != nil {
		return nil, err
	}
	return strays, nil
}

// withoutDefaults drops the rules that Neutron gave the group. It copies its template once, when it makes a
// group, so the template may have been edited since. A policy may also hide it.
func (s *site) withoutDefaults(ctx context.Context, group values, rules []rule) ([]rule, error) {
	template, err := s.defaultRules(ctx, group.text("name") == "default")
	if err != nil {
		return nil, err
	}
	made, _ := time.Parse(time.RFC3339, group.text("created_at"))
	return slices.DeleteFunc(rules, func(r rule) bool {
		// Times are in whole seconds, so those of one request can differ by one.
		withGroup := !r.CreatedAt.IsZero() && r.CreatedAt.Sub(made) <= time.Second
		return withGroup || slices.ContainsFunc(template, func(d rule) bool { return describe(d) == describe(r) })
	}), nil
}

func (s *site) rulesOf(ctx context.Context, group string) ([]rule, error) {
	return ask(s, neutron, "rules "+group, func(client *gophercloud.ServiceClient) ([]rule, error) {
		return list(ctx, secrules.List(client, secrules.ListOpts{SecGroupID: group}), secrules.ExtractRules)
	})
}

// defaultRules returns the rules that Neutron puts in a new group, or in a project's default group.
func (s *site) defaultRules(ctx context.Context, defaultGroup bool) ([]rule, error) {
	filter := "used_in_non_default_sg=true"
	if defaultGroup {
		filter = "used_in_default_sg=true"
	}
	rules, err := ask(s, neutron, filter, func(client *gophercloud.ServiceClient) ([]rule, error) {
		var answer struct {
			Rules []rule `json:"default_security_group_rules"`
		}
		_, err := client.Get(ctx, client.ServiceURL("default-security-group-rules")+"?"+filter, &answer, nil) //nolint:bodyclose // closed by gophercloud
		return answer.Rules, err
	})
	if !notFound(err) && !forbidden(err) {
		return rules, err
	}
	// These were fixed until release 2023.2, and are what later ones start with.
	for _, family := range []string{"IPv4", "IPv6"} {
		rules = append(rules, rule{Direction: "egress", EtherType: family})
		if defaultGroup {
			rules = append(rules, rule{Direction: "ingress", EtherType: family, RemoteGroupID: ownGroup})
		}
	}
	return rules, nil
}

// describe says what a rule admits, such as "ingress IPv4 tcp 3306 from anywhere".
func describe(r rule) string {
	words := []string{r.Direction, r.EtherType, cmp.Or(r.Protocol, "any protocol")}
	if r.PortRangeMin != r.PortRangeMax {
		words = append(words, fmt.Sprintf("%d-%d", r.PortRangeMin, r.PortRangeMax))
	} else if r.PortRangeMin != 0 {
		words = append(words, strconv.Itoa(r.PortRangeMin))
	}
	remote := cmp.Or(r.RemoteIPPrefix, "anywhere")
	switch {
	case r.RemoteGroupID == ownGroup || r.RemoteGroupID != "" && r.RemoteGroupID == r.SecGroupID:
		remote = "its own group"
	case r.RemoteGroupID != "" || r.RemoteAddressGroupID != "":
		remote = "group " + r.RemoteGroupID + r.RemoteAddressGroupID
	}
	if r.Direction == "egress" {
		return strings.Join(append(words, "to", remote), " ")
	}
	return strings.Join(append(words, "from", remote), " ")
}

// fillRule writes a rule's arguments, for the root module. near is its group, or another rule of that.
func fillRule(body *hclwrite.Body, near *resource, r rule) {
	if setTexts(body, "security_group_id", r.SecGroupID); near.kind == groupType && near.module == "" && near.after != nil {
		setCode(body, "security_group_id", near.address+".id")
	}
	setTexts(body, "direction", r.Direction, "ethertype", r.EtherType, "protocol", r.Protocol, "remote_ip_prefix", r.RemoteIPPrefix,
		"remote_group_id", r.RemoteGroupID, "remote_address_group_id", r.RemoteAddressGroupID, "description", r.Description)
	if r.PortRangeMin != 0 || r.PortRangeMax != 0 {
		setNumber(body, "port_range_min", r.PortRangeMin)
		setNumber(body, "port_range_max", r.PortRangeMax)
	}
}
