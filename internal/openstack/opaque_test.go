package openstack

import (
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
)

func TestALoadBalancerThatGoesExcusesOnlyItsOwnProject(t *testing.T) {
	for owner, want := range map[string]bool{"ours": true, "": true, "theirs": false} {
		s := &survey{byKind: map[string][]*resource{
			"openstack_lb_loadbalancer_v2": {{actions: tfjson.Actions{tfjson.ActionDelete}, before: values{"tenant_id": owner}}},
		}}
		if got := s.deletesOpaque("ours"); got != want || !s.deletesOpaque("") {
			t.Errorf("one of the project %q: got %v", owner, got)
		}
	}
}
