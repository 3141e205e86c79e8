package change_test

import (
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/text"
)

func TestWhatAReviewerSeesChangesTheDigest(t *testing.T) {
	const values = `"before":{"id":"1","a":1},"after":{"id":"1","a":2}`
	seen := map[report.Digest]string{{}: "no changes"}
	for _, plan := range []string{
		resources(resource("a.b", "update", values)),
		resources(resource("a.c", "update", values)),
		resources(resource("a.b", "delete,create", values)),
		resources(resource("a.b", "create,delete", values)),
		resources(resource("a.b", "explode", values)),
		resources(resource("a.b", "implode", values)),
		resources(resource("a.b", "update", values+`,"importing":{"id":"1"}`)),
		resources(resource("a.b", "update", values+`,"importing":{"id":"2"}`)),
		resources(resource("a.b", "delete", `"before":{"id":"1"}`)),
		resources(resource("a.b", "delete", `"before":{"id":"2"}`)),
		resources(resource("a.b", "forget", `"before":{"id":"1"}`)),
		update(`{"a":1}`, `{"a":3}`), update(`{"a":0}`, `{"a":3}`), update(`{"a":1}`, `{"a":"3"}`), update(`{"b":1}`, `{"b":3}`),
		update(`{"a":1}`, `{}`), update(`{"a":1}`, `{}`, `"after_unknown":{"a":true}`),
		update(`{"a":[1,2]}`, `{"a":[2,1]}`), update(`{"a":[1,2]}`, `{"a":[1,2,3]}`), update(`{"a":[1,2]}`, `{"a":[1]}`),
		update(`{}`, `{"a":"{\"secret\":true,\"port\":1}"}`), update(`{}`, `{"a":"{\"secret\":true,\"port\":2}"}`),
		update(`{}`, `{"password":"one"}`), update(`{}`, `{"password":"two"}`), update(`{}`, `{"a":"token=one"}`), update(`{}`, `{"a":"token=two"}`),
		update(`{"a":[{"port":22,"open":false}]}`, `{"a":[{"port":22,"open":true}]}`), update(`{"a":[{"port":443,"open":false}]}`, `{"a":[{"port":443,"open":true}]}`),
		update(`{"a":[1,2,3]}`, `{"a":[2,1,3,4]}`), update(`{"a":[1,2,3]}`, `{"a":[1,2,3,4]}`),
		update(`{"t":{"a":"1"}}`, `{"t":{"a":"2"}}`), update(`{"t":{"a":"1"}}`, `{"t":{"a":"2","b":""}}`),
		update(`{"a":"{\"n\":1}"}`, `{"a":"{\"n\":2,\"x\":null}"}`), update(`{"a":"{\"n\":1}"}`, `{"a":"{\"n\":2,\"x\":[]}"}`), update(`{"a":"{\"n\":1}"}`, `{"a":"{\"n\":2}"}`),
		`"output_changes":{"o":{"actions":["update"],"before":1,"after":2}}`,
		`"output_changes":{"o":{"actions":["update"],"before":1,"after":3}}`,
	} {
		digest := read(t, plan).Digest()
		if other, known := seen[digest]; known {
			t.Errorf("one digest for\n%s\n%s", plan, other)
		}
		seen[digest] = plan
	}
}

func TestWhatAReviewerCannotSeeDoesNot(t *testing.T) {
	a, b := resource("a.a", "create", `"after":{"n":1}`), resource("a.b", "create", `"after":{"n":2}`)
	o := func(checkout string) change.Options {
		return change.Options{Checkout: checkout, Ignore: text.NewWildcards("a.b.stamp")}
	}
	for name, plans := range map[string][2]string{
		"order":            {resources(a, b), resources(b, a)},
		"unchanged values": {update(`{"a":1,"seen":1}`, `{"a":2,"seen":1}`), update(`{"a":1,"seen":2}`, `{"a":2,"seen":2}`)},
		"null or empty":    {update(`{"a":1,"t":null}`, `{"a":2,"t":[]}`), update(`{"a":1}`, `{"a":2}`)},
		"a marked value":   {update(`{}`, `{"a":"one"}`, `"after_sensitive":{"a":true}`), update(`{}`, `{"a":"two"}`, `"after_sensitive":{"a":true}`)},
		"other items":      {update(`{"a":["x","y"]}`, `{"a":["x","z"]}`), update(`{"a":["w","y"]}`, `{"a":["w","z"]}`)},
		"other fields of the one block": {
			update(`{"spec":[{"n":1,"pod":[{"image":"a"}]}]}`, `{"spec":[{"n":1,"pod":[{"image":"b"}]}]}`),
			update(`{"spec":[{"n":2,"pod":[{"image":"a"}]}]}`, `{"spec":[{"n":2,"pod":[{"image":"b"}]}]}`),
		},
		"the checkout":      {update(`{}`, `{"a":"/builds/1/x"}`), update(`{}`, `{"a":"/builds/2/x"}`)},
		"an ignored value":  {update(`{}`, `{"a":1,"stamp":"mon"}`), update(`{}`, `{"a":1,"stamp":"tue"}`)},
		"only such a value": {update(`{}`, `{"stamp":"mon"}`), resources()},
	} {
		if readWith(t, plans[0], o("/builds/1")).Digest() != readWith(t, plans[1], o("/builds/2")).Digest() {
			t.Errorf("%s changes the digest", name)
		}
	}
	if read(t, resources(a)).Digest().Add(read(t, resources(b)).Digest()) != read(t, resources(a, b)).Digest() {
		t.Error("two plans do not add up")
	}
}

// Each job's credentials happen to be words in the plan, so the two jobs show different text.
func TestDifferentCredentialsGiveEqualDigests(t *testing.T) {
	job := func(credential, login, shared string) report.Stack {
		m := secret.New(secret.Rules{}, credential).Child()
		return readWith(t, update(`{"name":"old-name"}`, `{"name":"blue-team green-team red-team gold-team","cmd":"login `+shared+`"}`)+`,
			"variables":{"password":{"value":"`+login+`"},"api_token":{"value":"`+shared+`"}},
			"configuration":{
				"provider_config":{"p":{"expressions":{"password":{"references":["var.password"]},"token":{"references":["var.api_token"]}}}},
				"root_module":{"resources":[{"address":"a.b","expressions":{"cmd":{"references":["var.api_token"]}}}]}}`,
			change.Options{Secrets: m})
	}
	plan, apply := job("blue-team", "red-team", "reader-token"), job("green-team", "gold-team", "writer-token")
	if plan.Digest() != apply.Digest() {
		t.Error("the digests differ")
	}
	if got := diffText(plan.Changes[0]); !strings.Contains(got, `"login (secret)"`) || !strings.Contains(got, `"(secret) green-team (secret) gold-team"`) {
		t.Errorf("the plan job shows %s", got)
	}
}

func TestADigestDependsOnTheKey(t *testing.T) {
	keyed := func(token string) report.Stack {
		return readWith(t, update(`{}`, `{"password":"a"}`), change.Options{Key: report.NewKey(token)})
	}
	a, b := keyed("one token"), keyed("another")
	if a.Digest() == b.Digest() || a.Key == b.Key || a.Changes[0].Parts["password"] == b.Changes[0].Parts["password"] {
		t.Error("something of a record is the same under two keys")
	}
	if a.Changes[0].Fingerprint != b.Changes[0].Fingerprint || a.Changes[0].Fingerprint != read(t, update(`{}`, `{"password":"b"}`)).Changes[0].Fingerprint {
		t.Error("the fingerprint depends on the key, or on what is hidden")
	}
}

// Records in merge requests hold these sums, so a release that changes this one refuses reviewed plans.
func TestDigestStaysAsItIs(t *testing.T) {
	s := read(t, update(`{"id":"1","a":[{"n":1}],"password":"x"}`, `{"id":"1","a":[{"n":2}],"password":"y","t":{"k":"é"}}`, `"after_unknown":{"ip":true}`))
	if got := s.Digest().String(); got != "d13a804d4b9c96e36e679641944ab68e91fb7d47d125bda006bbbe85560af2ae" {
		t.Errorf("got %s", got)
	}
}

func TestFileThatAFreshCheckoutLacksIsNoise(t *testing.T) {
	for filename, want := range map[string]bool{"../inventory": true, "/etc/inventory": false} {
		c := readWith(t, resources(resource("local_file.f", "create", `"after":{"filename":"`+filename+`"}`))+
			`,"resource_drift":[`+resource("local_file.f", "delete", `"before":{}`)+"]",
			change.Options{Checkout: "/builds/1", Dir: "/builds/1/stack"}).Changes[0]
		if c.Noise != want {
			t.Errorf("%s: Noise is not %t", filename, want)
		}
	}
}
