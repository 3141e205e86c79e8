package bot

import (
	"context"
	"errors"
	"io"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/planner"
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
	err = runJob(ctx, o.Dir, nil, o.Stderr, func(ctx context.Context, j *job) error {
		c, err := j.read(ctx, "", "", nil)
		if err != nil {
			return err
		}
		chosen := pathsOf(c.stacks.Stacks)
		if o.Stack != "" {
			if chosen, err = j.selectStacks(c, o.Stack); err != nil {
				return err
			}
		}
		if len(chosen) != 1 {
			return errors.New("name one stack with -d; the stacks are: " + strings.Join(chosen, ", "))
		}
		return j.withPlanner(ctx, c, planner.Options{}, func(p *planner.Planner) (err error) {
			exitCode, err = p.Exec(j.stop, c.stacks.Get(chosen[0]), o.Args)
			return err
		})
	})
	return exitCode, err
}
