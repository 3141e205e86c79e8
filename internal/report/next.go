package report

// Step names what a reader is to do next. Its wording is the template layout.next.STEP.
type Step string

// The steps after a plan.
const (
	FixPlan        Step = "fix-plan"
	ResolveBlocks  Step = "resolve-blocks"
	PlanLater      Step = "plan-later"
	PlanAgain      Step = "plan-again"
	AsPlanComment  Step = "as-plan-comment"
	MergeOnly      Step = "merge-only"
	MergeToApply   Step = "merge-to-apply"
	MergeTwoSteps  Step = "merge-two-steps"
	MergeThenApply Step = "merge-then-apply"
)

// The steps after an apply.
const (
	GiveApply  Step = "apply"
	FixApply   Step = "fix-apply"
	ApplyFirst Step = "apply-first"
)

// Next is the last line of a comment. With no Step there is none.
type Next struct {
	Step Step `json:"step,omitempty"`
	// Role is who may give an /apply, and Flags are what it needs.
	Role  string   `json:"role,omitempty"`
	Flags []string `json:"flags,omitempty"`
	// Approvals are needed before the merge. After it, NotAuthor says that the /apply must be another person's.
	Approvals int  `json:"approvals,omitempty"`
	NotAuthor bool `json:"not_author,omitempty"`
	// Message must be in the merge's, and the environment After must come first.
	Message string `json:"message,omitempty"`
	After   string `json:"after,omitempty"`
	// Open is set on an open merge request, and Early if /apply works there.
	Open  bool `json:"open,omitempty"`
	Early bool `json:"early,omitempty"`
}
