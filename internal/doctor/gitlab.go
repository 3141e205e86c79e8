package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/install"
	"gitlab.com/tofubot/tofubot/internal/setup"
)

const retry = "Check the server's address and the token, and try again."

func (d *doctor) checkGitLab(ctx context.Context, o CheckOptions, file *config.File) {
	if err := d.readProject(ctx, o); err != nil {
		d.add(failure("GitLab", err, retry))
		return
	}
	p, environments := d.project, deployments(file, file.EnvironmentsOr(d.Env.Environment), d.project)
	d.add(setup.Pass("GitLab", "project "+p.Path))

	// The tokens that count are those that jobs get, so any Maintainer's will do for looking.
	stored, _ := p.Variable(setup.TokenVariable, d.Env.Environment, true)
	asBot, bot, botWorks := d.checkToken(ctx, setup.TokenVariable, cmp.Or(stored.Text(), d.Env.Token))
	stored, _ = p.Variable(setup.PlanTokenVariable, setup.PlanScope(d.Env.Environment), false)
	_, planBot, planBotWorks := d.checkToken(ctx, setup.PlanTokenVariable, cmp.Or(stored.Text(), d.Env.PlanToken))
	if botWorks && planBotWorks {
		d.add(setup.CheckApart(bot, planBot)...)
	}
	var inJob []string
	for variable, value := range map[string]string{setup.TokenVariable: d.Env.Token, setup.PlanTokenVariable: d.Env.PlanToken} {
		if d.Env.InCI() && value != "" {
			inJob = append(inJob, variable)
		}
	}
	d.add(p.CheckTokenVariables(environments, inJob)...)
	d.add(p.CheckRescuePassphrase(environments)...)
	d.add(p.CheckExposure(environments, d.Secrets.IsName)...)
	d.add(p.CheckForks())
	d.add(p.CheckBranches(environments)...)
	d.add(d.checkBinaries(ctx)...)
	if botWorks {
		if err := readJobs(ctx, asBot, &p, ""); err != nil {
			d.add(failure("Jobs branch", err, retry))
		} else {
			d.add(p.CheckJobsBranch(bot)...)
		}
		d.add(p.CheckComments(bot)...)
	}
	d.add(p.CheckDrift())
	if o.Live {
		d.add(d.tryComment(ctx, environments, cmp.Or(o.Wait, 30*time.Second)))
	}
}

func (d *doctor) readProject(ctx context.Context, o CheckOptions) (err error) {
	if d.Env.Token == "" {
		return fmt.Errorf("%s is not set, so the project's settings were not checked; export a Maintainer's token under that name", setup.TokenVariable)
	}
	if err = d.locate(ctx, o.Server, o.Project); err != nil {
		return err
	}
	if d.gitlab, err = d.client(d.Env.Token, setup.TokenVariable); err != nil {
		return err
	}
	d.project, err = d.settings(ctx)
	d.maskStoredSecrets()
	return err
}

// maskStoredSecrets covers the project's credentials, which doctor uses and a server may quote.
func (d *doctor) maskStoredSecrets() {
	for _, v := range d.project.Variables {
		if v.Text() != "" && d.Secrets.IsName(v.Key) {
			d.Secrets.AddInput("", v.Text(), true)
		}
	}
}

func (d *doctor) checkToken(ctx context.Context, variable, token string) (client *gitlab.Client, identity setup.Identity, works bool) {
	if token == "" {
		d.add(setup.Warn(variable, "not checked, since the project does not show it", "Export it, and run doctor again."))
		return nil, identity, false
	}
	client, identity, err := d.identify(ctx, variable, token)
	if err != nil {
		d.add(failure(variable, err, retry))
		return nil, identity, false
	}
	d.add(setup.CheckToken(identity, d.gitlab.Now()))
	return client, identity, true
}

// checkBinaries is about the default branch's copy of the component, if it has one.
func (d *doctor) checkBinaries(ctx context.Context) []setup.Check {
	component, err := d.gitlab.Files.Read(ctx, d.project.DefaultBranch, install.ComponentFile)
	if err == nil && component == "" {
		return nil
	} else if d.project.PackagesOff {
		return []setup.Check{setup.PackagesOff}
	}
	wanted, served := install.Checksums(component), map[string]string{}
	for arch, checksum := range wanted {
		if err == nil {
			served[arch], err = d.gitlab.Files.Checksum(ctx, setup.Package, checksum, setup.BinaryName(arch))
		}
	}
	if err != nil {
		return []setup.Check{failure("Binary", err, retry)}
	}
	return []setup.Check{setup.CheckBinaries(wanted, served)}
}

// tryComment posts a comment, and judges its pipeline once that has ended or the time is up.
func (d *doctor) tryComment(ctx context.Context, environments []setup.Environment, wait time.Duration) setup.Check {
	const name = "Live comment"
	if !d.project.HasCommentHook() {
		return setup.Fail(name, "not posted, since no webhook would hear it", "Run tofubot setup, or leave out --live.")
	}
	before, err := d.lastTriggered(ctx)
	if err != nil {
		return failure(name, err, retry)
	}
	issue, err := d.postTestComment(ctx)
	if err != nil {
		return failure(name, err, "See that the project has issues turned on.")
	}
	var newest gitlab.Pipeline
	ended := []string{"success", "failed", "canceled", "skipped", "manual"}
	for deadline := time.Now().Add(wait); ; time.Sleep(min(time.Second, wait/10)) {
		if newest, err = d.lastTriggered(ctx); err != nil || newest.ID > before.ID && slices.Contains(ended, newest.Status) || time.Now().After(deadline) {
			break
		}
	}
	if err == nil && newest.ID <= before.ID {
		return setup.NoPipeline(name, fmt.Sprintf("a comment on #%d started no pipeline within %s", issue.IID, wait))
	}
	var jobs map[string]string
	if err == nil {
		jobs, err = d.gitlab.CI.Jobs(ctx, newest.ID)
	}
	if err != nil {
		return failure(name, err, retry)
	}
	return setup.Pipeline{URL: newest.URL, Status: newest.Status, Problem: newest.Problem, Jobs: jobs}.Check(name, environments)
}

func (d *doctor) lastTriggered(ctx context.Context) (gitlab.Pipeline, error) {
	newest, err := d.gitlab.CI.Pipelines(ctx, config.JobsBranch, "trigger", "", 1)
	if err != nil || len(newest) == 0 {
		return gitlab.Pipeline{}, err
	}
	return d.gitlab.CI.Pipeline(ctx, newest[0].ID)
}

// postTestComment uses one closed issue for every run, so that nobody's merge request is disturbed.
func (d *doctor) postTestComment(ctx context.Context) (issue gitlab.Issue, err error) {
	const title = "tofubot doctor: webhook test"
	self, err := d.gitlab.Self(ctx)
	if err != nil {
		return issue, err
	}
	issues, err := d.gitlab.Issues.By(ctx, "", self.ID)
	if i := slices.IndexFunc(issues, func(i gitlab.Issue) bool { return i.Title == title }); i >= 0 {
		issue = issues[i]
	} else if err == nil {
		issue, err = d.gitlab.Issues.Create(ctx, gitlab.NewIssue{Title: title, Description: "`tofubot doctor --live` comments here.", Confidential: true})
	}
	if err == nil && issue.Open {
		err = d.gitlab.Issues.Update(ctx, issue.IID, gitlab.IssueUpdate{Open: new(false)})
	}
	if err == nil {
		_, err = d.gitlab.Comments.Post(ctx, gitlab.Thread{Issue: true, IID: issue.IID}, "", "This comment should start a pipeline.")
	}
	return issue, err
}
