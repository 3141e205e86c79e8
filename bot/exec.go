package bot

import (
	"context"
	"errors"
	"io"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// ExecOptions are the options of Exec.
type ExecOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir string
	// Stderr takes tofubot's own messages. The tool uses the process's standard streams.
	Stderr io.Writer
	// Stack may be empty if the repository has only one.
	Stack string
	Args  []string
}

// Exec runs the tool on a stack of the working tree, with the backend and variables that the bot uses,
// and returns its exit code. Nothing is masked, and the ledger does not learn of it.
func Exec(ctx context.Context, o ExecOptions) (exitCode int, err error) {
	err = run(ctx, o.Dir, nil, o.Stderr, noToken, func(ctx context.Context, b *bot) error {
		tree, err := b.trees.Here(ctx, "", "", nil)
		if err != nil {
			return err
		}
		chosen := stack.Names(tree.Stacks.Stacks)
		if o.Stack != "" {
			if chosen, err = selectStacks(tree, o.Stack); err != nil {
				return err
			}
		}
		if len(chosen) != 1 {
			return errors.New("name one stack with -d; the stacks are: " + strings.Join(chosen, ", "))
		}
		tool, err := planner.New(ctx, b.plannerOptions(tree, planner.Options{Root: b.world.Root}))
		if err != nil {
			return err
		}
		exitCode, err = tool.Exec(b.Stop, tree.Stacks.Get(chosen[0]), o.Args)
		return errors.Join(err, tool.Close())
	})
	return exitCode, err
}
