package openstack

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

type setting struct {
	files     map[string]string // in the stack's folder
	env, args map[string]string
	want      []string // parts of the token request, or of the error
}

var placeholder = regexp.MustCompile(`\bURL\b`)

// attempt logs in to a stand-in Keystone, whose address replaces URL, and returns the request or the error.
func (s setting) attempt(t *testing.T) string {
	t.Helper()
	p := play(t, "together")
	request := ""
	p.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		request = string(body)
		return false
	}
	located := func(all map[string]string) map[string]string {
		all = maps.Clone(all)
		for key, value := range all {
			all[key] = placeholder.ReplaceAllLiteralString(value, p.env["OS_AUTH_URL"])
		}
		return all
	}
	dir := t.TempDir()
	for name, content := range located(s.files) {
		write(t, filepath.Join(dir, name), content)
	}
	session, err := NewInspector(environment(located(s.env))).connect(t.Context(), Stack{Dir: dir}, Provider{Args: located(s.args)})
	if err != nil {
		return err.Error()
	}
	return request + " region=" + session.region + " interface=" + session.endpoints
}

func verifySettings(t *testing.T, all map[string]setting) {
	t.Helper()
	for name, s := range all {
		t.Run(name, func(t *testing.T) {
			got := s.attempt(t)
			for _, part := range s.want {
				if !strings.Contains(got, part) {
					t.Errorf("%s\nlacks %s", got, part)
				}
			}
			if strings.Contains(got, "hunter2") {
				t.Errorf("%s shows the wrong password, or shows it in an error", got)
			}
		})
	}
}

type table = map[string]string

const splitDomains = `clouds:
  c:
    interface: admin
    region_name: One
    regions:
      - One
      - name: Two
        values:
          interface: internal
          auth: {project_name: second}
    auth:
      auth_url: URL
      username: José
      password: 0123
      project_name: first
      user_domain_name: people
      project_domain_id: 1e3
`

func TestCase25CloudsFile(t *testing.T) {
	useC := table{"OS_CLOUD": "c"}
	split := []string{
		`"user":{"domain":{"name":"people"},"name":"José","password":"0123"}`,
		`"scope":{"project":{"domain":{"id":"1e3"},"name":"first"}}`, "region=One interface=admin",
	}
	verifySettings(t, map[string]setting{
		"split domains": {files: table{"clouds.yaml": splitDomains}, env: useC, want: split},
		"BOM and CRLF":  {files: table{"clouds.yml": "\ufeff" + strings.ReplaceAll(splitDomains, "\n", "\r\n")}, env: useC, want: split},
		"per-region values": {
			files: table{"clouds.yaml": splitDomains}, env: useC, args: table{"region": "Two"},
			want: []string{split[0], `"name":"second"`, "region=Two interface=internal"},
		},
		"no auth block":  {files: table{"clouds.yaml": "clouds:\n  c: {region_name: One}"}, env: useC, want: []string{"clouds.c.auth.auth_url"}},
		"an empty entry": {files: table{"clouds.yaml": "clouds:\n  c:\n"}, env: useC, want: []string{"clouds.c.auth.auth_url"}},
		"no auth block, and variables": {
			files: table{"clouds.yaml": "clouds:\n  c: {region_name: One}"},
			env:   table{"OS_CLOUD": "c", "OS_AUTH_URL": "URL", "OS_USER_ID": "7", "OS_PASSWORD": "pw", "OS_PROJECT_ID": "8"},
			want:  []string{`"user":{"id":"7","password":"pw"}`, `"scope":{"project":{"id":"8"}}`},
		},
		"secure.yaml, a profile and a merge key": {
			files: table{
				"clouds.yaml":        "base: &b {username: u, password: hunter2}\nclouds:\n  c:\n    profile: v\n    auth: {<<: *b, project_name: p, domain_name: d}",
				"secure.yaml":        "clouds: {c: {auth: {password: pw}}}",
				"clouds-public.yaml": "public-clouds: {v: {auth: {auth_url: 'URL'}}}",
			},
			env: useC, want: []string{`{"domain":{"name":"d"},"name":"u","password":"pw"}`, `{"domain":{"name":"d"},"name":"p"}`},
		},
		"no such profile": {files: table{"clouds.yaml": "clouds: {c: {profile: v}}"}, env: useC, want: []string{"clouds.c.profile", `"v"`}},
		"no such cloud":   {files: table{"clouds.yaml": splitDomains}, env: table{"OS_CLOUD": "d"}, want: []string{`no cloud "d"; it has: c`}},
		"no file":         {env: useC, want: []string{`no clouds.yaml defines the cloud "c"`}},
		"bad YAML":        {files: table{"clouds.yaml": "clouds:\n  c:\n    auth: hunter2"}, env: useC, want: []string{"clouds.yaml is not a valid", "line 3"}},
		"the named file comes first": {
			files: table{"clouds.yaml": "clouds: {}", "etc/mine.yaml": splitDomains},
			env:   table{"OS_CLOUD": "c", "OS_CLIENT_CONFIG_FILE": "etc/mine.yaml"}, want: split,
		},
		"OS_CLOUD beats the block": {
			files: table{"clouds.yaml": splitDomains}, env: useC,
			args: table{"user_name": "other", "password": "hunter2", "tenant_name": "other"}, want: split,
		},
	})
}

func TestCredentialsWithoutAFile(t *testing.T) {
	user := table{"OS_AUTH_URL": "URL", "OS_USERNAME": "u", "OS_PASSWORD": "pw", "OS_PROJECT_NAME": "p"}
	verifySettings(t, map[string]setting{
		"variables": {env: user, want: []string{`{"domain":{"id":"default"},"name":"u","password":"pw"}`, `{"domain":{"id":"default"},"name":"p"}`, "interface=public"}},
		"the block beats variables": {
			env: overlay(table{"OS_PASSWORD": "hunter2"}, user), args: table{"password": "new", "tenant_name": "q", "domain_name": "d", "endpoint_type": "internalURL"},
			want: []string{`{"domain":{"name":"d"},"name":"u","password":"new"}`, `{"domain":{"name":"d"},"name":"q"}`, "interface=internal"},
		},
		"an application credential": {
			env:  table{"OS_AUTH_URL": "URL", "OS_APPLICATION_CREDENTIAL_ID": "i", "OS_APPLICATION_CREDENTIAL_SECRET": "s", "OS_PROJECT_NAME": "p"},
			want: []string{`{"auth":{"identity":{"application_credential":{"id":"i","secret":"s"},"methods":["application_credential"]}}}`},
		},
		"a token":       {env: overlay(table{"OS_TOKEN": "t", "OS_PASSWORD": "hunter2"}, user), want: []string{`"token":{"id":"t"}`, `"name":"p"`}},
		"bad interface": {env: overlay(table{"OS_INTERFACE": "inside"}, user), want: []string{`"inside" is not an interface`}},
		"bad URL":       {env: user, args: table{"auth_url": "keystone"}, want: []string{"auth_url is not a URL"}},
		"no CA file":    {env: user, args: table{"cacert_file": "absent.pem"}, want: []string{"cacert is neither"}},
		"not a CA":      {env: user, files: table{"ca.pem": "x"}, args: table{"cacert_file": "ca.pem"}, want: []string{"cacert holds no certificate"}},
	})
}

func TestWriteCloudsFile(t *testing.T) {
	old := filepath.Join(t.TempDir(), "clouds.yaml")
	write(t, old, "base: &b {auth_url: 'http://127.0.0.1:1', password: 0123}\nclouds: {other: {auth: {<<: *b, username: o}}}")
	env := table{
		"OS_CLOUD": "tofu", "OS_AUTH_URL": "http://127.0.0.1:2/v3", "OS_USERNAME": "u", "OS_PASSWORD": "no: \"#\n", "OS_TENANT_NAME": "007",
		"OS_INTERFACE": "admin", "OS_REGION_NAME": "r", "OS_CLIENT_CONFIG_FILE": old,
	}
	path, err := WriteCloudsFile(environment(env), filepath.Join(t.TempDir(), "private"))
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info, err)
	}
	want, _ := resolve(environment(overlay(table{"OS_CLOUD": ""}, env)), "", Provider{})
	onlyFile := environment(table{"OS_CLOUD": "tofu", "OS_CLIENT_CONFIG_FILE": path})
	if got, err := resolve(onlyFile, "", Provider{}); err != nil || got != want {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if other, err := resolve(onlyFile, "", Provider{Args: table{"cloud": "other"}}); err != nil || other.password != "0123" || other.userName != "o" {
		t.Errorf("the other cloud became %+v, %v", other, err)
	}
	for _, change := range []table{{"OS_CLOUD": "other"}, {"OS_CLOUD": ""}, {"OS_AUTH_URL": ""}} {
		if path, err := WriteCloudsFile(environment(overlay(change, env)), t.TempDir()); path != "" || err != nil {
			t.Errorf("with %v: %q, %v", change, path, err)
		}
	}
}

func TestTheWrittenCloudsFileKeepsTheOldOneWhole(t *testing.T) {
	deep := strings.Repeat("{a: ", 12) + "bottom" + strings.Repeat("}", 12)
	for name, text := range map[string]string{
		"deep values":         "cache: &deep " + deep + "\nclouds: {other: {vendor: *deep}}",
		"clouds by an alias":  "all: &all {other: {region_name: r}}\nclouds: *all",
		"clouds with no item": "cache: {path: p}\nclouds:\n",
		"no clouds":           "cache: {path: p}",
		"only a comment":      "# none yet",
	} {
		t.Run(name, func(t *testing.T) {
			old := filepath.Join(t.TempDir(), "clouds.yaml")
			write(t, old, text)
			path, err := WriteCloudsFile(environment(table{"OS_CLOUD": "007", "OS_AUTH_URL": "http://127.0.0.1:2", "OS_CLIENT_CONFIG_FILE": old}), t.TempDir())
			written, readErr := os.ReadFile(path)
			var got, want map[string]map[string]any
			if err := errors.Join(err, readErr, yaml.Unmarshal(written, &got), yaml.Unmarshal([]byte(text), &want)); err != nil {
				t.Fatal(err)
			}
			if got["clouds"]["007"] == nil {
				t.Errorf("the new entry is not in:\n%s", written)
			}
			for section := range want {
				for key, value := range want[section] {
					if !reflect.DeepEqual(got[section][key], value) {
						t.Errorf("%s.%s is lost in:\n%s", section, key, written)
					}
				}
			}
		})
	}
}

func TestABlockThatOSCloudBeatsIsNamed(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "clouds.yaml"), "clouds: {stray: {auth: {auth_url: 'http://127.0.0.1:1', project_name: p}}}")
	stack := Stack{Dir: dir, Providers: map[string]Provider{
		"openstack":       {Args: table{"auth_url": "http://127.0.0.1:2", "tenant_name": "p", "user_name": "u"}, Unresolved: []string{"password"}},
		"openstack.named": {Args: table{"cloud": "own", "tenant_name": "q"}},
		"openstack.plain": {Args: table{"region": "r"}},
		"openstack.same":  {Args: table{"auth_url": "http://127.0.0.1:1", "user_name": "ambient"}},
	}}
	expect(t, summarise(Overridden(environment(table{"OS_CLOUD": "stray", "OS_USERNAME": "ambient"}), stack)),
		"warning block-overridden cloud=stray provider=openstack [auth_url user_name password]")
	expect(t, summarise(Overridden(environment(nil), stack)))
}

func TestSecrets(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "clouds.yaml"), "clouds: {c: {auth: {username: u, password: a}, regions: [{name: r, values: {auth: {token: b}}}]}}")
	write(t, filepath.Join(dir, "secure.yaml"), "clouds: {c: {auth: {application_credential_secret: c}}}")
	env := environment(table{"OS_PASSWORD": "d", "OS_CLIENT_CONFIG_FILE": filepath.Join(dir, "clouds.yaml")})
	expect(t, Secrets(env), "a", "b", "d")
	expect(t, SecretsIn(env, dir), "a", "b", "c", "d")
}
