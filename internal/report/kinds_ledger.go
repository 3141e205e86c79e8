package report

// Findings of a plan job about the ledger. Their wording is in templates/ledger.md.tmpl.
const (
	LedgerHasNoPlace Kind = "ledger-has-no-place"
	LedgerUnread     Kind = "ledger-unread"
)
