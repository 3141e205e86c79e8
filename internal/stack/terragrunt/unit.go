package terragrunt

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// rendered is what `terragrunt render` prints.
type rendered struct {
	Inputs, Locals map[string]any
	Binary         string `json:"terraform_binary"`
	Role           string `json:"iam_role"`
	Dependency     map[string]dependency
	Dependencies   struct{ Paths []string }
	Exclude        struct {
		If      bool
		Actions []string
	}
	Generate map[string]struct {
		Path, Contents string
		Disable        bool
	}
	RemoteState struct {
		Backend  string
		Config   map[string]any
		Generate struct{ Path string }
	} `json:"remote_state"`
	Terraform struct {
		Source         string
		ExtraArguments map[string]extraArguments `json:"extra_arguments"`
	}
}

type extraArguments struct {
	Commands, Arguments []string
	Required            []string          `json:"required_var_files"`
	Optional            []string          `json:"optional_var_files"`
	Env                 map[string]string `json:"env_vars"`
}

func isStackFile(file string) bool { return path.Base(file) == "terragrunt.stack.hcl" }

func (u *Units) unit(dir string, item listed, document []byte, err error) *stack.Unit {
	own := u.configs[dir]
	unit := &stack.Unit{Inputs: []stack.Input{{Kind: stack.Owned, Path: dir, Why: "is one of its files"}}, Env: map[string]string{}}
	if by := u.shared[own]; by != "" {
		unit.NoStack = "its terragrunt.hcl is included by " + by
		return unit
	} else if isStackFile(own) {
		unit.Broken = append(unit.Broken, stack.Problem(own, "tofubot does not generate the units of a terragrunt.stack.hcl",
			"Write them as folders with a terragrunt.hcl, or list this folder under exclude."))
		return unit
	}
	var r rendered
	if decoder := json.NewDecoder(bytes.NewReader(document)); err == nil {
		decoder.UseNumber()
		err = decoder.Decode(&r)
	}
	u.addFiles(unit, own, item, r)
	if err != nil {
		unit.Broken = append(unit.Broken, stack.Problem(own, "Terragrunt cannot read the unit", unit.WithoutValues(err.Error())))
	}
	// The change that breaks an include must still find the unit.
	for above := dir; err != nil && len(item.Reading) == 0 && above != "."; {
		above = path.Dir(above)
		for _, name := range u.filesIn(above) {
			if path.Ext(name) == ".hcl" {
				unit.Inputs = append(unit.Inputs, stack.Input{Kind: stack.Named, Path: path.Join(above, name), Why: "may be one that it includes"})
			}
		}
	}
	for _, other := range slices.Concat(item.Dependencies, u.dependenciesOf(dir, r)) {
		unit.DependsOn = append(unit.DependsOn, u.inRepository(".", other))
	}
	unit.Binary, unit.Locals = r.Binary, r.Locals
	u.addSource(unit, dir, r)
	u.addArguments(unit, dir, r)
	addState(unit, r)
	hasCode := slices.ContainsFunc(u.filesIn(dir), func(file string) bool { return stack.IsCode(file, false) })
	switch {
	case r.Exclude.If && slices.ContainsFunc(r.Exclude.Actions, func(action string) bool {
		return action == "plan" || action == "apply" || strings.HasPrefix(action, "all")
	}):
		unit.NoStack = "its exclude block says so"
	case err == nil && r.Terraform.Source == "" && !hasCode && len(item.Include) == 0 && u.hasUnitsBelow(dir):
		unit.NoStack = "its terragrunt.hcl has neither a source nor code"
	}
	return unit
}

func (u *Units) filesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(u.root, dir)) // Terragrunt has reported one that cannot be read
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (u *Units) hasUnitsBelow(dir string) bool {
	return slices.ContainsFunc(u.Dirs(), func(other string) bool { return other != dir && (dir == "." || strings.HasPrefix(other, dir+"/")) })
}

// dependenciesOf adds to what find says those that follow from a stack's own variables.
func (u *Units) dependenciesOf(dir string, r rendered) (dirs []string) {
	paths := r.Dependencies.Paths
	for _, d := range r.Dependency {
		if d.enabled() {
			paths = append(paths, d.Path)
		}
	}
	for _, other := range paths {
		dirs = append(dirs, u.dirOf(dir, other))
	}
	return dirs
}

func (u *Units) dirOf(from, configPath string) string {
	if dir := u.inRepository(from, configPath); !strings.HasSuffix(dir, ".hcl") {
		return dir
	}
	return path.Dir(u.inRepository(from, configPath))
}

func (u *Units) addSource(unit *stack.Unit, dir string, r rendered) {
	source := strings.TrimPrefix(strings.TrimPrefix(r.Terraform.Source, "file::"), "file://")
	if source == "" {
		return
	}
	source, _, _ = strings.Cut(source, "?")
	local := u.inRepository(dir, source)
	if _, err := os.Stat(filepath.Join(u.root, local)); local != "" && (err == nil || strings.ContainsAny(source[:1], "./")) && local != dir {
		unit.Source = local
		unit.Inputs = append(unit.Inputs, stack.Input{Kind: stack.Owned, Path: local, Why: "is in its source " + local})
	}
}

// addArguments writes down the unit's inputs and extra_arguments as the tool's variables.
func (u *Units) addArguments(unit *stack.Unit, dir string, r rendered) {
	for name, value := range r.Inputs {
		spelt, isText := value.(string)
		if !isText {
			data, _ := json.Marshal(value) // it came from JSON
			spelt = string(data)
		}
		if os.Getenv("TF_VAR_"+name) == "" {
			unit.Env["TF_VAR_"+name] = spelt
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Terraform.ExtraArguments)) {
		extra := r.Terraform.ExtraArguments[name]
		files := slices.Concat(extra.Required, extra.Optional)
		for i, word := range extra.Arguments {
			if _, file, found := strings.Cut(word, "-var-file="); found {
				files = append(files, file)
			} else if i > 0 && strings.HasSuffix(extra.Arguments[i-1], "-var-file") {
				files = append(files, word)
			}
		}
		for _, file := range files {
			if file = u.inRepository(dir, file); file != "" {
				unit.Inputs = append(unit.Inputs, stack.Input{Kind: stack.Exact, Path: file, Why: "is one of its var files"})
			}
		}
		if slices.Contains(extra.Commands, "init") {
			unit.Env["TF_CLI_ARGS_init"] = strings.TrimSpace(os.Getenv("TF_CLI_ARGS_init") + " " + unit.Env["TF_CLI_ARGS_init"] + " " + text.ShellWords(extra.Arguments...))
		}
		if slices.Contains(extra.Commands, "plan") {
			maps.Copy(unit.Env, extra.Env)
		}
	}
}

func addState(unit *stack.Unit, r rendered) {
	unit.Backend, unit.BackendConfig, unit.Generated = r.RemoteState.Backend, r.RemoteState.Config, map[string]string{r.RemoteState.Generate.Path: ""}
	maps.DeleteFunc(unit.BackendConfig, func(_ string, value any) bool { return value == nil })
	if config := unit.BackendConfig; r.Role != "" && unit.Backend == "s3" && config != nil && config["assume_role"] == nil && config["role_arn"] == nil {
		config["assume_role"] = map[string]any{"role_arn": r.Role}
	}
	for _, file := range r.Generate {
		if !file.Disable {
			unit.Generated[file.Path] = file.Contents
		}
	}
}
