package main

import (
	"github.com/spf13/cobra"

	"gitlab.com/tofubot/tofubot/bot"
)

const baseHelp = "the `revision` to compare the working tree with (default: origin's default branch)"

func checkoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "checkout",
		Short: "Put the tree that this job will plan in place",
		Long: `Checkout is a job's first step, so that before_script builds on the tree that is planned:
the merge of source and target in a merge request's pipeline, the pipeline's own commit in an
apply job, and the branch's tip in the others. A comment's job gets an open merge request's
tree only for an /apply that may run. Submodules and LFS files are fetched.`,
		Example: "  tofubot checkout",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return bot.Checkout(c.Context(), bot.CheckoutOptions{Stdout: c.OutOrStdout(), Stderr: c.ErrOrStderr()})
		},
	}
}

func planCommand() *cobra.Command {
	var o bot.PlanOptions
	c := &cobra.Command{
		Use:   "plan",
		Short: "Plan the stacks that a merge request affects, and write its comment",
		Long: `In a merge request's pipeline, plan merges the head into the target's tip, plans the
affected stacks, and keeps one comment for the environment. It takes no lock.

Outside CI it plans the working tree and prints the comment. It needs no token there.`,
		Example: `  tofubot plan
  tofubot plan -d network -d app
  TOFUBOT_ENVIRONMENT=production tofubot plan --base origin/production`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			o.Stdout, o.Stderr = c.OutOrStdout(), c.ErrOrStderr()
			return bot.Plan(c.Context(), o)
		},
	}
	c.Flags().BoolVar(&o.Publish, "publish", false, "post what the pipeline's parallel jobs planned")
	c.Flags().StringVar(&o.Base, "base", "", "outside CI, "+baseHelp)
	c.Flags().StringArrayVarP(&o.Stacks, "stack", "d", nil, "outside CI, plan this `stack`, affected or not")
	c.Flags().BoolVar(&o.Full, "full", false, "outside CI, leave nothing out of a long plan")
	return c
}

func applyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "apply",
		Short: "Apply what was merged and reviewed",
		Long: `In a push pipeline of the environment's branch, apply plans each stack that differs from
the ledger, and applies that plan if it is the one that was reviewed. Otherwise it posts the
fresh plan and fails. It is safe to run twice.`,
		Example: "  tofubot apply",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return bot.Apply(c.Context(), bot.ApplyOptions{Stdout: c.OutOrStdout(), Stderr: c.ErrOrStderr()})
		},
	}
}

func commandCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "command",
		Short: "Handle /apply, /plan, /release, /force-unlock and /help",
		Long: `In a trigger pipeline, command handles the comment that TRIGGER_PAYLOAD points to.
With no payload it handles the unanswered commands.`,
		Example: "  tofubot command",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return bot.Command(c.Context(), bot.CommandOptions{Stdout: c.OutOrStdout(), Stderr: c.ErrOrStderr()})
		},
	}
}

func driftCommand() *cobra.Command {
	var o bot.DriftOptions
	c := &cobra.Command{
		Use:   "drift",
		Short: "Plan every stack, and keep an issue for each that has drifted",
		Long: `Drift plans every stack of the environment's branch, without locking or writing state.
It exits 0 if all are clean, 2 on drift, and 1 if a check failed.

Outside CI it plans the working tree and prints the report. With TOFUBOT_TOKEN,
CI_SERVER_URL and CI_PROJECT_PATH it keeps the issues too.`,
		Example: `  tofubot drift
  TOFUBOT_ENV_FILE=/etc/tofu.env tofubot drift`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			o.Stdout, o.Stderr = c.OutOrStdout(), c.ErrOrStderr()
			return bot.Drift(c.Context(), o)
		},
	}
	c.Flags().BoolVar(&o.Publish, "publish", false, "report what the pipeline's parallel jobs found")
	return c
}
