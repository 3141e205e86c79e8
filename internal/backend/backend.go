// Package backend says what tofubot needs of the places where states and ledgers are kept.
package backend

import (
	"context"
	"errors"
	"time"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

// The errors that callers tell apart.
var (
	ErrConflict = errors.New("someone else has changed it")
	// ErrDenied and ErrGone are a store's answers that trying again would not change.
	ErrDenied = errors.New("access is denied")
	ErrGone   = errors.New("there is no such bucket")
	// ErrNoPlace is for an environment with no ledger, and nowhere to start one.
	ErrNoPlace = errors.New("the ledger has no place, because the stacks do not all name one S3 bucket; set TOFUBOT_STATE_BUCKET")
)

// Backends opens states and the stores of ledgers.
type Backends interface {
	State(stack.Backend) (State, error)
	Store(ctx context.Context, environment string, place stack.LedgerPlace) (Store, error)
	// Former opens a state whose stack is gone, in the way that the ledger is reached. The place may be zero.
	Former(ctx context.Context, environment string, place stack.LedgerPlace, state stack.Address) (State, error)
}

// Store keeps the ledgers of some environments.
type Store interface {
	// Read gives no Data and no Version where there is no ledger.
	Read(ctx context.Context, environment string) (Object, error)
	// Swap stores a ledger if its version is still the given one, where "" means none, and returns the new version.
	Swap(ctx context.Context, environment string, data []byte, version string) (string, error)
	Environments(ctx context.Context) ([]string, error)
}

// Object is what a Store holds, and where.
type Object struct {
	Data          []byte
	Version, Name string
	// Public is set if whoever reads the code can read it.
	Public bool
}

// State is one stack's state.
type State interface {
	// Lock is nil if the state is free, or if its lock cannot be seen.
	Lock(ctx context.Context) (*Lock, error)
	// Unlock frees the state, unless another lock than id holds it by now (ErrConflict).
	Unlock(ctx context.Context, id string) error
	// Read gives no data while there is no state.
	Read(ctx context.Context) ([]byte, error)
	// Resources gives an error for a state that cannot be read, and never an empty one.
	Resources(ctx context.Context) (Contents, error)
	// Version changes whenever the state does. It is empty while there is none.
	Version(ctx context.Context) (string, error)
	// Guard readies the state for an apply: it tries the store's locking, keeps a copy, and starts watching.
	Guard(ctx context.Context, o GuardOptions) (Guard, Precautions, error)
}

// Lock is what the tool writes beside a state while it works on it.
type Lock struct {
	ID, Who, Operation string
	Created            time.Time
}

// Contents is what a state manages.
type Contents struct {
	Exists    bool
	Encrypted bool     // and so the addresses are not known
	Addresses []string // of managed resources, in order
}

// GuardOptions say whose copy to keep, under which name, and how many. Names must sort by time.
type GuardOptions struct {
	Environment, Stack, CopyName string
	Copies                       int
}

// Precautions are those that were taken before an apply.
type Precautions struct {
	// Lock says whether the tool should lock. NoLocking says why a lock protects nothing: "off", "rejected" or "ignored".
	Lock      bool
	NoLocking string
	// Copy is the address of the state's copy, if there was a state.
	Copy string
}

// Guard watches a state during an apply.
type Guard interface {
	// Stop is called as soon as the tool has ended.
	Stop()
	// Upload stores a state that the tool could not. It gives ErrConflict if someone else has written since.
	Upload(ctx context.Context, state []byte) error
	// UploadByHand gives the shell commands that put a file in the state's place, where the tool's state push would not.
	UploadByHand(file string, encrypted bool) string
	// DropPlainCopies deletes the copies from before the state was encrypted, if it now is.
	DropPlainCopies(ctx context.Context) (folder string, deleted []string, err error)
}

// WaitForLock waits until a state is free, for at most patience. It returns the lock that is still held by then, or nil.
func WaitForLock(ctx context.Context, s State, patience time.Duration) (*Lock, error) {
	for deadline := time.Now().Add(patience); ; {
		lock, err := s.Lock(ctx)
		if lock == nil || !time.Now().Before(deadline) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return lock, ctx.Err()
		case <-time.After(min(time.Second, time.Until(deadline))):
		}
	}
}
