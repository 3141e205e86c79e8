package render_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
)

// taint is in every piece of text that we did not write.
const taint = "EVIL"

var (
	codeElement = regexp.MustCompile(`(?s)<code[^>]*>[^<]*</code>`)
	linkTarget  = regexp.MustCompile(`<a href="https?://[^"]*">`)
	anyTag      = regexp.MustCompile(`<(/?)(\w*)[^>]*>`)
	ourTags     = regexp.MustCompile(`^(h3|h4|p|ul|ol|li|strong|em|a|pre|code|sub|details|summary|blockquote|table|thead|tbody|tr|th|td)$`)
	liveLine    = regexp.MustCompile("(?m)^(/|>>>)|\r|<!-- tofubot|`{80}")
)

// checkSafe parses a body with its marker, and checks that nothing in it has got out of its place.
func checkSafe(t *testing.T, body string) {
	t.Helper()
	const marker = "<!-- tofubot:1 AAAA -->"
	if found := liveLine.FindString(body); found != "" || !utf8.ValidString(body) {
		t.Fatalf("%q or invalid UTF-8 in\n%s", found, body)
	}
	var out bytes.Buffer
	if err := markdown.Convert([]byte(strings.TrimSpace(body)+"\n\n"+marker), &out); err != nil {
		t.Fatal(err)
	}
	page, found := strings.CutSuffix(strings.TrimSpace(out.String()), marker)
	if !found {
		t.Fatalf("the marker is not a block of its own after\n%s", body)
	}
	var open []string
	for _, tag := range anyTag.FindAllStringSubmatch(page, -1) {
		switch last := len(open) - 1; {
		case !ourTags.MatchString(tag[2]) || tag[1] != "" && (last < 0 || open[last] != tag[2]):
			t.Fatalf("stray %s in\n%s", tag[0], body)
		case tag[1] == "":
			open = append(open, tag[2])
		default:
			open = open[:last]
		}
	}
	prose := linkTarget.ReplaceAllString(codeElement.ReplaceAllString(page, ""), "")
	if len(open) > 0 || strings.Contains(prose, taint) || strings.ContainsAny(prose, "@`|") || strings.Contains(prose, "no value") {
		t.Fatalf("open tags %q, or foreign text outside code:\n%s\nfrom\n%s", open, prose, body)
	}
}

// hostile makes reports in which every text is awkward.
type hostile struct{ *rand.Rand }

var awkward = []string{
	"`", "``", "```", "\n```\n", "\n````\n", "~~~", "\n", "\n\n", "\r", "\r\n", "\n/merge\n", "\n/clo\rse", "/approve", "@all", "#1", "!2",
	"|", `\|`, `\`, "</details>", "</summary>", "</code>", "<details>", "<script>", "<!--", "-->", "\n<!-- tofubot:1 AAAA -->", "\n>>>\n",
	"[x](javascript:y)", ")", "]", "[", `["`, "**", "$", "&lt;", " ", "    ", "\t", "\x00", "\x1b[31m", "\xff", "\u2028", "\u202e", "é名🙂", "`\r`",
	strings.Repeat("`", 300), strings.Repeat("名", 500), "https://gitlab.example.com/",
}

func (h hostile) text() string {
	var out strings.Builder
	for range h.IntN(5) {
		out.WriteString(pick(h, awkward...) + pick(h, "", taint))
	}
	return out.String()
}

func pick[T any](h hostile, from ...T) T { return from[h.IntN(len(from))] }

func some[T any](h hostile, most int, one func() T) []T {
	items := make([]T, h.IntN(most+1))
	for i := range items {
		items[i] = one()
	}
	return items
}

func (h hostile) yes() bool     { return h.IntN(2) == 0 }
func (h hostile) maybe() string { return pick(h, "", "", h.text()) }

func (h hostile) finding(kind report.Kind) report.Finding {
	f := report.Finding{Kind: kind, Level: pick(h, report.Note, report.Warning, report.Blocking), Items: some(h, 4, h.text), Detail: h.maybe()}
	f.Args = map[string]string{}
	for _, name := range argumentNames() {
		if h.IntN(4) > 0 {
			f.Args[name] = h.text()
		}
	}
	return f
}

func (h hostile) findings() []report.Finding {
	return some(h, 2, func() report.Finding { return h.finding(pick(h, report.ConditionFailed, report.Kind(h.text()))) })
}

func (h hostile) diagnostics() []report.Diagnostic {
	return some(h, 2, func() report.Diagnostic {
		return report.Diagnostic{Error: h.yes(), Summary: h.text(), Detail: h.text(), Address: h.maybe(), File: h.maybe(), Line: h.IntN(3), Code: h.maybe()}
	})
}

// changes returns a few blocks, each with instances that change alike.
func (h hostile) changes() []report.Change {
	var all []report.Change
	for range h.IntN(4) {
		c := report.Change{
			Block: h.text(), Module: h.maybe(), RawAction: h.maybe(), Output: h.IntN(9) == 0, Deposed: h.maybe(), MovedFrom: h.maybe(),
			ImportID: h.maybe(), Reason: h.maybe(), ForcedBy: some(h, 2, h.text), Harm: report.Kind(h.maybe()), New: h.yes(),
			Source: report.Source{From: h.Int64N(3), Left: h.yes(), Undoes: h.IntN(4) == 0},
			Action: pick(h, report.Create, report.Update, report.Replace, report.CreateFirst, report.Delete, report.Other, report.Action(h.text())),
		}
		if len(all) > 0 && h.yes() {
			c.Root = all[0].Address
		}
		keys := some(h, 3, h.maybe)
		for range 1 + h.IntN(7) {
			c.Address, c.Lines = c.Block+"["+h.text()+"]", nil
			for i, key := range keys {
				c.Lines = append(c.Lines, report.Line{Op: report.Op("~+ "[i]), Key: key, Old: h.maybe(), Text: h.text(), Forces: i == 0})
			}
			all = append(all, c)
		}
	}
	return all
}

func (h hostile) stack() report.Stack {
	return report.Stack{
		Path: h.text(), Failed: h.IntN(4) == 0, Postponed: h.IntN(9) == 0, Changes: h.changes(), Outside: h.changes(),
		Findings: h.findings(), Diagnostics: h.diagnostics(),
		Quotas: some(h, 2, func() report.Quota { return report.Quota{Project: h.text(), Resource: h.text(), Peak: h.IntN(2)} }),
	}
}

func (h hostile) outcome() report.Outcome {
	remainder := h.stack()
	return report.Outcome{
		Status: pick(h, report.Applied, report.Unchanged, report.Waiting, report.Failed, report.Started), Plan: h.stack(), Findings: h.findings(),
		Remainder: pick(h, nil, &remainder), StateCopy: h.maybe(), JobURL: h.url(),
		Execution: report.Execution{Done: some(h, 2, h.text), Unfinished: some(h, 2, h.text), Diagnostics: h.diagnostics(), Outputs: map[string]string{h.text(): h.text()}},
	}
}

func (h hostile) next() report.Next {
	return report.Next{
		Step: pick(h, "", report.MergeToApply, report.MergeThenApply, report.GiveApply, report.FixApply, report.ApplyFirst), Role: h.text(),
		Flags: some(h, 2, h.text), Message: h.maybe(), After: h.text(), Approvals: h.IntN(3), Early: h.yes(),
	}
}

func (h hostile) url() string { return pick(h, "", "https://gitlab.example.com/") + h.maybe() }

func (h hostile) job() render.Job {
	return render.Job{Environment: h.text(), Default: h.yes(), Commit: h.text(), URL: h.url(), ArtifactURL: h.url()}
}

func TestTextStaysText(t *testing.T) {
	for seed := range uint64(90) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := hostile{rand.New(rand.NewPCG(seed, 1))}
			most := 3
			if seed%30 == 0 {
				most = 150 // enough to be cut everywhere
			}
			plan := render.Plan{
				Job: h.job(), Target: h.text(), TargetCommit: h.text(), Stacks: some(h, most, h.stack), Findings: h.findings(),
				Next: h.next(),
			}
			result := render.Result{Job: h.job(), Actor: h.text(), Outcomes: some(h, most, h.outcome), Findings: h.findings(), Next: h.next(), OnIssue: h.yes()}
			driftTitle, drift := render.DriftIssue(render.Drift{
				Job: h.job(), Stack: h.stack(), Causes: h.findings(), FirstSeen: time.Unix(0, 0), MuteLabel: h.text(), Next: h.next(), OnlyWaits: h.yes(),
			})
			failuresTitle, failures := render.FailuresIssue(h.job(), plan.Stacks, h.findings())
			for _, body := range []string{
				render.OutOfDate(h.job(), render.PlanComment(plan), some(h, 9, h.text), pick(h, "", "!")+h.text()),
				render.ResultComment(result), render.Reply(h.job(), h.findings()...), drift, failures,
			} {
				if checkSafe(t, body); len(body) >= sizeLimit {
					t.Errorf("%d bytes", len(body))
				}
			}
			if most == 3 {
				checkSafe(t, render.PlanFile(plan))
				checkSafe(t, render.ResultFile(result))
			}
			for _, title := range []string{driftTitle, failuresTitle} {
				if strings.ContainsAny(title, "@#!~%&$<`\r\n") || utf8.RuneCountInString(title) > 255 {
					t.Errorf("title %q", title)
				}
			}
		})
	}
}
