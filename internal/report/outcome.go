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
	// StateCopy is the address of the state as it was before.
	StateCopy string `json:"state_copy,omitempty"`
	// JobURL is the job that did the work, which may be an earlier one than the job that reports it.
	JobURL string `json:"job_url,omitempty"`
}

// Has reports whether the outcome has a finding of any of the kinds.
func (o Outcome) Has(kinds ...Kind) bool {
	return Has(o.Findings, kinds...)
}

// Fails reports whether the outcome is a failure or a refusal. A plan that waits by design is neither.
func (o Outcome) Fails() bool {
	refused := slices.ContainsFunc(o.Findings, func(f Finding) bool { return f.Level == Blocking && !f.Pauses() })
	return refused || o.Status == Failed || o.Status == Waiting && !o.Plan.Usable() && (!o.Plan.Postponed || len(o.Plan.Blocking()) > 0 || !o.pauses())
}

func (o Outcome) pauses() bool { return slices.ContainsFunc(o.Findings, Finding.Pauses) }

// Paused reports whether all that is left undone is a planned pause.
func (o Outcome) Paused() bool { return o.pauses() && !o.Fails() }

// For returns a failure as it concerns one merge request whose own changes are all applied, and the merge
// requests whose changes fail. Any other outcome stays as it is.
func (o Outcome) For(mergeRequest int64) (own Outcome, others []int64) {
	if o.Status != Failed || o.Remainder == nil || mergeRequest == 0 || slices.ContainsFunc(o.Findings, func(f Finding) bool { return f.Level == Blocking }) {
		return o, nil
	}
	failing := o.Remainder.Only(func(c Change) bool { return c.Hash != Digest{} })
	for _, c := range failing.Changes {
		if c.From == 0 || c.From == mergeRequest {
			return o, nil
		} else if !slices.Contains(others, c.From) {
			others = append(others, c.From)
		}
	}
	if len(others) == 0 {
		return o, nil
	}
	own = Outcome{ID: o.ID, Status: Applied, JobURL: o.JobURL, Plan: o.Plan.Only(func(c Change) bool { return c.From == mergeRequest })}
	for _, other := range others {
		theirs := failing.Only(func(c Change) bool { return c.From == other })
		var addresses []string
		for _, c := range theirs.Changes {
			addresses = append(addresses, c.Address)
		}
		own.Findings = append(own.Findings, Find(Warning, OthersFail, "mr", other).Listing(addresses))
	}
	return own, others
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
