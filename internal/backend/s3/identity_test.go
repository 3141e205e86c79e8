package s3

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
)

var signer = regexp.MustCompile(`Credential=([^/]*)/[^/]*/([^/]*)/`)

// witness notes who asks STS for what, and how an upload arrives.
type witness struct {
	mu   sync.Mutex
	seen []string
}

func (w *witness) before(next http.Handler) http.HandlerFunc {
	return func(answer http.ResponseWriter, r *http.Request) {
		line := fmt.Sprint(r.Method, " ", r.Host, r.URL.Path, " by ", signer.FindString(r.Header.Get("Authorization")))
		switch r.Method {
		case http.MethodPost:
			_ = r.ParseForm() // the comparison shows what is missing
			line += " " + r.PostForm.Encode()
		case http.MethodPut:
			for _, name := range slices.Sorted(maps.Keys(r.Header)) {
				if regexp.MustCompile(`^X-Amz-(Server-Side|Tagging|Acl|Security-Token)`).MatchString(name) {
					line += " " + name + "=" + r.Header.Get(name)
				}
			}
		}
		if r.Method == http.MethodPost || r.Method == http.MethodPut {
			w.mu.Lock()
			w.seen = append(w.seen, line)
			w.mu.Unlock()
		}
		next.ServeHTTP(answer, r)
	}
}

func (w *witness) take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := slices.Compact(slices.Sorted(slices.Values(w.seen)))
	w.seen = nil
	return seen
}

func TestOurRequestsAreTheToolsOwn(t *testing.T) {
	type object = map[string]any
	const policy, arn = `{"Version":"2012-10-17"}`, "arn:aws:iam::123456789012:policy/narrow"
	for name, backend := range map[string]func(store, home string) object{
		"a profile with credential_source": func(_, home string) object {
			return object{"profile": "from-variables", "shared_config_files": []any{"~/absent", home + "/config"}}
		},
		"a role with tags, a duration and policies": func(string, string) object {
			return object{"sts_region": "eu-west-3", "assume_role": object{
				"role_arn": deployRole, "session_name": "ci", "duration": "20m", "external_id": "known", "policy": policy, "policy_arns": []any{arn},
				"tags": object{"team": "infra é"}, "transitive_tag_keys": []any{"team"},
			}}
		},
		"a role in the former arguments": func(string, string) object {
			return object{"role_arn": deployRole, "session_name": "ci", "assume_role_duration_seconds": json.Number("1800"), "assume_role_tags": object{"a": "b"}}
		},
		"a web identity": func(string, string) object {
			return object{"assume_role_with_web_identity": object{"role_arn": deployRole, "session_name": "ci", "duration": "1h", "web_identity_token_file": "~/token"}}
		},
		"a proxy, a path, KMS, tags and an ACL": func(store, _ string) object {
			return object{
				"profile": "from-variables", "shared_config_files": []any{"$HOME/config"},
				"http_proxy": store, "endpoints": object{"s3": "http://store.invalid/gateway"},
				"encrypt": true, "kms_key_id": "1234abcd-12ab-44cd-86ef-1234567890ab",
				"acl": "bucket-owner-full-control", "state_tags": object{"cost centre": "a&b"},
			}
		},
		"a key of the customer's": func(string, string) object {
			return object{"assume_role": object{"role_arn": deployRole, "session_name": "ci"}, "encrypt": true, "sse_customer_key": strings.Repeat("A", 43) + "="}
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := s3test.Start()
			defer server.Close()
			var w witness
			store := serve(t, w.before(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
				r.URL.Path = strings.TrimPrefix(r.URL.Path, "/gateway")
				server.ServeHTTP(answer, r)
			})))
			variables := append(server.Environ(true), "AWS_ENDPOINT_URL_S3="+store, "AWS_ENDPOINT_URL_STS="+serve(t, w.before(tokenServer(server))))
			home := isolate(t, variables...)
			saveFile(t, home+"/token", "id-token")
			saveFile(t, home+"/config", "[profile from-variables]\nrole_arn="+deployRole+"\ncredential_source=Environment\nrole_session_name=ci\nduration_seconds=2400\n")
			settings := object{
				"bucket": server.Bucket, "key": "k", "use_path_style": true,
				"skip_credentials_validation": true, "skip_region_validation": true, "skip_requesting_account_id": true,
			}
			maps.Copy(settings, backend(store, home))
			code, _ := json.Marshal(object{"terraform": object{"backend": object{"s3": settings}}, "output": object{"a": object{"value": 1}}})
			saveFile(t, home+"/stack/main.tf.json", string(code))

			run := toolIn(t, home+"/stack", append(variables, "HOME="+home))
			run(0, "init")
			run(0, "apply", "-auto-approve")
			tools := w.take()
			if err := openAndWrite(t, settings); err != nil {
				t.Fatal(err)
			}
			if ours := w.take(); len(tools) != 2 || !slices.Equal(ours, tools) {
				t.Errorf("the tool sent\n%s\nand we sent\n%s", strings.Join(tools, "\n"), strings.Join(ours, "\n"))
			}
		})
	}
}

func TestARefusalNamesTheKeyAndTheRight(t *testing.T) {
	t.Parallel()
	const bucket = "arn:aws:s3:::tfstate"
	for lacking, want := range map[string]string{
		"s3:ListBucket":   "read s3://tfstate/a.tflock: Forbidden (HTTP 403 AccessDenied); the S3 key whose id ends in 0001 lacks s3:ListBucket on " + bucket + ",",
		"s3:GetObject":    "lacks s3:GetObject on " + bucket + "/a.tflock",
		"s3:PutObject":    "lacks s3:PutObject on " + bucket + "/a.tflock",
		"s3:DeleteObject": "lacks s3:DeleteObject on " + bucket + "/a.tflock",
	} {
		store, server := startStore(t)
		var grants []s3test.Grant
		for _, action := range []string{"s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject"} {
			if action != lacking {
				grants = append(grants, s3test.Grant{AccessKey: server.ReadWrite.ID, Action: action, Resource: bucket + "*"})
			}
		}
		server.AllowOnly(grants)
		_, err := store.Lock(t.Context(), "a")
		if err == nil {
			err = store.Write(t.Context(), "a.tflock", []byte(`{"ID":"1"}`))
		}
		if err == nil {
			err = store.Unlock(t.Context(), "a", "1")
		}
		wantErrorWith(t, err, want)
	}
}
