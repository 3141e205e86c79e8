package change_test

import (
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

func TestParseSaysWhatOtherInputIs(t *testing.T) {
	const resource = `{"address":"a.b","change":{"actions":["create"]}}`
	for _, c := range []struct{ input, want string }{
		{" \n", "empty"},
		{"PK\x03\x04\x14\x00", "binary plan"},
		{"OpenTofu will perform the following actions:", "not plan JSON"},
		{`{"version":4,"serial":1,"lineage":"x","outputs":{},"resources":[]}`, "a state"},
		{`{"format_version":"1.0","values":{"root_module":{}}}`, "a state"},
		{`{"serial":1,"lineage":"x","encrypted_data":"AAAA"}`, "encrypted"},
		{`{"@level":"info","@message":"OpenTofu 1.11.5"}` + "\n" + `{"@level":"info"}`, "`plan -json`"},
		{`{"format_version":"1.2","resource_changes":[{"addr`, "cut off"},
		{`{"format_version":"1.2","resource_changes":7}`, "not valid plan JSON"},
		{`{"format_version":"1.0"}`, "not a plan"},
		{`{"name":"package"}`, "not a plan"},
		{`{"format_version":"1.2","planned_values":{}} {}`, "more text follows"},
		{`{"format_version":"2.0","planned_values":{}}`, "upgrade the older"},
		{`{"format_version":"1.2","resource_changes":[null]}`, "no change"},
		{`{"format_version":"1.2","resource_changes":[{"change":{"actions":["delete"]}}]}`, "no address"},
		{`{"format_version":"0.2","planned_values":{}}`, "reads 1.x"},
		{`{"a":` + strings.Repeat("[", 20_000), "max depth"},
		{`{"format_version":"1.2","resource_changes":[` + strings.Repeat(resource+",", change.MaxChanges) + resource + "]}", "limit of 100000"},
	} {
		if _, err := change.Parse([]byte(c.input)); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "; ") {
			t.Errorf("%.60q: got %v, want %q and what to do", c.input, err, c.want)
		}
	}
}

func TestAnEphemeralResourceIsNoChange(t *testing.T) {
	s := read(t, `"resource_changes":[{"address":"ephemeral.random_password.a","mode":"ephemeral","change":{"actions":["open"]}}]`)
	if len(s.Changes) != 0 {
		t.Errorf("got %+v", s.Changes)
	}
}

func TestAnImportByIdentityIsShownAndCompared(t *testing.T) {
	imported := func(name string) report.Change {
		return read(t, resources(resource("a.b", "no-op", `"before":{},"after":{},"importing":{"identity":{"name":"`+name+`"}}`))).Changes[0]
	}
	if c := imported("web"); c.ImportID != `{"name":"web"}` || c.Hash == imported("db").Hash {
		t.Errorf("got %+v", c)
	}
}

func TestErroredPlanIsFailed(t *testing.T) {
	if s := read(t, update(`{}`, `{"a":1}`)+`,"errored":true`); !s.Failed || len(s.Changes) != 1 {
		t.Errorf("got %+v", s)
	}
}

func TestStartsEmpty(t *testing.T) {
	for fields, want := range map[string]bool{
		resources(resource("a.b", "create", `"after":{}`)):                                   true,
		update(`{"a":1}`, `{"a":2}`):                                                         false,
		resources(resource("a.b", "no-op", `"before":{},"after":{},"importing":{"id":"x"}`)): true,
	} {
		if parse(t, fields).StartsEmpty() != want {
			t.Errorf("%s: want %t", fields, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, fields := range []string{
		update(`{"a":[{"n":1},{"n":2}],"s":"{\"k\":[1]}"}`, `{"a":[{"n":2},null],"s":"IyEvYmluL3NoCmxzCg=="}`, `"after_unknown":{"a":[false,true]}`, `"after_sensitive":{"s":true}`),
		resources(resource(`module.m["k"].a.b[0]`, "delete,create", `"before":{"p":"x old-one"},"after":{"p":"x new-one"},"replace_paths":[["p",0]]`)) +
			`,"variables":{"password":{"value":"new-one"}},"resource_drift":[` + resource("a.b", "delete", `"before":{}`) + `]`,
		`"output_changes":{"o":{"actions":["update"],"before":[1],"after":{"token":"a"},"after_sensitive":[true]}},
		"prior_state":{"values":{"root_module":{"resources":[{"mode":"data","type":"terraform_remote_state","values":{"outputs":{"a":1}}}]}}},
		"configuration":{"root_module":{"resources":[{"address":"a.b","expressions":{"p":{"references":["local.a","module.m.o"]}}}],
			"module_calls":{"m":{"expressions":{"v":{"references":["each.value"]}},"module":{"outputs":{"o":{"expression":{"references":["var.v"]}}}}}}}}`,
	} {
		f.Add(`{"format_version":"1.2","planned_values":{},` + fields + `}`)
	}
	f.Fuzz(func(t *testing.T, document string) {
		digest := func() (d report.Digest) {
			if plan, err := change.Parse([]byte(document)); err == nil {
				reading := plan.Read(change.Options{Secrets: secret.New(secret.Rules{}), Ledger: &change.Ledger{}})
				reading.Places()
				d = reading.Report().Digest()
			}
			return d
		}
		if first, second := digest(), digest(); first != second {
			t.Error("two readings differ")
		}
	})
}
