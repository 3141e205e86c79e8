package openstack

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/instanceactions"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/services"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// actionsBehind lists, for each attribute of a server, the recorded actions that change it.
var actionsBehind = map[string][]string{
	"power_state": {"stop", "start", "pause", "unpause", "suspend", "resume", "shelve", "unshelve"},
	"flavor_id":   {"resize"},
	"image_id":    {"rebuild"},
}

// outsideActions returns a list of possible actions for each difference that the refresh found.
func (r *resource) outsideActions() [][]string {
	if r.remembered == nil || !r.acts() {
		return nil
	}
	if r.before == nil {
		return [][]string{{"delete"}}
	}
	var possible [][]string
	for attribute, actions := range actionsBehind {
		if r.remembered.text(attribute) != r.before.text(attribute) {
			possible = append(possible, actions)
		}
	}
	return possible
}

func findServerActions(ctx context.Context, s *survey, n notes) {
	for _, r := range s.byKind[serverType] {
		possible := r.outsideActions()
		if len(possible) == 0 {
			continue
		}
		at, err := s.site(ctx, r, r.remembered.text("region"))
		var history []instanceactions.InstanceAction
		if err == nil {
			history, err = at.history(ctx, r.remembered.text("id"))
		}
		if err != nil {
			n.skip(r.stack, "server history", err)
		}
		for _, action := range history {
			i := slices.IndexFunc(possible, func(actions []string) bool { return slices.Contains(actions, action.Action) })
			if i < 0 || action.Message != "" { // only a failed action has a message
				continue
			}
			possible = slices.Delete(possible, i, i+1)
			n.add(r.stack, report.Find(report.Note, ServerAction, "address", r.address, "action", action.Action,
				"user", at.userName(ctx, action.UserID), "time", action.StartTime.UTC().Format(time.DateTime)+" UTC"))
		}
	}
}

// history returns a server's actions, newest first. From 2.21 a deleted server has them too.
func (s *site) history(ctx context.Context, server string) ([]instanceactions.InstanceAction, error) {
	return ask(s, nova.at("2.21"), "actions "+server, func(client *gophercloud.ServiceClient) ([]instanceactions.InstanceAction, error) {
		return list(ctx, instanceactions.List(client, url.PathEscape(server), nil), instanceactions.ExtractInstanceActions)
	})
}

// userName gives the id where the credentials may not look up the name. Nova records no user for a
// server that shut itself down.
func (s *site) userName(ctx context.Context, id string) string {
	if id == "" {
		return ""
	}
	if id == s.token.User.ID {
		return s.token.User.Name
	}
	user, err := ask(s, keystone, "user "+id, func(client *gophercloud.ServiceClient) (*users.User, error) {
		return users.Get(ctx, client, url.PathEscape(id)).Extract()
	})
	if err != nil || user == nil {
		return id
	}
	return cmp.Or(user.Name, id)
}

// findServicesDown tells each stack that has servers about the region they are in.
func findServicesDown(ctx context.Context, s *survey, n notes) {
	told := map[[2]any]bool{}
	for _, r := range s.byKind[serverType] {
		at, err := s.locate(ctx, r)
		var down []string
		if err == nil {
			down, err = at.servicesDown(ctx)
		}
		if err != nil {
			n.skip(r.stack, "compute services", err)
		} else if key := [2]any{r.stack, at.place()}; len(down) > 0 && !told[key] {
			told[key] = true
			n.add(r.stack, report.Find(report.Warning, ServicesDown).Listing(slices.Clone(down)))
		}
	}
}

// servicesDown leaves out those that an operator has disabled.
func (s *site) servicesDown(ctx context.Context) ([]string, error) {
	return ask(s, nova, "services", func(client *gophercloud.ServiceClient) ([]string, error) {
		all, err := list(ctx, services.List(client, nil), services.ExtractServices)
		var down []string
		for _, service := range all {
			if service.State == "down" && service.Status == "enabled" {
				down = append(down, service.Binary+" on "+service.Host)
			}
		}
		slices.Sort(down)
		return down, err
	})
}
