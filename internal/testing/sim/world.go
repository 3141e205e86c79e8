// Package sim plays random histories of a project, and has an oracle judge every job. The same history
// runs in either of two worlds: one in memory, which is quick, and one with the real binary, git and tool.
package sim

import (
	"fmt"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

const branch, jobsBranch = "main", "tofubot-jobs"

// PlanJobs are those that a world's merge request pipelines must have.
var PlanJobs = []string{"tofubot:staging:plan", "tofubot:production:plan"}

// World is where a history takes place.
type World interface {
	Project() Project
	// Commit puts a commit on a branch. A file with no content is deleted.
	Commit(by gitlabtest.User, branch, parent, message string, changes Files)
	Reset(branch, commit string)
	// Files are those of head merged into tip, or nil on a conflict.
	Files(tip, head string) Files
	Wait(time.Duration)
	Run(Job) Exit

	// Cloud holds what exists in an environment, and State what a state has, its outputs included.
	Cloud(environment string) Things
	State(key string) Things
	Keys(environment string) []string
	// The rest is what people do by hand. An object that is refused cannot be created.
	Delete(environment, name string)
	Refuse(environment, name string, refused bool)
	Apply(environment, dir, only string)
	DeleteState(key string) (restore func())
}

// Project is what code and people need to know of a world.
type Project struct {
	GitLab                           *gitlabtest.Server
	Maintainer, Developer, Colleague gitlabtest.User
	Bot, PlanBot                     gitlabtest.User
	Bucket, CloudFolder              string
}

// Job is one run of tofubot, after `tofubot checkout`.
type Job struct {
	Pipeline             gitlabtest.Pipeline
	Command, Environment string
	Variables            map[string]string
	Fault                Fault
}

// Exit is how a job ended.
type Exit struct {
	URL, Log string
	Code     int
	// Hit is set if the job met its fault.
	Hit bool
	// Repairs import what the job made and its state lacks.
	Repairs []func()
}

// Seam is a kind of call from a job to the world.
type Seam string

// The seams. Only the world in memory has those from Anything on.
const (
	Posting     Seam = "post to GitLab"
	LedgerWrite Seam = "write of the ledger"
	Anything    Seam = "call"
	Planning    Seam = "plan"
	CloudWrite  Seam = "change in the cloud"
	StateWrite  Seam = "write of a state"
	Locking     Seam = "lock or unlock"
)

// Harm is what happens at a seam.
type Harm string

// The harms. Only the world in memory has those from Outage on.
const (
	Refusal      Harm = "is refused"
	Kill         Harm = "is killed"
	LostAnswer   Harm = "loses its answer"
	Outage       Harm = "begins an outage"
	Cancellation Harm = "is cancelled"
	Overlap      Harm = "is overtaken"
)

// Fault is a harm at a job's nth call of a kind. The zero value is none.
type Fault struct {
	Seam Seam
	Nth  int
	Harm Harm
	// Meanwhile is what happens in an Overlap.
	Meanwhile func()
}

func (f Fault) String() string { return fmt.Sprintf("%s at %s %d", f.Harm, f.Seam, f.Nth) }
