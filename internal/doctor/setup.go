package doctor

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

// SetupOptions are those of bot.Setup.
type SetupOptions struct {
	Stdin                                      io.Reader
	Server, Project, Component, Cron, Timezone string
	NoDrift, Poll, DryRun, Yes                 bool
}

// Setup gives a project the settings that the bot needs. Any step can be interrupted, since the next run makes the rest.
func Setup(ctx context.Context, t *Terminal, o SetupOptions) error {
	component, version, _ := strings.Cut(cmp.Or(o.Component, "tools/tofubot@v1.0.0"), "@")
	if !strings.Contains(component, "/") || version == "" {
		return fmt.Errorf("--component is %q; give a project's path and a tag, as in tools/tofubot@v1.0.0", o.Component)
	}
	file, err := config.Load(t.Disk.Repo.Root)
	if err != nil {
		return err
	}
	wish := setup.Wish{Cron: o.Cron, Timezone: o.Timezone, NoDrift: o.NoDrift, Poll: o.Poll, RescuePassphrase: rand.Text()}
	if wish.Bot, wish.PlanBot, err = t.signIn(ctx, o.Server, o.Project); err != nil {
		return err
	}
	project, err := t.gitlab.Settings(ctx)
	if err != nil {
		return err
	}
	if project.DefaultBranch == "" {
		return fmt.Errorf("%s has no branch yet; push the repository first", project.Path)
	}
	included := t.environments(file)
	wish.Environments = deployments(included, project)

	changes, left := project.Plan(wish)
	if err := t.changes(ctx, o, project, changes); err != nil {
		return err
	}
	if err := t.advice(templates.Pipeline{Project: component, Version: version, Environments: included}, wish); err != nil {
		return err
	}
	if len(left) > 0 {
		t.say("\nSetup cannot mend this:\n")
	}
	report := checklist{Terminal: t}
	report.add(left...)
	return report.verdict()
}

// signIn refuses tokens that would not work, or not be safe, once they are stored.
func (t *Terminal) signIn(ctx context.Context, server, project string) (bot, planBot setup.Identity, err error) {
	if t.Env.Token == "" || t.Env.PlanToken == "" {
		return bot, planBot, errors.New("export TOFUBOT_TOKEN (a Maintainer's) and TOFUBOT_PLAN_TOKEN (another user's, a Reporter), " +
			"both with the scope api; create them under Settings > Access tokens")
	}
	if err = t.locate(ctx, server, project); err != nil {
		return bot, planBot, err
	}
	t.say("Project %s on %s\n", t.Env.Project(), t.Env.GitLabURL())
	if t.gitlab, bot, err = t.identify(ctx, setup.TokenVariable, t.Env.Token); err == nil {
		_, planBot, err = t.identify(ctx, setup.PlanTokenVariable, t.Env.PlanToken)
	}
	if err != nil {
		return bot, planBot, err
	}
	report := checklist{Terminal: t}
	report.add(setup.CheckToken(bot, t.gitlab.Now()), setup.CheckToken(planBot, t.gitlab.Now()))
	report.add(setup.CheckApart(bot, planBot)...)
	if report.failed > 0 {
		err = errors.New("these tokens will not do, so nothing was changed")
	}
	return bot, planBot, err
}

func (t *Terminal) changes(ctx context.Context, o SetupOptions, project setup.Project, changes []setup.Change) error {
	if len(changes) == 0 {
		t.say("\nNothing to change.")
		return nil
	}
	t.say("\nChanges:")
	for i, change := range changes {
		t.say("  %d. %s.", i+1, change)
	}
	if o.DryRun {
		t.say("\nThis is a dry run: nothing was changed.")
		return nil
	}
	if !o.Yes {
		fmt.Fprint(t.Stdout, "\nMake these changes? [y/N] ")
		if !agreed(ctx, o.Stdin) {
			return errors.New("nothing was changed; answer y, or pass --yes")
		}
	}
	for i, change := range changes {
		if err := t.gitlab.Make(ctx, project, change); err != nil {
			return fmt.Errorf("change %d failed: %w\nThose before it were made; run tofubot setup again for the rest", i+1, err)
		}
	}
	t.say("\nDone.")
	return nil
}

// agreed waits for an answer, or for Ctrl-C.
func agreed(ctx context.Context, stdin io.Reader) bool {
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

func (t *Terminal) advice(pipeline templates.Pipeline, wish setup.Wish) error {
	t.say("\nAdd these lines to .gitlab-ci.yml:\n")
	if err := pipeline.Write(t.Stdout); err != nil {
		return err
	}
	t.say("\nAdd these variables under Settings > CI/CD > Variables:\n")
	if err := setup.WriteVariables(t.Stdout, wish.Environments); err != nil {
		return err
	}
	t.say("\n%s\n\nWhen those lines are merged, run: tofubot doctor --live", setup.OnFree)
	return nil
}

func (t *Terminal) say(format string, args ...any) {
	fmt.Fprintln(t.Stdout, t.Secrets.Hide(fmt.Sprintf(format, args...)))
}
