package render_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
)

type object = map[string]any

func planJSON(n int, each func(i int) (address string, change object)) []byte {
	changes := make([]object, n)
	for i := range changes {
		address, change := each(i)
		changes[i] = object{"address": address, "mode": "managed", "change": change}
	}
	return must(json.Marshal(object{"format_version": "1.2", "resource_changes": changes}))
}

func comment(t *testing.T, stacks ...report.Stack) string {
	t.Helper()
	body := render.PlanComment(planOf(stacks...))
	if checkSafe(t, body); len(body) >= sizeLimit {
		t.Errorf("%d bytes", len(body))
	}
	return body
}

// missing returns the number in a note about a cut, which must link to the whole plan.
func missing(t *testing.T, body, pattern string) int {
	t.Helper()
	match := regexp.MustCompile(pattern + `.* See \[plan\.txt\]\(` + job.ArtifactURL).FindStringSubmatch(body)
	if match == nil {
		t.Fatalf("no %q in\n%s", pattern, body[max(len(body)-2000, 0):])
	}
	return must(strconv.Atoi(strings.ReplaceAll(match[1], ",", "")))
}

func TestCase17OneDeleteAmongFiveThousandChanges(t *testing.T) {
	for name, address := range map[string]string{"instances": `a.b["名前-%d"]`, "blocks": "a.b%d"} {
		t.Run(name, func(t *testing.T) {
			s := reportOf("big", planJSON(5000, func(i int) (string, object) {
				if i == 2500 {
					return "a.precious", object{"actions": []string{"delete"}, "before": object{"name": "db"}}
				}
				return fmt.Sprintf(address, i), object{"actions": []string{"create"}, "after": object{
					"text": fmt.Sprintf("é🙂 %d\n```\n</details>\n/merge @all\n", i), "name": fmt.Sprint("名前````", i),
				}}
			}))
			body := comment(t, s)
			contains(t, unfolded(body), "1 to destroy, 4,999 to create", "**destroy** `a.precious`")
			contains(t, body, `-   name = "db"`, "[plan.txt]("+job.ArtifactURL)
			if name == "instances" {
				contains(t, body, "create 4,999 × a.b[*]", "4,994 more values")
			} else if shown := strings.Count(body, "\n@@ "); shown+missing(t, body, `The diffs of ([\d,]+) changes`) != 5000 {
				t.Errorf("%d shown, and the rest is not accounted for", shown)
			}
			if whole := render.PlanFile(planOf(s)); strings.Count(whole, "é🙂") != 4999 || strings.Contains(whole, "✂️") {
				t.Error("plan.txt is not whole")
			}
		})
	}
}

func deletions(n int, address string) report.Stack {
	return reportOf("big", planJSON(n, func(i int) (string, object) {
		return fmt.Sprintf(address, i), object{"actions": []string{"delete"}, "before": object{"id": strings.Repeat("x", 200)}}
	}))
}

func TestDestructiveChangesAreCutLast(t *testing.T) {
	s := deletions(500, "a.b%d")
	for i := range 500 {
		s.Findings = append(s.Findings, report.Find(report.Warning, report.ConditionFailed, "address", i).Showing(strings.Repeat("y", 200)))
	}
	body := comment(t, s)
	if n := strings.Count(body, "**destroy**"); n != 500 {
		t.Errorf("%d of 500 deletions are listed", n)
	}
	if n := strings.Count(body, "A check or") + missing(t, body, `([\d,]+) more messages`); n != 500 {
		t.Errorf("%d of 500 warnings are accounted for", n)
	}

	body = comment(t, deletions(3000, "a.b%d"), report.Failure("other", "no such flavor"))
	if n := strings.Count(body, "**destroy**") + missing(t, body, `([\d,]+) more destructive`); n != 3000 {
		t.Errorf("%d of 3000 deletions are accounted for", n)
	}
	contains(t, body, "no such flavor")
	contains(t, comment(t, deletions(3000, "a.b[%d]")), "3,000 × `a.b[*]` (`0–2999`)")
	contains(t, unfolded(comment(t, deletions(3000, `a.b["k%d"]`))), "`\"k2999\"`")
}

func TestTwoThousandStacks(t *testing.T) {
	var stacks []report.Stack
	var outcomes []report.Outcome
	for i := range 2000 {
		s := report.Stack{Path: fmt.Sprint("tenants/customer-", i), Changes: []report.Change{{Address: "a.b", Action: report.Create}}}
		switch {
		case i == 1500:
			s.Changes[0].Action = report.Delete
		case i%10 == 1:
			s = report.Failure(s.Path, "the password is wrong")
		}
		stacks = append(stacks, s)
		outcomes = append(outcomes, report.Outcome{Status: report.Applied, Plan: s, StateCopy: "s3://state/" + s.Path})
	}
	body := comment(t, stacks...)
	contains(t, unfolded(body), "failed in 200 of 2,000 stacks", "**destroy** `a.b` in `tenants/customer-1500`", "**Error** in 200 stacks")
	if n := strings.Count(body, "\n| `") + missing(t, body, `([\d,]+) more stacks`); n != 2000 || strings.Count(body, "password is wrong") != 1 {
		t.Errorf("%d of 2000 stacks are accounted for, or the error is repeated", n)
	}
	result := render.ResultComment(render.Result{Job: job, Outcomes: outcomes})
	if checkSafe(t, result); len(result) >= sizeLimit {
		t.Errorf("%d bytes", len(result))
	}
}

func TestOneHugeValueCrowdsNothingOut(t *testing.T) {
	long := strings.Repeat("é", 100_000)
	body := comment(t, reportOf("", planJSON(3, func(i int) (string, object) {
		return fmt.Sprint("a.b", i), object{
			"actions": []string{"update"}, "before": object{"v": long + "old" + long},
			"after": object{"v": []string{strings.Repeat("line\n", 100_000), long + "new" + long, "small"}[i]},
		}
	})))
	contains(t, body, "more lines", "equal characters", "éoldé", "énewé", `"small"`, "See [plan.txt]")
}

func TestOddInstanceOutIsShownFirst(t *testing.T) {
	body := comment(t, reportOf("", planJSON(100, func(i int) (string, object) {
		cidr := fmt.Sprintf("10.%d.0.0/16", min(i/5, 6))
		if i == 77 {
			cidr = "0.0.0.0/0"
		}
		return fmt.Sprintf("a.rule[%d]", i), object{"actions": []string{"create"}, "after": object{"cidr": cidr}}
	})))
	contains(t, body, "cidr = (8 different values)\n+     \"0.0.0.0/0\"  # [77]\n", "\"10.6.0.0/16\"  # [30] and 68 others\n#     … 3 more values")
}
