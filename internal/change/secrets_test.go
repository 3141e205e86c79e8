package change_test

import (
	"encoding/json"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

// Each plan says in one way that HUSH-HUSH is secret, and also holds it unmarked.
func TestSecretsAreMaskedWhereverTheyTurnUp(t *testing.T) {
	copied := resource(`a.copy["HUSH-HUSH"]`, "create", `"after":{"cmd":"run HUSH-HUSH now","map":{"HUSH-HUSH":["xHUSH-HUSHx"]},"text":"a\nHUSH-HUSH\n"}`)
	beside := func(fields string) string { return resources(copied) + "," + fields }
	with := func(fields string) string { return resources(copied, resource("a.b", "update", fields)) }
	for name, plan := range map[string]string{
		"marked":          with(`"before":{},"after":{"a":[{"b":"HUSH-HUSH"}]},"after_sensitive":{"a":[{"b":true}]}`),
		"marked before":   with(`"before":{"a":"HUSH-HUSH"},"after":{},"before_sensitive":{"a":true}`),
		"marked only now": with(`"before":{"a":"HUSH-HUSH"},"after":{"a":"x"},"after_sensitive":{"a":true}`),
		"named":           with(`"before":{},"after":{"admin_pass":"HUSH-HUSH"}`),
		"pair in JSON":    with(`"before":{"a":"x"},"after":{"a":"[{\"name\":\"DB_PASSWORD\",\"value\":\"HUSH-HUSH\"}]"}`),
		"variable":        beside(`"variables":{"v":{"value":"HUSH-HUSH"}},"configuration":{"root_module":{"variables":{"v":{"sensitive":true}}}}`),
		"named variable":  beside(`"variables":{"pull_secret":{"value":"HUSH-HUSH"}}`),
		"nested field":    beside(`"variables":{"vms":{"value":[{"users":[{"password":"HUSH-HUSH"}]}]}}`),
		"module input":    beside(`"configuration":{"root_module":{"module_calls":{"m":{"expressions":{"password":{"constant_value":"HUSH-HUSH"}}}}}}`),
		"provider block":  beside(`"configuration":{"provider_config":{"p":{"expressions":{"ssh":[{"password":{"constant_value":"HUSH-HUSH"}}]}}}}`),
		"output":          beside(`"output_changes":{"o":{"actions":["create"],"after":"HUSH-HUSH","after_sensitive":true}}`),
		"action":          beside(`"action_invocations":[{"address":"action.a.b","config_values":{"a":"HUSH-HUSH"},"config_sensitive":{"a":true}}]`),
		"data source": beside(`"prior_state":{"values":{"root_module":{"child_modules":[{"resources":[
			{"mode":"data","values":{"a":"HUSH-HUSH"},"sensitive_values":{"a":true}}]}]}}}`),
		"rotated":          with(`"before":{"a":"login HUSH-HUSH"},"after":{"a":"login new-value"}`) + `,"variables":{"password":{"value":"new-value"}}`,
		"rotated in a set": with(`"before":{"a":["HUSH-HUSH","kept"]},"after":{"a":["kept","new-value"]}`) + `,"variables":{"password":{"value":"new-value"}}`,
	} {
		if shown := everything(t, read(t, plan)); strings.Contains(shown, "HUSH") || !strings.Contains(shown, "run (secret) now") {
			t.Errorf("%s: %s", name, shown)
		}
	}
}

func TestCommonSecretIsHiddenOnlyInItsOwnResource(t *testing.T) {
	s := read(t, resources(
		resource("a.db", "create", `"after":{"password":"admin","copy":"admin","key_pair":"deploy","n":1},"after_sensitive":{"n":true}`),
		resource("a.net", "create", `"after":{"admin_state_up":true,"n":1,"project":"admin"}`)))
	for i, want := range []string{
		`+copy=(secret) | +key_pair="deploy" | +n=(secret) | +password=(secret)`,
		`+admin_state_up=true | +n=1 | +project="admin"`,
	} {
		if got := diffText(s.Changes[i]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSecretsMadeByAnApply(t *testing.T) {
	var state tfjson.State
	if err := json.Unmarshal([]byte(`{"format_version":"1.0","values":{
		"outputs":{"url":{"value":"db/made-later"},"marked":{"value":1,"sensitive":true},"api_token":{"value":"abc"},"ips":{"value":["a",20000000]}},
		"root_module":{"child_modules":[{"resources":[{"values":{"result":"made-later"},"sensitive_values":{"result":true}}]}]}}}`), &state); err != nil {
		t.Fatal(err)
	}
	m := secret.New(secret.Rules{})
	change.LearnState(&state, change.Options{Secrets: m})
	const want = `{"api_token":"(secret)","ips":"[\"a\", 20000000]","marked":"(secret)","url":"\"db/(secret)\""}`
	if got := everything(t, change.Outputs(&state, change.Options{Secrets: m})); got != want {
		t.Errorf("got %s", got)
	}
}
