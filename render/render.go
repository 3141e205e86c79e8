// Package render turns masked reports into the Markdown of comments and issues. It does no I/O.
// It takes only internal types, so it offers nothing to other modules: they call package bot.
//
// Text that we did not write appears only as code, where GitLab runs no quick action and mentions
// nobody. No body ends inside a fence or a fold, so a hidden marker can follow it.
package render

import (
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Job says where a comment comes from. Every field may be empty.
type Job struct {
	Environment string
	// Default is set where commands need no -e.
	Default     bool
	Commit, URL string
	// ArtifactURL is the address of plan.txt.
	ArtifactURL string
	// FromFile is set by `tofubot render`, which writes no plan.txt.
	FromFile bool
}

// Reply words an answer to a command, or a note on an issue.
func Reply(job Job, findings ...report.Finding) string {
	w := newWriter(job)
	w.plainNotes = true
	return w.page(commentSize, w.findings(rankFirst, about("", findings)))
}

// Sentence words a finding for a log, with all its items and its detail.
func Sentence(job Job, f report.Finding) string {
	w := newWriter(job)
	lines := []string{w.sentence(f)}
	for _, item := range f.Items {
		lines = append(lines, "  - "+oneLine(item))
	}
	for line := range strings.Lines(f.Detail) {
		lines = append(lines, "    "+visible(strings.TrimSuffix(line, "\n")))
	}
	return strings.Join(lines, "\n")
}

// OutOfDate puts a banner on a plan comment, in place of any earlier one and of its last line. by is "!12" or a commit.
func OutOfDate(job Job, body string, stacks []string, by string) string {
	// Only a banner starts with a quote: every plan comment starts with a heading.
	if strings.HasPrefix(body, "> ") {
		_, body, _ = strings.Cut(body, "\n\n")
	}
	if above, last, found := cutLastLine(body); found && strings.HasPrefix(last, nextStarts) {
		body = above
	}
	w := newWriter(job)
	w.limits = tiers[len(tiers)-1]
	iid, isRequest := strings.CutPrefix(by, "!")
	return "> " + w.say("out-of-date", data{"Stacks": stacks, "By": iid, "IsRequest": isRequest}) + "\n\n" + paragraphs(body, w.next(report.Next{Step: report.PlanAgain})) + "\n"
}

func cutLastLine(text string) (above, last string, found bool) {
	text = strings.TrimSpace(text)
	at := strings.LastIndexByte(text, '\n')
	return strings.TrimSpace(text[:at+1]), text[at+1:], at >= 0
}
