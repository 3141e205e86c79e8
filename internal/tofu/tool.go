// Package tofu runs OpenTofu or Terraform on a stack. What it returns is not masked.
package tofu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/hashicorp/go-version"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Tool is the program that plans and applies. It may be a wrapper script.
type Tool struct {
	Path     string // absolute
	Version  string
	OpenTofu bool
}

const lowestOpenTofu, lowestTerraform = "1.6", "1.5"

var (
	found       sync.Map
	versionLine = regexp.MustCompile(`(?m)^(OpenTofu|Terraform) v(\d+\.\d+\.\d+)`)
)

// HasTenv reports whether tofu and terraform may be tenv's, which start the version that a stack asks for.
func HasTenv() bool {
	_, err := exec.LookPath("tenv")
	return err == nil
}

// Program makes a stack's binary a path, where it is one from the repository's root.
func Program(root, binary string) string {
	if strings.Contains(binary, "/") && !filepath.IsAbs(binary) {
		return filepath.Join(root, binary)
	}
	return binary
}

// Find returns the named program, or else tofu, or else terraform.
func Find(ctx context.Context, binary string) (*Tool, error) {
	path, err := locate(binary, os.Getenv("PATH"))
	if err != nil {
		return nil, err
	}
	return probeOnce(ctx, path, "", "", config.ChildEnviron())
}

// findProgram is Find with the stack's own settings, files and variables.
func (s *Session) findProgram(ctx context.Context) (*Tool, error) {
	path, err := locate(cmp.Or(Program(s.tree.dir, s.stack.Binary), s.runner.env.Binary), s.Getenv("PATH"))
	if err != nil && s.stack.Binary != "" {
		return nil, fmt.Errorf("the stack's binary is %q, which is not a program that can be run; add it to the job's image, or change binary in %s", s.stack.Binary, config.FileName)
	} else if err != nil {
		return nil, err
	}
	pin := s.Getenv(s.stack.Pin.Variable)
	if _, err := version.NewVersion(pin); err != nil && pin != "" { // such as min-required
		pin += " in " + s.stack.Dir
	}
	return probeOnce(ctx, path, pin, s.Dir, config.Environ(s.environ))
}

// probeOnce starts each program once for each version that is asked of it.
func probeOnce(ctx context.Context, path, pin, dir string, environ []string) (*Tool, error) {
	key := [2]string{path, pin}
	once, _ := found.LoadOrStore(key, sync.OnceValues(func() (*Tool, error) { return probe(ctx, path, dir, environ) }))
	tool, err := once.(func() (*Tool, error))() // nothing else is stored
	if err != nil {
		found.Delete(key)
	}
	return tool, err
}

func locate(binary, searchPath string) (string, error) {
	names := []string{"tofu", "terraform"}
	if binary != "" {
		names = []string{binary}
	}
	for _, name := range names {
		candidates := []string{name}
		if !strings.Contains(name, "/") {
			candidates = nil
			for _, dir := range slices.DeleteFunc(filepath.SplitList(searchPath), func(dir string) bool { return !filepath.IsAbs(dir) }) {
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
		for _, candidate := range candidates {
			if path, err := exec.LookPath(candidate); err == nil {
				return filepath.Abs(path)
			}
		}
	}
	if binary != "" {
		return "", fmt.Errorf("TOFUBOT_BINARY is %q, which is not a program that can be run; give the name or path of tofu or terraform", binary)
	}
	return "", errors.New("neither tofu nor terraform is on the PATH; install OpenTofu, or set TOFUBOT_BINARY")
}

// probe reads the plain answer, because the JSON one does not say which of the two programs this is.
// Its errors quote no output: a wrapper may print the credentials that it loads.
func probe(ctx context.Context, path, dir string, environ []string) (*Tool, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute) // tenv may have to fetch it
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "version")
	cmd.Dir, cmd.Env = dir, slices.Concat(environ, []string{"CHECKPOINT_DISABLE=1", "GOGC=400", "TF_CLI_ARGS=", "TF_CLI_ARGS_version=", "TF_LOG_PATH=", "TF_DATA_DIR=" + os.DevNull + "-none"})
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("`%s version` failed (%w); run it to see why", path, err)
	}
	match := versionLine.FindSubmatch(out)
	if match == nil {
		return nil, fmt.Errorf("`%s version` names neither OpenTofu nor Terraform; set TOFUBOT_BINARY to one of them", path)
	}
	tool := &Tool{Path: path, Version: string(match[2]), OpenTofu: string(match[1]) == "OpenTofu"}
	if !tool.since(lowestOpenTofu, lowestTerraform) {
		return nil, fmt.Errorf("%s is %s, and tofubot needs OpenTofu %s or Terraform %s, or later; upgrade it, or set TOFUBOT_BINARY",
			path, tool, lowestOpenTofu, lowestTerraform)
	}
	return tool, nil
}

func (t *Tool) String() string {
	if t.OpenTofu {
		return "OpenTofu " + t.Version
	}
	return "Terraform " + t.Version
}

// is reports whether this is the tool that a version file asks for. What only tenv can resolve, such as latest, passes.
func (t *Tool) is(wanted stack.Tool) bool {
	constraint, err := version.NewConstraint(wanted.Version)
	if strings.Count(wanted.Version, ".") == 1 && err == nil && unicode.IsDigit(rune(wanted.Version[0])) {
		constraint, err = version.NewConstraint("~> " + wanted.Version + ".0")
	}
	return t.OpenTofu != wanted.Terraform && (err != nil || constraint.Check(version.Must(version.NewVersion(t.Version))))
}

func (t *Tool) atLeast(least string) bool {
	have, err := version.NewVersion(t.Version)
	return err == nil && have.GreaterThanOrEqual(version.Must(version.NewVersion(least)))
}

func (t *Tool) since(openTofu, terraform string) bool {
	if t.OpenTofu {
		return t.atLeast(openTofu)
	}
	return t.atLeast(terraform)
}

// takesVariables reports whether a subcommand must get the plan's variables. Before these versions it rejects them.
func (t *Tool) takesVariables(subcommand string) bool {
	switch subcommand {
	case "plan":
		return true
	case "apply": // it compares them with the plan's, and the ephemeral ones are not in there
		return t.since("1.10", "1.10")
	}
	return t.since("1.8", "1.15") // for module sources, and in OpenTofu for backends and encryption
}
