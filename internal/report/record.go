package report

import (
	"strings"
	"time"
)

// maxShortHashes bounds a record's size. Past it, a later plan cannot say which changes are new.
const maxShortHashes = 2000

// Record says which plans a comment showed.
type Record struct {
	// Commit is the merge request's head, or the branch's tip.
	Commit string `json:"commit"`
	// Pipeline and Started say which job planned, and when it began.
	Pipeline int64     `json:"pipeline,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	// Fresh marks a plan posted after a refusal or a failure. Only a later /apply may use it.
	Fresh  bool             `json:"fresh,omitempty"`
	Stacks map[string]Shown `json:"stacks,omitempty"`
}

// Shown is one stack's plan in a record.
type Shown struct {
	Digest Digest `json:"digest"`
	// At is when the plan first stood there. GitLab's updated_at moves with every reaction.
	At time.Time `json:"at"`
	// Changes holds the short hash of each change, joined by spaces.
	Changes string `json:"changes,omitempty"`
}

// NewRecord records the stacks that could be applied as they are shown.
func NewRecord(commit string, at time.Time, stacks ...Stack) *Record {
	r := &Record{Commit: commit, Stacks: map[string]Shown{}}
	room := maxShortHashes
	for _, s := range stacks {
		if !s.Planned() || len(s.Blocking()) > 0 || s.Has(Held) {
			continue
		}
		var hashes []string
		if len(s.Changes) <= room {
			room -= len(s.Changes)
			for i := range s.Changes {
				hashes = append(hashes, s.Changes[i].Hash.Short())
			}
		}
		r.Stacks[s.Path] = Shown{Digest: s.Digest(), At: at.UTC(), Changes: strings.Join(hashes, " ")}
	}
	return r
}

// Supersedes reports whether r is another pipeline's later plan of the same commit. Within one pipeline,
// the last job to publish is right, whenever its shards began.
func (r *Record) Supersedes(other *Record) bool {
	return r != nil && r.Commit == other.Commit && r.Pipeline != other.Pipeline && r.Started.After(other.Started)
}

// KeepTimes gives the plans that earlier showed already the time when they first stood.
func (r *Record) KeepTimes(earlier *Record) {
	if earlier == nil || earlier.Commit != r.Commit {
		return
	}
	for path, shown := range r.Stacks {
		if before, ok := earlier.Stacks[path]; ok && before.Digest == shown.Digest {
			shown.At = before.At
			r.Stacks[path] = shown
		}
	}
}

// MarkNew marks the changes that none of the earlier plans held, and counts the earlier changes that
// are gone. It marks nothing if one of those plans was too large to list its changes.
func (s *Stack) MarkNew(earlier ...Shown) (gone int) {
	known := map[string]bool{}
	for _, shown := range earlier {
		if shown.Changes == "" && shown.Digest != (Digest{}) {
			return 0
		}
		for hash := range strings.FieldsSeq(shown.Changes) {
			known[hash] = true
		}
	}
	delete(known, Digest{}.Short())
	gone = len(known)
	for i := range s.Changes {
		c := &s.Changes[i]
		c.New = c.Hash != Digest{} && !known[c.Hash.Short()]
		if known[c.Hash.Short()] {
			gone--
		}
	}
	return gone
}
