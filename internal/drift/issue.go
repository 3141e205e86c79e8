package drift

import (
	"regexp"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Label is on every issue that the bot keeps.
const Label = "tofubot-drift"

var botName = regexp.MustCompile(`^((project|group)_\d+_bot|service_account_|ghost\d*$)`)

// MayBeBot reports whether an issue's author may have been the bot. Anyone else could edit it, and read what is confidential in it.
func MayBeBot(username string, active bool, role int) bool {
	const maintainer = 40
	return role >= maintainer || role == 0 && (!active || botName.MatchString(username))
}

// Issue is a drift issue as it stands in GitLab.
type Issue struct {
	Open, Muted bool
	State       report.IssueState
}

// Step is what to do with an issue.
type Step int

// The steps. All from Change on add one note.
const (
	Leave            Step = iota
	Outdated              // it shows a newer report
	Create                // there is no issue yet
	ClearFingerprint      // someone closed it, and the drift is gone too
	Change
	Reopen
	Close
)

// Decide compares an issue, or nil, with the fingerprint of today's drift. It returns the step, and the
// state that the issue has after it. now is when the report began.
func Decide(issue *Issue, stack, fingerprint string, now time.Time) (Step, report.IssueState) {
	next := report.IssueState{Stack: stack, Fingerprint: fingerprint, Format: report.Format, FirstSeen: now.UTC(), CheckedAt: now.UTC()}
	if issue == nil && fingerprint == "" {
		return Leave, next
	}
	if issue == nil {
		return Create, next
	}
	if now.Before(issue.State.CheckedAt) {
		return Outdated, issue.State
	}
	next.Revision = issue.State.Revision + 1
	if issue.State.Fingerprint != "" {
		next.FirstSeen = issue.State.FirstSeen
	}
	standing := issue.State
	// The fingerprints of two formats cannot be compared, and an upgrade must notify nobody.
	if standing.Format != report.Format && standing.Fingerprint != "" && fingerprint != "" {
		standing.Format, standing.Fingerprint = report.Format, fingerprint
	}
	switch same := fingerprint == standing.Fingerprint; {
	// An issue that the bot closed and a person reopened is theirs to close.
	case same && (issue.Open || issue.Muted || fingerprint == ""):
		return Leave, standing
	case fingerprint == "" && issue.Open:
		return Close, next
	case fingerprint == "":
		return ClearFingerprint, next
	case issue.Open:
		return Change, next
	}
	return Reopen, next
}
