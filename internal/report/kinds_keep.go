package report

// The answers to /keep. Their wording is in templates/keep.md.tmpl.
const (
	Kept        Kind = "kept"
	NotKept     Kind = "not-kept"
	NothingKept Kind = "nothing-kept"
	KeepNotHere Kind = "keep-not-here"
)
