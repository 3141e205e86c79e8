package doctor

import (
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/setup"
)

// linuxBinaries finds what jobs can run: the program itself on Linux, and the builds of its version that lie beside it.
func linuxBinaries(program, goos, goarch string) (found []setup.Upload, err error) {
	if program == "" {
		return nil, errors.New("jobs need the program tofubot, which is not on the path; build it, and put it there")
	}
	if program, err = filepath.EvalSymlinks(program); err != nil {
		return nil, fmt.Errorf("find tofubot itself, to upload it: %w", err)
	}
	for _, arch := range []string{"amd64", "arm64"} {
		path := filepath.Join(filepath.Dir(program), setup.BinaryName(arch))
		content, err := os.ReadFile(path)
		switch {
		case err == nil && !sameRelease(program, path, arch):
			return nil, fmt.Errorf("%s is not this version of tofubot for Linux on %s; %s", path, arch, howToGet(program, arch))
		case errors.Is(err, fs.ErrNotExist) && goos == "linux" && goarch == arch:
			path = program
			content, err = os.ReadFile(path)
		case errors.Is(err, fs.ErrNotExist):
			continue
		}
		if err != nil {
			return nil, err
		}
		found = append(found, setup.Upload{Arch: arch, Path: path, Checksum: fmt.Sprintf("%x", sha256.Sum256(content))})
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("jobs run on Linux, and there is no %s beside this tofubot; %s", setup.BinaryName("amd64"), howToGet(program, "amd64"))
	}
	return found, nil
}

func sameRelease(program, other, arch string) bool {
	own, err := buildinfo.ReadFile(program)
	built, otherErr := buildinfo.ReadFile(other)
	return err == nil && otherErr == nil && built.Path == own.Path && built.Main.Version == own.Main.Version &&
		slices.Contains(built.Settings, debug.BuildSetting{Key: "GOOS", Value: "linux"}) && slices.Contains(built.Settings, debug.BuildSetting{Key: "GOARCH", Value: arch})
}

func howToGet(program, arch string) string {
	return fmt.Sprintf("copy it from the release's archive, or in tofubot's clone run:\n  CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %q ./cmd/tofubot",
		arch, filepath.Join(filepath.Dir(program), setup.BinaryName(arch)))
}
