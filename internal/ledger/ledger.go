// Package ledger holds the truth about what was applied to an environment: what is stored, what is due,
// and every transition. It reaches a store only through backend.Store.
package ledger

import (
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// Ledger is one environment's. Where there is none yet, its Format is 0.
type Ledger struct {
	Format int `json:"format"`
	// Start is the commit that the ledger began from, and Commit the newest it has seen. A stack with no
	// entry is new since Commit. Both are empty where the history begins at the root.
	Start  string           `json:"start,omitempty"`
	Commit string           `json:"commit,omitempty"`
	Stacks map[string]Entry `json:"stacks"`
	// Commands lists the latest comments that started an apply.
	Commands []int64 `json:"commands,omitempty"`
	// Outbox holds the results that GitLab has not taken yet.
	Outbox []Message `json:"untold,omitempty"`
}

// Entry is what the ledger knows of one stack.
type Entry struct {
	// Backend is the state's, unless that is S3. Key is then its name in GitLab, or a hash of its settings.
	Backend string `json:"backend,omitempty"`
	Project string `json:"project,omitempty"`
	Bucket  string `json:"bucket,omitempty"`
	Key     string `json:"key,omitempty"`
	// FormerNames are those that the stack has had since Commit.
	FormerNames []string `json:"former_names,omitempty"`
	// Commit is the branch's newest commit whose changes to the stack are all applied.
	Commit string `json:"commit,omitempty"`
	// Begun is the branch's commit of an apply that has touched the stack since, and has not succeeded.
	Begun string `json:"begun,omitempty"`
	// Inputs is the hash of the applied inputs. It is empty while the stack matches no commit.
	Inputs string `json:"inputs,omitempty"`
	// OldInputs is set while Inputs is a hash of format 1, which may have covered other files.
	OldInputs bool    `json:"old_inputs,omitempty"`
	Attempt   Attempt `json:"attempt,omitzero"`
	// Applies are the latest that succeeded, oldest first.
	Applies []Apply `json:"applies,omitempty"`
	Hold    Hold    `json:"hold,omitzero"`
	// FailedAt is when an apply last stopped halfway. Plans from before then no longer count after a merge.
	FailedAt time.Time `json:"spent,omitzero"`
	// Targeted is set if that apply stopped because it was asked to.
	Targeted bool `json:"targeted,omitempty"`
	// Unsure lists the resources that a failed apply began to change. The state may hold what it only tried.
	Unsure []string `json:"unsure,omitempty"`
	// LeftBy names, by its short hash, the merge request of each change that it left. A plan job trusts no result.
	LeftBy map[string]int64 `json:"left_by,omitempty"`
	// Asks lists the open merge requests whose /plan gave the stack a scope, since they need not touch it.
	Asks []Ask `json:"asks,omitempty"`
	// Done holds the latest replacements and targeted applies, so that each happens once.
	Done []Done `json:"done,omitempty"`
	// Recheck is set from an upstream stack's apply until this one is planned clean or applied.
	Recheck Recheck `json:"recheck,omitzero"`
	// Rescue names the artifact that holds a state which could not be uploaded.
	Rescue string `json:"rescue,omitempty"`
	// Rescued says what that state holds. It outlasts Rescue, until a plan shows that the state is back.
	Rescued Rescued `json:"rescued,omitzero"`
	// Empty is set if the state held no resource when an apply job last saw it.
	Empty bool `json:"empty,omitempty"`
	// Secrets says where the state holds secrets that it does not mark. It is nil until an apply job has looked.
	Secrets secret.Places `json:"secrets,omitzero"`
}

// Attempt is the latest try at applying a stack.
type Attempt struct {
	ID      string        `json:"id,omitempty"` // of its outcome
	Status  report.Status `json:"status"`
	Job     int64         `json:"job,omitempty"`
	JobURL  string        `json:"job_url,omitempty"`
	At      time.Time     `json:"at"`
	Threads []thread.Ref  `json:"threads,omitempty"`
	// Inputs is the hash of the inputs that it set out to apply, and Apply what it is if it succeeds.
	Inputs string `json:"inputs,omitempty"`
	Apply  *Apply `json:"apply,omitempty"`
}

// Apply is what one apply did. A plan that was made before it ended holds its changes too.
type Apply struct {
	At     time.Time `json:"at"`
	JobURL string    `json:"job_url,omitempty"`
	// Shares add up to its digest: one for each merge, where those can be told apart.
	Shares []report.Digest `json:"shares"`
	// Changes holds the short hashes of its changes, unless they are many.
	Changes string `json:"changes,omitempty"`
}

// Hold names the merge request that was applied before its merge. It stays, released or not, until the
// branch's own code is applied again.
type Hold struct {
	MergeRequest int64 `json:"merge_request"`
	// Head is the commit that was applied in full, if any.
	Head     string `json:"head,omitempty"`
	Released bool   `json:"released,omitempty"`
}

// Recheck says why a stack must be planned again, and whom to tell.
type Recheck struct {
	Upstream string `json:"upstream"`
	// Outputs is set if its apply changed any.
	Outputs bool         `json:"outputs,omitempty"`
	Threads []thread.Ref `json:"threads,omitempty"`
}

// Rescued is a state that could not be uploaded.
type Rescued struct {
	File   string `json:"file"`
	JobURL string `json:"job_url,omitempty"`
	// Created lists resources that only it may know of.
	Created []string `json:"created,omitempty"`
	// UnlockedAt is when the /force-unlock was written that left it on guard.
	UnlockedAt time.Time `json:"unlocked_at,omitzero"`
}

// Origin is what asked for an apply. A merge has only a Commit.
type Origin struct {
	// Commit is the branch's commit, or the head of an open merge request.
	Commit     string     `json:"commit"`
	Actor      string     `json:"actor,omitempty"`
	ActorID    int64      `json:"actor_id,omitempty"`
	Command    int64      `json:"command,omitempty"`
	Thread     thread.Ref `json:"thread,omitzero"`
	Discussion string     `json:"discussion,omitempty"`
}

// Message is an outcome on its way to the threads that wait for it.
type Message struct {
	Origin  Origin         `json:"origin"`
	Threads []thread.Ref   `json:"threads"`
	Outcome report.Outcome `json:"outcome"`
}

// Unfinished reports whether an apply began whose end is not safely in the state.
func (e Entry) Unfinished() bool { return e.Attempt.Status == report.Started || e.Rescue != "" }

// State is where the stack's state was last seen. It is zero if the code did not tell.
func (e Entry) State() stack.Address {
	return stack.Address{Backend: e.Backend, Project: e.Project, Bucket: e.Bucket, Key: e.Key}
}

// At returns the entry with another state.
func (e Entry) At(state stack.Address) Entry {
	e.Backend, e.Project, e.Bucket, e.Key = state.Backend, state.Project, state.Bucket, state.Key
	return e
}

// EntryOf gives a stack that the ledger does not know an entry from the newest commit that lacked it.
func (l Ledger) EntryOf(name string) Entry {
	if e, known := l.Stacks[name]; known {
		return e
	}
	return Entry{Commit: l.Commit}
}

// SecretsOf returns where a stack's state holds secrets. A stack that has moved is found by its state.
func (l Ledger) SecretsOf(s *stack.Stack) secret.Places {
	places := l.Stacks[s.Name].Secrets
	for other, e := range l.Stacks {
		if other != s.Name && e.Key != "" && e.State() == s.Backend.Address() && e.Secrets != nil {
			places = places.With(e.Secrets)
		}
	}
	return places
}

// HeldBy lists the stacks that a merge request applied before its merge, and has not released.
func (l Ledger) HeldBy(mergeRequest int64) []string {
	var names []string
	for name, e := range l.Stacks {
		if e.Hold.MergeRequest == mergeRequest && !e.Hold.Released {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Handled reports whether a comment has started an apply.
func (l Ledger) Handled(command int64) bool { return slices.Contains(l.Commands, command) }
