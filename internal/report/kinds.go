package report

// Findings about a plan. Their wording is in templates/findings.md.tmpl.
const (
	RunsProvisioners Kind = "runs-provisioners"
	RunsExternal     Kind = "runs-external"
	Deferred         Kind = "deferred"
	ConditionFailed  Kind = "condition-failed"
	EmptyPlan        Kind = "empty-plan"
	CommitsState     Kind = "commits-state"
	CommitsSecret    Kind = "commits-secret"
	TokenExposed     Kind = "token-exposed"
	Conflict         Kind = "conflict"
	JobFailed        Kind = "job-failed"
	CheckPassed      Kind = "check-passed"
	CheckFailed      Kind = "check-failed"
	Destroying       Kind = "destroying"
	Dependents       Kind = "dependents"
	AwaitsUpstream   Kind = "awaits-upstream"
	OutOfTime        Kind = "out-of-time"
	MissingShard     Kind = "missing-shard"
)

// Reasons not to apply. Their wording is in templates/refusals.md.tmpl.
const (
	PlanDiffers      Kind = "plan-differs"
	NoRecord         Kind = "no-record"
	DirectPush       Kind = "direct-push"
	UpstreamChanged  Kind = "upstream-changed"
	UndoesUnmerged   Kind = "undoes-unmerged"
	PartlyApplied    Kind = "partly-applied"
	PlanAfterCommand Kind = "plan-after-command"
	NothingShown     Kind = "nothing-shown"
	AwaitsCommand    Kind = "awaits-command"
	Held             Kind = "held"
	Frozen           Kind = "frozen"
	NotPromoted      Kind = "not-promoted"
	Protected        Kind = "protected"
	TooManyDestroyed Kind = "too-many-destroyed"
	UpstreamStopped  Kind = "upstream-stopped"
	RoleTooLow       Kind = "role-too-low"
	Fork             Kind = "fork"
	Draft            Kind = "draft"
	Closed           Kind = "closed"
	WrongTarget      Kind = "wrong-target"
	PushedSince      Kind = "pushed-since"
	TooFewApprovals  Kind = "too-few-approvals"
	OpenThreads      Kind = "open-threads"
	NeverBeforeMerge Kind = "never-before-merge"
	CommandTooOld    Kind = "command-too-old"
	Stopped          Kind = "stopped"
	NotBegun         Kind = "not-begun"
	NotRecorded      Kind = "not-recorded"
	JobStillRunning  Kind = "job-still-running"
)

// Answers to commands. Their wording is in templates/replies.md.tmpl.
const (
	Help           Kind = "help"
	BadCommand     Kind = "bad-command"
	UnknownStack   Kind = "unknown-stack"
	UnknownEnv     Kind = "unknown-environment"
	NotHere        Kind = "not-here"
	NothingToApply Kind = "nothing-to-apply"
	Released       Kind = "released"
	NothingHeld    Kind = "nothing-held"
	Holding        Kind = "holding"
	Unlocked       Kind = "unlocked"
	NothingLocked  Kind = "nothing-locked"
	AlreadyHandled Kind = "already-handled"
	Merged         Kind = "merged"
	NotMerged      Kind = "not-merged"
	AppliedEarlier Kind = "applied-earlier"
)

// The causes of drift, and the notes on its issues. Their wording is in templates/causes.md.tmpl.
const (
	StrayRule          Kind = "openstack-stray-rule"
	Stray              Kind = "openstack-stray"
	CannotSee          Kind = "openstack-cannot-see"
	DeclareEnvironment Kind = "openstack-declare-environment"
	ChangedOutside     Kind = "changed-outside"
	MergedNotApplied   Kind = "merged-not-applied"
	AppliedNotMerged   Kind = "applied-not-merged"
	UpstreamApplied    Kind = "upstream-applied"
	Unexplained        Kind = "unexplained"
	DriftChanged       Kind = "drift-changed"
	DriftReopened      Kind = "drift-reopened"
	DriftGone          Kind = "drift-gone"
	DriftApplied       Kind = "drift-applied"
	DriftStackGone     Kind = "drift-stack-gone"
	ChecksChanged      Kind = "checks-changed"
	ChecksRecovered    Kind = "checks-recovered"
)

// IsStray reports whether a finding is of an object that no plan shows. Its arguments have the id, and its detail any code that adopts it.
func (f Finding) IsStray() bool { return f.Kind == StrayRule || f.Kind == Stray }
