package setup

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/install"
)

// Package is tofubot's name in the package registry. A binary's version there is its checksum.
const Package = "tofubot"

// BinaryName is that of a Linux binary, in the registry and beside another system's.
func BinaryName(arch string) string { return "tofubot-linux-" + arch }

// Upload puts a Linux binary in the project's package registry.
type Upload struct{ Arch, Path, Checksum string }

func (c Upload) String() string {
	return fmt.Sprintf("Upload %s to the package registry, as %s", c.Path, BinaryName(c.Arch))
}

// WriteFile changes the working tree.
type WriteFile install.File

func (c WriteFile) String() string { return "Write " + c.Path + ", for you to commit" }

// PackagesOff is the failure of a project that jobs cannot fetch tofubot from.
var PackagesOff = Fail("Binary", "the package registry is turned off, so jobs cannot fetch tofubot", "Turn it on "+inFeatures+", and run tofubot setup.")

// CheckBinaries compares the checksums that the CI file has with those of the files that jobs would get.
func CheckBinaries(wanted, served map[string]string) Check {
	const name = "Binary"
	archs := slices.Sorted(maps.Keys(wanted))
	if len(archs) == 0 {
		return Fail(name, install.ComponentFile+" has no checksum", "Run tofubot setup, and commit what it writes.")
	}
	for _, arch := range archs {
		if served[arch] == "" {
			return Fail(name, BinaryName(arch)+" is not in the package registry", runSetup)
		} else if served[arch] != wanted[arch] {
			return Fail(name, BinaryName(arch)+" was replaced in the package registry, so jobs refuse it", "Find out by whom. "+runSetup)
		}
	}
	return Pass(name, "the package registry has it for "+strings.Join(archs, " and "))
}
