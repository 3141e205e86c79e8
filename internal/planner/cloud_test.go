package planner

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// The real provider needs a real cloud, which the lab's tests have. Here a wrapper answers `show`.
const newImage = `{"format_version":"1.2","resource_changes":[{"address":"openstack_compute_instance_v2.web","mode":"managed",` +
	`"type":"openstack_compute_instance_v2","name":"web","provider_name":"registry.opentofu.org/terraform-provider-openstack/openstack",` +
	`"change":{"actions":["update"],"before":{"id":"1","image_name":"old","flavor_name":"small"},` +
	`"after":{"id":"1","image_name":"new","flavor_name":"large","name":"uses keystone-passphrase"}}}]}`

func TestOpenStackIsAskedOnlyWhereItIsUsed(t *testing.T) {
	var calls atomic.Int32
	keystone := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer keystone.Close()
	for name, value := range map[string]string{
		"OS_AUTH_URL": keystone.URL + "/v3", "OS_CLOUD": "undefined", "OS_USERNAME": "tofu", "OS_PASSWORD": "keystone-passphrase",
		"OS_PROJECT_ID": "1", "OS_USER_DOMAIN_ID": "default",
	} {
		t.Setenv(name, value)
	}
	p := newProject(t, files{"app/main.tf": oneResource, "app/shown": newImage})
	if p.plan().document != nil {
		t.Error("the plan's JSON is kept, though no fault look-up will need it")
	}
	if p.close(); calls.Load() > 0 {
		t.Error("a stack without the provider called Keystone")
	}

	p.wrap(`[ "$1" = show ] && grep -q undefined "$OS_CLIENT_CONFIG_FILE" && exec cat shown; exec "$TOOL" "$@"`)
	p.write(files{".tofubot.yml": "openstack: {checks: off}"})
	if r := p.plan().Report; calls.Load() > 0 || r.Has(openstack.Unchecked) || !r.Has(openstack.Rebuild) || len(r.Destructive()) != 1 {
		t.Errorf("with the checks off: %d calls, %s", calls.Load(), asJSON(r))
	}

	p.write(files{".tofubot.yml": "openstack: {checks: block}"})
	plan := p.plan()
	r := plan.Report
	if calls.Load() == 0 || r.Changes[0].Harm != openstack.Rebuild || !r.Has(openstack.Unchecked) || len(r.Blocking()) > 0 || plan.document == nil {
		t.Errorf("%d calls, %s", calls.Load(), asJSON(r))
	}
	p.leaksNone(r, "keystone-passphrase")
	if file := plan.session.ToolEnv()("OS_CLIENT_CONFIG_FILE"); !strings.HasPrefix(filepath.Dir(file), p.planner.runner.Private) {
		t.Errorf("clouds.yaml is at %q", file)
	}
}

func TestWarnLowersCertainFailures(t *testing.T) {
	for mode, want := range map[string]report.Level{config.ChecksBlock: report.Blocking, config.ChecksWarn: report.Warning} {
		got := (&cloud{mode: mode}).weigh([]report.Finding{report.Refuse(openstack.OverQuota), report.Find(report.Note, openstack.NotCounted)})
		if got[0].Level != want || got[1].Level != report.Note {
			t.Errorf("%s: %s", mode, asJSON(got))
		}
	}
}
