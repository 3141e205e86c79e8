package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"gitlab.com/tofubot/tofubot/bot"
)

func renderCommand() *cobra.Command {
	var o bot.RenderOptions
	c := &cobra.Command{
		Use:   "render FILE",
		Short: "Print the comment for a plan's JSON",
		Example: `  tofu plan -out=plan.bin && tofu show -json plan.bin > plan.json
  tofubot render plan.json
  tofu show -json plan.bin | tofubot render -`,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one file of `tofu show -json PLANFILE`, or - for standard input")
			}
			o.File, o.Stdin, o.Stdout = args[0], c.InOrStdin(), c.OutOrStdout()
			return bot.Render(c.Context(), o)
		},
	}
	c.Flags().BoolVar(&o.Full, "full", false, "leave nothing out of a long plan")
	return c
}

func stacksCommand() *cobra.Command {
	var o bot.StacksOptions
	c := &cobra.Command{
		Use:   "stacks",
		Short: "List the stacks, their order, and why each is affected",
		Example: `  tofubot stacks
  tofubot stacks --base HEAD~1 --json | jq -r '.stacks[] | select(.affected).path'`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			o.Stdout, o.Stderr = c.OutOrStdout(), c.ErrOrStderr()
			return bot.Stacks(c.Context(), o)
		},
	}
	c.Flags().StringVar(&o.Base, "base", "", baseHelp)
	c.Flags().BoolVar(&o.JSON, "json", false, "print JSON, for scripts")
	return c
}

func execCommand() *cobra.Command {
	var o bot.ExecOptions
	c := &cobra.Command{
		Use:   "exec -d STACK -- ARGS...",
		Short: "Run the tool on a stack, with the bot's backend and variables",
		Long: `Exec initialises a stack as the bot does, then runs the tool with your arguments and exits
with its code. Its output is not masked.`,
		Example: `  tofubot exec -d network -- state list
  tofubot exec -d network -- import openstack_networking_network_v2.main 4d1c9e1f`,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the tool's arguments after --, as in: tofubot exec -d STACK -- state list")
			}
			o.Args, o.Stderr = args, c.ErrOrStderr()
			code, err := bot.Exec(c.Context(), o)
			return cmp.Or[error](err, toolExit(code))
		},
	}
	c.Flags().SetInterspersed(false)
	c.Flags().StringVarP(&o.Stack, "stack", "d", "", "the `stack`, by its path from the repository's root")
	return c
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of .tofubot.yml, for editors",
		Example: "  tofubot schema > tofubot.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			schema, err := bot.Schema()
			if err == nil {
				_, err = fmt.Fprintf(c.OutOrStdout(), "%s\n", schema)
			}
			return err
		},
	}
}
