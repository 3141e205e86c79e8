package report

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Format is the version of what this release stores: markers and the ledger. It reads every earlier one.
const Format = 2

// MarkerKind says what a comment or an issue of the bot is.
type MarkerKind string

// The kinds of marker.
const (
	PlanMarker     MarkerKind = "plan"
	ResultMarker   MarkerKind = "result"
	ReplyMarker    MarkerKind = "reply"
	DriftMarker    MarkerKind = "drift"
	FailuresMarker MarkerKind = "failures"
)

// Marker is the hidden last line of everything the bot posts. Anyone can type one, so it counts only
// together with its author.
type Marker struct {
	Kind        MarkerKind `json:"kind"`
	Environment string     `json:"environment"`
	// ID is the same whenever the same thing is said, so that it is said once.
	ID string `json:"id,omitempty"`
	// Command is the id of the comment that this one answers, and Refused and Paused are how that job ended.
	Command int64 `json:"command,omitempty"`
	Refused bool  `json:"refused,omitempty"`
	Paused  bool  `json:"paused,omitempty"`
	// BeforeMerge marks a result on a merge request that was still open.
	BeforeMerge bool            `json:"before_merge,omitempty"`
	Record      *Record         `json:"record,omitempty"`
	Outcomes    map[string]Told `json:"outcomes,omitempty"`
	Issue       *IssueState     `json:"issue,omitempty"`
	Request     *PlanRequest    `json:"scope,omitempty"`
	// Approver is the user whose /apply counts as an approval of the plans in Record.
	Approver int64 `json:"approver,omitempty"`
}

// Told is an outcome that a result comment reports.
type Told struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Others is set if this merge request's changes are applied, and those of these merge requests fail.
	Others []int64 `json:"others,omitempty"`
	// Targeted is set if a part of the stack was left out.
	Targeted bool `json:"targeted,omitempty"`
}

// IssueState is what a drift issue remembers between runs.
type IssueState struct {
	Stack string `json:"stack,omitempty"`
	// Fingerprint names the drift that the issue shows. It is empty once that drift is gone.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Format is the one that Fingerprint was made for. Format 1 left it out.
	Format int `json:"format,omitempty"`
	// Outlasts is set for drift that an apply does not undo, such as a rule that was added by hand.
	Outlasts bool `json:"outlasts,omitempty"`
	// Causes is a hash of those that it gives. They may change while the drift does not.
	Causes string `json:"causes,omitempty"`
	// Revision counts the notes, so that a retry does not repeat one.
	Revision  int       `json:"revision"`
	FirstSeen time.Time `json:"first_seen"`
	// CheckedAt is when the report that it shows began.
	CheckedAt time.Time `json:"checked_at,omitzero"`
}

// ErrNoMarker is the error for text that does not end in a marker.
var ErrNoMarker = errors.New("no marker")

var markerLine = regexp.MustCompile(`^<!-- tofubot:([0-9]{1,4}) ([A-Za-z0-9+/=]+) -->$`)

// AppendTo returns body with the marker as its last line. Base64 keeps any name from closing the HTML comment.
func (m Marker) AppendTo(body string) string {
	data, _ := json.Marshal(m) // plain strings, numbers and times
	return fmt.Sprintf("%s\n\n<!-- tofubot:%d %s -->", strings.TrimSpace(body), Format, base64.StdEncoding.EncodeToString(data))
}

// ReadMarker undoes AppendTo. Only the last line counts: the text above it may quote anything.
func ReadMarker(signed string) (m Marker, body string, err error) {
	signed = strings.TrimSpace(signed)
	last := strings.LastIndexByte(signed, '\n') + 1
	match := markerLine.FindStringSubmatch(signed[last:])
	if match == nil {
		return m, signed, ErrNoMarker
	}
	format, _ := strconv.Atoi(match[1]) // at most four digits
	data, err := base64.StdEncoding.DecodeString(match[2])
	if format > Format {
		// Every format keeps this field, so that the environments need not all run one release.
		var known struct{ Environment string }
		_ = json.Unmarshal(data, &known)
		return Marker{Environment: known.Environment}, signed, fmt.Errorf("a newer tofubot wrote this (format %d); upgrade tofubot", format)
	}
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return Marker{}, signed, fmt.Errorf("%w: it is damaged: %w", ErrNoMarker, err)
	}
	return m, strings.TrimSpace(signed[:last]), nil
}

// Stops reports whether a marker that could not be read stops an environment's job. Text with no marker
// does not, nor does a newer release's marker for another environment.
func (m Marker) Stops(environment string, err error) bool {
	return err != nil && !errors.Is(err, ErrNoMarker) && (m.Environment == "" || m.Environment == environment)
}
