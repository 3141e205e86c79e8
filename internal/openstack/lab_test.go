//go:build lab

package openstack

import (
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"golang.org/x/sync/errgroup"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// TestLabProjects runs more side by side than -parallel would allow, since an apply mostly waits.
func TestLabProjects(t *testing.T) {
	labAs(t, "admin")
	var running errgroup.Group
	running.SetLimit(8)
	start := func(name string, test func(*testing.T)) {
		running.Go(func() error {
			t.Run(name, test)
			return nil
		})
	}
	start("server-actions", serverActions)
	start("stray-rules", strayRules)
	start("fault", fault)
	start("volume-fault", volumeFault)
	start("leftovers", leftovers)
	start("image-change", imageChange)
	start("stacks-together", stacksTogether)
	for _, s := range scenarios() {
		start(s.name, s.play)
	}
	_ = running.Wait()
}

func (s scenario) play(t *testing.T) {
	r := newProject(t, s.limits, s.admin).newRoot(t)
	for _, stage := range s.stages {
		if stage.name == "" {
			r.build(t, stage.code)
			continue
		}
		t.Log("stage", stage.name)
		stack := r.plan(t, stage.code)
		taped(t, "check/"+s.name+"."+stage.name, r.reader, tapeOf(stack), func(in *Inspector) {
			stage.verify(t, s.admin, in.Check(t.Context(), []Stack{stack})[0])
		})
		if !stage.planOnly {
			r.apply(t, stage.fails)
		}
	}
}

func stacksTogether(t *testing.T) {
	p := newProject(t, map[string]int{"router": 1}, false)
	first, second := p.newRoot(t), p.newRoot(t)
	code := block("networking_router_v2", "r")
	stacks := []Stack{first.plan(t, code), second.plan(t, code)}
	taped(t, "together", p.reader, tapeOf(stacks...), func(in *Inspector) {
		expect(t, summarise(in.Check(t.Context(), stacks[:1])[0].Findings))
		verifyTogether(t, in.Check(t.Context(), stacks))
	})
	first.apply(t, "")
	second.apply(t, neutronQuota)
}

// A boot volume is made after Nova has accepted the server, so the tool never learns why it failed.
func fault(t *testing.T) {
	r := newProject(t, map[string]int{"gigabytes": 2}, false).newRoot(t)
	given := r.plan(t, bootVolume(fromImage, 3))
	expect(t, summarise(patient(r.reader).Check(t.Context(), []Stack{given})[0].Findings, Unchecked), over(gigabytes, 3, 2)...)
	r.apply(t, "unexpected state 'ERROR'")
	recording := tapeOf(given)
	recording.State, _ = r.state(t)
	taped(t, "fault", r.writer, recording, func(in *Inspector) {
		verifyFault(t, in.Faults(t.Context(), given, []string{serverA}, recording.State))
	})
}

func volumeFault(t *testing.T) {
	r := newProject(t, nil, false).newRoot(t)
	send(t, r.admin, cinder, "POST", "types", values{"volume_type": values{"name": r.name, "extra_specs": values{"volume_backend_name": "none"}}})
	given := r.plan(t, block("blockstorage_volume_v3", "v", "size = 1", "volume_type = var.project"))
	r.apply(t, "error")
	state, _ := r.state(t)
	found := patient(r.writer).Faults(t.Context(), given, []string{"openstack_blockstorage_volume_v3.v"}, state)
	if len(found) != 1 || !strings.Contains(found[0].Detail, "Could not find any available weighted backend") {
		t.Errorf("the faults are %+v", found)
	}
}

func leftovers(t *testing.T) {
	r, tenant := newProject(t, nil, true).newRoot(t), newProject(t, nil, false)
	code := block("identity_project_v3", "p", `name = "${var.project}-managed"`)
	r.build(t, code)
	send(t, siteFor(t, tenant.writer), cinder, "POST", "volumes", values{"volume": values{"name": tenant.name, "size": 1}})
	in, stacks := patient(r.writer), []Stack{r.plan(t, code)}
	in.Unmanaged = []string{"projects"}
	said := func() string { return strings.Join(summarise(in.Drift(t.Context(), stacks)[0].Findings), "\n") }
	if got := said(); !strings.Contains(got, "name="+tenant.name+" what=project") || strings.Contains(got, r.name) {
		t.Errorf("with the project there:\n%s", got)
	}
	send(t, r.admin, keystone, "DELETE", "projects/"+tenant.id, nil)
	if got := said(); !strings.Contains(got, "name=volume "+tenant.name) {
		t.Errorf("with the project deleted:\n%s", got)
	}
}

// secondImage uploads an image that only the project sees.
func (p *project) secondImage(t *testing.T) string {
	t.Helper()
	user := siteFor(t, p.writer)
	id := send(t, user, glance, "POST", "images", values{"name": p.name, "disk_format": "raw", "container_format": "bare"}).text("id")
	client, err := user.open(glance)
	if err == nil {
		err = imagedata.Upload(t.Context(), client, id, strings.NewReader("disk")).ExtractErr()
	}
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func imageChange(t *testing.T) {
	r := newProject(t, nil, false).newRoot(t)
	r.build(t, server("a"))
	stack := r.plan(t, server("a", `image_id = "`+r.secondImage(t)+`"`))
	verifyImageChange(t, stack.Plan)
	taped(t, "image-change", r.reader, tapeOf(stack), func(in *Inspector) {
		expect(t, summarise(in.Check(t.Context(), []Stack{stack})[0].Findings))
	})
	r.apply(t, "")
	_, ids := r.state(t)
	if history, err := r.admin.history(t.Context(), ids[serverA]); err != nil || history[0].Action != "rebuild" {
		t.Errorf("the apply did not rebuild the server: %v, %v", history, err)
	}
}

func strayRules(t *testing.T) {
	p := newProject(t, nil, false)
	owner, other := p.newRoot(t), p.newRoot(t)
	rule := func(group, prefix string) string {
		return block("networking_secgroup_rule_v2", "r", "security_group_id = "+group, `direction = "ingress"`, `ethertype = "IPv4"`, `remote_ip_prefix = "`+prefix+`"`)
	}
	code := block("networking_secgroup_v2", "g", `name = "check"`) + rule("openstack_networking_secgroup_v2.g.id", "10.0.0.0/8")
	owner.build(t, code)
	_, ids := owner.state(t)
	group := ids["openstack_networking_secgroup_v2.g"]
	otherCode := rule(`"`+group+`"`, "172.16.0.0/12")
	other.build(t, otherCode)
	user := siteFor(t, p.writer)
	time.Sleep(2 * time.Second) // a rule from the group's first second counts as Neutron's own
	for _, byHand := range []values{
		{"protocol": "tcp", "port_range_min": 3306, "port_range_max": 3306, "remote_ip_prefix": "0.0.0.0/0", "description": "José's \"fix\" ${path.cwd} ```"},
		{"protocol": "icmp", "port_range_min": 8, "remote_group_id": group},
		{"ethertype": "IPv6"},
	} {
		byHand["security_group_id"], byHand["direction"] = group, "ingress"
		send(t, user, neutron, "POST", "security-group-rules", values{"security_group_rule": byHand})
	}
	stacks := []Stack{owner.plan(t, code), other.plan(t, otherCode)}
	taped(t, "strays", p.reader, tapeOf(stacks...), func(in *Inspector) {
		results := in.Drift(t.Context(), stacks)
		verifyStrays(t, results)
		for _, f := range results[0].Findings {
			code += f.Detail + "\n"
		}
	})

	owner.plan(t, code)
	if output := owner.must(t, p.writer, "apply", "plan"); !strings.Contains(output, "3 imported, 0 added, 0 changed, 0 destroyed") {
		t.Fatalf("the import blocks do more than import:\n%s", output)
	}
	stacks[0] = owner.plan(t, code)
	expect(t, summarise(patient(p.reader).Drift(t.Context(), stacks)[0].Findings))
}

func serverActions(t *testing.T) {
	r := newProject(t, nil, false).newRoot(t)
	code := server("a") + server("b") + server("untouched")
	r.build(t, code)
	_, ids := r.state(t)
	path := "servers/" + ids[serverA]
	act := func(action string, arguments any, status string) {
		send(t, r.admin, nova, "POST", path+"/action", values{action: arguments})
		for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(500 * time.Millisecond) {
			now := send(t, r.admin, nova, "GET", path, nil).object("server")
			if now.text("status") == status && now.text("OS-EXT-STS:task_state") == "" {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("after %s the server is %s", action, now.text("status"))
			}
		}
	}
	send(t, r.admin, nova, "DELETE", "servers/"+ids["openstack_compute_instance_v2.b"], nil)
	act("resize", values{"flavorRef": "m1.large"}, "VERIFY_RESIZE")
	act("confirmResize", nil, "ACTIVE")
	act("rebuild", values{"imageRef": r.secondImage(t)}, "ACTIVE")
	act("os-stop", nil, "SHUTOFF")

	stacks := []Stack{r.plan(t, code)}
	taped(t, "actions", r.reader, tapeOf(stacks...), func(in *Inspector) { verifyActions(t, in.Drift(t.Context(), stacks)[0], false) })
	admin := map[string]string{"OS_AUTH_URL": r.admin.url, "OS_TOKEN": r.admin.client.Token()}
	verifyActions(t, patient(admin).Drift(t.Context(), stacks)[0], true)
}

func TestLabPrivateCA(t *testing.T) {
	p := newProject(t, nil, true)
	proxy := newRecorder(t, p.writer, httptest.NewTLSServer)
	verifyTrust(t, proxy.env, pemOf(proxy.server))
	taped(t, "diagnose", p.writer, tape{}, func(in *Inspector) {
		if found := in.Diagnose(t.Context(), "", nil); !strings.HasSuffix(found[0].Detail, "through the admin interface") {
			t.Errorf("%+v", found)
		}
	})
}

// The real provider must accept the written file, with nothing else to go by.
func TestLabWrittenCloudsFile(t *testing.T) {
	r := newProject(t, nil, false).newRoot(t)
	r.writer["OS_CLOUD"], r.writer["OS_CLIENT_CONFIG_FILE"] = "tofu", filepath.Join(t.TempDir(), "clouds.yaml")
	write(t, r.writer["OS_CLIENT_CONFIG_FILE"], "base: &base {username: u}\nclouds: {other: {auth: {<<: *base}}}")
	path, err := WriteCloudsFile(environment(r.writer), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r.writer = map[string]string{"OS_CLOUD": "tofu", "OS_CLIENT_CONFIG_FILE": path}
	r.build(t, block("networking_router_v2", "r"))
	if now, err := siteFor(t, r.writer).usage(t.Context(), r.id, routers); err != nil || now.used != 1 {
		t.Errorf("the project has %d routers: %v", now.used, err)
	}
}

// TestLabNodeDown takes the lab's only node away, so nothing else may use the lab meanwhile.
func TestLabNodeDown(t *testing.T) {
	r := newProject(t, nil, true).newRoot(t)
	stacks := []Stack{r.plan(t, server("a"))}
	node := send(t, r.admin, nova.at("2.53"), "GET", "os-services?binary=nova-compute", nil).blocks("services")[0]
	forceDown := func(down bool) {
		send(t, r.admin, nova.at("2.53"), "PUT", "os-services/"+node.text("id"), values{"forced_down": down})
	}
	forceDown(true)
	defer forceDown(false)
	taped(t, "node-down", r.reader, tapeOf(stacks...), func(in *Inspector) { verifyNodeDown(t, in, stacks) })
	r.apply(t, "unexpected state 'ERROR'")
	state, _ := r.state(t)
	faults := patient(r.writer).Faults(t.Context(), stacks[0], []string{serverA}, state)
	if !slices.ContainsFunc(faults, func(f report.Finding) bool { return strings.Contains(f.Detail, "No valid host") }) {
		t.Errorf("the faults are %v", faults)
	}
}
