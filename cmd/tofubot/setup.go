package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"gitlab.com/tofubot/tofubot/bot"
)

func initCommand() *cobra.Command {
	var o bot.InitOptions
	c := &cobra.Command{
		Use:   "init",
		Short: "Write the settings and the CI files, or upgrade them",
		Long: `Init finds the stacks and their environments, and writes .tofubot.yml if there is none. It writes
tofubot's CI files under .gitlab, and includes them in .gitlab-ci.yml. It says what it decided.

It needs no token and no network, and a second run changes nothing.`,
		Example: "  tofubot init\n  tofubot init --ci-file ci/main.yml",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			o.Stdout, o.Stderr = c.OutOrStdout(), c.ErrOrStderr()
			return bot.Init(c.Context(), o)
		},
	}
	c.Flags().StringVar(&o.CIFile, "ci-file", "", "the project's CI `file`, from the repository's root (default .gitlab-ci.yml)")
	componentFlag(c, &o.Component)
	return c
}

func componentFlag(c *cobra.Command, component *string) {
	c.Flags().StringVar(component, "component", "", "use the component and the image that your GitLab publishes, as `path@tag`")
}

func setupCommand() *cobra.Command {
	var o bot.SetupOptions
	c := &cobra.Command{
		Use:   "setup",
		Short: "Configure a GitLab project for tofubot",
		Long: `Setup uploads tofubot to the project's package registry, and writes its checksum in the CI file.
It adds the token variables and the branch tofubot-jobs, and forbids forks' pipelines.

Once the CI files are on the default branch, run it again. It then adds the drift schedule and the
webhook that turns comments into pipelines, and forbids pipeline variables. It always shows its
changes and asks first.

It needs TOFUBOT_TOKEN (a Maintainer's) and TOFUBOT_PLAN_TOKEN (another user's, a Reporter),
both with the scope api. Run it again with the new values after rotating them.`,
		Example: `  tofubot setup --dry-run
  tofubot setup --cron "0 6 * * 1-5" --timezone Europe/Berlin
  tofubot setup --yes --server https://gitlab.example.com --project platform/infrastructure`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			o.Program, _ = os.Executable() // Setup looks on the path without it
			o.Stdin, o.Stdout, o.Stderr = c.InOrStdin(), c.OutOrStdout(), c.ErrOrStderr()
			return bot.Setup(c.Context(), o)
		},
	}
	projectFlags(c, &o.Server, &o.Project)
	c.Flags().BoolVar(&o.DryRun, "dry-run", false, "show the changes, and make none")
	c.Flags().BoolVarP(&o.Yes, "yes", "y", false, "make the changes without asking")
	componentFlag(c, &o.Component)
	c.Flags().StringVar(&o.Cron, "cron", "", "when to check for drift, as a cron `line` (default: unchanged, or \"10 3 * * *\")")
	c.Flags().StringVar(&o.Timezone, "timezone", "", "the drift schedule's time `zone` (default: unchanged, or UTC)")
	c.Flags().BoolVar(&o.NoDrift, "no-drift", false, "add no drift schedule")
	c.Flags().BoolVar(&o.Poll, "poll", false, "look for commands every ten minutes, in place of a webhook")
	c.MarkFlagsMutuallyExclusive("no-drift", "cron")
	c.MarkFlagsMutuallyExclusive("no-drift", "timezone")
	return c
}

func doctorCommand() *cobra.Command {
	var o bot.DoctorOptions
	c := &cobra.Command{
		Use:   "doctor",
		Short: "Check the tool, the project's settings, the state bucket and the cloud",
		Long: `Doctor checks all that a plan or an apply depends on, and gives a fix for each failure.
It exits with 1 if a check fails.

It reads GitLab's settings with TOFUBOT_TOKEN, which may be any Maintainer's, and reaches S3 and
OpenStack with your AWS_* and OS_* variables. To test locking it writes one small object to the
bucket, and removes it.`,
		Example: `  tofubot doctor
  tofubot doctor --live
  TOFUBOT_ENVIRONMENT=production tofubot doctor`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			o.Stdout, o.Stderr = c.OutOrStdout(), c.ErrOrStderr()
			return bot.Doctor(c.Context(), o)
		},
	}
	projectFlags(c, &o.Server, &o.Project)
	c.Flags().BoolVar(&o.Live, "live", false, "comment on a closed test issue, and check the pipeline that starts")
	c.Flags().DurationVar(&o.Wait, "wait", 30*time.Second, "how long --live waits for the pipeline")
	return c
}

func projectFlags(c *cobra.Command, server, project *string) {
	c.Flags().StringVar(server, "server", "", "GitLab's `URL` (default: CI_SERVER_URL, or the remote origin's)")
	c.Flags().StringVar(project, "project", "", "the project's `path` or id (default: CI_PROJECT_PATH, or the remote origin's)")
}
