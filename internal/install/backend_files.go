package install

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

var (
	backendFile = regexp.MustCompile(`(?i)\.tfbackend$|backend.*\.(hcl|conf|config|tfvars)$`)
	keyLine     = regexp.MustCompile(`(?m)^\s*key\s*=\s*"(.*)"`)
	pathWord    = regexp.MustCompile(`[a-z0-9]+`)
)

// withBackendFiles pairs the stacks whose block lacks a key with the files that teams pass to -backend-config.
func (r Repository) withBackendFiles(dirs []string) (all []*proposed, notes []string) {
	partial := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		b := r.stackIn(dir).Backend
		return b.Add || b.Pass["key"] == nil
	})
	named := stack.NamedEnvironments(dirs)
	for _, file := range r.Paths {
		if len(partial) == 0 || !backendFile.MatchString(file) || stack.IsUnit(file) {
			continue
		}
		key := keyLine.FindStringSubmatch(r.Read(file))
		if key == nil {
			continue
		}
		dir := ownerOf(file, key[1], partial)
		p := &proposed{name: dir, environment: cmp.Or(named[dir].Name, stack.TierWord(strings.TrimPrefix(file, dir+"/"))), Stack: config.Stack{Dir: dir}}
		if dir == "" || slices.ContainsFunc(all, func(other *proposed) bool { return other.Dir == dir && other.environment == p.environment }) {
			notes = append(notes, file+" looks like backend settings, and it is not clear whose. It is not used.")
			continue
		}
		from, _ := filepath.Rel(dir, file) // both are from the root
		p.Env = map[string]string{"TF_CLI_ARGS_init": escapeEnv.Replace(optionWord(config.ToolOption{Name: "backend-config", Value: from}))}
		r.addVariables(p, file, dirs)
		all = append(all, p)
	}
	return all, notes
}

// ownerOf is the nearest folder above the file, or else the only one that shares a word with its name or its key.
func ownerOf(file, key string, dirs []string) string {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if slices.Contains(dirs, dir) {
			return dir
		}
	}
	words := pathWord.FindAllString(strings.ToLower(path.Base(file)+" "+path.Dir(key)), -1)
	alike := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		return !slices.ContainsFunc(pathWord.FindAllString(strings.ToLower(path.Base(dir)), -1), func(word string) bool { return slices.Contains(words, word) })
	})
	switch {
	case len(alike) == 1:
		return alike[0]
	case len(dirs) == 1:
		return dirs[0]
	case len(alike) == 0 && slices.Contains(dirs, "."):
		return "."
	}
	return ""
}

// addVariables gives a stack its environment's var files: those in its own folders, or beside its backend file.
func (r Repository) addVariables(p *proposed, backend string, dirs []string) {
	for _, file := range r.Paths {
		within, below := strings.CutPrefix(file, strings.TrimPrefix(p.Dir+"/", "./"))
		another := slices.ContainsFunc(dirs, func(dir string) bool {
			return dir != p.Dir && len(dir) >= len(p.Dir) && strings.HasPrefix(file, dir+"/")
		})
		if path.Ext(file) == ".tfvars" && !backendFile.MatchString(file) && p.environment != "" && stack.TierWord(within) == p.environment &&
			(below && !another || path.Dir(file) == path.Dir(backend) && path.Base(file) == "terraform.tfvars") {
			p.VarFiles = append(p.VarFiles, file)
		}
	}
	for _, variable := range r.stackIn(p.Dir).Lacks {
		if (variable == "env" || variable == "environment") && len(p.VarFiles) == 0 && p.environment != "" {
			p.Variables = withEntry(p.Variables, variable, any(p.environment))
		}
	}
}
