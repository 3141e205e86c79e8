package state

import (
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

const keptCommands = 200

// Ledger is the truth about what was applied to one environment.
type Ledger struct {
	Format int `json:"format"`
	// Start is the commit that the ledger began from, and Commit the newest it has seen. A stack with no
	// entry is new since Commit. Both are empty where the history begins at the root.
	Start  string           `json:"start,omitempty"`
	Commit string           `json:"commit,omitempty"`
	Stacks map[string]Entry `json:"stacks"`
	// Commands lists the latest comments that started an apply.
	Commands []int64 `json:"commands,omitempty"`
	// Untold holds the results that GitLab has not taken yet.
	Untold []Message `json:"untold,omitempty"`
}

// Entry is what the ledger knows of one stack.
type Entry struct {
	Bucket string `json:"bucket,omitempty"`
	Key    string `json:"key,omitempty"`
	// Commit is the branch's newest commit whose changes to the stack are all applied.
	Commit string `json:"commit,omitempty"`
	// Inputs is the hash of the applied inputs. It is empty while the stack matches no commit.
	Inputs string `json:"inputs,omitempty"`
	// OldInputs is set while Inputs is a hash of format 1, which may have covered other files.
	OldInputs bool    `json:"old_inputs,omitempty"`
	Attempt   Attempt `json:"attempt,omitzero"`
	Hold      Hold    `json:"hold,omitzero"`
	// Spent is when an apply last stopped halfway. Plans from before then no longer count after a merge.
	Spent time.Time `json:"spent,omitzero"`
	// Recheck is set from an upstream stack's apply until this one is planned clean or applied.
	Recheck Recheck `json:"recheck,omitzero"`
	// Rescue names the artifact that holds a state which could not be uploaded.
	Rescue string `json:"rescue,omitempty"`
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
	Threads []Thread      `json:"threads,omitempty"`
	// Inputs is the hash of the inputs that it set out to apply.
	Inputs string `json:"inputs,omitempty"`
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
	Upstream string   `json:"upstream"`
	Threads  []Thread `json:"threads,omitempty"`
}

// Thread is a merge request or an issue.
type Thread struct {
	Issue bool  `json:"issue,omitempty"`
	IID   int64 `json:"iid"`
}

// Origin is what asked for an apply. A merge has only a Commit.
type Origin struct {
	// Commit is the branch's commit, or the head of an open merge request.
	Commit     string `json:"commit"`
	Actor      string `json:"actor,omitempty"`
	Command    int64  `json:"command,omitempty"`
	Thread     Thread `json:"thread,omitzero"`
	Discussion string `json:"discussion,omitempty"`
}

// Message is an outcome on its way to the threads that wait for it.
type Message struct {
	Origin  Origin         `json:"origin"`
	Threads []Thread       `json:"threads"`
	Outcome report.Outcome `json:"outcome"`
}

// Unfinished reports whether an apply began whose end is not safely in the state.
func (e Entry) Unfinished() bool { return e.Attempt.Status == report.Started || e.Rescue != "" }

// Due reports whether the stack, with these inputs, needs an apply or at least a plan.
func (e Entry) Due(inputs string) bool { return e.Inputs != inputs || e.Recheck.Upstream != "" }

// Edit changes one stack's entry.
func (l *Ledger) Edit(path string, change func(*Entry)) {
	e := l.Stacks[path]
	change(&e)
	l.Stacks[path] = e
}

// SecretsOf returns where a stack's state holds secrets. A stack that has moved is found by its state.
func (l Ledger) SecretsOf(path, bucket, key string) secret.Places {
	places := l.Stacks[path].Secrets
	for other, e := range l.Stacks {
		if other != path && key != "" && e.Bucket == bucket && e.Key == key && e.Secrets != nil {
			places = places.With(e.Secrets)
		}
	}
	return places
}

// HeldBy lists the stacks that a merge request applied before its merge, and has not released.
func (l Ledger) HeldBy(mergeRequest int64) []string {
	var paths []string
	for path, e := range l.Stacks {
		if e.Hold.MergeRequest == mergeRequest && !e.Hold.Released {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Handle remembers that a comment started an apply.
func (l *Ledger) Handle(command int64) {
	if command != 0 && !slices.Contains(l.Commands, command) {
		l.Commands = append(l.Commands[max(0, len(l.Commands)+1-keptCommands):], command)
	}
}

// JoinThreads returns each of the threads once, in their order.
func JoinThreads(lists ...[]Thread) []Thread {
	var joined []Thread
	for _, t := range slices.Concat(lists...) {
		if t.IID != 0 && !slices.Contains(joined, t) {
			joined = append(joined, t)
		}
	}
	return joined
}
