package report

// Findings about where changes come from, scopes and pauses. Their wording is in templates/pauses.md.tmpl.
const (
	UndoesOutside    Kind = "undoes-outside"
	AfterDirectPush  Kind = "after-direct-push"
	AwaitsApprovals  Kind = "awaits-approvals"
	UpstreamPaused   Kind = "upstream-paused"
	UpstreamStuck    Kind = "upstream-stuck"
	PartOfPlan       Kind = "part-of-plan"
	TwoSteps         Kind = "two-steps"
	Targeted         Kind = "targeted"
	TargetedRest     Kind = "targeted-rest"
	NothingToReplace Kind = "nothing-to-replace"
	OthersUnplanned  Kind = "others-unplanned"
	OthersFail       Kind = "others-fail"
	NeverSettles     Kind = "never-settles"
	OtherBotsCommand Kind = "other-bots-command"
)

// Pauses reports whether a refusal is a planned one: nothing has gone wrong, and a person is to decide.
func (f Finding) Pauses() bool {
	switch f.Kind {
	case UndoesOutside, AwaitsApprovals, UpstreamChanged, UpstreamPaused, NotPromoted, TargetedRest:
		return true
	case AwaitsCommand:
		return f.Args["after"] != "" // it is a promotion
	case DirectPush:
		return f.Args["rewrite"] != "true"
	}
	return false
}
