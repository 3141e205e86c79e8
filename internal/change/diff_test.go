package change_test

import (
	"slices"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
)

func TestDiffs(t *testing.T) {
	for name, c := range map[string]struct{ plan, want string }{
		"context": {update(`{"id":"i","a":1,"b":2,"c":null}`, `{"id":"i","a":3,"b":2,"c":null}`), `~a=1>3 |  id="i" | #1`},
		"exact numbers": {
			update(`{"n":9007199254740993}`, `{"n":12345678901234567890.000000000000000001}`),
			`~n=9007199254740993>12345678901234567890.000000000000000001`,
		},
		"a type changes":     {update(`{"n":1}`, `{"n":"1"}`), `~n=1>"1"`},
		"unknown":            {update(`{"a":"x"}`, `{}`, `"after_unknown":{"a":true}`), `~a="x">(known after apply)`},
		"unknown in a list":  {update(`{"a":["x"]}`, `{"a":["x",null]}`, `"after_unknown":{"a":[false,true]}`), `~a=[ | +(known after apply) | #1 |  ]`},
		"forces":             {update(`{"a":1,"b":1}`, `{"a":2,"b":2}`, `"replace_paths":[["b"]]`), `~a=1>2 | ~b=1>2!`},
		"null to empty":      {update(`{"a":1,"t":null}`, `{"a":2,"t":[]}`), `~a=1>2`},
		"only null to empty": {update(`{"t":null}`, `{"t":[]}`), `+t=[]`},
		"insertion":          {update(`{"l":["b","c","d"]}`, `{"l":["a","b","c","d"]}`), `~l=[ | +"a" | #3 |  ]`},
		"a repeated item":    {update(`{"l":["a","a"]}`, `{"l":["a"]}`), `~l=[ | -"a" | #1 |  ]`},
		"order":              {update(`{"l":["a","b"]}`, `{"l":["b","a"]}`), `~l=[ | ~(order)=["a", "b"]>["b", "a"] |  ]`},
		"edited blocks of a set": {
			update(`{"r":[{"n":"a","p":1,"x":0},{"n":"b","p":2,"x":0}]}`, `{"r":[{"n":"b","p":4,"x":0},{"n":"a","p":3,"x":0}]}`),
			`~r=[ | ~{ |  n="a" | ~p=1>3 | #1 |  } | ~{ |  n="b" | ~p=2>4 | #1 |  } |  ]`,
		},
		"lines": {
			update(`{"s":"1\n2\n3\n4\n5\n6\n7\n"}`, `{"s":"1\n2\n3\n4\n5\nsix\n7\n"}`),
			`~s=<<-EOT | #3 |  4 |  5 | -6 | +six |  7 |  EOT`,
		},
		"line ends":   {update(`{"s":"a\r\nb"}`, `{"s":"a\nb"}`), `~s=<<-EOT | -a\r | +a |  b |  EOT`},
		"last break":  {update(`{"s":"a\nb"}`, `{"s":"a\nb\n"}`), `~s=(only its last line break changes)`},
		"JSON":        {update(`{"s":"{\"a\":1,\"b\":2}"}`, `{"s":"{\"b\":2, \"a\":3}"}`), `~s=jsonencode( | ~{ | ~a=1>3 | #1 |  } |  )`},
		"JSON layout": {update(`{"s":"{\"a\":1}"}`, `{"s":"{ \"a\": 1 }"}`), `~s=(only the layout of its JSON changes)`},
		"JSON with a secret": {
			update(`{"s":"{\"secret\":true,\"tokens\":[\"abc\"],\"z\":1}"}`, `{"s":"{\"secret\":true,\"tokens\":[\"abc\"],\"z\":2}"}`),
			`~s=jsonencode( | ~{ | ~z=1>2 | #2 |  } |  )`,
		},
		"a secret in lines": {update(`{"s":"a\npassword=one"}`, `{"s":"a\npassword=two"}`), `~s=(only a secret inside it changes)`},
		"only a mark": {
			update(`{"a":"x"}`, `{"a":"x"}`, `"after_sensitive":{"a":true}`),
			`#1 | ~(no value changes, only a sensitive mark or a write-only argument)`,
		},
		"create": {
			resources(resource("a.b", "create", `"after":{"a b":"é","t":[]},"after_unknown":{"id":true,"ip":true}`)),
			`+"a b"="é" | +id, ip=(known after apply)`,
		},
	} {
		if got := diffText(read(t, c.plan).Changes[0]); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

func TestOutsideLeavesOutRefreshNoise(t *testing.T) {
	s := read(t, resources(
		resource("a.edited", "update", `"before":{"name":"by-hand","seen":2,"tags":[]},"after":{"name":"web","seen":2,"tags":[]}`),
		resource("a.gone", "create", `"after":{}`),
		resource("a.quiet", "no-op", `"before":{"tags":[]},"after":{"tags":[]}`),
		resource("a.recoded", "update", `"before":{"size":1,"tags":[]},"after":{"size":2,"tags":[]}`),
	)+`,"resource_drift":[`+
		resource("a.edited", "update", `"before":{"name":"web","seen":1,"tags":null},"after":{"name":"by-hand","seen":2,"tags":[]}`)+","+
		resource("a.gone", "delete", `"before":{}`)+","+
		resource("a.quiet", "update", `"before":{"tags":null},"after":{"tags":[]}`)+","+
		resource("a.recoded", "update", `"before":{"size":1,"tags":null},"after":{"size":1,"tags":[]}`)+"]")
	if len(s.Outside) != 2 || diffText(s.Outside[0]) != `~name="web">"by-hand"` || s.Outside[1].Action != report.Delete {
		t.Errorf("got %+v", s.Outside)
	}
}

func TestFindings(t *testing.T) {
	s := read(t, resources(resource("a.new[0]", "create", `"after":{}`), resource("a.old", "update", `"before":{},"after":{"a":1}`))+`,
		"deferred_changes":[{"reason":"provider_config_unknown","resource_change":`+resource("a.later", "create", `"after":{}`)+`}],
		"checks":[{"address":{"to_display":"check.up"},"status":"fail","instances":[{"status":"fail","problems":[{"message":"token=abc is down"}]}]},
			{"address":{"to_display":"check.fine"},"status":"pass"}],
		"configuration":{"root_module":{
			"resources":[{"address":"a.new","provisioners":[{"type":"remote-exec"}]},{"address":"a.old","provisioners":[{"type":"file"}]}],
			"module_calls":{"m":{"module":{"resources":[{"address":"data.external.script"}]}}}}}`)
	var got []string
	for _, f := range s.Findings {
		got = append(append(got, string(f.Kind)+f.Args["address"]+f.Detail), f.Items...)
	}
	want := []string{
		"runs-provisioners", "a.new (remote-exec)", "runs-external", "module.m.data.external.script",
		"deferred", "a.later", "condition-failedcheck.uptoken=(secret) is down",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSharedValuesMakeNoCascade(t *testing.T) {
	replace := func(address, forcedBy, unknown string) string {
		return resource(address, "delete,create", `"before":{"size":1,"zone":"nova"},"after":{"size":2},
			"after_unknown":{"`+unknown+`":true},"replace_paths":[["`+forcedBy+`"]]`)
	}
	for _, c := range read(t, resources(replace("a.a", "size", "zone"), replace("a.b", "size", "zone"), replace("a.c", "zone", "zone"))).Changes {
		if c.Root != "" {
			t.Errorf("%s is put down to %s", c.Address, c.Root)
		}
	}
}
