package report

// Findings about pipelines, trains and the project's own rules. Their wording is in templates/gitlab.md.tmpl.
const (
	PipelineStarted    Kind = "pipeline-started"
	NoPlanJob          Kind = "no-plan-job"
	HeadNotPlanned     Kind = "head-not-planned"
	TokenPushes        Kind = "job-token-pushes"
	StateInGitLab      Kind = "state-in-gitlab"
	PipelineNotPassed  Kind = "pipeline-not-passed"
	DeploymentApproval Kind = "deployment-approval"
	AfterAutoMerge     Kind = "after-auto-merge"
	Unseen             Kind = "unseen"
	TrainDiffers       Kind = "train-differs"
	JoinedTrain        Kind = "joined-train"
)
