package keep

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"

	"gitlab.com/tofubot/tofubot/internal/change"
)

func decoded(t *testing.T, text string) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		t.Fatalf("%s is no JSON", text)
	}
	return value
}

func TestAValueIsChangedWhereItIsWritten(t *testing.T) {
	block := func(body string) string { return "resource \"a\" \"b\" {\n" + body + "\n}\n" }
	for name, c := range map[string]struct {
		code, other, otherName, address, live, wanted string
		// want is the file that changes, or the obstacle and its place.
		want string
	}{
		"a literal":          {code: block("  v    =  1 # cores"), live: "12345678901234567890", want: block("  v    =  12345678901234567890 # cores")},
		"a template's start": {code: block(`  v = "x"`), live: `"${file(\"x\")} %{if} \\"`, want: block(`  v = "$${file(\"x\")} %%{if} \\"`)},
		"a heredoc":          {code: block("  v = <<-X\n    a\n  X"), live: `"${b}\n"`, want: block("  v = <<-X\n    $${b}\n  X")},
		"a new argument":     {code: block("  name = 1"), live: "true", want: block("  name = 1\n  v    = true")},
		"an empty block":     {code: "resource \"a\" \"b\" {}\n", live: "1", want: block("  v = 1")},
		"a one-line block":   {code: "resource \"a\" \"b\" { w = 2 }\n", live: "1", want: block("  w = 2\n  v = 1")},
		"as Notepad saves":   {code: "\ufeffresource \"a\" \"b\" {\r\n  w = 1\r\n}\r\n", live: "2", want: "\ufeffresource \"a\" \"b\" {\r\n  w = 1\r\n  v = 2\r\n}\r\n"},
		"a map": {
			code: block("  v = {\n    a = var.a # stays\n    b = 2     # goes\n    c = 3\n  }"), wanted: `{"a":1,"b":2,"c":3}`, live: `{"a":1,"c":4,"x y":5}`,
			want: block("  v = {\n    a     = var.a # stays\n    c     = 4\n    \"x y\" = 5\n  }"),
		},
		"a list": {
			code: block("  v = [\n    \"a\", # goes\n    \"b\"  # stays\n  ]"), wanted: `["a","b"]`, live: `["b","c"]`,
			want: block("  v = [\n    \"b\", # stays\n    \"c\",\n  ]"),
		},
		"a list's first item":   {code: block("  v = [\n    80,  # http\n    443, # tls\n  ]"), wanted: `["80","443"]`, live: `["81","443"]`, want: block("  v = [\n    \"81\", # http\n    443,  # tls\n  ]")},
		"a list of objects":     {code: block("  v = [\n    { b = 1, a = 1 }, # one\n    { b = 2, a = 2 },\n  ]"), wanted: `[{"a":1,"b":1},{"a":2,"b":2}]`, live: `[{"a":3,"b":1},{"a":2,"b":2}]`, want: block("  v = [\n    { b = 1, a = 3 }, # one\n    { b = 2, a = 2 },\n  ]")},
		"a set with a variable": {code: block(`  v = toset(["web", var.all])`), wanted: `["prod","web"]`, live: `["new","prod","web","x"]`, want: block(`  v = toset(["web", "new", var.all, "x"])`)},
		"merged tags":           {code: block(`  v = merge(var.all, { Name = "a" })`), wanted: `{"Name":"a","env":"e"}`, live: `{"Name":"b","env":"e","k":"1"}`, want: block(`  v = merge(var.all, { k = "1", Name = "b" })`)},
		"a nested block":        {code: block("  v {\n    n = 1\n  }"), wanted: `[{"n":1}]`, live: `[{"n":2,"id":"x"}]`, want: block("  v {\n    n = 2\n  }")},
		"a var file": {
			code: block("  for_each = var.all\n  v = each.value.size"), address: `a.b["k"]`, live: "2",
			otherName: "s/x.tfvars", other: "all = { j = { size = 1 }, k = { size = 1 } } # sizes\n", want: "all = { j = { size = 1 }, k = { size = 2 } } # sizes\n",
		},
		"a JSON var file": {code: block("  v = var.all.k"), live: `"${x}"`, otherName: "s/x.tfvars.json", other: `{ "all": {"k": "a"} }`, want: `{ "all": {"k": "${x}"} }`},
		"a module's argument": {
			code: "module \"m\" {\n  source = \"../m\"\n  size   = 1\n}\n", address: "module.m.a.b", live: "2",
			otherName: "m/main.tf", other: block("  v = var.size"), want: "module \"m\" {\n  source = \"../m\"\n  size   = 2\n}\n",
		},
		"a shared module":  {code: "module \"m\" { source = \"../m\" }", address: "module.m.a.b", live: "2", otherName: "m/main.tf", other: block("  v = 1"), want: "module m/main.tf:2"},
		"a computed value": {code: block(`  v = "${var.all}-a"`), live: `"b"`, want: "computed s/main.tf:2"},
	} {
		t.Run(name, func(t *testing.T) {
			files := fstest.MapFS{"s/main.tf": {Data: []byte(c.code)}}
			if c.otherName != "" {
				files[c.otherName] = &fstest.MapFile{Data: []byte(c.other)}
			}
			code := Code{Files: files, Dir: "s", Committed: func(string) bool { return true }, VarFile: func(string) (string, bool) { return c.otherName, true }}
			d := change.Difference{Address: c.address, Attribute: "v", Live: decoded(t, c.live)}
			if c.wanted != "" {
				d.Wanted = decoded(t, c.wanted)
			}
			if d.Address == "" {
				d.Address = "a.b"
			}
			items, got := code.Items(Request{}, []change.Difference{d}, nil), ""
			written, err := code.Write(items)
			for _, content := range written {
				got += string(content)
			}
			if o := items[0].Obstacle; o != nil {
				var r Result
				r.refuse(items[0], *o)
				got = o.Why + " " + r.Findings[0].Args["at"]
			}
			if err != nil || got != c.want {
				t.Errorf("got %q, %v\nwant %q", got, err, c.want)
			}
		})
	}
}
