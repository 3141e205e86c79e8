package report

// Findings about the tool's own settings. Their wording is in templates/tool.md.tmpl.
const (
	NotRefreshed     Kind = "not-refreshed"
	DataFolderUnused Kind = "data-folder-unused"
	OtherVersion     Kind = "other-version"
	OnMocks          Kind = "on-mocks"
	MocksNotApplied  Kind = "mocks-not-applied"
)

// LacksOutput is the summary of the error for a Terragrunt unit that reads an output which does not exist.
const LacksOutput = "Terragrunt lacks an output of a dependency"
