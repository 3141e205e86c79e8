//go:build lab

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// The S3 keys of scripts/lab/configure.sh.
const (
	labWriteKey, labWriteSecret = "labrw", "labrwsecret"
	labReadKey, labReadSecret   = "labro", "labrosecret"
)

// labSetting reads a variable of the lab's env file.
func labSetting(t *testing.T, name string) string {
	t.Helper()
	if os.Getenv("TOFUBOT_LAB") == "" {
		t.Fatal("TOFUBOT_LAB is not set; run these tests with `make test-lab`")
	}
	return os.Getenv(name)
}

func labFile(t *testing.T, name string) string {
	return filepath.Join(labSetting(t, "TOFUBOT_LAB"), "etc", name)
}

// uniqueName keeps tests, and runs of them, apart on one lab.
func uniqueName() string { return "t" + strings.ToLower(rand.Text()[:8]) }

// labLogin is a user's session with the lab's OpenStack.
type labLogin struct {
	auth                       gophercloud.AuthOptions
	identity, compute, network *gophercloud.ServiceClient
}

func loginTo(t *testing.T, cloud string) labLogin {
	var file struct {
		Clouds map[string]struct{ Auth map[string]string }
	}
	must(t, yaml.Unmarshal(sure(os.ReadFile(labFile(t, "clouds.yaml")))(t), &file))
	auth := file.Clouds[cloud].Auth
	return loginWith(t, gophercloud.AuthOptions{
		IdentityEndpoint: auth["auth_url"], Username: auth["username"], Password: auth["password"], TenantName: auth["project_name"], DomainID: "default",
	})
}

func loginWith(t *testing.T, auth gophercloud.AuthOptions) labLogin {
	provider := sure(openstack.AuthenticatedClient(t.Context(), auth))(t)
	return labLogin{
		auth:     auth,
		identity: sure(openstack.NewIdentityV3(provider, gophercloud.EndpointOpts{}))(t),
		compute:  sure(openstack.NewComputeV2(provider, gophercloud.EndpointOpts{}))(t),
		network:  sure(openstack.NewNetworkV2(provider, gophercloud.EndpointOpts{}))(t),
	}
}

// credential makes an application credential of the user, with only these roles.
func (l labLogin) credential(t *testing.T, names ...string) *applicationcredentials.ApplicationCredential {
	user := sure(l.identity.GetAuthResult().(tokens.CreateResult).ExtractUser())(t)
	options := applicationcredentials.CreateOpts{Name: uniqueName()}
	for _, name := range names {
		options.Roles = append(options.Roles, applicationcredentials.Role{Name: name})
	}
	return sure(applicationcredentials.Create(t.Context(), l.identity, user.ID, options).Extract())(t)
}

func (l labLogin) servers(t *testing.T) []servers.Server {
	return sure(servers.ExtractServers(sure(servers.List(l.compute, nil).AllPages(context.Background()))(t)))(t)
}

// labProject is an OpenStack project of one test's own, with a network named "cluster".
type labProject struct {
	*projects.Project
	admin, member labLogin
	networkID     string
}

func newLabProject(t *testing.T) *labProject {
	p := &labProject{admin: loginTo(t, "admin")}
	p.Project = sure(projects.Create(t.Context(), p.admin.identity, projects.CreateOpts{Name: uniqueName()}).Extract())(t)
	p.member = loginWith(t, p.addUser(t, "member", "reader"))
	p.networkID = sure(networks.Create(t.Context(), p.member.network, networks.CreateOpts{Name: "cluster"}).Extract())(t).ID
	sure(subnets.Create(t.Context(), p.member.network, subnets.CreateOpts{NetworkID: p.networkID, CIDR: "10.0.0.0/24", IPVersion: 4}).Extract())(t)
	// Servers take room on the node that all projects share.
	t.Cleanup(func() {
		for _, server := range p.member.servers(t) {
			must(t, servers.Delete(context.Background(), p.member.compute, server.ID).ExtractErr())
		}
	})
	return p
}

func (p *labProject) addUser(t *testing.T, names ...string) gophercloud.AuthOptions {
	identity, password := p.admin.identity, rand.Text()
	user := sure(users.Create(t.Context(), identity, users.CreateOpts{Name: uniqueName(), Password: password}).Extract())(t)
	for _, name := range names {
		role := only(t, sure(roles.ExtractRoles(sure(roles.List(identity, roles.ListOpts{Name: name}).AllPages(t.Context()))(t)))(t))
		must(t, roles.Assign(t.Context(), identity, role.ID, roles.AssignOpts{UserID: user.ID, ProjectID: p.ID}).ExtractErr())
	}
	return gophercloud.AuthOptions{IdentityEndpoint: p.admin.auth.IdentityEndpoint, Username: user.Name, Password: password, DomainID: "default", TenantID: p.ID}
}

// connect gives plan jobs a reader credential of the user who applies.
func (p *labProject) connect(t *testing.T, s *sandbox.Sandbox) {
	plan, apply := p.member.credential(t, "reader"), p.member.credential(t, "member", "reader")
	s.SetVariable("OS_AUTH_URL", p.admin.auth.IdentityEndpoint)
	setScoped(s, sandbox.Staging, gitlabtest.Variable{Key: "OS_APPLICATION_CREDENTIAL_ID"}, plan.ID, apply.ID)
	setScoped(s, sandbox.Staging, gitlabtest.Variable{Key: "OS_APPLICATION_CREDENTIAL_SECRET"}, plan.Secret, apply.Secret)
	t.Cleanup(func() { wantHidden(t, s, plan.Secret, apply.Secret) })
}

// setScoped gives a variable one value in an environment's plan jobs, and a protected one in its others.
func setScoped(s *sandbox.Sandbox, environment string, v gitlabtest.Variable, plan, apply string) {
	v.Scope, v.Value = environment+"/plan", plan
	s.GitLab.SetVariable(v)
	v.Scope, v.Value, v.Protected = environment, apply, true
	s.GitLab.SetVariable(v)
}

// startBare is a project with the bot's tokens and no other variable.
func startBare(t *testing.T) *sandbox.Sandbox {
	s := start(t, sandbox.Options{Bare: true})
	addTokens(s)
	return s
}

func addTokens(s *sandbox.Sandbox) {
	s.AddJobsBranch()
	s.SetVariable("TOFUBOT_PLAN_TOKEN", s.PlanBot.Token)
	s.GitLab.SetVariable(gitlabtest.Variable{Key: "TOFUBOT_TOKEN", Value: s.Bot.Token, Protected: true})
}

// startOnLab is a project with the lab's providers, whose state is in the lab's SeaweedFS.
func startOnLab(t *testing.T) *sandbox.Sandbox {
	s := start(t, sandbox.Options{Bare: true})
	connectToLab(t, s)
	return s
}

func connectToLab(t *testing.T, s *sandbox.Sandbox) {
	addTokens(s)
	s.SetVariable("TF_CLI_CONFIG_FILE", labFile(t, "tofurc"))
	s.SetVariable("TOFUBOT_STATE_BUCKET", newLabBucket(t))
	s.SetVariable("AWS_ENDPOINT_URL_S3", labSetting(t, "AWS_ENDPOINT_URL_S3"))
	s.SetVariable("AWS_REGION", "RegionOne")
	setScoped(s, sandbox.Staging, gitlabtest.Variable{Key: "AWS_ACCESS_KEY_ID"}, labReadKey, labWriteKey)
	setScoped(s, sandbox.Staging, gitlabtest.Variable{Key: "AWS_SECRET_ACCESS_KEY"}, labReadSecret, labWriteSecret)
	t.Cleanup(func() { wantHidden(t, s, labReadSecret, labWriteSecret) })
}

func newLabBucket(t *testing.T) string {
	store, name := labStore(labSetting(t, "AWS_ENDPOINT_URL_S3"), labWriteKey, labWriteSecret), uniqueName()
	sure(store.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name}))(t)
	t.Cleanup(func() { sure(store.DeleteBucket(context.Background(), &s3.DeleteBucketInput{Bucket: &name}))(t) }) // SeaweedFS takes its objects along
	return name
}

func labStore(endpoint, key, secret string) *s3.Client {
	return s3.New(s3.Options{BaseEndpoint: &endpoint, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider(key, secret, "")})
}

// openStackCode is a stack with the OpenStack provider and these resources.
func openStackCode(format string, args ...any) string {
	return `terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}
` + fmt.Sprintf(format, args...)
}
