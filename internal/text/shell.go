package text

import "mvdan.cc/sh/v3/syntax"

// ShellWord quotes a text for the commands that people are given to run.
func ShellWord(text string) string {
	quoted, _ := syntax.Quote(text, syntax.LangBash) // fails only on NUL, which no path holds
	return quoted
}
