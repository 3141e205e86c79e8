package report

// Findings about what became of reviewed changes and of states. Their wording is in templates/history.md.tmpl.
const (
	AppliedSince      Kind = "applied-since"
	ChangesGone       Kind = "changes-gone"
	StartsEmpty       Kind = "starts-empty"
	StateOutOfReach   Kind = "state-out-of-reach"
	RescueNotRestored Kind = "rescue-not-restored"
	RescueStands      Kind = "rescue-stands"
	RescueGivenUp     Kind = "rescue-given-up"
	FailedElsewhere   Kind = "failed-elsewhere"
	MergeMissing      Kind = "merge-missing"
	CommandEdited     Kind = "command-edited"
)
