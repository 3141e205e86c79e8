package bot

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/setup"
	"gitlab.com/tofubot/tofubot/templates"
)

// SetupOptions are the options of Setup.
type SetupOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Server and Project default to CI_SERVER_URL and CI_PROJECT_PATH, else to the remote origin's.
	Server, Project string
	// Component is tofubot's own project on that server and a tag, as in tools/tofubot@v1.0.0.
	Component string
	// Cron and Timezone say when drift is checked. Default: as the schedule has it, else 03:10 UTC.
	Cron, Timezone string
	// NoDrift adds no drift schedule. Poll looks for commands on a schedule, in place of a webhook.
	NoDrift, Poll bool
	// DryRun only shows the changes. Yes makes them without asking.
	DryRun, Yes bool
}

// Setup gives a GitLab project the settings that the bot needs, and prints what is left to do by hand.
// It acts as the user of TOFUBOT_TOKEN, who then owns the trigger and the schedules.
func Setup(ctx context.Context, o SetupOptions) error {
	component, version, _ := strings.Cut(cmp.Or(o.Component, "tools/tofubot@v1.0.0"), "@")
	if !strings.Contains(component, "/") || version == "" {
		return fmt.Errorf("--component is %q; give a project's path and a tag, as in tools/tofubot@v1.0.0", o.Component)
	}
	return runJob(ctx, o.Dir, o.Stdout, o.Stderr, func(_ context.Context, j *job) error {
		ctx := j.stop // any step can be interrupted, since the next run makes the rest
		file, err := config.Load(j.repo.Root)
		if err != nil {
			return err
		}
		wish := setup.Wish{Cron: o.Cron, Timezone: o.Timezone, NoDrift: o.NoDrift, Poll: o.Poll, RescuePassphrase: rand.Text()}
		if wish.Bot, wish.PlanBot, err = j.setupSignIn(ctx, o.Server, o.Project); err != nil {
			return err
		}
		project, err := j.gitlab.Settings(ctx)
		if err != nil {
			return err
		}
		if project.DefaultBranch == "" {
			return fmt.Errorf("%s has no branch yet; push the repository first", project.Path)
		}
		included := j.setupEnvironments(file)
		wish.Environments = setupDeployments(included, project)

		changes, left := project.Plan(wish)
		if err := j.setupChanges(ctx, o, project, changes); err != nil {
			return err
		}
		if err := j.setupAdvice(templates.Pipeline{Project: component, Version: version, Environments: included}, wish); err != nil {
			return err
		}
		if len(left) > 0 {
			j.setupSay("\nSetup cannot mend this:\n")
		}
		report := doctorReport{job: j}
		report.add(left...)
		return report.verdict()
	})
}

// setupSignIn refuses tokens that would not work, or not be safe, once they are stored.
func (j *job) setupSignIn(ctx context.Context, server, project string) (bot, planBot setup.Identity, err error) {
	if j.env.Token == "" || j.env.PlanToken == "" {
		return bot, planBot, errors.New("export TOFUBOT_TOKEN (a Maintainer's) and TOFUBOT_PLAN_TOKEN (another user's, a Reporter), " +
			"both with the scope api; create them under Settings > Access tokens")
	}
	if err = j.setupLocate(ctx, server, project); err != nil {
		return bot, planBot, err
	}
	j.setupSay("Project %s on %s\n", j.env.Project(), j.env.GitLabURL())
	if j.gitlab, bot, err = j.setupIdentify(ctx, setup.TokenVariable, j.env.Token); err == nil {
		j.planBot, planBot, err = j.setupIdentify(ctx, setup.PlanTokenVariable, j.env.PlanToken)
	}
	if err != nil {
		return bot, planBot, err
	}
	report := doctorReport{job: j}
	report.add(setup.CheckToken(bot, j.now()), setup.CheckToken(planBot, j.now()))
	report.add(setup.CheckApart(bot, planBot)...)
	if report.failed > 0 {
		err = errors.New("these tokens will not do, so nothing was changed")
	}
	return bot, planBot, err
}

func (j *job) setupChanges(ctx context.Context, o SetupOptions, project setup.Project, changes []setup.Change) error {
	if len(changes) == 0 {
		j.setupSay("\nNothing to change.")
		return nil
	}
	j.setupSay("\nChanges:")
	for i, change := range changes {
		j.setupSay("  %d. %s.", i+1, change)
	}
	if o.DryRun {
		j.setupSay("\nThis is a dry run: nothing was changed.")
		return nil
	}
	if !o.Yes {
		fmt.Fprint(j.stdout, "\nMake these changes? [y/N] ")
		if !setupAgreed(ctx, o.Stdin) {
			return errors.New("nothing was changed; answer y, or pass --yes")
		}
	}
	for i, change := range changes {
		if err := j.gitlab.Make(ctx, project, change); err != nil {
			return fmt.Errorf("change %d failed: %w\nThose before it were made; run tofubot setup again for the rest", i+1, err)
		}
	}
	j.setupSay("\nDone.")
	return nil
}

// setupAgreed waits for an answer, or for Ctrl-C.
func setupAgreed(ctx context.Context, stdin io.Reader) bool {
	if stdin == nil {
		return false
	}
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(stdin).ReadString('\n')
		answers <- line
	}()
	select {
	case answer := <-answers:
		return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
	case <-ctx.Done():
		return false
	}
}

func (j *job) setupAdvice(pipeline templates.Pipeline, wish setup.Wish) error {
	j.setupSay("\nAdd these lines to .gitlab-ci.yml:\n")
	if err := pipeline.Write(j.stdout); err != nil {
		return err
	}
	j.setupSay("\nAdd these variables under Settings > CI/CD > Variables:\n")
	if err := setup.WriteVariables(j.stdout, wish.Environments); err != nil {
		return err
	}
	j.setupSay("\n%s\n\nWhen those lines are merged, run: tofubot doctor --live", setup.OnFree)
	return nil
}

func (j *job) setupSay(format string, args ...any) {
	fmt.Fprintln(j.stdout, j.secrets.Hide(fmt.Sprintf(format, args...)))
}
