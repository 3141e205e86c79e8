package report

// Findings about the tool's own settings. Their wording is in templates/tool.md.tmpl.
const (
	NotRefreshed     Kind = "not-refreshed"
	DataFolderUnused Kind = "data-folder-unused"
)
