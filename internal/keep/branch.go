package keep

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// BranchOf is the nth name for the branch of a drift issue, from 1.
func BranchOf(issue int64, n int) string {
	if n == 1 {
		return fmt.Sprintf("tofubot-keep-%d", issue)
	}
	return fmt.Sprintf("tofubot-keep-%d-%d", issue, n)
}

// FileChange is what a commit does to one file. Old is nil for a new one.
type FileChange struct {
	Path     string
	Old, New []byte
}

const keptLine, sealLine = "Keeps: ", "Tofubot-Seal: "

// Message is that of the bot's commit. Its last line fits only these changes, so a commit that someone has
// amended is theirs, and one that they have only rebased is not.
func Message(stack string, kept []string, changes []FileChange) string {
	return fmt.Sprintf("Keep what the cloud has in %s\n\n%s%s\n%s\n", stack, keptLine, strings.Join(kept, "\n"+keptLine), seal(changes))
}

func seal(changes []FileChange) string {
	counts := map[string]int{}
	for _, c := range changes {
		for line := range strings.Lines(string(c.Old)) {
			counts[c.Path+"\n"+line]--
		}
		for line := range strings.Lines(string(c.New)) {
			counts[c.Path+"\n"+line]++
		}
	}
	maps.DeleteFunc(counts, func(_ string, count int) bool { return count == 0 })
	return sealLine + report.ID(fmt.Sprint(counts))
}

// Branch is what the branch holds beyond its target.
type Branch struct {
	Name, Head string
	// Kept are the addresses of the bot's commits.
	Kept []string
	// Shared is set if it has any other commit. Theirs are the files of those, and then also those that the target has changed since.
	Shared bool
	Theirs []string
}

// Add takes in a commit.
func (b *Branch) Add(message string, changes []FileChange) {
	if !strings.Contains(message, seal(changes)) {
		b.Shared = true
		for _, c := range changes {
			b.Theirs = append(b.Theirs, c.Path)
		}
	}
	for line := range strings.Lines(message) {
		if kept, found := strings.CutPrefix(strings.TrimSpace(line), keptLine); found && !slices.Contains(b.Kept, kept) {
			b.Kept = append(b.Kept, kept)
		}
	}
}
