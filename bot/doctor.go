package bot

import (
	"context"
	"io"
	"os/exec"
	"time"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/doctor"
)

// DoctorOptions are the options of Doctor.
type DoctorOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
	// Server and Project default to CI_SERVER_URL and CI_PROJECT_PATH, else to the remote origin's.
	Server, Project string
	// Live posts a comment, and waits for it to start a pipeline: for Wait, by default 30 seconds.
	Live bool
	Wait time.Duration
}

// Doctor checks the chain from the tool to the cloud, and prints a fix for each failure. It goes on
// after one where it can. GitLab is checked for all environments, the rest for TOFUBOT_ENVIRONMENT.
func Doctor(ctx context.Context, o DoctorOptions) error {
	return atTerminal(ctx, o.Dir, o.Stdout, o.Stderr, func(t *doctor.Terminal) error {
		return doctor.Check(ctx, t, doctor.CheckOptions{Server: o.Server, Project: o.Project, Live: o.Live, Wait: o.Wait})
	})
}

// InitOptions are the options of Init.
type InitOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
	// CIFile is the project's own, from the repository's root. Default: .gitlab-ci.yml.
	CIFile string
	// Component is a published one to include in place of a copy, as in tools/tofubot@v1.0.0.
	Component string
}

// Init writes the settings and the CI files, or upgrades them. It needs no token and no network.
func Init(ctx context.Context, o InitOptions) error {
	return atTerminal(ctx, o.Dir, o.Stdout, o.Stderr, func(t *doctor.Terminal) error {
		return doctor.Init(ctx, t, doctor.InitOptions{CIFile: o.CIFile, Component: o.Component})
	})
}

// SetupOptions are the options of Setup.
type SetupOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Server and Project default to CI_SERVER_URL and CI_PROJECT_PATH, else to the remote origin's.
	Server, Project string
	// Component is as for Init. Its image has tofubot, so nothing is uploaded.
	Component string
	// Program is the tofubot that jobs are to run. Default: the one on the path.
	Program string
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
	if o.Program == "" {
		o.Program, _ = exec.LookPath("tofubot") // it is missed only if it is needed
	}
	return atTerminal(ctx, o.Dir, o.Stdout, o.Stderr, func(t *doctor.Terminal) error {
		return doctor.Setup(ctx, t, doctor.SetupOptions{
			Stdin: o.Stdin, Server: o.Server, Project: o.Project, Component: o.Component, Cron: o.Cron, Timezone: o.Timezone,
			Program: o.Program, NoDrift: o.NoDrift, Poll: o.Poll, DryRun: o.DryRun, Yes: o.Yes,
		})
	})
}

// atTerminal runs a command that makes its own clients. Any step of it can be interrupted.
func atTerminal(ctx context.Context, dir string, stdout, stderr io.Writer, command func(*doctor.Terminal) error) error {
	world, end, err := realWorld(ctx, dir, stdout, stderr)
	if err != nil {
		return err
	}
	defer end()
	disk := world.Files.(*checkout.Disk) // the real world has no other
	return runIn(ctx, world, noToken, func(_ context.Context, b *bot) error {
		return command(&doctor.Terminal{Env: b.Env, Disk: disk, Secrets: b.Secrets, Stdout: b.Stdout, Byline: b.publish.Byline("")})
	})
}
