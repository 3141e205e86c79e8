//go:build lab

package openstack

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	tfjson "github.com/hashicorp/terraform-json"
)

// labAs logs in to one of the clouds in the lab's clouds.yaml.
func labAs(t testing.TB, name string) *site {
	t.Helper()
	lab := os.Getenv("TOFUBOT_LAB")
	if lab == "" {
		t.Fatal("TOFUBOT_LAB is not set; run `make test-lab`")
	}
	return siteFor(t, map[string]string{"OS_CLIENT_CONFIG_FILE": filepath.Join(lab, "etc", "clouds.yaml"), "OS_CLOUD": name})
}

func siteFor(t testing.TB, env map[string]string) *site {
	t.Helper()
	session, err := patient(env).connect(t.Context(), Stack{}, Provider{})
	if err != nil {
		t.Fatal(err)
	}
	return &site{session: session}
}

// send makes a request that the product never would, and returns the answer.
func send(t testing.TB, as *site, api service, method, path string, body any) values {
	t.Helper()
	client, err := as.open(api)
	if err != nil {
		t.Fatal(err)
	}
	options := &gophercloud.RequestOpts{JSONBody: body, OkCodes: []int{200, 201, 202, 204}, KeepResponseBody: true}
	response, err := client.Request(t.Context(), method, client.ServiceURL(path), options)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var answer values
	_ = json.NewDecoder(response.Body).Decode(&answer) // some answers are empty
	return answer
}

// project is a fresh project with one user, who plans with a reader credential of theirs.
type project struct {
	name, id       string
	admin          *site
	writer, reader map[string]string
}

func newProject(t testing.TB, limits map[string]int, asAdmin bool) *project {
	t.Helper()
	admin := labAs(t, "admin")
	p := &project{name: "check-" + strings.ToLower(rand.Text()[:8]), admin: admin}
	password := rand.Text()
	p.id = send(t, admin, keystone, "POST", "projects", values{"project": values{"name": p.name, "domain_id": "default"}}).object("project").text("id")
	user := send(t, admin, keystone, "POST", "users", values{"user": values{"name": p.name, "domain_id": "default", "password": password}}).object("user").text("id")
	p.writer = map[string]string{"OS_AUTH_URL": admin.url, "OS_USERNAME": p.name, "OS_PASSWORD": password, "OS_PROJECT_NAME": p.name}
	role := "member"
	if asAdmin {
		role, p.writer["OS_AUTH_URL"], p.writer["OS_ENDPOINT_TYPE"] = "admin", labAs(t, "tofu").url, "admin"
	}
	for _, name := range []string{role, "reader"} {
		id := send(t, admin, keystone, "GET", "roles?name="+name, nil).blocks("roles")[0].text("id")
		send(t, admin, keystone, "PUT", "projects/"+p.id+"/users/"+user+"/roles/"+id, nil)
	}
	p.reader = p.writer
	if !asAdmin {
		made := send(t, siteFor(t, p.writer), keystone, "POST", "users/"+user+"/application_credentials",
			values{"application_credential": values{"name": "plan", "roles": []values{{"name": "reader"}}}}).object("application_credential")
		p.reader = map[string]string{
			"OS_AUTH_URL": admin.url, "OS_APPLICATION_CREDENTIAL_ID": made.text("id"), "OS_APPLICATION_CREDENTIAL_SECRET": made.text("secret"),
		}
	}
	for key, limit := range limits {
		switch quota := (values{key: limit}); key {
		case "instances", "cores", "ram", "server_groups", "key_pairs":
			send(t, admin, nova, "PUT", "os-quota-sets/"+p.id, values{"quota_set": quota})
		case "volumes", "gigabytes":
			send(t, admin, cinder, "PUT", "os-quota-sets/"+p.id, values{"quota_set": quota})
		default:
			send(t, admin, neutron, "PUT", "quotas/"+p.id, values{"quota": quota})
		}
	}
	return p
}

// root is a root module in a project, with local state.
type root struct {
	*project
	dir string
}

func (p *project) newRoot(t testing.TB) *root {
	t.Helper()
	r := &root{p, t.TempDir()}
	write(t, filepath.Join(r.dir, "versions.tf"), `
terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}
variable "project" { default = "`+p.name+`" }
`)
	r.must(t, nil, "init")
	return r
}

func (r *root) run(t testing.TB, credentials map[string]string, args ...string) (string, error) {
	t.Helper()
	env := map[string]string{"HOME": r.dir, "TF_CLI_CONFIG_FILE": filepath.Join(os.Getenv("TOFUBOT_LAB"), "etc", "tofurc"), "GOGC": "400"}
	maps.Copy(env, credentials)
	command := exec.CommandContext(t.Context(), "tofu", append([]string{args[0], "-no-color"}, args[1:]...)...)
	command.Dir = r.dir
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	output, err := command.CombinedOutput()
	return string(bytes.TrimSpace(output)), err
}

func (r *root) must(t testing.TB, credentials map[string]string, args ...string) string {
	t.Helper()
	output, err := r.run(t, credentials, args...)
	if err != nil {
		t.Fatalf("tofu %s: %v\n%s", args[0], err, output)
	}
	return output
}

func (r *root) plan(t testing.TB, code string) Stack {
	t.Helper()
	write(t, filepath.Join(r.dir, "main.tf"), code)
	r.must(t, r.reader, "plan", "-out=plan")
	return Stack{Dir: r.dir, Plan: []byte(r.must(t, nil, "show", "-json", "plan"))}
}

// apply applies the last plan, and checks that it fails with this text in its error, or else succeeds.
func (r *root) apply(t testing.TB, fails string) {
	t.Helper()
	output, err := r.run(t, r.writer, "apply", "plan")
	if (err != nil) != (fails != "") || !strings.Contains(strings.Join(strings.Fields(output), " "), fails) {
		t.Fatalf("the apply should end with the error %q, and ended with %v:\n%s", fails, err, output)
	}
}

func (r *root) build(t testing.TB, code string) {
	t.Helper()
	write(t, filepath.Join(r.dir, "main.tf"), code)
	r.must(t, r.writer, "apply", "-auto-approve")
}

func (r *root) state(t testing.TB) (state *tfjson.State, ids map[string]string) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.must(t, nil, "show", "-json")), &state); err != nil {
		t.Fatal(err)
	}
	ids = map[string]string{}
	collectIDs(state.Values.RootModule, ids)
	return state, ids
}
