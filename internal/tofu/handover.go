package tofu

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack/terragrunt"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// standIn is the tool that Terragrunt runs. It hands the call over and waits, so the real tool is our own
// child: its signals, its output and its unsaved state are handled as for any stack.
const standIn = `#!/bin/sh
case $1 in
-version | --version) echo %[1]s; exit ;;
init | output | %[2]s) ;;
*) exec %[3]s "$@" ;;
esac
call=%[4]s/$$
mkfifo "$call" && printf '%%s\0' "$(pwd -P)" "$@" >"$call.args" || exit
cat /proc/$$/environ >"$call.env" 2>/dev/null || env -0 >"$call.env" || exit
echo $$ >%[4]s/calls
read -r code <"$call" || exit
cat "$call.out"
cat "$call.err" >&2
rm -f "$call" "$call".*
exit "$code"
`

// call is one that Terragrunt makes to the tool.
type call struct {
	dir     string
	args    []string
	environ map[string]string
}

// answer is what Terragrunt gets for it.
type answer struct {
	stdout []byte
	stderr string
	code   int
}

// throughTerragrunt has Terragrunt run a command on the unit. serve gets each call of that subcommand, of
// init and of output, one at a time.
func (s *Session) throughTerragrunt(ctx context.Context, subcommand string, args []string, environ map[string]string, serve func(call) answer) error {
	dir, err := os.MkdirTemp(s.private, "calls-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	tool := filepath.Join(dir, filepath.Base(s.tool.Path))
	script := fmt.Sprintf(standIn, text.ShellWords(strings.Replace(s.tool.String(), " ", " v", 1)), text.ShellWords(subcommand), text.ShellWords(s.tool.Path), text.ShellWords(dir))
	if err := errors.Join(terragrunt.WriteScript(tool, script), syscall.Mkfifo(filepath.Join(dir, "calls"), 0o600)); err != nil {
		return err
	}
	calls, err := os.OpenFile(filepath.Join(dir, "calls"), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer calls.Close()

	own := []string{"TG_DOWNLOAD_DIR=" + s.downloadFolder(), "TF_DATA_DIR=" + dataFolder, "CHECKPOINT_DISABLE=1"}
	cmd := terragrunt.Command(ctx, filepath.Join(s.tree.dir, s.stack.Dir), tool, append(config.Environ(environ), own...), append([]string{"run", "--"}, args...)...)
	cmd.Stdout, cmd.Stderr = &s.printed, &s.printed
	endWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Wait()
		_, _ = calls.WriteString("\n") // it has room
	}()
	for lines := bufio.NewScanner(calls); lines.Scan() && lines.Text() != ""; {
		name := filepath.Join(dir, filepath.Base(lines.Text()))
		// While this is open the stand-in waits, and it ends if we do.
		reply, err := os.OpenFile(name, os.O_RDWR, 0)
		if err != nil {
			_ = cmd.Cancel()
			break
		}
		defer reply.Close()
		data, _ := os.ReadFile(name + ".args") // it was written before the call was made
		words := strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
		a := serve(call{dir: words[0], args: words[1:], environ: readEnviron(name + ".env")})
		if errors.Join(os.WriteFile(name+".out", a.stdout, 0o600), os.WriteFile(name+".err", []byte(a.stderr), 0o600)) != nil {
			a.code = 1
		}
		_, _ = fmt.Fprintln(reply, a.code)
	}
	if err := <-ended; !errors.Is(err, exec.ErrWaitDelay) { // which is for a process that a hook left behind
		return err
	}
	return nil
}

func (s *Session) downloadFolder() string { return filepath.Join(s.workFolder(s.tree), "terragrunt") }
