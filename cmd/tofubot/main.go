// Tofubot plans GitLab merge requests with OpenTofu or Terraform, applies them, and reports drift.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"gitlab.com/tofubot/tofubot/bot"
)

// version is set by the release build.
var version string

func main() {
	// A crash would exit with 2, which is drift's code. It aborts instead, with no dump of the job's secrets.
	debug.SetTraceback("crash")
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) // a limit can always be lowered
	// The handler stays to the end: a second signal must not kill us while the tool saves its state.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Nor must a log pipe that the runner has closed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// It is never touched, so it takes no memory. It spares a small job a dozen garbage collections.
	ballast := make([]byte, 16<<20)
	code := exitCode(rootCommand().ExecuteContext(ctx))
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

// toolExit is the tool's own exit code, which exec passes on.
type toolExit int

func (e toolExit) Error() string { return fmt.Sprint("exit status ", int(e)) }

func exitCode(err error) int {
	if code, ok := errors.AsType[toolExit](err); ok || err == nil {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "tofubot:", err)
	if errors.Is(err, bot.ErrDrift) {
		return 2
	} else if errors.Is(err, bot.ErrPaused) {
		return 3
	}
	return 1
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tofubot",
		Short: "A GitLab merge-request bot for OpenTofu and Terraform that runs as CI jobs",
		Example: `  tofubot init              # write the settings and the CI files
  tofubot setup --dry-run   # see what the project needs
  tofubot stacks            # list the stacks, and those your changes affect
  tofubot plan              # print the comment that your changes would get`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error { return fmt.Errorf("%w; see %s --help", err, c.CommandPath()) })
	root.AddGroup(&cobra.Group{ID: "jobs", Title: "CI jobs:"}, &cobra.Group{ID: "terminal", Title: "At a terminal:"})
	for group, commands := range map[string][]*cobra.Command{
		"jobs":     {checkoutCommand(), planCommand(), applyCommand(), commandCommand(), driftCommand()},
		"terminal": {renderCommand(), stacksCommand(), execCommand(), initCommand(), setupCommand(), doctorCommand(), schemaCommand()},
	} {
		for _, c := range commands {
			c.GroupID = group
			root.AddCommand(c)
		}
	}
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
