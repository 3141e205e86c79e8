package openstack

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Faults returns the service's own reason for each server and volume among the failed addresses. The tool says no more
// than "unexpected state 'ERROR'". state is the state after the apply, and may be nil.
func (in *Inspector) Faults(ctx context.Context, stack Stack, failed []string, state *tfjson.State) []report.Finding {
	ids := map[string]string{}
	if state != nil && state.Values != nil {
		collectIDs(state.Values.RootModule, ids)
	}
	return in.survey([]Stack{stack}).run(ctx, func(ctx context.Context, s *survey, n notes) {
		for _, r := range s.resources {
			id := cmp.Or(ids[r.address], r.before.text("id"))
			if id == "" || r.kind != serverType && !r.isVolume() || !slices.Contains(failed, r.address) {
				continue
			}
			at, err := s.locate(ctx, r)
			message := ""
			if err == nil && r.isVolume() {
				message, err = at.volumeFault(ctx, id)
			} else if err == nil {
				message, err = at.fault(ctx, id)
			}
			if message != "" {
				n.add(0, report.Find(report.Warning, Fault, "address", r.address).Showing(message))
			} else if err != nil && !notFound(err) {
				n.skip(0, "fault", err)
			}
		}
	})[0].Findings
}

func collectIDs(module *tfjson.StateModule, ids map[string]string) {
	if module == nil {
		return
	}
	for _, r := range module.Resources {
		if r.DeposedKey == "" {
			ids[r.Address] = values(r.AttributeValues).text("id")
		}
	}
	for _, child := range module.ChildModules {
		collectIDs(child, ids)
	}
}

func (s *site) fault(ctx context.Context, id string) (string, error) {
	return ask(s, nova, "fault "+id, func(client *gophercloud.ServiceClient) (string, error) {
		var server struct{ Fault struct{ Message string } }
		err := servers.Get(ctx, client, url.PathEscape(id)).ExtractInto(&server)
		return server.Fault.Message, err
	})
}

// volumeFault reads Cinder's messages, which a member may see too.
func (s *site) volumeFault(ctx context.Context, id string) (string, error) {
	messages, err := s.all(ctx, collection{cinder.at("3.5"), "messages?resource_uuid=" + url.QueryEscape(id), "messages"})
	return strings.Join(idsOf(messages, func(m values) string { return m.text("user_message") }), "\n"), err
}
