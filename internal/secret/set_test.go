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

func knowing(values ...string) *secret.Set {
	m := secret.New(secret.Rules{})
	for _, value := range values {
		m.Add(value, secret.Origin{Kind: secret.Given})
	}
	return m
}

// check takes texts in which «marks» stand around what must be masked, and nothing else may be.
func check(t *testing.T, m *secret.Set, texts ...string) {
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
		if got := m.Hide(text.String()); got != want.String() {
			t.Errorf("got  %q\nwant %q", got, want.String())
		}
	}
}

func b64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func zip(text string) string {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, _ = z.Write([]byte(text))
	_ = z.Close()
	return zipped.String()
}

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
	long := b64(strings.Repeat("#", 50) + value + strings.Repeat("#", 50))
	m := knowing(value)
	for _, encoded := range []string{
		quoted(value), quoted(quoted(value)), `p@ss \"w/rd\"<&>+é?~~`, url.QueryEscape(value), url.PathEscape(value),
		b64(value), b64(value + "\n"), b64("a" + value), b64("ab" + value + "c"), b64("user:" + value),
		base64.RawURLEncoding.EncodeToString([]byte("xy" + value)), b64(zip("#cloud-config\nruncmd: [login " + value + "]\n")),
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
		"password=«[x9]y» next", "https://x/?token=«abc»&env=staging", "password=$(x);password=«abc»", "Basic «dXNlcjpwdw==»",
		"secrets:\n  «- name: db\n    value: abc»\n", `{"secrets": «`+strings.Repeat(`{"token": `, 100)+"»",
		"chpasswd:\n  «list: |\n\n    root:abc»\nhostname: web", "  - password: |\n      «abc»\n    name: web",
	)
}

func TestOrdinaryTextStays(t *testing.T) {
	check(t, knowing(),
		"key_pair=deploy public_key=ssh-rsa token_ttl=60 password_file=/run/pw bypass=1", "https://host:8443/a@b", "git@host:group/repo.git",
		"Error: bad token: it has expired", "arn:aws:secretsmanager:eu:1:secret:name", `password = var.password`, `password = "${local.x}"`,
		`{"secret":true,"size":1}`, `{"password":"","tokens":[],"size":1}`, "lock_passwd: False\nname: web", "password = (known after apply)",
		"x password=(known after apply)", "-----BEGIN PUBLIC KEY-----\nMIIB\n-----END PUBLIC KEY-----", "TOKEN=$(cat /run/token)", "PASSWORD=$1", "password: {{ vault }}", "db://app:${PASSWORD}@db", "http_tokens = required",
		"Basic infrastructure alerts", "- secret:\n    defaultMode: 420\n    secretName: cert\n", `{"token.actions.example.com:sub":"repo:org/app2*"}`,
		"password:", "secrets:\nname: web",
	)
}

func TestNames(t *testing.T) {
	m := secret.New(secret.Rules{Names: []string{"*_PIN"}, Exempt: []string{"token_bucket*"}})
	for want, names := range map[bool]string{
		true: `password admin_pass rhel_subscription_password pull_secret private_key private_key_pem SSHPrivateKey APIKey clientSecret
			PGPASSWORD AWS_SECRET_ACCESS_KEY OS_APPLICATION_CREDENTIAL_SECRET api-token db_password_2 CI_JOB_JWT door_pin`,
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
	check(t, m.Child(), "pin=«12» «LIC-42» csrf_token=on")
}

func TestSecretsInsideAnInput(t *testing.T) {
	var vms any
	decoder := json.NewDecoder(strings.NewReader(`[{"name": "node-one", "max_tokens": 4096, "http_tokens": "optional",
		"extra_users": [{"name": "deploy", "password": "kiwi"}], "env": [{"name": "DB_PASSWORD", "value": "in-a-pair"}],
		"secrets": [{"name": "shown-name"}], "password_prod": "hunter2",
		"policy": "{\"env\":[{\"key\":\"API_TOKEN\",\"value\":\"in-json\"}]}"}]`))
	decoder.UseNumber()
	if err := decoder.Decode(&vms); err != nil {
		t.Fatal(err)
	}
	m := knowing()
	m.AddInput("vms", vms, false)
	check(t, m, "node-one deploy «kiwi» «in-a-pair» «in-json» «hunter2» shown-name optional 4096")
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

func TestOnlyGivenValuesAreLeftOut(t *testing.T) {
	rest := func(given, text string) string {
		s := secret.New(secret.Rules{}, "job-credential").Child()
		s.Add(given, secret.Origin{Kind: secret.Given})
		written, _ := s.WithoutGiven(strings.ReplaceAll(text, "@", given) + b64(strings.ReplaceAll(text, "@", given)))
		return written
	}
	if rest("first value", "login @ now") != rest("another\nvalue, longer", "login @ now") {
		t.Error("the given value counts")
	}
	seen := map[string]string{}
	for _, text := range []string{"login @ now", "login @ later", "login now @", "login  now", "login job-credential now", "password=a", "password=b", "login ? now"} {
		if other, same := seen[rest("first value", text)]; same {
			t.Errorf("%q is written like %q", text, other)
		}
		seen[rest("first value", text)] = text
	}
}

func TestBase64IsShownDecoded(t *testing.T) {
	script := "#!/bin/sh\nlogin correct-horse\n"
	for text, want := range map[string]string{
		"content: " + b64(script) + "\npath: /x":      "content: base64encode(\n  #!/bin/sh\n  login (secret)\n)\npath: /x",
		"run " + b64(zip("echo one two")) + " now":    "run base64gzip(echo one two) now",
		b64("a=" + b64("login correct-horse")):        "base64encode(a=base64encode(login (secret)))",
		"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIP8 ops": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIP8 ops",
		"description availability_zone":               "description availability_zone",
	} {
		if got := knowing("correct-horse").Show(text, func(secret.Origin, string) string { return secret.Mask }); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestWhatCannotBeExaminedIsHidden(t *testing.T) {
	deep, escaped := "nothing to hide here", "a b"
	for range secret.MaxLayers + 1 {
		deep = b64(deep)
	}
	for range secret.MaxEscapes + 1 {
		escaped = url.PathEscape(escaped)
	}
	whole := zip("a text that is cut short, and that goes on for a while")
	for name, text := range map[string]string{
		"a gzip bomb": b64(zip(strings.Repeat("a", 20<<20))), "deep base64": deep, "deep escapes": escaped,
		"a zip file": b64("PK\x03\x04\x14\x00" + strings.Repeat("\xfe", 30)), "a damaged gzip": b64(whole[:len(whole)-9]), "a tar file": b64(zip("name\x00\x00\x00text")),
	} {
		spans := knowing().Find(text)
		if len(spans) != 1 || spans[0].From != 0 || spans[0].To != len(text) || spans[0].Origin.Kind != secret.Unexamined {
			t.Errorf("%s: got %v in %d bytes", name, spans, len(text))
		}
	}
}

func TestAPlaceFindsASecretAgainAndDoesNotHoldIt(t *testing.T) {
	for _, marked := range []string{"«old-value»", "connect app «old-value» db", "«" + b64("#!/bin/sh\nlogin old-value\n") + "»"} {
		text := strings.NewReplacer("«", "", "»", "").Replace(marked)
		place, found := knowing("old-value").PlaceOf("dsn", text)
		if stored, _ := json.Marshal(place); !found || strings.Contains(string(stored), "old") {
			t.Fatalf("the place in %q is %s", text, stored)
		}
		later := knowing()
		if later.Recall([]secret.Place{place}, "host", text) != nil || later.Recall([]secret.Place{place}, "dsn", text+"!") != nil {
			t.Errorf("the place in %q fits another text", text)
		}
		later.Recall([]secret.Place{place}, "dsn", text)
		check(t, later, marked)
	}
}

func FuzzMask(f *testing.F) {
	f.Add("correct-horse", "a ", " b")
	f.Add("pä\"ss\nwort-lang", `{"password":["`, "\n-----BEGIN PRIVATE KEY")
	f.Add("abababab", "ab", "password:\n  x\\")
	f.Fuzz(func(t *testing.T, value, before, after string) {
		m := knowing(value)
		text := before + value + after
		masked := m.Hide(text)
		m.WithoutGiven(text)
		m.Replacement([]string{text}).Gone(m, after+before, func(string, bool) {})
		if place, found := m.PlaceOf("a", text); found && place.Spans != nil && knowing().Recall([]secret.Place{place}, "a", text) == nil {
			t.Errorf("the place in %q does not fit it", text)
		}
		if utf8.ValidString(before) && utf8.ValidString(value) && utf8.ValidString(after) && !utf8.ValidString(masked) {
			t.Errorf("%q is not UTF-8", masked)
		}
		// Common words, and values too short to be told from part of a word, are left alone.
		core := strings.TrimSpace(value)
		if len(core) < 8 || knowing(value).Hide(core) == core && !strings.ContainsAny(core, "0123456789-_") {
			return
		}
		for piece := range strings.SplitSeq(masked, secret.Mask) {
			if strings.Contains(piece, core) {
				t.Errorf("%q still holds %q", masked, core)
			}
		}
	})
}
