package report

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// These bound a record's size.
const (
	maxShortHashes = 2000     // past it, a later plan cannot say which changes are new
	maxPartsSize   = 12 << 10 // past it, a refusal names no attribute
	maxSources     = 300      // past it, a change counts as this merge request's
	maxOrdersSize  = 12 << 10 // past it, the changed lists must be exactly as they were reviewed
)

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
	// IfSecretsStay is the digest without the changes that only this job's secrets cause.
	IfSecretsStay *Digest `json:"if_secrets_stay,omitempty"`
	Terms
	// At is when the plan first stood there. GitLab's updated_at moves with every reaction.
	At time.Time `json:"at"`
	// Unseen is set if it first stood there after auto-merge was set.
	Unseen bool `json:"unseen,omitempty"`
	// Changes holds the short hash of each change, joined by spaces.
	Changes string `json:"changes,omitempty"`
	// Sources holds, by short hash, those that are known to come from elsewhere or from one merge.
	Sources map[string]Source `json:"sources,omitempty"`
	// NothingOwn is set if the merge request asks for none of the changes.
	NothingOwn bool `json:"nothing_own,omitempty"`
	// Parts holds the changes' parts by address, as far as there was room.
	Parts  map[string]map[string]string `json:"parts,omitempty"`
	Orders map[string]string            `json:"orders,omitempty"`
}

// Same reports whether two records show one plan.
func (s Shown) Same(other Shown) bool {
	return s.Digest == other.Digest && s.Scope.Equal(other.Scope) && s.Key == other.Key && maps.Equal(s.Providers, other.Providers) && maps.Equal(s.Orders, other.Orders)
}

// Within reports whether each of its changes is among these short hashes.
func (s Shown) Within(hashes string) bool {
	for hash := range strings.FieldsSeq(s.Changes) {
		if !strings.Contains(hashes, hash) && !strings.HasPrefix(hash, ifSecretsStay) && hash != (Digest{}).Short() {
			return false
		}
	}
	return s.Changes != "" || s.Digest == Digest{}
}

// Shows reports whether the record is of this plan.
func (s Shown) Shows(plan Stack) bool {
	return s.Digest == plan.Digest() && s.Key == plan.Key && maps.Equal(s.Providers, plan.Providers) && len(plan.Misplaced(s)) == 0
}

// NewRecord records the stacks that could be applied as they are shown.
func NewRecord(commit string, at time.Time, stacks ...Stack) *Record {
	r := &Record{Commit: commit, Stacks: map[string]Shown{}}
	left := room{maxShortHashes, maxPartsSize, maxOrdersSize, maxSources}
	for _, s := range stacks {
		if s.Planned() && len(s.Blocking()) == 0 && !s.Has(Held) && s.Key != "" {
			r.Stacks[s.Path] = left.record(s, at)
		}
	}
	return r
}

// room is what is left of a record's limits.
type room struct{ hashes, parts, orders, sources int }

func (left *room) record(s Stack, at time.Time) Shown {
	shown := Shown{Digest: s.Digest(), IfSecretsStay: s.digestIfSecretsStay(), Terms: s.Terms, At: at.UTC()}
	shown.NothingOwn = !s.Any(func(c Change) bool { return !c.Earlier(0) && c.Hash != Digest{} })
	orders, size := s.orders()
	if size <= left.orders {
		shown.Orders, left.orders = orders, left.orders-size
	} else {
		shown.Orders = map[string]string{allOrders: hashOfOrders(orders)}
	}
	if len(s.Changes) > left.hashes {
		return shown
	}
	left.hashes -= len(s.Changes)
	var hashes []string
	shown.Parts = map[string]map[string]string{}
	for i := range s.Changes {
		c := &s.Changes[i]
		hashes = append(hashes, c.Hash.Short())
		if c.IfSecretsStay != nil {
			hashes = append(hashes, ifSecretsStay+c.IfSecretsStay.Short())
		}
		if c.Source != (Source{}) && left.sources > 0 {
			if left.sources--; shown.Sources == nil {
				shown.Sources = map[string]Source{}
			}
			shown.Sources[c.Hash.Short()] = c.Source
		}
		const punctuation = 6
		size := len(c.Address) + punctuation
		for path, hash := range c.Parts {
			size += len(path) + len(hash) + punctuation
		}
		if size <= left.parts && c.Deposed == "" && c.Hash != (Digest{}) {
			shown.Parts[c.Address], left.parts = c.Parts, left.parts-size
		}
	}
	shown.Changes = strings.Join(hashes, " ")
	return shown
}

// ifSecretsStay marks, in Shown.Changes, the other hash of the change before it.
const ifSecretsStay = "="

// Supersedes reports whether r is another pipeline's later plan of the same commit. Within one pipeline,
// the last job to publish is right, whenever its shards began.
func (r *Record) Supersedes(other *Record) bool {
	return r != nil && r.Commit == other.Commit && r.Pipeline != other.Pipeline && r.Started.After(other.Started)
}

// KeepTimes gives a plan the time when it first stood, if it is the last that a thread has shown of its stack.
func (r *Record) KeepTimes(earlier []Record) {
	for path, shown := range r.Stacks {
		var last Shown
		for _, record := range earlier {
			if before, ok := record.Stacks[path]; ok && record.Commit == r.Commit && !record.Fresh && !before.At.Before(last.At) && (last.At.IsZero() || !last.Same(before)) {
				last = before
			}
		}
		if !last.At.IsZero() && last.Same(shown) {
			shown.At = last.At
			r.Stacks[path] = shown
		}
	}
}

// MarkUnseen is for a record that is posted after auto-merge was set. It marks and returns the stacks whose
// plans differ from the last that stood before, for whichever commit.
func (r *Record) MarkUnseen(earlier []Record) (stacks []string) {
	for _, path := range slices.Sorted(maps.Keys(r.Stacks)) {
		shown, last := r.Stacks[path], Shown{}
		for _, record := range earlier {
			if before, ok := record.Stacks[path]; ok && !record.Fresh && !before.At.Before(last.At) {
				last = before
			}
		}
		if shown.Unseen = shown.Digest != (Digest{}) && (last.Unseen || !last.Same(shown)); shown.Unseen {
			r.Stacks[path], stacks = shown, append(stacks, path)
		}
	}
	return stacks
}

// NotBefore dates no plan earlier than its comment. A job takes the time before it posts, and a merge may come in between.
func (r *Record) NotBefore(posted time.Time) {
	if r == nil {
		return
	}
	for path, shown := range r.Stacks {
		if shown.At.Before(posted) {
			shown.At = posted
			r.Stacks[path] = shown
		}
	}
}

// MarkNew marks the changes that none of the earlier plans held, and counts the earlier changes that
// are gone. It marks nothing if one of those plans was too large to list its changes, or had another key.
func (s *Stack) MarkNew(earlier ...Shown) (gone int) {
	first := map[string]string{} // by either hash of a change
	unmatched := map[string]bool{}
	for _, shown := range earlier {
		if shown.Digest != (Digest{}) && (shown.Changes == "" || shown.Key != s.Key) {
			return 0
		}
		previous := ""
		for hash := range strings.FieldsSeq(shown.Changes) {
			if other, is := strings.CutPrefix(hash, ifSecretsStay); is {
				first[other], unmatched[previous] = previous, other != Digest{}.Short()
			} else {
				first[hash], unmatched[hash], previous = hash, hash != Digest{}.Short(), hash
			}
		}
	}
	for i := range s.Changes {
		c := &s.Changes[i]
		known := first[c.Hash.Short()]
		c.New, unmatched[known] = c.Hash != Digest{} && known == "", false
	}
	for _, isGone := range unmatched {
		if isGone {
			gone++
		}
	}
	return gone
}

// Differing returns the attributes in which a change differs from the shown one at its address, if the
// record had room for that.
func (s Shown) Differing(c *Change) (paths []string) {
	parts, found := s.Parts[c.Address]
	if !found {
		return nil
	}
	for _, side := range []map[string]string{parts, c.Parts} {
		for path := range side {
			if parts[path] != c.Parts[path] {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
