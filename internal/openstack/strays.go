package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	secgroups "github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	secrules "github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/report"
)

type rule = secrules.SecGroupRule

// ownGroup stands in a default rule for the group that gets the rule.
const ownGroup = "PARENT"

func findStrayRules(ctx context.Context, s *survey, n notes) {
	for _, group := range s.byKind[groupType] {
		if group.before == nil {
			continue
		}
		strays, err := s.strays(ctx, group)
		if err != nil {
			n.add(group.stack, report.Find(report.Note, StrayRulesUnchecked, "reason", err))
		}
		for _, stray := range strays {
			n.add(group.stack, report.Find(report.Warning, StrayRule, "id", stray.ID, "group", group.address, "rule", describe(stray)).
				Showing(importBlock(group, stray)))
		}
	}
}

func (s *survey) strays(ctx context.Context, group *resource) ([]rule, error) {
	if len(s.unread) > 0 {
		return nil, errors.New("the plan of a stack that may hold them could not be read")
	}
	at, err := s.siteBefore(ctx, group)
	if err != nil {
		return nil, err
	}
	all, err := at.rulesOf(ctx, group.before.text("id"))
	if err != nil {
		return nil, err
	}
	strays := slices.DeleteFunc(slices.Clone(all), func(r rule) bool { return s.rules[r.ID] != nil })
	slices.SortFunc(strays, func(a, b rule) int { return cmp.Compare(a.ID, b.ID) })
	if group.before.flag("delete_default_rules") {
		return strays, nil
	}
	return at.withoutDefaults(ctx, group.before, strays)
}

// withoutDefaults drops the rules that Neutron gave the group. It copies its template once, when it makes a
// group, so the template may have been edited since. A policy may also hide it.
func (s *site) withoutDefaults(ctx context.Context, group values, rules []rule) ([]rule, error) {
	template, err := s.defaultRules(ctx, group.text("name") == "default")
	if err != nil {
		return nil, err
	}
	rules = slices.DeleteFunc(rules, func(r rule) bool {
		return slices.ContainsFunc(template, func(d rule) bool { return describe(d) == describe(r) })
	})
	if len(rules) == 0 {
		return nil, nil
	}
	made, err := ask(s, neutron, "group "+group.text("id"), func(client *gophercloud.ServiceClient) (*secgroups.SecGroup, error) {
		return secgroups.Get(ctx, client, url.PathEscape(group.text("id"))).Extract()
	})
	if err != nil {
		return nil, err
	}
	// Times are in whole seconds, so those of one request can differ by one.
	return slices.DeleteFunc(rules, func(r rule) bool { return !r.CreatedAt.IsZero() && r.CreatedAt.Sub(made.CreatedAt) <= time.Second }), nil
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

// importBlock is the code that adopts a rule, for the root module.
func importBlock(group *resource, r rule) string {
	name := "by_hand_" + strings.Map(func(c rune) rune {
		if c >= '0' && c <= '9' || c >= 'a' && c <= 'f' {
			return c
		}
		return -1
	}, r.ID[:min(8, len(r.ID))])
	file := hclwrite.NewEmptyFile()
	imported := file.Body().AppendNewBlock("import", nil).Body()
	setReference(imported, "to", ruleType+"."+name)
	imported.SetAttributeValue("id", cty.StringVal(r.ID))
	file.Body().AppendNewline()
	body := file.Body().AppendNewBlock("resource", []string{ruleType, name}).Body()
	if group.provider != "openstack" && !strings.Contains(group.provider, ":") {
		setReference(body, "provider", group.provider)
	}
	if group.module != "" || group.after == nil || !setReference(body, "security_group_id", group.address+".id") {
		body.SetAttributeValue("security_group_id", cty.StringVal(r.SecGroupID))
	}
	for _, attribute := range [][2]string{
		{"direction", r.Direction}, {"ethertype", r.EtherType}, {"protocol", r.Protocol}, {"remote_ip_prefix", r.RemoteIPPrefix},
		{"remote_group_id", r.RemoteGroupID}, {"remote_address_group_id", r.RemoteAddressGroupID}, {"description", r.Description},
	} {
		if attribute[1] != "" {
			body.SetAttributeValue(attribute[0], cty.StringVal(attribute[1]))
		}
	}
	if r.PortRangeMin != 0 || r.PortRangeMax != 0 {
		body.SetAttributeValue("port_range_min", cty.NumberIntVal(int64(r.PortRangeMin)))
		body.SetAttributeValue("port_range_max", cty.NumberIntVal(int64(r.PortRangeMax)))
	}
	return strings.TrimSpace(string(hclwrite.Format(file.Bytes())))
}

func setReference(body *hclwrite.Body, name, address string) bool {
	traversal, problems := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	if !problems.HasErrors() {
		body.SetAttributeTraversal(name, traversal)
	}
	return !problems.HasErrors()
}
