package report

import "slices"

// Status says how far an apply of one stack got.
type Status string

// The statuses. The ledger stores them.
const (
	Started   Status = "started" // and no result was written: the job still runs, or was killed
	Applied   Status = "applied"
	Unchanged Status = "unchanged" // the fresh plan was empty
	Waiting   Status = "waiting"   // refused, and nothing was touched
	Failed    Status = "failed"
)

// Good reports whether the stack now matches the code.
func (s Status) Good() bool { return s == Applied || s == Unchanged }

// Outcome is what became of one stack in an apply.
type Outcome struct {
	// ID is the same whenever the same outcome is reported, so that it is posted once.
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Plan is the plan that was applied or refused. Its Path is always set.
	Plan Stack `json:"plan"`
	// Findings are the refusals, and the notes about the apply.
	Findings []Finding `json:"findings,omitempty"`
	Execution
	// Remainder is what is left to do after a failed apply.
	Remainder *Stack `json:"remainder,omitempty"`
	// StateCopy is the s3:// address of the state as it was before.
	StateCopy string `json:"state_copy,omitempty"`
	// JobURL is the job that did the work, which may be an earlier one than the job that reports it.
	JobURL string `json:"job_url,omitempty"`
}

// Has reports whether the outcome has a finding of any of the kinds.
func (o Outcome) Has(kinds ...Kind) bool {
	return slices.ContainsFunc(o.Findings, func(f Finding) bool { return slices.Contains(kinds, f.Kind) })
}

// Fails reports whether the outcome is a failure or a refusal. A plan that waits by design is neither.
func (o Outcome) Fails() bool {
	refused := slices.ContainsFunc(o.Findings, func(f Finding) bool { return f.Level == Blocking })
	return refused || o.Status == Failed || o.Status == Waiting && !o.Plan.Usable()
}

// Execution is what the tool did.
type Execution struct {
	Done []string `json:"done,omitempty"` // addresses
	// Unfinished lists what was started and neither finished nor failed. It may be orphaned.
	Unfinished  []string          `json:"unfinished,omitempty"`
	Diagnostics []Diagnostic      `json:"diagnostics,omitempty"`
	Outputs     map[string]string `json:"outputs,omitempty"`
	Seconds     float64           `json:"seconds,omitempty"`
}
