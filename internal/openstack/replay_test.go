package openstack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

func TestScenarios(t *testing.T) {
	for _, s := range scenarios() {
		for _, stage := range s.stages {
			if stage.name == "" {
				continue
			}
			t.Run(s.name+"."+stage.name, func(t *testing.T) {
				p := play(t, "check/"+s.name+"."+stage.name)
				stacks := p.stacks()
				stage.verify(t, s.admin, p.inspector().Check(t.Context(), stacks)[0])
				// What a later push gets of the plan gives the same answer.
				for i := range stacks {
					stacks[i].Plan = Masked(stacks[i].Plan, secret.New(secret.Rules{}))
				}
				stage.verify(t, s.admin, p.inspector().Check(t.Context(), stacks)[0])
			})
		}
	}
}

func TestStacksOfOneProjectCountTogether(t *testing.T) {
	p := play(t, "together")
	verifyTogether(t, p.inspector().Check(t.Context(), p.stacks()))
	if logins, reads := p.asked("auth/tokens"), p.asked("details.json"); logins != 1 || reads != 1 {
		t.Errorf("%d logins and %d readings of the quota", logins, reads)
	}
}

func TestAKeptPlanHoldsNoSecret(t *testing.T) {
	plan := func(after, marks string) []byte {
		return Masked([]byte(`{"variables": {"v": {"value": "hunter2-a"}}, "resource_changes": [
			{"type": "random_password", "change": {"after": {"result": "hunter2-b"}}},
			{"type": "openstack_compute_instance_v2", "change": {"after": {"name": "web", `+after+`}, "after_sensitive": {`+marks+`}}}],
			"configuration": {"provider_config": {"openstack": {"expressions": {"password": {"constant_value": "hunter2-c"}}}}, "root_module": {"resources": [
				{"address": "openstack_compute_instance_v2.a", "expressions": {"admin_pass": {"constant_value": "hunter2-d"}}},
				{"address": "local_file.a", "expressions": {"source": {"constant_value": "hunter2-e"}}}]}}}`), secret.New(secret.Rules{}, "known-secret"))
	}
	if kept := string(plan(`"admin_pass": "hunter2-f", "user_data": "hunter2-g"`, `"admin_pass": true`)); !strings.Contains(kept, "web") || strings.Contains(kept, "hunter2") {
		t.Errorf("kept %q", kept)
	}
	if plan(`"key_pair": "x"`, `"key_pair": true`) != nil || plan(`"tags": ["a known-secret"]`, ``) != nil {
		t.Error("a plan is kept whose secret a check may need")
	}
}

func TestStrayRules(t *testing.T) {
	p := play(t, "strays")
	results := p.inspector().Drift(t.Context(), p.stacks())
	verifyStrays(t, results)
	for _, f := range results[0].Findings {
		if !strings.Contains(f.Args["rule"], "3306") {
			continue
		}
		expect(t, strings.Split(strings.NewReplacer(f.Args["id"], "ID", f.Args["id"][:8], "x").Replace(f.Detail), "\n"),
			`import {`,
			`  to = openstack_networking_secgroup_rule_v2.by_hand_x`,
			`  id = "ID"`,
			`}`,
			``,
			`resource "openstack_networking_secgroup_rule_v2" "by_hand_x" {`,
			`  security_group_id = openstack_networking_secgroup_v2.g.id`,
			`  direction         = "ingress"`,
			`  ethertype         = "IPv4"`,
			`  protocol          = "tcp"`,
			`  remote_ip_prefix  = "0.0.0.0/0"`,
			`  description       = "José's \"fix\" $${path.cwd} `+"```"+`"`,
			`  port_range_min    = 3306`,
			`  port_range_max    = 3306`,
			`}`)
	}
	if alone := p.inspector().Drift(t.Context(), p.stacks()[:1])[0]; len(alone.Findings) != 4 {
		t.Errorf("without the other stack its rule should be a stray too: %q", summarise(alone.Findings))
	}
	p.intercept = refuse("security-group-rules?security", http.StatusServiceUnavailable)
	expect(t, summarise(p.inspector().Drift(t.Context(), p.stacks())[0].Findings),
		"note stray-rules-unchecked reason=Neutron answered 503 Service Unavailable")
}

func TestRulesFromAnEarlierTemplateAreNoStrays(t *testing.T) {
	for name, template := range map[string]string{"edited": `{"direction":"egress","ethertype":"IPv4","protocol":"tcp"}`, "hidden by a policy": ""} {
		t.Run(name, func(t *testing.T) {
			p := play(t, "strays")
			p.Answers["GET /port-15696/v2.0/default-security-group-rules?used_in_non_default_sg=true"] = answer{200, []byte(`{"default_security_group_rules":[` + template + `]}`)}
			verifyStrays(t, p.inspector().Drift(t.Context(), p.stacks()))
		})
	}
}

func TestUnifiedLimitsGiveNoFalseBlock(t *testing.T) {
	limit := func(key string) func(*player) {
		return func(p *player) {
			p.edit(t, "/limits", func(body values) { body.object("limits").object("absolute")[key] = 0 })
		}
	}
	spec := func(key, value string) func(*player) {
		return func(p *player) {
			p.edit(t, "os-extra_specs", func(body values) { body["extra_specs"] = values{key: value} })
		}
	}
	for name, c := range map[string]struct {
		tape  string
		cloud func(*player)
		want  string
	}{
		"no limit for cores":   {"cores.at-limit", limit("maxTotalCores"), "warning may-exceed-quota doubt=unified limit=0 needs=1 resource=cores"},
		"no limit for RAM":     {"cores.at-limit", limit("maxTotalRAMSize"), "warning may-exceed-quota doubt=unified limit=0 needs=512 resource=RAM (MiB)"},
		"none for groups":      {"server_groups.at-limit", limit("maxServerGroups"), "warning may-exceed-quota doubt=unified limit=0 needs=1 resource=server groups"},
		"a pinned flavor":      {"cores.one-over", spec("hw:cpu_policy", "dedicated"), "warning may-exceed-quota doubt=flavor limit=1 needs=2 resource=cores"},
		"bare metal":           {"ram-short.one-over", spec("resources:MEMORY_MB", "0"), "warning may-exceed-quota doubt=flavor limit=511 needs=512 resource=RAM (MiB)"},
		"pinning saves no RAM": {"ram-short.one-over", spec("hw:cpu_policy", "dedicated"), over(ram, 512, 511)[0]},
	} {
		t.Run(name, func(t *testing.T) {
			p := play(t, "check/"+c.tape)
			c.cloud(p)
			stage{want: []string{c.want}}.verify(t, false, p.inspector().Check(t.Context(), p.stacks())[0])
		})
	}
}

func TestAnotherUsersKeypairsBlockNothing(t *testing.T) {
	p := play(t, "check/key_pairs.one-over")
	p.intercept = refuse("/v3/users", http.StatusForbidden)
	stacks := p.stacks()
	stacks[0].Plan = editJSON(t, p.Plans[0], func(plan values) {
		plan.blocks("resource_changes")[1].object("change").object("after")["user_id"] = "other"
	})
	expect(t, summarise(p.inspector().Check(t.Context(), stacks)[0].Findings), "note not-counted ["+keyType+".a[1]: keypairs]")

	p.edit(t, "tokens", func(body values) { delete(body.object("token"), "application_credential") })
	expect(t, summarise(p.inspector().Check(t.Context(), p.stacks())[0].Findings), "warning may-exceed-quota doubt=user limit=1 needs=2 resource=keypairs")
}

func TestProjectsMayEachMakeAGroupOfOneName(t *testing.T) {
	one, other := play(t, "check/twin-groups.only-one"), play(t, "check/twin-groups.only-one")
	other.edit(t, "tokens", func(body values) {
		for _, entry := range body.object("token").blocks("catalog") {
			entry["id"] = "another cloud's"
		}
	})
	stacks := append(one.stacks(), other.stacks()...)
	expect(t, summarise(one.inspector().Check(t.Context(), stacks)[0].Findings, Unchecked),
		"warning name-twice count=2 doubt=order name=twin what=security group ["+serverA+"]")
	stacks[1].Providers = map[string]Provider{"openstack": {Args: map[string]string{"auth_url": other.env["OS_AUTH_URL"]}}}
	expect(t, summarise(one.inspector().Check(t.Context(), stacks)[0].Findings, Unchecked))
}

func TestAnImportBlockOfSharedCodeActsInOneEnvironment(t *testing.T) {
	group := &resource{kind: groupType, address: `module.net["a"].` + groupType + ".g", module: `module.net["a"]`, provider: "openstack.east", after: values{}}
	s, n := &survey{stacks: []Stack{{Environment: "test"}}, plans: []*plan{{}}}, make(notes, 1)
	s.stray(n, group, report.Find(report.Warning, StrayRule, "rule", "any"), ruleType, "1", "1", func(body *hclwrite.Body) { fillRule(body, group, rule{SecGroupID: "abc"}) })
	got := strings.Join(strings.Fields(n[0].Findings[0].Detail+n[0].Findings[1].Detail), " ")
	for _, want := range []string{`for_each = toset(var.tofubot_environment == "test" ? ["here"] : [])`, `? 1 : 0 provider = openstack.east security_group_id = "abc"`, `variable "tofubot_environment"`} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from %s", want, got)
		}
	}
}

func TestAServiceThatIsDownGivesOneWarningAndBlocksNothing(t *testing.T) {
	p := play(t, "together")
	p.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodGet && refuse("", http.StatusServiceUnavailable)(w, r)
	}
	var changes []string
	for i, kind := range []string{projectType, projectType, flavorType, networkType, subnetType, groupType} {
		changes = append(changes, fmt.Sprintf(`{"address":"%s.a%d","mode":"managed","type":%[1]q,"change":{"actions":["delete"],"before":{"id":"%[2]d"}}}`, kind, i))
	}
	findings := p.inspector().Check(t.Context(), []Stack{{Plan: []byte(`{"resource_changes":[` + strings.Join(changes, ",") + `]}`)}})[0].Findings
	var said []string
	for _, f := range findings {
		service, _, _ := strings.Cut(f.Args["reason"], " ")
		said = append(said, fmt.Sprint(f.Level, " ", f.Kind, " ", strings.TrimSuffix(service, ":")))
	}
	expect(t, slices.Sorted(slices.Values(said)), "warning openstack-unchecked Cinder", "warning openstack-unchecked Neutron", "warning openstack-unchecked Nova")
}

func TestServerActions(t *testing.T) {
	p := play(t, "actions")
	verifyActions(t, p.inspector().Drift(t.Context(), p.stacks())[0], false)
}

func TestNodeDown(t *testing.T) {
	p := play(t, "node-down")
	verifyNodeDown(t, p.inspector(), p.stacks())
}

func TestFaults(t *testing.T) {
	p := play(t, "fault")
	verifyFault(t, p.inspector().Faults(t.Context(), p.stacks()[0], []string{serverA}, p.State))
	expect(t, summarise(p.inspector().Faults(t.Context(), p.stacks()[0], []string{"null_resource.x"}, p.State)))
	expect(t, summarise(p.inspector().Faults(t.Context(), p.stacks()[0], []string{serverA}, nil)))
}

func TestPrivateCA(t *testing.T) {
	p := playOn(t, "diagnose", httptest.NewTLSServer)
	verifyTrust(t, p.env, pemOf(p.server))
}

func TestNoCallWithoutAChangeInOpenStack(t *testing.T) {
	p := play(t, "together")
	in := p.inspector()
	in.Warm(t.Context(), Stack{})
	stacks := []Stack{{}, {Plan: []byte(`{"resource_changes":[{"type":"random_id","change":{"after":{"note":"\"type\":\"openstack_"}}}]}`)}}
	if Uses(stacks[1].Plan) || !Uses(p.Plans[0]) {
		t.Error("Uses is wrong")
	}
	expect(t, summarise(in.Drift(t.Context(), stacks)[1].Findings))
	stacks = append(stacks, Stack{Plan: []byte(strings.ReplaceAll(string(p.Plans[0]), `"create"`, `"no-op"`))})
	expect(t, summarise(in.Check(t.Context(), stacks)[2].Findings))
	if len(p.requests) > 0 {
		t.Errorf("asked for %q", p.requests)
	}
}

func TestWarmSharesItsLogin(t *testing.T) {
	p := play(t, "together")
	in := p.inspector()
	in.Warm(t.Context(), Stack{Providers: map[string]Provider{"openstack": {}, "openstack.same": {}}})
	verifyTogether(t, in.Check(t.Context(), p.stacks()))
	verifyTogether(t, in.Check(t.Context(), p.stacks()))
	if logins, reads := p.asked("auth/tokens"), p.asked("details.json"); logins != 1 || reads != 2 {
		t.Errorf("%d logins and %d readings of the quota; the token should be kept and the usage not", logins, reads)
	}
}

func refuse(part string, status int) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.URL.RequestURI(), part) {
			return false
		}
		http.Error(w, "<html>\nsorry\n</html>", status)
		return true
	}
}

func TestACheckThatCannotRunSaysSoAndBlocksNothing(t *testing.T) {
	for name, c := range map[string]struct {
		tape  string
		spoil func(*player)
		want  string
	}{
		"403":             {"router.one-over", func(p *player) { p.intercept = refuse("details.json", 403) }, "quota reason=Neutron answered 403 Forbidden"},
		"wrong password":  {"instances.one-over", func(p *player) { p.intercept = refuse("tokens", 401) }, "compute nodes, flavor, image, quota reason=Keystone answered 401 Unauthorized"},
		"no credentials":  {"router.one-over", func(p *player) { clear(p.env) }, "quota reason=no cloud is configured; set OS_CLOUD, OS_AUTH_URL or the provider's auth_url"},
		"other region":    {"router.one-over", func(p *player) { p.env["OS_REGION_NAME"] = "Two" }, "quota reason=the catalog has no public endpoint for Neutron in Two"},
		"404 at the root": {"missing.image-0000", func(p *player) { p.intercept = refuse("/port-15292/", 404) }, "image reason=Glance answered 404 Not Found"},
		"no such quota": {"router.one-over", func(p *player) {
			p.edit(t, "details.json", func(body values) { delete(body.object("quota"), "router") })
		}, "quota reason=Neutron reports no quota of routers"},
		"no Cinder": {"volumes.one-over", func(p *player) {
			p.edit(t, "tokens", func(body values) {
				for _, entry := range body.object("token").blocks("catalog") {
					entry["type"] = strings.Replace(entry.text("type"), "volumev3", "other", 1)
				}
			})
		}, "quota reason=the catalog has no public endpoint for Cinder in any region"},
		"bare metal": {"room.too-large", func(p *player) {
			p.edit(t, "os-extra_specs", func(body values) { body["extra_specs"] = values{"resources:VCPU": "0"} })
		}, "compute nodes reason=a flavor asks for resources of its own choosing"},
	} {
		t.Run(name, func(t *testing.T) {
			p := play(t, "check/"+c.tape)
			c.spoil(p)
			stage{want: []string{"note unchecked checks=" + c.want}}.verify(t, false, p.inspector().Check(t.Context(), p.stacks())[0])
		})
	}
}

func TestASilentServiceIsWaitedForOnce(t *testing.T) {
	p := play(t, "check/security_group.one-over")
	p.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		silent := strings.Contains(r.URL.Path, "/v2.0/")
		if silent {
			<-r.Context().Done()
		}
		return silent
	}
	in := p.inspector()
	in.timeout = 2 * time.Second
	expect(t, summarise(in.Check(t.Context(), p.stacks())[0].Findings), "note unchecked checks=quota reason=Neutron did not answer in time")
	if n := p.asked("/v2.0/"); n != 1 {
		t.Errorf("asked %d times", n)
	}
}

func TestOnlyTheChosenInterfaceIsUsed(t *testing.T) {
	p := play(t, "check/admin-interface.one-over")
	p.edit(t, "tokens", func(body values) {
		for _, entry := range body.object("token").blocks("catalog") {
			for _, endpoint := range entry.blocks("endpoints") {
				if endpoint.text("interface") != "admin" {
					endpoint["url"] = standIn + "/not-admin"
				}
			}
		}
	})
	expect(t, summarise(p.inspector().Check(t.Context(), p.stacks())[0].Findings), over(networks, 2, 1)...)
}

// planned is a resource change to add to a recorded plan.
func planned(kind string, before, after, unknown values, actions ...string) values {
	return values{"address": kind + ".x", "mode": "managed", "type": kind, "change": values{
		"actions": actions, "before": before, "after": after, "after_unknown": unknown,
	}}
}

func TestADoubtTurnsABlockIntoAWarning(t *testing.T) {
	for name, c := range map[string]struct {
		tape  string
		extra values
		want  string
	}{
		"the plan raises the quota": {"router.one-over", planned("openstack_networking_quota_v2", nil, values{}, nil, "create"), "warning may-exceed-quota doubt=quota"},
		"or a unified limit":        {"instances.one-over", planned("openstack_identity_limit_v3", nil, values{}, nil, "create"), "warning may-exceed-quota doubt=quota"},
		"a Heat stack goes":         {"network.one-over", planned("openstack_orchestration_stack_v1", values{}, nil, nil, "delete"), "warning may-exceed-quota doubt=frees"},
		"another router goes":       {"router.one-over", planned("openstack_networking_router_v2", values{}, nil, nil, "delete"), "warning may-exceed-quota limit=1 needs=2"},
		"a router is forgotten":     {"router.one-over", planned("openstack_networking_router_v2", values{}, nil, nil, "forget"), "blocking over-quota"},
		"the image is shared":       {"missing.image-typo", planned("openstack_images_image_access_v2", nil, values{}, nil, "create"), "warning missing doubt=access"},
		"the image is made":         {"missing.image-typo", planned(imageSort.madeBy, nil, values{"name": "typo"}, nil, "create"), ""},
		"some image is made":        {"missing.image-typo", planned(imageSort.madeBy, nil, values{}, values{"name": true}, "create"), ""},
		"another image is made":     {"missing.image-typo", planned(imageSort.madeBy, nil, values{"name": "other"}, nil, "create"), "blocking missing"},
		"a server goes":             {"room.too-large", planned(serverType, values{"flavor_id": "m1.small"}, nil, nil, "delete"), "warning no-room doubt=frees"},
	} {
		t.Run(name, func(t *testing.T) {
			p := play(t, "check/"+c.tape)
			p.intercept = func(w http.ResponseWriter, r *http.Request) bool {
				_, recorded := p.Answers[r.Method+" "+r.URL.RequestURI()]
				return !recorded && refuse("", http.StatusForbidden)(w, r)
			}
			upstream := editJSON(t, []byte("{}"), func(plan values) {
				plan["resource_changes"] = []values{c.extra}
				plan["configuration"] = values{"root_module": values{"resources": []values{{"address": c.extra["address"], "expressions": values{}}}}}
			})
			got := summarise(p.inspector().Check(t.Context(), append(p.stacks(), Stack{Plan: upstream}))[0].Findings, Unchecked)
			if c.want == "" {
				expect(t, got)
			} else if len(got) != 1 || !strings.HasPrefix(got[0], c.want) {
				t.Errorf("got %q, want %s", got, c.want)
			}
		})
	}
}

func TestALocalCommandMayMakeWhatIsMissing(t *testing.T) {
	p := play(t, "check/missing.image-typo")
	p.Plans[0] = editJSON(t, p.Plans[0], func(plan values) {
		plan["resource_changes"] = append(plan.blocks("resource_changes"), planned("null_resource", nil, nil, nil, "create"))
		root := plan.object("configuration").object("root_module")
		root["resources"] = append(root.blocks("resources"), values{"address": "null_resource.x", "provisioners": []values{{"type": "local-exec"}}})
	})
	expect(t, summarise(p.inspector().Check(t.Context(), p.stacks())[0].Findings, Unchecked),
		"warning missing doubt=commands name=typo what=image ["+serverA+"]")
}

func TestWhatIsUnknownIsListedAndNotCounted(t *testing.T) {
	for attribute, c := range map[string][2]string{
		"size":      {"gigabytes.one-over", "openstack_blockstorage_volume_v3.a[1]: gigabytes"},
		"flavor_id": {"cores.one-over", "openstack_compute_instance_v2.a[1]: cores, RAM (MiB)"},
		"tenant_id": {"router.one-over", "openstack_networking_router_v2.a[1]: project"},
	} {
		p := play(t, "check/"+c[0])
		p.Plans[0] = editJSON(t, p.Plans[0], func(plan values) {
			change := plan.blocks("resource_changes")[1].object("change")
			delete(change.object("after"), attribute)
			change.object("after_unknown")[attribute] = true
			plan.object("configuration").object("root_module").blocks("resources")[0]["expressions"] = values{attribute: values{"references": []string{"x.y"}}}
		})
		expect(t, summarise(p.inspector().Check(t.Context(), p.stacks())[0].Findings, Unchecked), "note not-counted ["+c[1]+"]")
	}
}

func TestEachProviderBlockReachesItsOwnCloud(t *testing.T) {
	full, roomy := play(t, "check/router.one-over"), play(t, "check/router.at-limit")
	plan := []byte(strings.ReplaceAll(string(full.Plans[0]), `"provider_config_key":"openstack"`, `"provider_config_key":"openstack.east"`))
	check := func(east Provider) []report.Finding {
		return roomy.inspector().Check(t.Context(), []Stack{{Plan: plan, Providers: map[string]Provider{"openstack": {}, "openstack.east": east}}})[0].Findings
	}
	expect(t, summarise(check(Provider{Args: map[string]string{"auth_url": full.env["OS_AUTH_URL"]}})), over(routers, 2, 1)...)
	expect(t, summarise(check(Provider{Unresolved: []string{"max_retries", "auth_url"}})),
		"note unchecked checks=quota reason=the provider's auth_url is not known before the plan; set it from a constant or a variable")
	expect(t, summarise(roomy.inspector().Check(t.Context(), []Stack{{Plan: plan}})[0].Findings),
		"note unchecked checks=quota reason=the settings of the provider openstack.east are not known before the plan")
	if len(roomy.requests) > 0 {
		t.Errorf("the default cloud was asked for %q", roomy.requests)
	}
}

func TestProjectsAreCountedApart(t *testing.T) {
	one, other := play(t, "together"), play(t, "check/router.at-limit")
	stacks := one.stacks()
	stacks[1].Providers = map[string]Provider{"openstack": {Args: map[string]string{"auth_url": other.env["OS_AUTH_URL"]}}}
	for _, result := range one.inspector().Check(t.Context(), stacks) {
		expect(t, summarise(result.Findings))
		expect(t, rowsOf(result), "routers 0+1 peak 1 of 1")
	}
}

func TestRoomIsAddedUpOverServers(t *testing.T) {
	p := play(t, "check/admin-interface.at-limit")
	p.edit(t, "allocation_candidates", func(body values) {
		for id := range body.object("provider_summaries") {
			body.object("provider_summaries").object(id).object("resources")["MEMORY_MB"] = values{"capacity": 2048, "used": 1500}
		}
	})
	p.edit(t, "details.json", func(body values) { body.object("quota").object("network")["limit"] = -1 })
	p.Answers["GET /port-15778/allocation_candidates?resources=PCPU:1,MEMORY_MB:512,DISK_GB:1"] = answer{200, []byte(`{"provider_summaries":{}}`)}
	expect(t, summarise(p.inspector().Check(t.Context(), p.stacks())[0].Findings))
	expect(t, summarise(p.inspector().Check(t.Context(), append(p.stacks(), p.stacks()...))[1].Findings),
		"blocking no-room nodes=1 room=1 wanted=2 ["+serverA+"]")
}

func TestEndpointOverrides(t *testing.T) {
	p := play(t, "check/router.one-over")
	p.edit(t, "tokens", func(body values) { body.object("token")["catalog"] = []values{} })
	stacks := p.stacks()
	stacks[0].Providers = map[string]Provider{"openstack": {Args: map[string]string{"endpoint_overrides.network": p.server.URL + "/port-15696/v2.0/"}}}
	expect(t, summarise(p.inspector().Check(t.Context(), stacks)[0].Findings), over(routers, 2, 1)...)
}
