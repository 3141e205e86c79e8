package s3

import (
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
)

// isolate replaces the process's AWS_* variables by these, with metadata look-ups off, and gives
// it an empty home.
func isolate(t *testing.T, variables ...string) (home string) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	home = t.TempDir()
	// The SDK finds the home folder's files once, when the process starts.
	files := []string{"AWS_CONFIG_FILE=$HOME/.aws/config", "AWS_SHARED_CREDENTIALS_FILE=$HOME/.aws/credentials"}
	for _, variable := range slices.Concat([]string{"HOME=" + home, "AWS_EC2_METADATA_DISABLED=true"}, files, variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, os.ExpandEnv(value))
	}
	return home
}

func saveFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// openAndWrite fails unless the settings lead to the read-write key.
func openAndWrite(t *testing.T, backend map[string]any) error {
	store, err := Open("tfstate", backend)
	if err != nil {
		return err
	}
	return store.Write(t.Context(), "k", []byte("{}"))
}

const deployRole = "arn:aws:iam::123456789012:role/deploy"

// tokenServer gives the read-write key to deployRole, for the job's ID token or the read-only key.
func tokenServer(s3 *s3test.Server) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		known := r.FormValue("WebIdentityToken") == "id-token" || strings.Contains(r.Header.Get("Authorization"), s3.ReadOnly.ID)
		if !known || r.FormValue("RoleArn") != deployRole {
			http.Error(w, `<ErrorResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
				<Error><Code>AccessDenied</Code><Message>not trusted</Message></Error></ErrorResponse>`, http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials>
			<AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey><SessionToken>s</SessionToken><Expiration>%s</Expiration>
			</Credentials></%[1]sResult></%[1]sResponse>`,
			r.FormValue("Action"), s3.ReadWrite.ID, s3.ReadWrite.Secret, time.Now().UTC().Add(time.Hour).Format(time.RFC3339))
	}
}

func TestCredentialsComeFromWhereTheToolTakesThem(t *testing.T) {
	_, s3 := startStore(t)
	sts := serve(t, tokenServer(s3))
	reader, writer := s3.Environ(true)[:2:2], s3.Environ(false)[:2:2]
	keys := func(key s3test.Key) string {
		return "aws_access_key_id = " + key.ID + "\r\naws_secret_access_key = " + key.Secret + "\r\n"
	}
	for name, test := range map[string]struct {
		backend   map[string]any
		variables []string
		failure   string
	}{
		"variables":                      {variables: writer},
		"the block beats variables":      {backend: s3.Settings(), variables: reader},
		"variables beat AWS_PROFILE":     {variables: append(writer, "AWS_PROFILE=reader")},
		"the block's profile beats them": {backend: map[string]any{"profile": "writer"}, variables: reader},
		"AWS_PROFILE":                    {variables: []string{"AWS_PROFILE=writer"}},
		"the default profile":            {backend: map[string]any{"shared_credentials_files": []any{"~/other"}}},
		"a profile with a web identity":  {variables: []string{"AWS_PROFILE=oidc"}},
		"a profile with a role":          {variables: []string{"AWS_PROFILE=chained"}},
		"web identity":                   {variables: []string{"AWS_ROLE_ARN=" + deployRole, "AWS_WEB_IDENTITY_TOKEN_FILE=$HOME/token"}},
		"web identity in the block": {backend: map[string]any{
			"assume_role_with_web_identity": map[string]any{"role_arn": deployRole, "web_identity_token": "id-token"},
		}, variables: reader},
		"a role in the block": {backend: map[string]any{"assume_role": map[string]any{"role_arn": deployRole}}, variables: reader},

		"a read-only key":    {variables: reader, failure: "the S3 key whose id ends in 0002 lacks s3:PutObject on arn:aws:s3:::tfstate/k"},
		"an unknown key":     {variables: append(writer, "AWS_ACCESS_KEY_ID=other"), failure: "check AWS_ACCESS_KEY_ID"},
		"half a key":         {variables: writer[:1], failure: "set both"},
		"an unknown profile": {variables: []string{"AWS_PROFILE=absent"}, failure: "absent"},
		"profiles in a ring": {variables: []string{"AWS_PROFILE=ring"}, failure: "ring"},
		"an untrusted role":  {variables: []string{"AWS_ROLE_ARN=other", "AWS_WEB_IDENTITY_TOKEN_FILE=$HOME/token"}, failure: "not trusted"},
	} {
		t.Run(name, func(t *testing.T) {
			home := isolate(t, append([]string{"AWS_REGION=RegionOne", "AWS_ENDPOINT_URL_S3=" + s3.URL, "AWS_ENDPOINT_URL_STS=" + sts}, test.variables...)...)
			saveFile(t, home+"/token", "id-token")
			saveFile(t, home+"/other", "[default]\n"+keys(s3.ReadWrite))
			saveFile(t, home+"/.aws/credentials", "[writer]\r\n"+keys(s3.ReadWrite)+"# café\r\n[reader]\r\n"+keys(s3.ReadOnly))
			saveFile(t, home+"/.aws/config", "[profile oidc]\nrole_arn="+deployRole+"\nweb_identity_token_file="+home+"/token\n"+
				"[profile chained]\nrole_arn="+deployRole+"\nsource_profile=reader\n[profile ring]\nrole_arn="+deployRole+"\nsource_profile=ring\n")
			if err := openAndWrite(t, test.backend); test.failure != "" {
				wantErrorWith(t, err, test.failure)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestMetadataIsAskedOnlyWhenLookUpsAreOn(t *testing.T) {
	_, s3 := startStore(t)
	var asked atomic.Bool
	metadata := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		if strings.HasSuffix(r.URL.Path, "/runner") {
			fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%q}`, s3.ReadWrite.ID, s3.ReadWrite.Secret)
		} else {
			fmt.Fprint(w, "runner")
		}
	})
	isolate(t, "AWS_REGION=RegionOne", "AWS_ENDPOINT_URL_S3="+s3.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT="+metadata)

	wantErrorWith(t, openAndWrite(t, nil), "no credentials")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "")
	wantErrorWith(t, openAndWrite(t, map[string]any{"skip_metadata_api_check": true}), "no credentials")
	if asked.Load() {
		t.Error("the metadata service was asked")
	}
	if err := openAndWrite(t, nil); err != nil || !asked.Load() {
		t.Errorf("with look-ups on, the runner's role was not used: %v", err)
	}
}

func TestEndpoint(t *testing.T) {
	isolate(t)
	for _, test := range []struct {
		backend settings
		want    string
	}{
		{settings{"region": "eu-west-1"}, ""},
		{settings{"endpoint": "s3.example.test:8443", "region": "RegionOne"}, "https://s3.example.test:8443"},
		{settings{"endpoint": "http://old.test", "endpoints": map[string]any{"s3": "http://new.test/swift"}}, "http://new.test/swift"},
	} {
		if store, err := Open("b", test.backend); err != nil || (look{store: store}).service() != test.want {
			t.Errorf("%v: got %v, or not the endpoint %q", test.backend, err, test.want)
		}
	}
	for want, backend := range map[string]settings{
		"not an AWS region": {"region": "RegionOne"}, "set AWS_REGION": {}, "must look like": {"endpoint": "https://user:password@example.test"},
	} {
		_, err := Open("b", backend)
		wantErrorWith(t, err, want)
	}
}

func TestPrivateCAAndServerSideEncryption(t *testing.T) {
	_, s3 := startStore(t)
	var kmsKey atomic.Value
	secure := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kmsKey.Store(r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"))
		s3.ServeHTTP(w, r)
	}))
	defer secure.Close()
	bundle := isolate(t) + "/ca.pem"
	backend := s3.Settings()
	maps.Copy(backend, map[string]any{"endpoints": map[string]any{"s3": secure.URL}, "encrypt": true, "kms_key_id": "state-key"})
	wantErrorWith(t, openAndWrite(t, backend), "set AWS_CA_BUNDLE")

	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	saveFile(t, bundle, strings.ReplaceAll(string(certificate), "\n", "\r\n"))
	t.Setenv("AWS_CA_BUNDLE", bundle)
	if err := openAndWrite(t, backend); err != nil || kmsKey.Load() != "state-key" {
		t.Errorf("got %v, and the KMS key %q", err, kmsKey.Load())
	}
}
