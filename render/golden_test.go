package render_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
)

func sample(name string) report.Stack {
	return reportOf("stacks/"+name, must(os.ReadFile("testdata/"+name+".json")))
}

func broken(path string) report.Stack {
	return report.Stack{Path: path, Failed: true, Diagnostics: []report.Diagnostic{{
		Error: true, Summary: "Unsupported argument", Detail: `An argument named "flavour" is not expected here.`,
		File: "modules/vm/main.tf", Line: 7, Code: `  flavour = "m1.small"`,
	}}}
}

// docs/plan-comment.png shows this comment.
func TestPlanComment(t *testing.T) {
	app, network := sample("app"), sample("network")
	app.Findings = []report.Finding{report.Find(report.Warning, report.RunsProvisioners).Listing([]string{"terraform_data.register (remote-exec)"})}
	app.Quotas = []report.Quota{
		{Project: "shop", Resource: "cores", Used: 26, Change: 3, Peak: 29, Limit: 40},
		{Project: "shop", Resource: "gigabytes", Used: 240, Change: 60, Peak: 300, Limit: 1000},
	}
	network.Quotas, network.Changes[0].New = app.Quotas[:1], true
	p := planOf(network, app, report.Stack{Path: "stacks/dns"})
	p.Target, p.TargetCommit, p.Next = "main", "9b1c3d5e7f", report.Next{Step: report.MergeToApply, Early: true}
	golden(t, "plan", render.PlanComment(p))
}

func TestPlanWithFailures(t *testing.T) {
	network := sample("network")
	network.Changes[1].New = true
	network.Changes = append(network.Changes, report.Change{Address: "server.a", Action: report.Update, Harm: "openstack-rebuild"})
	network.Diagnostics = []report.Diagnostic{{Summary: "Argument is deprecated", Address: "server.a"}}
	network.Findings = []report.Finding{report.Refuse(report.ConditionFailed, "address", "check.up").Showing("It is down.")}
	network.Quotas = []report.Quota{{Project: "a", Resource: "ports", Used: 1, Change: -1, Limit: -1}, {Project: "b", Resource: "cores", Used: 8, Peak: 12, Limit: 10}}
	p := planOf(network, broken("stacks/a"), broken("stacks/b"), report.Stack{Path: "stacks/late", Postponed: true})
	p.Next.Step = report.FixPlan
	golden(t, "plan-failed", render.PlanComment(p))
}

func TestVerdicts(t *testing.T) {
	refused := []report.Finding{report.Refuse(report.Deferred)}
	result := func(findings []report.Finding, statuses ...report.Status) string {
		r := render.Result{Job: job, Findings: findings}
		for _, status := range statuses {
			r.Outcomes = append(r.Outcomes, report.Outcome{Status: status, Plan: report.Stack{Path: "a"}})
		}
		return render.ResultComment(r)
	}
	for want, body := range map[string]string{
		"✅ Plan: no stack is affected any more":                        render.PlanComment(render.Plan{}),
		"✅ Plan for `staging`: no changes":                             render.PlanComment(planOf(report.Stack{})),
		"❌ Plan for `staging` failed":                                  render.PlanComment(planOf(report.Stack{Failed: true})),
		"⚠️ Plan for `staging` is incomplete; 1 stack not planned":     render.PlanComment(planOf(report.Stack{Postponed: true})),
		"⛔ Plan is blocked":                                            render.PlanComment(render.Plan{Findings: refused}),
		"✅ Nothing to apply to `staging`: it already matches the code": result(nil, report.Unchanged),
		"⛔ Not applied to `staging`":                                   result(refused),
		"⚠️ Partly applied to `staging`":                               result(nil, report.Applied, report.Waiting),
		"⏳ Apply to `staging` has not finished":                        result(nil, report.Applied, report.Started),
		"❌ Apply to `staging` failed":                                  result(nil, report.Applied, report.Failed),
	} {
		if got, _, _ := strings.Cut(body, "\n"); got != "### "+want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOutOfDateReplacesItsBanner(t *testing.T) {
	p := planOf(sample("network"))
	plain := render.PlanComment(p)
	p.Next.Step = report.MergeToApply
	body := render.PlanComment(p)
	once := render.OutOfDate(job, body, []string{"a"}, "!12")
	contains(t, once, "!12 has since changed `a`", strings.TrimSpace(plain), "**Next:** run the pipeline again")
	if strings.Contains(once, "merge to apply") {
		t.Errorf("the old advice stands under the banner:\n%s", once)
	}
	if got, want := render.OutOfDate(job, once, []string{"b"}, job.Commit), render.OutOfDate(job, body, []string{"b"}, job.Commit); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestResults(t *testing.T) {
	network := sample("network")
	left := report.Stack{Changes: network.Changes[2:]}
	unreviewed := sample("network")
	unreviewed.Changes[0].New, unreviewed.Changes[1].New = true, true
	for name, o := range map[string]report.Outcome{
		"applied": {
			Status: report.Applied, Plan: network, StateCopy: "s3://state/tofubot/staging/copies/1", JobURL: job.URL,
			Execution: report.Execution{Seconds: 83.4, Outputs: map[string]string{"gateway": `"10.0.0.1"`, "token": "(secret)"}},
		},
		"waiting": {Status: report.Waiting, Plan: unreviewed, Findings: []report.Finding{report.Refuse(report.ConditionFailed, "address", "check.up")}},
		"failed": {Status: report.Failed, Plan: network, Remainder: &left, JobURL: job.URL + "0", Execution: report.Execution{
			Seconds: 0.2, Done: []string{network.Changes[0].Address}, Unfinished: []string{network.Changes[1].Address},
			Diagnostics: []report.Diagnostic{{Error: true, Summary: "Quota exceeded", Address: network.Changes[2].Address}},
		}},
	} {
		next := report.Next{Step: map[string]report.Step{"waiting": report.GiveApply, "failed": report.FixApply}[name]}
		golden(t, "result-"+name, render.ResultComment(render.Result{Job: job, Actor: "maintainer", Outcomes: []report.Outcome{o}, Next: next}))
	}
}

func TestIssues(t *testing.T) {
	renamed := func(from, to string) []report.Change {
		return []report.Change{{Address: "server.web", Action: report.Update, Lines: []report.Line{{Op: report.Changed, Key: "name", Old: from, Text: to}}}}
	}
	title, body := render.DriftIssue(render.Drift{
		Job: job, FirstSeen: time.Date(2026, 3, 1, 3, 10, 0, 0, time.UTC), MuteLabel: "tofubot-muted", Next: report.Next{Step: report.GiveApply},
		Stack:  report.Stack{Path: "stacks/app", Changes: renamed(`"by-hand"`, `"web"`), Outside: renamed(`"web"`, `"by-hand"`)},
		Causes: []report.Finding{report.Find(report.Note, report.ConditionFailed, "address", "check.up")},
	})
	golden(t, "drift", "Title: "+title+"\n\n"+body)
	title, body = render.FailuresIssue(job, []report.Stack{broken("a"), broken("b"), {Path: "c", Postponed: true}}, nil)
	golden(t, "failures", "Title: "+title+"\n\n"+body)
}
