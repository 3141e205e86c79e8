package render_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/render"
)

// tally counts a plan's changes with none of the code under test, by the words of the first line.
func tally(t *testing.T, data []byte) (counts map[string]int, errored bool) {
	type step struct {
		Actions   []string
		Importing any
	}
	var plan struct {
		Resources []struct {
			Address  string
			Previous string `json:"previous_address"`
			Change   step
		} `json:"resource_changes"`
		Outputs     map[string]step `json:"output_changes"`
		Invocations []any           `json:"action_invocations"`
		Errored     bool
	}
	if err := json.Unmarshal(data, &plan); err != nil {
		t.Fatal(err)
	}
	counts = map[string]int{}
	words := map[string][]string{
		"no-op": {}, "create": {"create"}, "update": {"update"}, "delete": {"destroy"}, "read": {"read"}, "forget": {"forget"},
		"delete create": {"replace"}, "create delete": {"replace"}, "forget create": {"forget", "create"},
	}
	for _, r := range plan.Resources {
		verbs, known := words[strings.Join(r.Change.Actions, " ")]
		if !known {
			counts["action"]++
		}
		for _, verb := range verbs {
			counts[verb]++
		}
		if r.Previous != "" && r.Previous != r.Address {
			counts["move"]++
		}
		if r.Change.Importing != nil {
			counts["import"]++
		}
	}
	for _, output := range plan.Outputs {
		if output.Actions[0] != "no-op" {
			counts["change"]++
		}
	}
	for range plan.Invocations {
		counts["action"]++
	}
	return counts, plan.Errored
}

var oldFormat = regexp.MustCompile(`"format_version":\s*"0\.`)

func TestEveryPlanInAFolderHasTheRightCounts(t *testing.T) {
	folder := os.Getenv("TOFUBOT_TEST_PLANS")
	if folder == "" {
		t.Skip("set TOFUBOT_TEST_PLANS to a folder of `show -json` files")
	}
	names := must(doublestar.Glob(os.DirFS(folder), "**/*.json"))
	if len(names) == 0 {
		t.Fatalf("no *.json below %s", folder)
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			data := must(os.ReadFile(folder + "/" + name))
			if oldFormat.Match(data) {
				if _, err := change.Parse(data); err == nil || !strings.Contains(err.Error(), "this tofubot reads 1.x") {
					t.Errorf("a plan of format 0 gave %v", err)
				}
				return
			}
			body := render.PlanComment(render.Plan{Stacks: planOf(reportOf("", data)).Stacks})
			checkSafe(t, body)
			verdict, _, _ := strings.Cut(body, "\n")
			want, errored := tally(t, data)
			if errored != strings.Contains(verdict, "failed") {
				t.Errorf("%q, but errored is %t", verdict, errored)
			}
			if _, counts, found := strings.Cut(verdict, ": "); found && counts != "no changes" {
				for count := range strings.SplitSeq(counts, ", ") {
					words := strings.Fields(count)
					want[words[len(words)-1]] -= must(strconv.Atoi(strings.ReplaceAll(words[0], ",", "")))
				}
			}
			for word, difference := range want {
				if difference != 0 {
					t.Errorf("%q is out by %d for %q", verdict, difference, word)
				}
			}
		})
	}
}
