package change_test

import (
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/change"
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
		{`{"format_version":"2.0","planned_values":{}}`, "upgrade tofubot"},
		{`{"format_version":"1.2","resource_changes":[null]}`, "no change"},
		{`{"format_version":"1.2","resource_changes":[{"change":{"actions":["delete"]}}]}`, "no address"},
		{`{"a":` + strings.Repeat("[", change.MaxDepth), "deeper than the limit of 200"},
		{`{"format_version":"1.2","resource_changes":[` + strings.Repeat(resource+",", change.MaxChanges) + resource + "]}", "limit of 100000"},
	} {
		if _, err := change.Parse([]byte(c.input)); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "; ") {
			t.Errorf("%.60q: got %v, want %q and what to do", c.input, err, c.want)
		}
	}
}

func TestBracketsInStringsAreNoDepth(t *testing.T) {
	s := read(t, update(`{}`, `{"a":"\"`+strings.Repeat("[", 2*change.MaxDepth)+`"}`))
	if len(s.Changes) != 1 {
		t.Errorf("got %d changes", len(s.Changes))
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
