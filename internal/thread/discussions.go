package thread

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// ofReview reports whether a person wrote a note, and not as a command.
func (t *Thread) ofReview(note Note) bool {
	_, isCommand := command.Parse(note.Body)
	return !isCommand && t.latest(func(p Post) bool { return p.Note.ID == note.ID }) == nil
}

// OpenDiscussions counts the unresolved ones. A reply makes a command's comment a discussion, which is none of review.
func (t *Thread) OpenDiscussions() int {
	open := map[string]bool{}
	for _, note := range t.Notes {
		if note.Resolvable && !note.Resolved && t.ofReview(note) {
			open[note.Discussion] = true
		}
	}
	return len(open)
}

// ToResolve returns the unresolved discussions that hold only commands and the bot's replies: those with
// an answer, and that of the command in hand.
func (t *Thread) ToResolve(inHand int64) (discussions []string) {
	for _, note := range t.Notes {
		hasPerson := func(other Note) bool {
			return other.Discussion == note.Discussion && !other.System && t.ofReview(other)
		}
		if note.Resolvable && !note.Resolved && (note.ID == inHand || t.AnswerTo(note.ID) != nil) &&
			!slices.Contains(discussions, note.Discussion) && !slices.ContainsFunc(t.Notes, hasPerson) {
			discussions = append(discussions, note.Discussion)
		}
	}
	return discussions
}

// AwaitsPlan reports whether a plan job has shown an earlier commit of a merge request, and nothing has shown its head.
func (t *Thread) AwaitsPlan(environment, head string) bool {
	comment := t.PlanComment(environment)
	return comment != nil && comment.Record != nil && comment.Record.Commit != head &&
		!slices.ContainsFunc(t.Records(environment), func(r report.Record) bool { return r.Commit == head })
}
