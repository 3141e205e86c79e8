package report

// Findings about state. Their wording is in templates/state.md.tmpl.
const (
	NoState          Kind = "no-state"
	LocalState       Kind = "local-state"
	SharedState      Kind = "shared-state"
	SharedAcross     Kind = "shared-across-environments"
	StateMoved       Kind = "state-moved"
	StackRemoved     Kind = "stack-removed"
	ReadsOtherState  Kind = "reads-other-environment"
	NoLocking        Kind = "no-locking"
	Locked           Kind = "locked"
	Unfinished       Kind = "unfinished"
	StateRepushed    Kind = "state-repushed"
	StateRescued     Kind = "state-rescued"
	StateStranded    Kind = "state-stranded"
	ApplyUnderWay    Kind = "apply-under-way"
	StateTaken       Kind = "state-taken"
	LockedSince      Kind = "locked-since"
	RestoreSteps     Kind = "restore-steps"
	RescuePending    Kind = "rescue-pending"
	Interrupted      Kind = "interrupted"
	OutputWithheld   Kind = "output-withheld"
	FinishedAfterAll Kind = "finished-after-all"
	ToolDied         Kind = "tool-died"
	LockLeft         Kind = "lock-left"
	LockElsewhere    Kind = "lock-elsewhere"
)
