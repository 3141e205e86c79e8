package report

// Findings about the ledger. Their wording is in templates/ledger.md.tmpl.
const (
	LedgerHasNoPlace Kind = "ledger-has-no-place"
	DetailsWithheld  Kind = "details-withheld"
	LedgerUnread     Kind = "ledger-unread"
)
