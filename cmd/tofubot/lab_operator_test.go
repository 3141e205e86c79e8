//go:build lab

package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

type object = map[string]any

// send makes a request by hand, and returns the status and the object under key.
func send(client *gophercloud.ServiceClient, method, path, key string, fields object) (status int, made object) {
	options := &gophercloud.RequestOpts{OkCodes: []int{200, 201, 202, 204}}
	var answer map[string]any
	if fields != nil {
		options.JSONBody = object{key: fields}
	}
	if key != "" {
		options.JSONResponse = &answer
	}
	response, _ := client.Request(context.Background(), method, client.ServiceURL(path), options) //nolint:bodyclose // closed by gophercloud
	if response == nil {
		return 0, nil
	}
	made, _ = answer[key].(object)
	return response.StatusCode, made
}

// create returns the id. The object is deleted when the test ends.
func create(t testing.TB, client *gophercloud.ServiceClient, path, key string, fields object) string {
	t.Helper()
	status, made := send(client, http.MethodPost, path, key, fields)
	if made == nil {
		t.Fatalf("POST %s: %d", path, status)
	}
	id := fmt.Sprint(made["id"])
	t.Cleanup(func() { send(client, http.MethodDelete, path+"/"+id, "", nil) })
	return id
}

func idOf(t testing.TB, client *gophercloud.ServiceClient, path, query string) string {
	t.Helper()
	var answer map[string]any
	_, err := client.Get(context.Background(), client.ServiceURL(path)+"?"+query, &answer, nil) //nolint:bodyclose // closed by gophercloud
	must(t, err)
	return fmt.Sprint(only(t, answer[strings.ReplaceAll(path, "-", "_")].([]any)).(object)["id"])
}

func (l labLogin) storage(t *testing.T) *gophercloud.ServiceClient {
	return sure(openstack.NewBlockStorageV3(l.identity.ProviderClient, gophercloud.EndpointOpts{}))(t)
}

// labOperator has the example's code, and applies as tofuadmin. Plans have that user's credential with some roles.
type labOperator struct {
	*sandbox.Sandbox
	labLogin
	code files
	name string // of the generation, and the start of each project's
}

func startOperator(t *testing.T, settings string) labOperator {
	o := labOperator{Sandbox: startOnLab(t), labLogin: loginTo(t, "tofu"), name: uniqueName()}
	o.code = example(o.Sandbox, "cloud-operator")
	maps.DeleteFunc(o.code, func(name, _ string) bool { return !strings.HasSuffix(name, ".tf") })
	o.code["terraform.tfvars"] = fmt.Sprintf("generation = %q\ncloudvps_region = \"test\"\nservices_cidr = \"172.20.0.0/24\"\n", o.name)
	o.Push(o.Main, files{".tofubot.yml": settings})
	o.SetVariable("OS_AUTH_URL", o.auth.IdentityEndpoint)
	o.planAs(t, "reader", "auditor")
	// A shared network would be offered to every later server.
	t.Cleanup(func() {
		for _, network := range (operatorCloud{o.labLogin, o.name}).networks(t) {
			for try := 0; try < 30 && networks.Delete(context.Background(), o.network, network.ID).Err != nil; try++ {
				time.Sleep(time.Second) // its server is on its way out
			}
		}
	})
	return o
}

func (o labOperator) planAs(t *testing.T, roles ...string) {
	plan, apply := o.credential(t, roles...), o.credential(t, "admin", "member", "reader")
	setScoped(o.Sandbox, sandbox.Staging, gitlabtest.Variable{Key: "OS_APPLICATION_CREDENTIAL_ID"}, plan.ID, apply.ID)
	setScoped(o.Sandbox, sandbox.Staging, gitlabtest.Variable{Key: "OS_APPLICATION_CREDENTIAL_SECRET"}, plan.Secret, apply.Secret)
}

func (o labOperator) file(project string) string {
	return "resources/test/projects/" + o.name + project + ".yaml"
}

const projectFile = "description: A shop\nmembers:\n  reader: [reader]\n"

func TestLabAnOperatorLearnsWhomAChangeHits(t *testing.T) {
	o := startOperator(t, "{}")
	o.code[o.file("shop")] = projectFile
	o.Deploy(o.code)
	shop := &labProject{admin: o.labLogin, Project: &projects.Project{ID: idOf(t, o.identity, "projects", "name="+o.name+"shop")}}
	shop.member = loginWith(t, shop.addUser(t, "member", "reader"))
	network := idOf(t, o.network, "networks", "name=services-"+o.name)
	create(t, shop.member.storage(t), "volumes", "volume", object{"name": "orders", "size": 3})

	// The tenant has a repository of their own.
	tenant := newSandbox(t, sandbox.Options{Bare: true})
	connectToLab(t, tenant)
	shop.connect(t, tenant)
	server := func(more string) files {
		return files{"main.tf": openStackCode("resource \"openstack_compute_instance_v2\" \"web\" {\n  name = \"web\"\n  flavor_name = \"%s.small\"\n  image_name = \"lab-image\"\n  network { uuid = %q }\n%s\n}\n", o.name, network, more)}
	}
	tenant.Deploy(server(""))
	t.Cleanup(func() { send(o.compute, http.MethodDelete, "servers/"+only(t, shop.member.servers(t)).ID, "", nil) })

	retired := files{"flavors.auto.tfvars": "flavors = {}\n"}
	harmful := o.Open(files{o.file("shop"): sandbox.Deleted, "flavors.auto.tfvars": "flavors = {}\nservices_cidr = \"172.30.0.0/24\"\n"})
	harmful.Plan().Want(1)
	wantText(t, harmful.LastPlan(), "is used outside this state by **1 server in 1 project**", o.name+"shop: 1", "would stay with no owner", "server web (", "volume orders (", "cannot be deleted while it has these ports")

	taken := create(t, o.identity, "projects", "project", object{"name": o.name + "old", "domain_id": "default"})
	create(t, o.compute, "flavors", "flavor", object{"name": o.name + ".huge", "vcpus": 1, "ram": 64, "disk": 1})
	group := idOf(t, o.network, "security-groups", "name=default&tenant_id="+shop.ID)
	rule := create(t, o.network, "security-group-rules", "security_group_rule", object{
		"security_group_id": group, "tenant_id": shop.ID, "direction": "ingress", "protocol": "6", "port_range_min": 443, "port_range_max": 443,
	})
	doomed := o.Open(files{
		o.file("shop"): edited(t, projectFile, "[reader]", "[reader, admin]") + "quotas: {ram: 512, gigabytes: 2}\n", o.file("old"): projectFile,
		"more.auto.tfvars": "flavors = { small = { cores = 1, gigabytes = 1, disk = 2 }, huge = { cores = 1, gigabytes = 1, disk = 1 } }\n" +
			"default_rules = { bastion = { port = 22, from = \"172.20.0.0/28\" }, web = { port = 443, from = \"0.0.0.0/0\" } }\n",
	})
	doomed.Plan().Want(1)
	wantText(t, doomed.LastPlan(), "ram = 512, with 1024 in use", "gigabytes = 2, with 3 in use", "Grants `admin`", `" (`+o.name+"shop)", `" (admin)`,
		`id = "`+taken+`"`, `id = "`+rule+`"`, `public["huge"]`+"` asks for exists already", "`security group rules` in `"+o.name+"shop`")
	wantNoText(t, doomed.LastPlan()+harmful.LastPlan(), "Not checked")

	send(o.compute, http.MethodPut, "os-quota-sets/"+taken, "quota_set", object{"cores": 200})
	imported := o.Open(files{o.file("old"): projectFile, "import.tf": strings.Join(fencedWith(t, doomed.LastPlan(), taken), "\n")})
	imported.Plan().Want(0)
	wantText(t, imported.LastPlan(), "cores = 200 → 8")

	o.Deploy(retired)
	innocent := tenant.Open(server(`metadata = { owner = "shop" }`))
	innocent.Plan().Want(1)
	wantText(t, innocent.LastPlan(), "The server is fine")
	innocent.Push(server(`metadata = { owner = "shop" }` + "\n" + strings.Join(fencedWith(t, innocent.LastPlan(), "ignore_changes"), "\n"))).Plan().Want(0)
	wantText(t, innocent.LastPlan(), "1 to update")
}

func TestLabAReadOnlyOperatorSeesAllAndWritesNothing(t *testing.T) {
	o := startOperator(t, "{}")
	p := newLabProject(t)
	code := func(more string) files {
		return files{"main.tf": openStackCode("resource \"openstack_networking_network_v2\" \"n\" {\n  count = 2\n  name = \"n${count.index}\"\n  tenant_id = %q\n}\n"+
			"resource \"openstack_identity_role_assignment_v3\" \"r\" {\n  project_id = %[1]q\n  user_id = %q\n  role_id = %q\n}\n%s",
			p.ID, idOf(t, o.identity, "users", "name=reader"), idOf(t, o.identity, "roles", "name=reader"), more)}
	}
	o.Deploy(code(""))
	send(o.network, http.MethodDelete, "networks/"+idOf(t, o.network, "networks", "name=n0&tenant_id="+p.ID), "", nil)
	mr := reviewed(o.Sandbox, code("# a note\n"))
	wantText(t, mr.LastPlan(), "1 to create")
	o.planAs(t, "reader")
	mr.Plan().Want(1)
	wantText(t, mr.LastPlan(), "These credentials cannot see 3 objects of the state")
	wantNoText(t, mr.LastPlan(), "outside")
	mr.Push(code(fmt.Sprintf("resource \"openstack_identity_project_v3\" \"p\" {}\nimport {\n  to = openstack_identity_project_v3.p\n  id = %q\n}\n", p.ID))).Plan().Want(1)
	wantText(t, mr.LastPlan(), "These credentials cannot see 1 object")

	c := o.credential(t, "reader", "auditor")
	auditor := loginWith(t, gophercloud.AuthOptions{IdentityEndpoint: o.auth.IdentityEndpoint, ApplicationCredentialID: c.ID, ApplicationCredentialSecret: c.Secret})
	storage, group := auditor.storage(t), idOf(t, o.network, "security-groups", "name=default&tenant_id="+p.ID)
	volume := create(t, p.member.storage(t), "volumes", "volume", object{"size": 1})
	for _, write := range []struct {
		client            *gophercloud.ServiceClient
		method, path, key string
		fields            object
	}{
		{auditor.identity, http.MethodPost, "projects", "project", object{"name": o.name}},
		{auditor.identity, http.MethodDelete, "projects/" + p.ID, "", nil},
		{auditor.identity, http.MethodPut, "projects/" + p.ID + "/users/" + idOf(t, o.identity, "users", "name=tofuadmin") + "/roles/" + idOf(t, o.identity, "roles", "name=admin"), "", nil},
		{auditor.compute, http.MethodPost, "flavors", "flavor", object{"name": o.name, "vcpus": 1, "ram": 64, "disk": 1}},
		{auditor.compute, http.MethodPut, "os-quota-sets/" + p.ID, "quota_set", object{"cores": 99}},
		{auditor.network, http.MethodPost, "networks", "network", object{"name": o.name}},
		{auditor.network, http.MethodPost, "ports", "port", object{"network_id": p.networkID, "tenant_id": p.ID}},
		{auditor.network, http.MethodDelete, "networks/" + p.networkID, "", nil},
		{auditor.network, http.MethodPut, "quotas/" + p.ID, "quota", object{"port": 99}},
		{auditor.network, http.MethodDelete, "quotas/" + p.ID, "", nil},
		{auditor.network, http.MethodPost, "security-group-rules", "security_group_rule", object{"security_group_id": group, "direction": "ingress"}},
		{storage, http.MethodPut, "os-quota-sets/" + p.ID, "quota_set", object{"volumes": 99}},
		{storage, http.MethodPost, "volumes", "volume", object{"size": 1}},
	} {
		status, _ := send(write.client, write.method, write.path, write.key, write.fields)
		wantEqual(t, write.method+" "+write.client.Type+" "+write.path, status, http.StatusForbidden)
	}
	status, _ := send(storage, http.MethodDelete, "volumes/"+volume, "", nil)
	wantEqual(t, "deleting another project's volume", status, http.StatusNotFound)
}

func TestLabWhatWasAddedByHandCanBeKept(t *testing.T) {
	// The lab has other tests' objects too, so only this one's are named.
	o := startOperator(t, "environments:\n  staging:\n  production:\nopenstack:\n  unmanaged: [flavors, networks]\n")
	o.code[o.file("shop")], o.code["main.tf"] = projectFile, edited(t, o.code["main.tf"], `key = "cloud/terraform.tfstate"`, "")
	o.Deploy(o.code)
	shop := idOf(t, o.identity, "projects", "name="+o.name+"shop")
	time.Sleep(time.Second) // a rule from the group's first second counts as Neutron's own
	rule := create(t, o.network, "security-group-rules", "security_group_rule", object{
		"security_group_id": idOf(t, o.network, "security-groups", "name=default&tenant_id="+shop), "tenant_id": shop,
		"direction": "ingress", "protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "description": `${file("x")}`,
	})
	send(o.identity, http.MethodPut, "projects/"+shop+"/users/"+idOf(t, o.identity, "users", "name=reader")+"/roles/"+idOf(t, o.identity, "roles", "name=auditor"), "", nil)
	create(t, o.compute, "flavors", "flavor", object{"name": o.name + ".gpu", "vcpus": 1, "ram": 64, "disk": 1, "swap": 16})
	create(t, o.network, "networks", "network", object{"name": o.name + "-lan", "shared": true})
	send(o.network, http.MethodPut, "networks/"+idOf(t, o.network, "networks", "name=services-"+o.name), "network", object{"description": "Ours, by hand"})
	send(o.identity, http.MethodPatch, "projects/"+shop, "project", object{"description": "Closed"})

	report := o.Drift().Want(2).Artifacts[".tofubot/plan.md"] + only(t, o.GitLab.Issues()).Description
	wantText(t, report, "`reader` has the role `auditor` on project `"+o.name+"shop`", "tcp 22 from anywhere", `var.tofubot_environment == "staging"`)
	words := "/keep openstack_networking_network_v2.services module.project"
	for line := range strings.Lines(report) {
		if name, isTarget := strings.CutPrefix(strings.Join(strings.Fields(line), " "), "to = "); isTarget && (strings.Contains(name, o.name) || strings.Contains(name, rule[:8])) {
			words += " " + name
		}
	}
	issue := o.Issue(only(t, o.GitLab.Issues()).IID)
	issue.Command(words).Want(0)
	wantText(t, issue.LastAnswer(), "the code computes `description`")
	mr := o.MergeRequest(2)
	mr.Push(files{o.file("shop"): edited(t, projectFile, "A shop", "Closed")}).Plan().Want(0)
	wantText(t, mr.LastPlan(), ": 4 to import\n")
	mr.Merge().Run().Want(0)

	// The other environment has the same code, and imports nothing.
	for _, v := range o.GitLab.Variables() {
		if v.Scope == "staging/plan" {
			v.Scope = "production/plan"
			o.GitLab.SetVariable(v)
		}
	}
	next := o.Open(files{"other.auto.tfvars": fmt.Sprintf("generation = %q\ncloudvps_region = \"main\"\n", uniqueName())})
	next.Plan(sandbox.Env("production")).Want(0)
	wantText(t, next.LastPlan(), "Plan for `production`: 4 to create\n")
}
