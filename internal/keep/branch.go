package keep

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// BranchOf is the one for a drift issue's merge request.
func BranchOf(issue int64) string { return fmt.Sprintf("tofubot-keep-%d", issue) }

const keptLine, sealLine = "Keeps: ", "Tofubot-Seal: "

// Message is that of the bot's commit. Its last line fits only these files, so a commit that someone has amended is theirs.
func Message(stack string, r Result) string {
	return fmt.Sprintf("Keep what the cloud has in %s\n\n%s%s\n%s\n", stack, keptLine, strings.Join(r.Kept, "\n"+keptLine), seal(r.Files))
}

func seal(files map[string][]byte) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		parts = append(parts, name, string(files[name]))
	}
	return sealLine + report.ID(parts...)
}

// Branch is what the branch holds beyond its target.
type Branch struct {
	Head string
	// Kept are the addresses of the bot's commits, and Theirs the files of all others.
	Kept, Theirs []string
	// Shared is set if it has any such other commit.
	Shared bool
}

// Add takes in a commit, with the files that it changes.
func (b *Branch) Add(message string, files map[string][]byte) {
	if !strings.Contains(message, seal(files)) {
		b.Shared, b.Theirs = true, slices.AppendSeq(b.Theirs, maps.Keys(files))
		return
	}
	for line := range strings.Lines(message) {
		if kept, found := strings.CutPrefix(strings.TrimSpace(line), keptLine); found {
			b.Kept = append(b.Kept, kept)
		}
	}
}
