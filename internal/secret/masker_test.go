package secret_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

func knowing(values ...string) *secret.Masker {
	m := secret.New(secret.Rules{})
	for _, value := range values {
		m.Add(value)
	}
	return m
}

// check takes texts in which «marks» stand around what must be masked, and nothing else may be.
func check(t *testing.T, m *secret.Masker, texts ...string) {
	t.Helper()
	for _, marked := range texts {
		var text, want strings.Builder
		for piece := range strings.SplitSeq(marked, "»") {
			plain, hidden, found := strings.Cut(piece, "«")
			text.WriteString(plain + hidden)
			if want.WriteString(plain); found {
				want.WriteString(secret.Mask)
			}
		}
		if got := m.Mask(text.String()); got != want.String() {
			t.Errorf("got  %q\nwant %q", got, want.String())
		}
	}
}

func b64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func TestKnownValues(t *testing.T) {
	check(t, knowing("correct-horse", "horse-battery", "x9q2", "4821", " padded-value\n", "crlf-one\r\ntwo"),
		"«correct-horse»", "my«correct-horse»s", "«correct-horse-battery»!", "«correct-horsecorrect-horse»",
		"echo «x9q2» | sudo -S", `a\n«x9q2»`, "a%20«x9q2»", "ax9q2b", "pin «4821», not 148210", "[«padded-value»]", "«crlf-one\ntwo»")
}

func TestCommonValuesShredNothing(t *testing.T) {
	check(t, knowing("1", "admin", "Admin", "true", "", "   ", "abc", "1.10", secret.Mask),
		`admin_state_up = true, user "admin", count 1, 10.1.10.1, abc (secret)`)
}

func TestEncodings(t *testing.T) {
	const value = `p@ss "w/rd"<&>+é?~~`
	quoted := func(s string) string {
		data, _ := json.Marshal(s)
		return string(data[1 : len(data)-1])
	}
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, _ = z.Write([]byte("#cloud-config\nruncmd: [login " + value + "]\n"))
	_ = z.Close()
	long := b64(strings.Repeat("#", 50) + value + strings.Repeat("#", 50))
	m := knowing(value)
	for _, encoded := range []string{
		quoted(value), quoted(quoted(value)), `p@ss \"w/rd\"<&>+é?~~`, url.QueryEscape(value), url.PathEscape(value),
		b64(value), b64(value + "\n"), b64("a" + value), b64("ab" + value + "c"), b64("user:" + value),
		base64.RawURLEncoding.EncodeToString([]byte("xy" + value)), b64(zipped.String()),
		long[:76] + "\n" + long[76:], long[:76] + "\r\n" + long[76:], b64("db_password=never-added"),
	} {
		check(t, m, "data: «"+encoded+"» end")
	}
	check(t, m, b64("nothing to hide in this text"), "5f3c4862-2394-26c0-1a90-a196627aee3f")
}

func TestPartsOfLongSecrets(t *testing.T) {
	check(t, knowing("first line\nMIIEvQIBADANBgkqhkiG9w0B\nlast line", `{"auths":{"quay.io":{"auth":"b3BlbnNoaWZ0K3NlY3JldA"}}}`),
		"(local-exec): «MIIEvQIBADANBgkqhkiG9w0B»", "first line", "quay.io wants «b3BlbnNoaWZ0K3NlY3JldA»")
}

func TestSecretsKnownByTheirForm(t *testing.T) {
	check(t, knowing(),
		"a «-----BEGIN OPENSSH PRIVATE KEY-----\nb3Bl\n-----END OPENSSH PRIVATE KEY-----» b", "«-----BEGIN PRIVATE KEY-----\ncut off»",
		"postgres://app:«s3@cret»@db:5432/x", "redis://:«pw»@cache", "«glpat-abcdefghij0123456789»",
		"curl -H 'X: Bearer «abcdefghijklmnop»'", "register --password «hunter2» --org 1",
		"web ansible_user=ops ansible_ssh_pass=«abcd» port=22", `export DB_PASSWORD="«a \" b»"; run`, "token => '«abc»'",
		"[db]\npassword = «two words»\nhost = db", "users:\n  - name: a\n    passwd: «$6$x y»\n    shell: sh", "{user: a, password: «b», port: 1}",
		`{"password":"«a»","user":"b"}`, `{\"api_key\": \"«a»\", \"user\": \"b\"}`, `user: a\npassword: «b»`,
		`{"token":«12345»,"size":1}`, `{"secrets":[{"a":"«b»"},"«c»"],"size":"1"}`,
		"password=«[x9]y» next", `{"tokens": «`+strings.Repeat(`{"token": `, 100)+"»",
		"chpasswd:\n  «list: |\n\n    root:abc»\nhostname: web", "  - password: |\n      «abc»\n    name: web",
	)
}

func TestOrdinaryTextStays(t *testing.T) {
	check(t, knowing(),
		"key_pair=deploy public_key=ssh-rsa token_ttl=60 password_file=/run/pw bypass=1", "https://host:8443/a@b", "git@host:group/repo.git",
		"Error: bad token: it has expired", "arn:aws:secretsmanager:eu:1:secret:name", `password = var.password`, `password = "${local.x}"`,
		`{"secret":true,"size":1}`, `{"password":"","tokens":[],"size":1}`, "lock_passwd: False\nname: web", "password = (known after apply)",
		"x password=(known after apply)", "-----BEGIN PUBLIC KEY-----\nMIIB\n-----END PUBLIC KEY-----", "password:", "secrets:\nname: web",
	)
}

func TestNames(t *testing.T) {
	m := secret.New(secret.Rules{Names: []string{"*_PIN"}, Exempt: []string{"token_bucket*"}})
	for want, names := range map[bool]string{
		true: `password admin_pass rhel_subscription_password pull_secret private_key private_key_pem SSHPrivateKey APIKey clientSecret
			PGPASSWORD AWS_SECRET_ACCESS_KEY OS_APPLICATION_CREDENTIAL_SECRET api-token db_password_2 secret_id CI_JOB_JWT door_pin`,
		false: `key key_pair public_key ssh_key key_name bypass compass passthrough tokenizer token_ttl password_length secret_name
			AWS_ACCESS_KEY_ID OS_APPLICATION_CREDENTIAL_ID private_key_path user_data id Token_Bucket_rate`,
	} {
		for name := range strings.FieldsSeq(names) {
			if m.IsName(name) != want {
				t.Errorf("IsName(%q) is not %t", name, want)
			}
		}
	}
}

func TestProjectRules(t *testing.T) {
	m := secret.New(secret.Rules{Names: []string{"pin"}, Patterns: []string{`LIC-\d+`, `z*`}, Exempt: []string{"csrf_token"}})
	check(t, m.Fork(), "pin=«12» «LIC-42» csrf_token=on")
}

func TestCollect(t *testing.T) {
	var vms any
	decoder := json.NewDecoder(strings.NewReader(`[{"name": "node-one", "max_tokens": 4096, "marked": ["plain-text", "by-mark"],
		"extra_users": [{"name": "deploy", "password": "k3yz"}], "env": [{"name": "DB_PASSWORD", "value": "in-a-pair"}],
		"policy": "{\"env\":[{\"key\":\"API_TOKEN\",\"value\":\"in-json\"}]}"}]`))
	decoder.UseNumber()
	if err := decoder.Decode(&vms); err != nil {
		t.Fatal(err)
	}
	m := knowing()
	m.Collect("vms", vms, []any{map[string]any{"marked": []any{false, true}}})
	check(t, m, "node-one deploy «k3yz» «in-a-pair» «in-json» plain-text «by-mark» 4096")
}

func TestCredentials(t *testing.T) {
	got := secret.Credentials([]string{
		"PWD=/builds/x", "OS_PASSWORD=os-pw", "OS_USERNAME=ops", "AWS_ACCESS_KEY_ID=id", "TOFUBOT_TOKEN=a=b", "HTTPS_PROXY=http://u:p%40w@proxy",
		"TF_ENCRYPTION=key_provider \"pbkdf2\" \"k\" {\n passphrase = \"long phrase\"\n}", "CI_COMMIT_MESSAGE=password=server",
	}, secret.Rules{})
	if want := []string{"os-pw", "a=b", "p@w", "long phrase"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCredentialsAreMaskedButNotHashed(t *testing.T) {
	job := secret.New(secret.Rules{}, "job-credential")
	m := job.Fork()
	m.Add("stack-value")
	m.Add("provider-login")
	m.AddLogin("provider-login")
	m.Add("provider-login")
	check(t, m, "«job-credential» «stack-value» «provider-login»")
	check(t, job.Fork(), "«job-credential» stack-value")
	if got := m.MaskForHash("job-credential stack-value provider-login"); got != "job-credential (secret) provider-login" {
		t.Errorf("got %q", got)
	}
}

func TestPreviousValues(t *testing.T) {
	for before, after := range map[string]string{
		"«old-value»":                                     "new-value",
		"login -u ops -p «old-value» -h db1":              "login -u ops -p new-value -h db2",
		"«old-value»@host":                                "new-value@host",
		"one\necho «old-value» > f\nthree\n":              "one\necho new-value > f\nthree, edited\n",
		"a «old-value»/«old-other» z":                     "a new-value/new-other z",
		"useradd -m -p public\nuseradd -m -p «old-value»": "useradd -m -p public\nuseradd -m -p new-value",
		"«" + b64("login old-value") + "»":                b64("login new-value"),
		"web-server":                                      "new-value web-server",
		"«new-val»":                                       "new-value",
		"size 10, key «new-value»":                        "size 20, key new-value",
		"#!/bin/sh\necho started\n":                       "#!/bin/sh\necho started\nlogin new-value\n",
	} {
		m := knowing("new-value", "new-other")
		m.AddPrevious(strings.NewReplacer("«", "", "»", "").Replace(before), after)
		check(t, m, before)
	}
}

func FuzzMask(f *testing.F) {
	f.Add("correct-horse", "a ", " b")
	f.Add("pä\"ss\nwort-lang", `{"password":["`, "\n-----BEGIN PRIVATE KEY")
	f.Add("abababab", "ab", "password:\n  x\\")
	f.Fuzz(func(t *testing.T, value, before, after string) {
		m := knowing(value)
		m.AddPrevious(before+after, after+value+before)
		text := before + value + after
		masked := m.Mask(text)
		if utf8.ValidString(before) && utf8.ValidString(value) && utf8.ValidString(after) && !utf8.ValidString(masked) {
			t.Errorf("%q is not UTF-8", masked)
		}
		// Common words, and values too short to be told from part of a word, are left alone.
		core := strings.TrimSpace(value)
		if len(core) < 8 || knowing(value).Mask(core) == core && !strings.ContainsAny(core, "0123456789-_") {
			return
		}
		for piece := range strings.SplitSeq(masked, secret.Mask) {
			if strings.Contains(piece, core) {
				t.Errorf("%q still holds %q", masked, core)
			}
		}
	})
}
