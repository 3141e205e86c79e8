// Mutants plants the faults of mutants.yml in the rules, one at a time, and fails if the tests miss one.
// Its arguments, if any, choose those whose names hold one of them. No source file is changed.
package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

//go:embed mutants.yml
var list []byte

type mutant struct{ Fault, File, Old, New string }

// stages go from the quickest tests to the slowest, so that most mutants cost seconds.
var stages = []struct {
	name string
	args []string
}{
	{"unit tests", []string{"./internal/ledger", "./internal/thread", "./internal/gate", "./internal/drift", "./internal/command", "./internal/report"}},
	{"simulation", []string{"-run", "TestRandomHistories|TestAFaultAtEachCall", "./bot"}},
	{"flow tests", []string{"./cmd/tofubot"}},
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func run(words []string) error {
	mutants, err := chosen(words)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mutants-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// A test that fails anyway would seem to catch everything.
	if stage, err := firstToFail(""); stage != "" || err != nil {
		return errors.Join(err, fmt.Errorf("the %s fail with no fault planted; mend that first", stage))
	}
	missed := 0
	for _, m := range mutants {
		overlay, err := m.plant(dir)
		if err != nil {
			return err
		}
		switch stage, err := firstToFail(overlay); {
		case err != nil:
			return fmt.Errorf("%s: %w", m.Fault, err)
		case stage == "":
			missed++
			fmt.Printf("MISSED      %s\n", m.Fault)
		default:
			fmt.Printf("%s  %s\n", stage, m.Fault)
		}
	}
	if fmt.Printf("The tests caught %d of %d.\n", len(mutants)-missed, len(mutants)); missed > 0 {
		return errors.New("add a test for each that was missed")
	}
	return nil
}

func chosen(words []string) (mutants []mutant, err error) {
	err = yaml.Unmarshal(list, &mutants)
	return slices.DeleteFunc(mutants, func(m mutant) bool {
		return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(m.Fault, word) })
	}), err
}

func (m mutant) mutate(source []byte) ([]byte, error) {
	if count := strings.Count(string(source), m.Old); count != 1 {
		return nil, fmt.Errorf("%s: %s has %q %d times; bring mutants.yml up to date", m.Fault, m.File, m.Old, count)
	}
	return []byte(strings.Replace(string(source), m.Old, m.New, 1)), nil
}

// plant returns a file for go's -overlay.
func (m mutant) plant(dir string) (overlay string, err error) {
	source, err := os.ReadFile(m.File)
	if err == nil {
		source, err = m.mutate(source)
	}
	if err != nil {
		return "", err
	}
	mutated, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	original, absErr := filepath.Abs(m.File)
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutated}})
	return overlay, errors.Join(absErr, err, os.WriteFile(mutated, source, 0o600), os.WriteFile(overlay, replace, 0o600))
}

func firstToFail(overlay string) (stage string, err error) {
	for _, stage := range stages {
		cmd := exec.Command("go", append([]string{"test", "-failfast", "-vet=off", "-count=1"}, stage.args...)...)
		// In GOFLAGS it also reaches the binary that the flow tests build.
		cmd.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+overlay)
		if out, err := cmd.CombinedOutput(); strings.Contains(string(out), "[build failed]") || strings.Contains(string(out), "build tofubot:") {
			return "", fmt.Errorf("it does not compile:\n%s", out)
		} else if err != nil {
			return stage.name, nil
		}
	}
	return "", nil
}
