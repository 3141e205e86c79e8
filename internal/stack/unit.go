package stack

import (
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// TerragruntVersion is the release that tofubot is tested with.
const TerragruntVersion = "1.0.6"

// Units are a repository's Terragrunt units. It is safe for concurrent use.
type Units interface {
	// Dirs lists the folders that have a Terragrunt file, sorted.
	Dirs() []string
	// Get returns the unit in a folder as it is with some more variables, or nil.
	Get(dir string, env map[string]string) *Unit
}

// Unit is what Terragrunt says of a folder. Paths are from the repository's root.
type Unit struct {
	// NoStack says why Terragrunt would not plan it.
	NoStack string
	Broken  []report.Diagnostic
	// Source is the folder of its code, unless that is the unit's own or is not in the repository.
	Source string
	Binary string
	Inputs []Input
	// DependsOn lists the folders of other units.
	DependsOn []string
	// Backend is the type that remote_state names, and BackendConfig its settings.
	Backend       string
	BackendConfig map[string]any
	// Generated holds the files that it writes, by name.
	Generated map[string]string
	// Env holds what the tool gets from it, as far as that is known with no outputs of other units.
	Env    map[string]string
	Locals map[string]any
	// Code holds the text of its Terragrunt files.
	Code []string
	// Varies is set if it reads the job's variables, or runs a program.
	Varies bool
	Mocks  []Mock
}

var (
	valueLine = regexp.MustCompile(`(?m)^\s*(with )?\S+ (as|set to) .*[.,]\n?`)
	quoted    = regexp.MustCompile(`"(\\.|[^"\\\n])*"`)
	codeLine  = regexp.MustCompile(`^\s*\d+: `)
)

// WithoutValues takes out of Terragrunt's error the values that it quotes. Parsing has failed, so nothing knows which are secret.
func (u *Unit) WithoutValues(said string) string {
	lines := strings.Split(valueLine.ReplaceAllString(said, ""), "\n")
	for i, line := range lines {
		if codeLine.MatchString(line) {
			continue
		}
		lines[i] = quoted.ReplaceAllStringFunc(line, func(text string) string {
			if slices.ContainsFunc(u.Code, func(code string) bool { return strings.Contains(code, text[1:len(text)-1]) }) {
				return text
			}
			return `"…"`
		})
	}
	return strings.Join(lines, "\n")
}

// Mock is the mock_outputs of a dependency, as far as the unit uses them.
type Mock struct {
	// Dir is empty where the text does not tell.
	Dir     string
	Outputs map[string]any
	// Always is set if the real outputs are never read. Merges and Deep say how mocks fill the gaps in them.
	Always, Merges, Deep bool
}

// Outputs are those that Terragrunt got from a state.
type Outputs struct {
	State  Address
	Values map[string]any
}

// Mocked lists the dependencies whose mock outputs Terragrunt has used, given all that it read. In doubt it has.
func (s *Stack) Mocked(read []Outputs) (dirs []string) {
	for _, m := range s.Unit.Mocks {
		own := slices.DeleteFunc(slices.Clone(read), func(o Outputs) bool {
			owner := s.OwnerOf(o.State)
			return owner == nil || owner.Dir != m.Dir
		})
		if len(own) == 0 {
			own = slices.DeleteFunc(slices.Clone(read), func(o Outputs) bool { return m.Dir != "" && s.OwnerOf(o.State) != nil })
		}
		empty := slices.ContainsFunc(own, func(o Outputs) bool { return len(o.Values) == 0 })
		whole := slices.ContainsFunc(own, func(o Outputs) bool { return !m.Merges || !lacks(o.Values, m.Outputs, m.Deep) })
		if m.Always || empty || !whole {
			dirs = append(dirs, m.Dir)
		}
	}
	return dirs
}

func lacks(have, mock map[string]any, deep bool) bool {
	for name, wanted := range mock {
		value, found := have[name]
		inner, isMap := value.(map[string]any)
		innerMock, _ := wanted.(map[string]any)
		if !found || deep && isMap && lacks(inner, innerMock, deep) {
			return true
		}
	}
	return false
}
