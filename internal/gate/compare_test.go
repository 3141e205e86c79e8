package gate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
)

func compare(reviewed, fresh report.Stack, edits ...func(*report.Shown)) []report.Refusal {
	r := report.NewRecord("head", minute(1), reviewed)
	shown := r.Stacks["net"]
	for _, edit := range edits {
		edit(&shown)
	}
	r.Stacks["net"] = shown
	return refusalsOf(AfterMerge("net", ledger.Entry{}, []ledger.Merge{merged(1, *r)}), &fresh)
}

func TestPlansAreComparedOnTheSameTerms(t *testing.T) {
	with := func(provider, version string) report.Stack {
		s := plan("a")
		s.Providers = map[string]string{provider: version}
		return s
	}
	wantKinds(t, "format 1", compare(plan("a"), plan("a"), func(s *report.Shown) { s.Key = "" }), report.OldRecord)
	wantKinds(t, "another key", compare(plan("a"), plan("a"), func(s *report.Shown) { s.Key = "old" }), report.KeyRotated)
	wantKinds(t, "another version", compare(with("p", "1"), with("p", "2")), report.ProviderDiffers)
	wantKinds(t, "another provider", compare(with("p", "1"), with("q", "2")))

	empty := record("head", 1)
	empty.Stacks["net"] = report.Shown{At: minute(1)}
	both := plan("a")
	wantKinds(t, "an empty plan of format 1", refusalsOf(AfterMerge("net", ledger.Entry{}, []ledger.Merge{merged(1, record("head", 1, "a")), merged(2, empty)}), &both))
}

func TestOnlyChangesThatSecretsCauseMayBeLeftOut(t *testing.T) {
	reviewed := plan("a", "b", "secret")
	reviewed.Changes[2].IfSecretsStay = new(report.Digest)
	wantKinds(t, "all", compare(reviewed, plan("a", "b", "secret")))
	wantKinds(t, "the rest", compare(reviewed, plan("a", "b")))
	refusals := compare(reviewed, plan("a"))
	wantKinds(t, "less", refusals, report.PlanDiffers)
	if refusals[0].Args["gone"] != "1" || !slices.Contains(refusals[0].Items, "b") {
		t.Errorf("got %+v", refusals[0])
	}
}

func TestANewItemMustStandWhereItWasReviewed(t *testing.T) {
	ordered := func(items string) report.Stack {
		s := plan("a")
		s.Changes[0].Orders = []report.Order{{ID: "list", Path: "rules", Items: items}}
		return s
	}
	var long strings.Builder
	for i := range 5000 {
		fmt.Fprint(&long, " item", i)
	}
	for _, c := range []struct {
		reviewed, fresh string
		want            report.Kind
	}{
		{"a +n b", "a +n b", ""},
		{"a +n b", "x a y +n z b", ""},
		{"a +n b", "+n b", ""},
		{"a b +n c", "b a +n c", ""},
		{"a +n b", "+n a b", report.PlanDiffers},
		{"a +n b", "b +n a", report.PlanDiffers},
		{"+n" + long.String(), "+n" + long.String(), ""},
		{"+n" + long.String(), long.String() + " +n", report.PlanDiffers},
	} {
		refusals := compare(ordered(c.reviewed), ordered(c.fresh))
		wantKinds(t, fmt.Sprintf("%.20s, then %.20s", c.reviewed, c.fresh), refusals, c.want)
		if len(refusals) > 0 && !slices.Equal(refusals[0].Items, []string{"a: rules"}) {
			t.Errorf("the refusal names %q", refusals[0].Items)
		}
	}
}
