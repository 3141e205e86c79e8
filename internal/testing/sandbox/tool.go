package sandbox

import (
	"bytes"
	"fmt"
	"os/exec"

	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// Tool runs the bare tool in a folder of a Checkout, with the read-write S3 key, and returns its standard output.
func (s *Sandbox) Tool(dir string, args []string, options ...Option) (string, error) {
	cmd := exec.Command(s.tool(), args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = dir, s.newRun(args, options).environ(parseEnviron(s.S3.Environ(false))), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("the bare tool, with %q: %w\n%s%s", args, err, out, &stderr)
	}
	return string(out), err
}

func (s *Sandbox) tool() string {
	path, err := testenv.Tool()
	s.check(err)
	return path
}
