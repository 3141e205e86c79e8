package setup

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/install"
)

// Jobs is what the pipelines of comments and schedules are made from.
type Jobs struct {
	Commit string // the jobs branch's, if there is one
	File   string // its CI file
	// Wanted is the CI file that it should have.
	Wanted string
	// Included is set once the default branch has tofubot's file, and includes it.
	Included bool
	// Merged is the CI file that GitLab makes for the bot there, and Errors is what it finds wrong with it.
	Merged string
	Errors []string
}

// CIPath is where a branch has its CI file. It is "" where that is kept elsewhere.
func (p Project) CIPath() string {
	if strings.Contains(p.CIFile, "@") || strings.Contains(p.CIFile, "://") {
		return ""
	}
	return cmp.Or(strings.TrimPrefix(p.CIFile, "/"), install.RootFile)
}

// JobsPath is where the jobs branch has its CI file.
func (p Project) JobsPath() string { return cmp.Or(p.CIPath(), install.RootFile) }

// JobsContent is the CI file that GitLab will use on the jobs branch.
func (p Project) JobsContent() string {
	file, project, _ := strings.Cut(p.CIFile, "@")
	project, ref, _ := strings.Cut(project, ":")
	switch {
	case p.CIPath() != "":
		return p.Jobs.Wanted
	case strings.Contains(p.CIFile, "://"):
		return fmt.Sprintf("include: [{remote: %q}]", p.CIFile)
	}
	return fmt.Sprintf("include: [{project: %q, file: %q, ref: %q}]", project, file, cmp.Or(ref, "HEAD"))
}

// Subject is that of the ID tokens of comments' and schedules' jobs.
func (p Project) Subject() string {
	return "project_path:" + p.Path + ":ref_type:branch:ref:" + config.JobsBranch
}

type (
	// WriteJobsBranch creates the branch, or gives it a commit with this file alone. It leaves it protected.
	WriteJobsBranch struct{ Parent, Path, Content string }
	// ProtectJobsBranch lets no one push there. Maintainers may merge, which is what running a pipeline takes.
	ProtectJobsBranch struct{}
	// ProtectJobsTag keeps a tag from standing in for the branch.
	ProtectJobsTag struct{}
)

func (c WriteJobsBranch) String() string {
	if c.Parent == "" {
		return "Create the protected branch " + config.JobsBranch + ", where comments and schedules run none of your other jobs"
	}
	return fmt.Sprintf("Replace the files of the branch %s with its own %s, in a commit after %.8s", config.JobsBranch, c.Path, c.Parent)
}

func (ProtectJobsBranch) String() string {
	return "Let no one push to the branch " + config.JobsBranch + ", and only Maintainers merge"
}

func (ProtectJobsTag) String() string { return "Let no one create a tag named " + config.JobsBranch }

func (p Project) planJobsBranch(bot Identity) (changes []Change) {
	if !install.Same(p.Jobs.File, p.Jobs.Wanted) {
		changes = append(changes, WriteJobsBranch{p.Jobs.Commit, p.JobsPath(), p.Jobs.Wanted})
	} else if p.jobsRuleFault(bot) != "" {
		changes = append(changes, ProtectJobsBranch{})
	}
	if !slices.Contains(p.ProtectedTags, config.JobsBranch) {
		changes = append(changes, ProtectJobsTag{})
	}
	return changes
}

// jobsRuleFault judges the rule of the branch's own name, which is the one that setup makes.
func (p Project) jobsRuleFault(bot Identity) string {
	own := where(p.Protections, func(rule Protection) bool { return rule.Name == config.JobsBranch })
	switch {
	case len(own) == 0:
		return "has no protection of its own"
	case own[0].allows(developer):
		return "lets Developers push or merge, and so run code with write credentials"
	case own[0].Push || own[0].ForcePush:
		return "can be pushed to, which is a way to the write credentials with no review"
	case !own[0].runsPipelines(bot):
		return "does not let " + bot.Username + " merge, so comments and schedules cannot start pipelines there"
	}
	return ""
}

const jobsBranchCheck = "Jobs branch"

// CheckJobsBranch judges its protection, its content, and the jobs that it gives.
func (p Project) CheckJobsBranch(bot Identity) []Check {
	const name, branch = jobsBranchCheck, config.JobsBranch
	if p.Jobs.Commit == "" {
		return []Check{Fail(name, "there is no "+branch, runSetup)}
	}
	found := p.checkWildcards()
	if fault := p.jobsRuleFault(bot); fault != "" {
		found = append(found, Fail(name, branch+" "+fault, runSetup))
	}
	if !slices.Contains(p.ProtectedTags, branch) {
		found = append(found, Fail(name, "a tag can take the name "+branch, runSetup))
	}
	if !install.Same(p.Jobs.File, p.Jobs.Wanted) {
		found = append(found, Fail(name, "its "+p.JobsPath()+" is not what setup would write now", "Unless you have changed a stage, see who changed it. "+runSetup))
	}
	if obstacle := p.checkJobs(); obstacle.Status != Passed {
		found = append(found, obstacle)
	}
	return orPass(found, name, branch+" is protected, and runs only tofubot's jobs")
}

// checkWildcards finds the wider rules that undo the branch's own, since the most lenient one counts.
func (p Project) checkWildcards() (found []Check) {
	for _, rule := range p.protections(config.JobsBranch) {
		if rule.Name != config.JobsBranch && rule.allows(developer) {
			found = append(found, Fail(jobsBranchCheck, "the rule "+rule.Name+" lets Developers push or merge to "+config.JobsBranch,
				"Narrow that rule, or allow only Maintainers, "+inProtection+"."))
		}
	}
	return found
}

var ownJob = regexp.MustCompile(`^tofubot\b`)

func foreign(jobs []string) []string {
	return where(jobs, func(job string) bool { return !ownJob.MatchString(job) })
}

// checkJobs passes once a comment can start a pipeline that is valid, and has none of the team's jobs.
func (p Project) checkJobs() Check {
	const name = "Comments and schedules"
	jobs, _ := install.JobNames(p.Jobs.Merged) // GitLab wrote it
	elsewhere := "Your CI file, " + p.CIFile + ", serves every branch. Keep your jobs in a file of their own there, like this, and run tofubot setup again:\n\n" + install.Elsewhere
	switch {
	case !p.Jobs.Included:
		return Warn(name, "they wait until "+p.DefaultBranch+" includes "+install.OwnFile, "Merge that, and run tofubot setup again.")
	case p.CIPath() == "" && p.Jobs.Commit == "":
		return Warn(name, "they wait until your CI file can be tried on "+config.JobsBranch, elsewhere)
	case len(foreign(jobs)) > 0 && p.CIPath() == "":
		return Fail(name, "each comment could run your jobs: "+strings.Join(foreign(jobs), ", "), elsewhere)
	case len(foreign(jobs)) > 0:
		return Fail(name, "each comment could run your jobs: "+strings.Join(foreign(jobs), ", "), "Move them out of "+install.OwnFile+", merge that, and run tofubot setup again.")
	case len(p.Jobs.Errors) > 0:
		return Fail(name, "the bot's pipelines would be invalid: "+strings.Join(p.Jobs.Errors, "; "),
			install.OwnFile+" must work with no other file of yours, so an override that names your jobs belongs in your own CI file. And the bot can read no other private project. Correct it, merge that, and run tofubot setup again.")
	case !strings.Contains(p.Jobs.Merged, config.JobsBranch) && p.CIPath() == "":
		return Fail(name, "your CI file has no job for "+config.JobsBranch, elsewhere)
	case !strings.Contains(p.Jobs.Merged, config.JobsBranch):
		return Warn(name, "they wait until "+p.DefaultBranch+" has jobs for "+config.JobsBranch, "Merge this release's CI files, and run tofubot setup again.")
	}
	return Pass(name, "they run only tofubot's jobs")
}
