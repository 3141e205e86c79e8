package doctor

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/install"
	"gitlab.com/tofubot/tofubot/internal/setup"
)

// SetupOptions are those of bot.Setup.
type SetupOptions struct {
	Stdin                                               io.Reader
	Server, Project, Component, Cron, Timezone, Program string
	NoDrift, Poll, DryRun, Yes                          bool
}

// Setup gives a project the settings that the bot needs. Any step can be interrupted, since the next run makes the rest.
func Setup(ctx context.Context, t *Terminal, o SetupOptions) error {
	file, err := config.Load(t.Disk.Repo.Root)
	if err != nil {
		return err
	}
	wish := setup.Wish{Cron: o.Cron, Timezone: o.Timezone, NoDrift: o.NoDrift, Poll: o.Poll, RescuePassphrase: rand.Text()}
	if wish.Bot, wish.PlanBot, err = t.signIn(ctx, o.Server, o.Project); err != nil {
		return err
	}
	project, err := t.settings(ctx)
	if err != nil {
		return err
	}
	if project.DefaultBranch == "" {
		return fmt.Errorf("%s has no branch yet; push the repository first", project.Path)
	}
	files, changes, err := t.planInstall(ctx, o, project)
	if err == nil {
		err = readJobs(ctx, t.gitlab, &project, files.OwnFile)
	}
	if err != nil {
		return err
	}
	wish.Environments = deployments(file, files.Environments, project)
	byEnvironment, unread := t.stacksOf(ctx, files.Environments)
	stacks := slices.Concat(byEnvironment...)
	wish.States = keptByProject(stacks)
	settings, left := project.Plan(wish)
	if unread != nil {
		left = append(left, setup.Warn("Stacks", "they cannot be read, so no state in GitLab is protected: "+unread.Error(), "Correct that, and run tofubot setup again."))
	}
	if files.UsesCopy && project.PackagesOff {
		left = append(left, setup.PackagesOff)
	}
	if files.ByHand != "" {
		left = append(left, setup.Fail("CI file", "it does not include "+install.OwnFile, files.ByHand))
	}
	if err := t.changes(ctx, o, project, append(changes, settings...)); err != nil {
		return err
	}
	t.sayNotes(files.Notes)
	if err := t.advice(project, files.Environments, needsBucket(stacks)); err != nil {
		return err
	}
	if len(left) > 0 {
		t.say("\nLeft to do:\n")
	}
	report := checklist{Terminal: t}
	report.add(left...)
	return report.verdict()
}

// planInstall gives the CI files the checksums of the binaries, and uploads those that the registry does not serve.
func (t *Terminal) planInstall(ctx context.Context, o SetupOptions, p setup.Project) (files install.Result, changes []setup.Change, err error) {
	request := install.Request{CIFile: p.CIPath(), Component: o.Component, Environment: t.Env.Environment, Checksums: map[string]string{}}
	if files, err = t.planFiles(ctx, request, ownSettings); err == nil && files.UsesCopy && !p.PackagesOff {
		binaries, err := linuxBinaries(o.Program, runtime.GOOS, runtime.GOARCH)
		for _, b := range binaries {
			served, lookErr := t.gitlab.Files.Checksum(ctx, setup.Package, b.Checksum, setup.BinaryName(b.Arch))
			if request.Checksums[b.Arch], err = b.Checksum, cmp.Or(err, lookErr); served != b.Checksum {
				changes = append(changes, b)
			}
		}
		if err == nil {
			files, err = t.planFiles(ctx, request, ownSettings)
		}
		if err != nil {
			return files, nil, err
		}
	}
	for _, file := range files.Files {
		changes = append(changes, setup.WriteFile(file))
	}
	return files, changes, err
}

func ownSettings(r install.Request) (string, error) { return r.Read(config.FileName), nil }

func (t *Terminal) make(ctx context.Context, p setup.Project, change setup.Change) error {
	switch c := change.(type) {
	case setup.WriteFile:
		return t.writeFile(install.File(c))
	case setup.WriteJobsBranch:
		return t.writeJobsBranch(ctx, p, c)
	case setup.Upload:
		content, err := os.ReadFile(c.Path)
		if err != nil {
			return err
		}
		return t.gitlab.Files.Upload(ctx, setup.Package, c.Checksum, setup.BinaryName(c.Arch), content)
	}
	return t.gitlab.Admin.Make(ctx, p, change)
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
		if err := t.make(ctx, project, change); err != nil {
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

func (t *Terminal) advice(p setup.Project, environments []string, bucket bool) error {
	if err := setup.WriteVariables(t.Stdout, environments, bucket); err != nil {
		return err
	}
	t.say("\nIf your jobs log in with ID tokens, have the cloud trust this subject too, which comments and schedules have:\n  %s\n\n%s", p.Subject(), setup.OnFree)
	if p.Jobs.Included {
		t.say("\nCommit any file that was written. To check it all, run: tofubot doctor --live")
	} else {
		t.say("\nNext, commit the files and open a merge request. Its pipeline posts the plan.")
	}
	return nil
}

func (t *Terminal) say(format string, args ...any) {
	fmt.Fprintln(t.Stdout, t.Secrets.Hide(fmt.Sprintf(format, args...)))
}
