// Package thread reads the comments of a merge request or an issue: which plans they showed, which
// commands they answer, and what they have told already. It does no I/O.
package thread

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Ref names a merge request or an issue.
type Ref struct {
	Issue bool  `json:"issue,omitempty"`
	IID   int64 `json:"iid"`
}

// String is GitLab's reference: !12 or #12.
func (r Ref) String() string {
	if r.Issue {
		return fmt.Sprintf("#%d", r.IID)
	}
	return fmt.Sprintf("!%d", r.IID)
}

// Join returns each of the threads once, in their order.
func Join(lists ...[]Ref) []Ref {
	var joined []Ref
	for _, r := range slices.Concat(lists...) {
		if r.IID != 0 && !slices.Contains(joined, r) {
			joined = append(joined, r)
		}
	}
	return joined
}

// OnlyIssues reports whether there is no merge request among the threads.
func OnlyIssues(refs []Ref) bool {
	return !slices.ContainsFunc(refs, func(r Ref) bool { return !r.Issue })
}

// User is a user of GitLab.
type User struct {
	ID       int64
	Username string
}

// Note is a comment, or a system note.
type Note struct {
	ID         int64
	Discussion string
	Author     User
	Body       string
	// UpdatedAt moves with an edit, but also with a reaction.
	CreatedAt, UpdatedAt         time.Time
	System, Resolvable, Resolved bool
}

// Post is a comment of one of the bot's two users.
type Post struct {
	report.Marker
	Note Note
	// Body is the text above the marker.
	Body string
	// Trusted is set if the protected token wrote it. Every Developer can write as the plan token.
	Trusted bool
}

// Covers reports whether a post, which may be nil, has a plan of a head that could be applied for all these stacks but some.
func (p *Post) Covers(head string, stacks, except []string) bool {
	return !slices.ContainsFunc(stacks, func(name string) bool {
		if slices.Contains(except, name) {
			return false
		} else if p == nil || p.Record == nil || p.Record.Commit != head {
			return true
		}
		_, planned := p.Record.Stacks[name]
		return !planned
	})
}

// Thread holds notes, oldest first, and the bot's posts among them, for any environment.
type Thread struct {
	Notes []Note
	posts []Post
}

// New reads the notes for a job of an environment. bot and planBot are the ids of the tokens' users.
func New(notes []Note, environment string, bot, planBot int64) (*Thread, error) {
	t := &Thread{Notes: notes}
	for _, note := range notes {
		if note.System || note.Author.ID != bot && note.Author.ID != planBot {
			continue
		}
		marker, body, err := report.ReadMarker(note.Body)
		if err == nil {
			marker.Record.NotBefore(note.CreatedAt)
			markSeen(marker.Record, notes)
			t.posts = append(t.posts, Post{Marker: marker, Note: note, Body: body, Trusted: note.Author.ID == bot})
		} else if marker.Stops(environment, err) {
			return nil, fmt.Errorf("comment %d: %w", note.ID, err)
		}
	}
	t.dropUnaskedScopes()
	return t, nil
}

// autoMergeEnded matches GitLab's system notes. If their words change, a merge only waits for an /apply.
var autoMergeEnded = regexp.MustCompile(`^(cancell?ed|aborted) (the automatic merge|automatic add to merge train)|^removed this merge request from the \[?merge train`)

// markSeen counts a plan as seen if auto-merge ended after it was posted: someone had to press Merge again.
func markSeen(record *report.Record, notes []Note) {
	if record == nil {
		return
	}
	for path, shown := range record.Stacks {
		if shown.Unseen && slices.ContainsFunc(notes, func(n Note) bool {
			return n.System && n.CreatedAt.After(shown.At) && autoMergeEnded.MatchString(n.Body)
		}) {
			shown.Unseen = false
			record.Stacks[path] = shown
		}
	}
}

func (t *Thread) latest(fits func(Post) bool) *Post {
	for _, p := range slices.Backward(t.posts) {
		if fits(p) {
			return &p
		}
	}
	return nil
}

// Records returns the plans that were shown for an environment.
func (t *Thread) Records(environment string) []report.Record {
	var records []report.Record
	for _, p := range t.posts {
		if p.Environment == environment && p.Record != nil {
			records = append(records, *p.Record)
		}
	}
	return records
}

// PlanComment is nil if the environment has none here.
func (t *Thread) PlanComment(environment string) *Post {
	return t.latest(func(p Post) bool { return p.Kind == report.PlanMarker && p.Environment == environment })
}

// LastResult returns the newest result that tells of a stack, or nil.
func (t *Thread) LastResult(environment, stack string) *Post {
	return t.latest(func(p Post) bool { return p.Trusted && p.Environment == environment && p.Outcomes[stack].ID != "" })
}

// AnswerTo returns the protected token's reply to a command, or nil.
func (t *Thread) AnswerTo(command int64) *Post {
	return t.latest(func(p Post) bool { return p.Trusted && p.Command == command })
}

// Has reports whether the protected token has posted something with this id.
func (t *Thread) Has(id string) bool {
	return t.latest(func(p Post) bool { return p.Trusted && p.ID == id }) != nil
}

// Concerns reports whether the bot has written here about an environment.
func (t *Thread) Concerns(environment string) bool {
	return t.latest(func(p Post) bool { return p.Environment == environment }) != nil
}

// AllApplied reports whether some result left nothing to apply in an environment.
func (t *Thread) AllApplied(environment string) bool {
	return t.latest(func(p Post) bool {
		good := p.Trusted && p.Environment == environment && len(p.Outcomes) > 0
		for _, told := range p.Outcomes {
			good = good && told.Status.Good()
		}
		return good
	}) != nil
}

// News returns the outcomes that the thread has not heard of. If there are any, the refusals that still
// stand are among them, or the comment would say that all is well.
func (t *Thread) News(environment string, outcomes []report.Outcome) []report.Outcome {
	if !slices.ContainsFunc(outcomes, func(o report.Outcome) bool { return !t.told(environment, o) && !t.expects(environment, o) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(outcomes), func(o report.Outcome) bool { return o.Status != report.Waiting && t.told(environment, o) })
}

// expects reports whether an outcome only confirms a plan that had no changes.
func (t *Thread) expects(environment string, o report.Outcome) bool {
	records := t.Records(environment)
	return o.Status == report.Unchanged && len(o.Findings) == 0 && len(records) > 0 && t.LastResult(environment, o.Plan.Path) == nil &&
		!slices.ContainsFunc(records, func(r report.Record) bool { return r.Stacks[o.Plan.Path].Digest != report.Digest{} })
}

// Concerning leaves out, for a merged merge request, what later jobs have to say of a stack that keeps failing: it has
// heard that its own changes are applied, or that the same ones are left.
func (t *Thread) Concerning(environment string, mergeRequest int64, outcomes []report.Outcome) []report.Outcome {
	return slices.DeleteFunc(slices.Clone(outcomes), func(o report.Outcome) bool {
		last := t.LastResult(environment, o.Plan.Path)
		if last == nil || last.BeforeMerge {
			return false
		} else if len(last.Outcomes[o.Plan.Path].Others) > 0 {
			return !o.Plan.Any(func(c report.Change) bool { return c.From == mergeRequest })
		}
		if o.Status != report.Failed || o.Remainder == nil || last.Record == nil || last.Outcomes[o.Plan.Path].Status != report.Failed {
			return false
		}
		shown, found := last.Record.Stacks[o.Plan.Path]
		return found && shown.Shows(*o.Remainder) && !slices.ContainsFunc(o.Findings, func(f report.Finding) bool { return f.Level == report.Blocking })
	})
}

func (t *Thread) told(environment string, o report.Outcome) bool {
	stack := o.Plan.Path
	if o.Status != report.Waiting {
		return t.latest(func(p Post) bool {
			told := p.Outcomes[stack]
			return p.Trusted && told.ID == o.ID && (told.Status.Good() == o.Status.Good() || len(told.Others) > 0)
		}) != nil
	}
	last := t.LastResult(environment, stack)
	if last == nil || last.Record == nil {
		return false
	}
	// A failure's own comment shows the remainder, and so does the answer to a command.
	shown, ok := last.Record.Stacks[stack]
	onlyWaits := !slices.ContainsFunc(o.Findings, func(f report.Finding) bool {
		return !slices.Contains([]report.Kind{report.PartlyApplied, report.TargetedRest, report.AwaitsCommand, report.AwaitsApprovals}, f.Kind)
	})
	// After an upgrade or a rotation the two plans cannot be compared, and that is no news.
	return last.Outcomes[stack].ID == o.ID || ok && !last.BeforeMerge && o.Plan.Planned() && (shown.Key != o.Plan.Key || onlyWaits && shown.Shows(o.Plan))
}
