package text

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// ShellWord quotes a text for the commands that people are given to run.
func ShellWord(text string) string {
	quoted, _ := syntax.Quote(text, syntax.LangBash) // fails only on NUL, which no path holds
	return quoted
}

// ShellWords quotes texts in the one way that every shell, and the tool's TF_CLI_ARGS, reads alike.
func ShellWords(texts ...string) string {
	words := make([]string, len(texts))
	for i, text := range texts {
		words[i] = "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'"
	}
	return strings.Join(words, " ")
}
