// Package tofu runs OpenTofu or Terraform on a stack. What it returns is not masked.
package tofu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/hashicorp/go-version"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// Tool is the program that plans and applies. It may be a wrapper script.
type Tool struct {
	Path     string // absolute
	Version  string
	OpenTofu bool
}

const lowestOpenTofu, lowestTerraform = "1.6", "1.5"

var (
	found       = map[string]*Tool{}
	finding     sync.Mutex
	versionLine = regexp.MustCompile(`(?m)^(OpenTofu|Terraform) v(\d+\.\d+\.\d+)`)
)

// Find returns the named program, or else tofu, or else terraform. It starts each program once.
func Find(ctx context.Context, binary string) (*Tool, error) {
	path, err := locate(binary)
	if err != nil {
		return nil, err
	}
	finding.Lock()
	defer finding.Unlock()
	if found[path] == nil {
		if found[path], err = probe(ctx, path); err != nil {
			return nil, err
		}
	}
	return found[path], nil
}

func locate(binary string) (string, error) {
	names := []string{"tofu", "terraform"}
	if binary != "" {
		names = []string{binary}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	if binary != "" {
		return "", fmt.Errorf("TOFUBOT_BINARY is %q, which is not a program that can be run; give the name or path of tofu or terraform", binary)
	}
	return "", errors.New("neither tofu nor terraform is on the PATH; install OpenTofu, or set TOFUBOT_BINARY")
}

// probe reads the plain answer, because the JSON one does not say which of the two programs this is.
// Its errors quote no output: a wrapper may print the credentials that it loads.
func probe(ctx context.Context, path string) (*Tool, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "version")
	cmd.Env = config.ChildEnviron("CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=", "TF_CLI_ARGS_version=", "TF_LOG_PATH=", "TF_DATA_DIR="+os.DevNull+"-none")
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
