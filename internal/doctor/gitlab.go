package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/setup"
)

const retry = "Check the server's address and the token, and try again."

func (d *doctor) checkGitLab(ctx context.Context, o CheckOptions, file *config.File) {
	if err := d.readProject(ctx, o); err != nil {
		d.add(failure("GitLab", err, retry))
		return
	}
	p, environments := d.project, deployments(d.environments(file), d.project)
	d.add(p.CheckVersion())

	// The tokens that count are those that jobs get, so any Maintainer's will do for looking.
	stored, _ := p.Variable(setup.TokenVariable, d.Env.Environment, true)
	bot, botWorks := d.checkToken(ctx, setup.TokenVariable, cmp.Or(stored.Text(), d.Env.Token))
	stored, _ = p.Variable(setup.PlanTokenVariable, setup.PlanScope(d.Env.Environment), false)
	planBot, planBotWorks := d.checkToken(ctx, setup.PlanTokenVariable, cmp.Or(stored.Text(), d.Env.PlanToken))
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
	if botWorks {
		d.add(p.CheckBranches(environments, bot)...)
		d.add(p.CheckComments(bot)...)
	}
	d.add(p.CheckDrift())
	if o.Live {
		d.add(d.tryComment(ctx, cmp.Or(o.Wait, 30*time.Second)))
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
	d.project, err = d.gitlab.Settings(ctx)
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

func (d *doctor) checkToken(ctx context.Context, variable, token string) (identity setup.Identity, works bool) {
	if token == "" {
		d.add(setup.Warn(variable, "not checked, since the project does not show it", "Export it, and run doctor again."))
		return identity, false
	}
	_, identity, err := d.identify(ctx, variable, token)
	if err != nil {
		d.add(failure(variable, err, retry))
		return identity, false
	}
	d.add(setup.CheckToken(identity, d.gitlab.Now()))
	return identity, true
}

// tryComment posts a comment and waits for its pipeline.
func (d *doctor) tryComment(ctx context.Context, wait time.Duration) setup.Check {
	const name = "Live comment"
	if !d.project.HasCommentHook() {
		return setup.Fail(name, "not posted, since no webhook would hear it", "Run tofubot setup, or leave out --live.")
	}
	before, err := d.gitlab.LastTriggered(ctx, d.project.DefaultBranch)
	if err != nil {
		return failure(name, err, retry)
	}
	issue, err := d.postTestComment(ctx)
	if err != nil {
		return failure(name, err, "See that the project has issues turned on.")
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(min(time.Second, wait/10)) {
		switch newest, err := d.gitlab.LastTriggered(ctx, d.project.DefaultBranch); {
		case err != nil:
			return failure(name, err, retry)
		case newest.ID > before.ID:
			return setup.Pass(name, fmt.Sprintf("a comment on #%d started %s", issue.IID, newest.URL))
		case time.Now().After(deadline):
			return setup.NoPipeline(name, fmt.Sprintf("a comment on #%d started no pipeline within %s", issue.IID, wait))
		}
	}
}

// postTestComment uses one closed issue for every run, so that nobody's merge request is disturbed.
func (d *doctor) postTestComment(ctx context.Context) (issue gitlab.Issue, err error) {
	const title = "tofubot doctor: webhook test"
	self, err := d.gitlab.Self(ctx)
	if err != nil {
		return issue, err
	}
	issues, err := d.gitlab.Issues(ctx, "", self.ID)
	if i := slices.IndexFunc(issues, func(i gitlab.Issue) bool { return i.Title == title }); i >= 0 {
		issue = issues[i]
	} else if err == nil {
		issue, err = d.gitlab.CreateIssue(ctx, gitlab.NewIssue{Title: title, Description: "`tofubot doctor --live` comments here.", Confidential: true})
	}
	if err == nil && issue.Open {
		err = d.gitlab.UpdateIssue(ctx, issue.IID, gitlab.IssueUpdate{Open: new(false)})
	}
	if err == nil {
		_, err = d.gitlab.Post(ctx, gitlab.Thread{Issue: true, IID: issue.IID}, "", "This comment should start a pipeline.")
	}
	return issue, err
}
