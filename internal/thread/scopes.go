package thread

import (
	"maps"

	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// PlanRequest returns what the user who started a pipeline asked of it for an environment, and the discussion
// where that was. A plan job knows the protected token's user only as that user.
func (t *Thread) PlanRequest(environment string, user, pipeline int64) (request report.PlanRequest, discussion string) {
	for _, note := range t.Notes {
		if note.Author.ID != user {
			continue
		}
		if marker, _, err := report.ReadMarker(note.Body); err == nil && marker.Environment == environment && marker.Request != nil && marker.Request.Pipeline == pipeline {
			return *marker.Request, note.Discussion
		}
	}
	return request, ""
}

// dropUnaskedScopes keeps a plan with a scope only if the protected token has recorded that scope. Any Developer can
// write as the plan token, and could otherwise have a merge replace what no reviewer sees in its code.
func (t *Thread) dropUnaskedScopes() {
	for _, p := range t.posts {
		if p.Trusted || p.Record == nil {
			continue
		}
		maps.DeleteFunc(p.Record.Stacks, func(stack string, shown report.Shown) bool {
			return !shown.Scope.IsZero() && t.latest(func(reply Post) bool {
				r := reply.Request
				return reply.Trusted && reply.Environment == p.Environment && r != nil && r.Head == p.Record.Commit && shown.Scope.Within(r.Scope) &&
					len(command.Command{Stacks: r.Stacks}.Among([]string{stack})) > 0
			}) == nil
		})
	}
}

// Votes returns the results that answered an /apply which counts as an approval.
func (t *Thread) Votes(environment string) (votes []Post) {
	for _, p := range t.posts {
		if p.Trusted && p.Environment == environment && p.Approver != 0 && p.Record != nil {
			votes = append(votes, p)
		}
	}
	return votes
}
