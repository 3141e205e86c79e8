package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/pagination"
)

// service is one API of the cloud, at the oldest microversion that has what we ask of it.
type service struct {
	name, key    string // key is its name in endpoint_overrides
	open         func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)
	microversion string
}

var (
	nova      = service{"Nova", "compute", openstack.NewComputeV2, ""}
	neutron   = service{"Neutron", "network", openstack.NewNetworkV2, ""}
	glance    = service{"Glance", "image", openstack.NewImageV2, ""}
	cinder    = service{"Cinder", "volumev3", openstack.NewBlockStorageV3, ""}
	placement = service{"Placement", "", openstack.NewPlacementV1, "1.29"} // nested providers
	keystone  = service{"Keystone", "", func(client *gophercloud.ProviderClient, _ gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error) {
		return openstack.NewIdentityV3(client, gophercloud.EndpointOpts{}) // where we logged in
	}, ""}
)

func (s service) at(microversion string) service {
	s.microversion = microversion
	return s
}

// site is one region as one session sees it. It remembers answers, so it lasts for one survey only.
type site struct {
	*session
	region  string
	answers memo
	silent  sync.Map // service name to its time-out, which is not waited for twice
}

// place is the same for all the sites in one region of one cloud.
func (s *site) place() string {
	return s.cloudID() + " " + cmp.Or(append([]string{s.region}, s.regions()...)...)
}

// owner is the id of the project that an object belongs to.
func (s *site) owner(object values) string {
	specs := object.object("value_specs")
	return cmp.Or(specs.text("project_id"), specs.text("tenant_id"), object.text("tenant_id"), s.token.Project.ID)
}

func (s *site) open(api service) (*gophercloud.ServiceClient, error) {
	client, err := once(&s.answers, api.name, func() (*gophercloud.ServiceClient, error) {
		if i := slices.Index(overridable[:], api.key); i >= 0 && s.overrides[i] != "" {
			if !strings.Contains(s.overrides[i], "://") {
				return nil, errors.New("endpoint_overrides gives a service type, and the checks follow only URLs")
			}
			return &gophercloud.ServiceClient{ProviderClient: s.client, Type: api.key, Endpoint: gophercloud.NormalizeURL(s.overrides[i])}, nil
		}
		return api.open(s.client, gophercloud.EndpointOpts{Region: s.region, Availability: gophercloud.Availability(s.endpoints)})
	})
	if _, absent := errors.AsType[*gophercloud.ErrEndpointNotFound](err); absent {
		return nil, fmt.Errorf("the catalog has no %s endpoint for %s in %s", s.endpoints, api.name, cmp.Or(s.region, "any region"))
	}
	if err != nil {
		// Not wrapped: a 404 from the service's root does not say that an object is missing.
		return nil, errors.New(explain(api.name, err).Error())
	}
	versioned := *client
	versioned.Microversion = api.microversion
	return &versioned, nil
}

// ask puts a question to a service, once for each site.
func ask[T any](s *site, api service, question string, request func(*gophercloud.ServiceClient) (T, error)) (T, error) {
	return once(&s.answers, api.name+" "+question, func() (answer T, err error) {
		if timeout, silent := s.silent.Load(api.name); silent {
			err, _ = timeout.(error)
			return answer, err
		}
		client, err := s.open(api)
		if err != nil {
			return answer, err
		}
		answer, err = request(client)
		if err = explain(api.name, err); timedOut(err) {
			s.silent.Store(api.name, err)
		}
		return answer, err
	})
}

func list[T any](ctx context.Context, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) ([]T, error) {
	pages, err := pager.AllPages(ctx)
	if err != nil {
		return nil, err
	}
	return extract(pages)
}

type memo struct{ calls sync.Map }

// once computes the value for a key the first time that it is wanted. Others who want it then wait.
func once[T any](m *memo, key any, compute func() (T, error)) (T, error) {
	stored, _ := m.calls.LoadOrStore(key, sync.OnceValues(compute))
	call, _ := stored.(func() (T, error))
	return call()
}
