package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
)

// Diagnosis is one line of the doctor's report.
type Diagnosis struct {
	Name         string
	OK, Optional bool
	Detail, Fix  string
}

// Diagnose tries each provider block's credentials, and each call that the checks depend on. With no
// block it tries OS_*, if those name a cloud.
func (in *Inspector) Diagnose(ctx context.Context, dir string, providers map[string]Provider) []Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, timeoutsPerCall*in.timeout)
	defer cancel()
	if len(providers) == 0 && cmp.Or(in.getenv("OS_CLOUD"), in.getenv("OS_AUTH_URL")) != "" {
		providers = map[string]Provider{"openstack": {}}
	}
	var all []Diagnosis
	for _, key := range slices.Sorted(maps.Keys(providers)) {
		for _, d := range in.diagnose(ctx, dir, providers[key]) {
			d.Name = "OpenStack " + d.Name
			if key != "openstack" {
				d.Name += " (" + key + ")"
			}
			if d.OK {
				d.Fix = ""
			}
			all = append(all, d)
		}
	}
	return all
}

func (in *Inspector) diagnose(ctx context.Context, dir string, p Provider) []Diagnosis {
	session, err := in.connect(ctx, Stack{Dir: dir}, p)
	if err != nil {
		return []Diagnosis{{Name: "login", Detail: err.Error(), Fix: "Correct the OS_* variables, clouds.yaml or the provider block; see docs/openstack.md."}}
	}
	at := &site{session: session, region: session.region}
	found := []Diagnosis{{Name: "login", OK: true, Detail: fmt.Sprintf("%s in project %s as %s, through the %s interface",
		at.token.User.Name, at.token.Project.Name, strings.Join(at.roles(), ", "), at.endpoints)}}
	try := func(name string, optional bool, detail string, err error, fix string) {
		if err != nil {
			detail = err.Error()
		}
		found = append(found, Diagnosis{Name: name, OK: err == nil, Optional: optional, Detail: detail, Fix: fix})
	}
	const reach = "Check the region and the interface, and that this machine can reach the service."
	for _, quota := range []string{instances, ports, volumes} {
		now, err := at.usage(ctx, at.token.Project.ID, quota)
		detail := fmt.Sprintf("%d of %d %s in use", now.used, now.limit, quota)
		if now.limit < 0 {
			detail = fmt.Sprintf("%d %s in use, with no limit", now.used, quota)
		}
		try(sourceOf(quota).api.name, quota == volumes, detail, err, reach)
	}
	_, err = at.findImages(ctx, reference{name: "tofubot"})
	try(glance.name, false, "images can be listed", err, reach)

	nodes, err := at.runningNodes(ctx)
	if err == nil && len(nodes) == 0 {
		err = errors.New("no compute node is enabled and up")
	} else if err == nil {
		_, err = (&batch{site: at, flavor: flavors.Flavor{VCPUs: 1, RAM: 1}}).candidates(ctx, "VCPU")
	}
	try("compute nodes", true, fmt.Sprintf("%d enabled and up", len(nodes)), err,
		"The check for room needs running nodes, and credentials that may list hypervisors and read Placement.")
	return found
}
