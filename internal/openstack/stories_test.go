package openstack

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// What the lab's longer stories must give, there and when they are replayed.

const serverA = "openstack_compute_instance_v2.a"

func verifyTogether(t *testing.T, results []Result) {
	t.Helper()
	for _, result := range results {
		expect(t, summarise(result.Findings), over(routers, 2, 1)...)
		expect(t, rowsOf(result), "routers 0+2 peak 2 of 1")
	}
}

func verifyStrays(t *testing.T, results []Result) {
	t.Helper()
	expect(t, slices.Sorted(slices.Values(summarise(results[0].Findings))),
		"warning stray-rule group=openstack_networking_secgroup_v2.g rule=ingress IPv4 icmp 8-0 from its own group",
		"warning stray-rule group=openstack_networking_secgroup_v2.g rule=ingress IPv4 tcp 3306 from 0.0.0.0/0",
		"warning stray-rule group=openstack_networking_secgroup_v2.g rule=ingress IPv6 any protocol from anywhere")
	if len(results[1].Findings) > 0 || len(results[0].Owns) != 1 || len(results[1].Owns) != 1 {
		t.Errorf("each stack should own one rule, and the second have no finding: %+v", results)
	}
}

func verifyActions(t *testing.T, result Result, byName bool) {
	t.Helper()
	expect(t, summarise(result.Findings, Unchecked),
		"note server-action action=stop address="+serverA,
		"note server-action action=rebuild address="+serverA,
		"note server-action action=resize address="+serverA,
		"note server-action action=delete address=openstack_compute_instance_v2.b")
	for _, f := range result.Findings {
		if f.Kind != ServerAction {
			continue
		}
		if _, err := time.Parse(time.DateTime+" MST", f.Args["time"]); err != nil {
			t.Error(err)
		}
		if user := f.Args["user"]; byName && user != "admin" || !byName && len(user) != 32 {
			t.Errorf("the user is %q", user)
		}
	}
}

func verifyFault(t *testing.T, findings []report.Finding) {
	t.Helper()
	expect(t, summarise(findings), "warning fault address="+serverA)
	if len(findings) == 1 && !strings.Contains(findings[0].Detail, "exceeds allowed gigabytes quota") {
		t.Errorf("the fault is %q", findings[0].Detail)
	}
}

func verifyImageChange(t *testing.T, plan []byte) {
	t.Helper()
	findings, destructive, err := Harm(plan)
	if err != nil || len(destructive) != 1 || destructive[serverA] != Rebuild {
		t.Errorf("destructive: %v, %v", destructive, err)
	}
	expect(t, summarise(findings), "warning rebuild ["+serverA+"]")
}

// verifyTrust tries a cloud whose certificate comes from a private CA.
func verifyTrust(t *testing.T, env map[string]string, ca string) {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "ca.pem"), "\ufeff"+strings.ReplaceAll(ca, "\n", "\r\n"))
	for name, args := range map[string]map[string]string{
		"untrusted": nil, "file": {"cacert_file": "ca.pem"}, "text": {"cacert_file": ca}, "insecure": {"insecure": "true"},
	} {
		found := patient(env).Diagnose(t.Context(), dir, map[string]Provider{"openstack": {Args: args}})
		if name == "untrusted" {
			if len(found) != 1 || found[0].OK || !strings.Contains(found[0].Detail, "set OS_CACERT") {
				t.Errorf("%s: %+v", name, found)
			}
		} else if len(found) != 6 || slices.ContainsFunc(found, func(d Diagnosis) bool { return !d.OK }) {
			t.Errorf("%s: %+v", name, found)
		}
	}
}

func verifyNodeDown(t *testing.T, in *Inspector, stacks []Stack) {
	t.Helper()
	expect(t, summarise(in.Check(t.Context(), stacks)[0].Findings), "blocking no-room nodes=0 room=0 wanted=1 ["+serverA+"]")
	expect(t, summarise(in.Drift(t.Context(), stacks)[0].Findings), "warning services-down [nova-compute on lab]")
}
