package secret_test

import (
	"os"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// The figures are in docs/masking.md. A change of the rule must change them, for better or for worse, in both places.
func TestTheNameRuleAgainstRealAttributes(t *testing.T) {
	table, err := os.ReadFile("testdata/attribute-names.tsv")
	if err != nil {
		t.Fatal(err)
	}
	verdicts := map[secret.Verdict]string{secret.No: "shown", secret.Maybe: "left to the value", secret.Yes: "hidden"}
	names, outcomes := secret.NewNames(nil, nil), map[string][]string{}
	for line := range strings.Lines(string(table)) {
		if row := strings.Fields(line); row[0] != "#" {
			outcome := row[2] + ", " + verdicts[names.Judge(row[1])]
			if outcome == "secret, shown" {
				outcome += ", " + row[3]
			}
			outcomes[outcome] = append(outcomes[outcome], row[1])
		}
	}
	for outcome, want := range map[string]int{
		"secret, hidden": 58, "secret, left to the value": 10, "secret, shown, marked": 19, "secret, shown, unmarked": 4,
		"plain, shown": 190, "plain, left to the value": 42, "plain, hidden": 5,
	} {
		if got := outcomes[outcome]; len(got) != want {
			t.Errorf("%s: %d names, not %d: %s", outcome, len(got), want, got)
		}
	}
}
