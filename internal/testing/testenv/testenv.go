// Package testenv gives tests and the demo the real tool, in a clean environment that needs no network.
package testenv

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const install = "run scripts/tools.sh, as `make test` does"

// Root is the module's folder, found from the one that the process started in.
func Root() (string, error) {
	for dir := startDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("no go.mod above " + startDir + ": run this inside tofubot's checkout")
		}
	}
}

// Read at start-up, since tests change folder and replace the process's environment.
var (
	startDir, _ = os.Getwd()
	startPath   = os.Getenv("PATH")
	toolName    = cmp.Or(os.Getenv("TOFUBOT_TEST_TOOL"), "tofu")
)

// Tool is the path of tofu, or of the program that TOFUBOT_TEST_TOOL names, such as terraform.
func Tool() (string, error) { return Program(toolName) }

// Program is the path of one that scripts/tools.sh installs.
func Program(name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	if filepath.IsAbs(name) {
		return exec.LookPath(name)
	}
	for _, dir := range append(filepath.SplitList(startPath), filepath.Join(root, ".tools", "bin")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is neither on the PATH nor in .tools/bin: %s", name, install)
}

// Mirror is the folder that holds the providers random, local, null and external.
func Mirror() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	mirror := filepath.Join(root, ".tools", "mirror")
	if _, err := os.Stat(mirror); err != nil {
		return "", fmt.Errorf("no provider mirror (%w): %s", err, install)
	}
	return mirror, nil
}

// Environ is a whole environment for the tool and git, with nothing of the caller's but the PATH.
// It writes the tool's configuration into the folder home, which must exist.
func Environ(home string) ([]string, error) {
	tool, err := Tool()
	if err != nil {
		return nil, err
	}
	mirror, err := Mirror()
	if err != nil {
		return nil, err
	}
	// With no "direct" block, a provider that the mirror lacks is an error and not a download.
	config := filepath.Join(home, ".tofurc")
	content := fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror)
	if err := os.WriteFile(config, []byte(content), 0o600); err != nil {
		return nil, err
	}
	return []string{
		"HOME=" + home,
		"PATH=" + strings.Join([]string{filepath.Dir(tool), startPath, filepath.Join(mirror, "..", "bin")}, string(os.PathListSeparator)),
		"TMPDIR=" + os.TempDir(), // not under home: providers' socket paths must stay short
		"TF_CLI_CONFIG_FILE=" + config,
		"CHECKPOINT_DISABLE=1",
		"AWS_EC2_METADATA_DISABLED=true",
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0",
	}, nil
}
