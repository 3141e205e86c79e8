package terragrunt

import (
	"maps"
	"path"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// addFiles adds those that Terragrunt reads for the unit, and what their text says.
func (u *Units) addFiles(unit *stack.Unit, own string, item listed, r rendered) {
	dir, merged := path.Dir(own), []string{own}
	for _, file := range item.Include {
		merged = append(merged, u.inRepository(".", file))
	}
	slices.Sort(merged)
	files := slices.Clone(merged)
	for _, file := range item.Reading {
		files = append(files, u.inRepository(".", file))
	}
	var outputs [][]string
	seen := map[string]bool{"": true}
	for i := 0; i < len(files); i++ {
		file := files[i]
		if seen[file] {
			continue
		}
		s := u.scan(file)
		seen[file], unit.Varies, unit.Code = true, unit.Varies || s.varies, append(unit.Code, s.code)
		unit.Inputs = append(unit.Inputs, stack.Input{Kind: stack.Exact, Path: file, Why: "is read by Terragrunt for it"})
		if s.readsUnlisted {
			unit.Inputs = append(unit.Inputs, stack.Input{Kind: stack.Unclaimed, Why: "may be read by " + file + ", and is no other stack's"})
		}
		for _, pattern := range s.reads {
			files = append(files, u.matching(pattern, dir, path.Dir(file))...)
		}
		for _, name := range s.looksFor {
			files = append(files, u.lookFor(unit, name, file, dir))
		}
		outputs = append(outputs, s.outputs...)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Dependency)) {
		u.addMock(unit, dir, r.Dependency[name], r.Dependency[name].mock(name, outputs))
	}
	// Terragrunt tells nothing of the dependencies in a file that is only read.
	for _, file := range slices.Sorted(maps.Keys(seen))[1:] {
		s := u.scan(file)
		for _, name := range slices.Sorted(maps.Keys(s.dependencies)) {
			if _, rendered := r.Dependency[name]; rendered && slices.Contains(merged, file) {
				continue
			}
			d := s.dependencies[name]
			u.addMock(unit, path.Dir(file), d, d.mock(name, outputs))
			if other := u.dirOf(path.Dir(file), d.Path); d.Path != "" && d.enabled() && other != dir {
				unit.DependsOn = append(unit.DependsOn, other)
			}
		}
	}
}

func (u *Units) addMock(unit *stack.Unit, from string, d dependency, mock stack.Mock) {
	if dir := u.dirOf(from, d.Path); d.Path != "" && u.configs[dir] != "" {
		mock.Dir = dir
	}
	if len(mock.Outputs) > 0 {
		unit.Mocks = append(unit.Mocks, mock)
	}
}

// lookFor returns the file that find_in_parent_folders finds, or "". A nearer one, once added, changes what is read.
func (u *Units) lookFor(unit *stack.Unit, name, by, dir string) string {
	for dir != "." {
		dir = path.Dir(dir)
		unit.Inputs = append(unit.Inputs, stack.Input{Kind: stack.Named, Path: path.Join(dir, name), Why: "is looked for by " + by})
		if _, found := slices.BinarySearch(u.files, path.Join(dir, name)); found {
			return path.Join(dir, name)
		}
	}
	return ""
}

// matching returns the files that a path may mean. It may start at the unit's folder, or at that of the file it is in.
func (u *Units) matching(pattern, unitDir, fileDir string) (files []string) {
	if !strings.Contains(pattern, "*") {
		for _, dir := range []string{unitDir, fileDir} {
			if _, found := slices.BinarySearch(u.files, u.inRepository(dir, pattern)); found {
				files = append(files, u.inRepository(dir, pattern))
			}
		}
		return files
	}
	// With so little known, it is one of the files that no stack claims.
	if strings.Trim(strings.TrimSuffix(pattern, path.Ext(pattern)), "*/.") == "" {
		return nil
	}
	if rest, unknownStart := strings.CutPrefix(pattern, "*/"); unknownStart {
		pattern = "*/" + strings.TrimPrefix(path.Join("/", rest), "/")
	} else if pattern[0] != '*' {
		pattern = "/" + path.Join(unitDir, pattern)
	}
	wildcards := text.NewWildcards(pattern)
	for _, file := range u.files {
		if dir := path.Dir(file); wildcards.Match("/"+file) && (u.configs[dir] == "" || dir == unitDir || u.shared[u.configs[dir]] != "" || strings.Contains(pattern, path.Base(dir))) {
			files = append(files, file)
		}
	}
	return files
}
