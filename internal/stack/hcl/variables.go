package hcl

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// given holds what sets a stack's variables.
type given struct {
	env    *environment
	auto   []*varFile // which the tool loads by itself, or is given by TF_CLI_ARGS*
	files  []*varFile
	inputs []input
	broken []report.Diagnostic
}

type varFile struct {
	name   string
	passAs string // the absolute path for -var-file
	values map[string]cty.Value
	// fromCI marks content that comes from a CI variable, and so may differ in another environment.
	fromCI  bool
	missing bool
	broken  []report.Diagnostic
}

func isAutoVarFile(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars")
}

func (e *environment) given(m *module) *given {
	g := &given{env: e}
	auto := slices.Clone(m.autoVarFiles)
	for placed := range e.Settings.Files {
		if dir, name := path.Dir(placed), path.Base(placed); dir == m.dir && isAutoVarFile(name) {
			auto = append(auto, name)
		}
	}
	slices.Sort(auto)
	for _, automatic := range []bool{false, true} { // terraform.tfvars comes before *.auto.tfvars
		for _, name := range slices.Compact(slices.Clone(auto)) {
			if strings.Contains(name, ".auto.") == automatic {
				g.auto = append(g.auto, e.varFile(path.Join(m.dir, name)))
			}
		}
	}
	options, _ := config.ToolOptions(e.Getenv, "plan") // a plan refuses those that are left out
	for _, option := range options {
		switch option.Name {
		case "var":
			name, raw, _ := strings.Cut(option.Value, "=")
			g.auto = append(g.auto, &varFile{values: map[string]cty.Value{name: fromText(raw, m.variables[name])}, fromCI: true})
		case "var-file":
			g.addOption(option.Value, m.dir)
		}
	}
	for _, entry := range slices.Concat(e.Settings.VarFiles, e.own.VarFiles) {
		g.add(entry)
	}
	for _, file := range slices.Concat(g.auto, g.files) {
		g.broken = append(g.broken, file.broken...)
	}
	return g
}

// lacks names the variables that have neither a default nor a value in a file.
func (g *given) lacks(m *module) (names []string) {
	for name, block := range m.variables {
		inFile := func(f *varFile) bool { _, set := f.values[name]; return set }
		if block.Attributes["default"] == nil && name != config.EnvironmentVariable && !slices.ContainsFunc(g.auto, inFile) && !slices.ContainsFunc(g.files, inFile) {
			names = append(names, name)
		}
	}
	return names
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// fill puts in the environment, and the stack's name and folder.
func (e *environment) fill(template string) string { return e.fillWith(template, e.name, e.dir) }

func (e *environment) fillWith(template, name, dir string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(template, "{environment}", e.Environment), "{dir}", dir), "{stack}", name)
}

// add takes one entry of var_files.
func (g *given) add(entry string) {
	const why = "is one of its var files"
	e := g.env
	switch {
	case strings.HasPrefix(entry, "$"):
		variable := strings.Trim(entry, "${}")
		g.files = append(g.files, e.variableFile("$"+variable, variable, ""))
	case strings.ContainsAny(e.fillWith(entry, "", ""), "*?[{"):
		glob := path.Clean(e.fillWith(entry, globEscaper.Replace(e.name), globEscaper.Replace(e.dir)))
		g.inputs = append(g.inputs, input{globbed, glob, why})
		for _, name := range e.glob(glob) {
			g.files = append(g.files, e.varFile(name))
		}
	default:
		name := path.Clean(e.fill(entry))
		g.inputs = append(g.inputs, input{exact, name, why})
		if file := e.varFile(name); !file.missing || !strings.Contains(entry, "{stack}") && !strings.Contains(entry, "{dir}") {
			g.files = append(g.files, file)
		}
	}
}

// addOption takes a -var-file of TF_CLI_ARGS*, whose path is from the stack's folder.
func (g *given) addOption(file, stack string) {
	e := g.env
	name, inside := e.repo.locate(stack, file)
	if inside {
		g.inputs = append(g.inputs, input{exact, name, "is a var file in TF_CLI_ARGS"})
	}
	var found varFile
	if _, placed := e.Settings.Files[name]; placed {
		found = *e.varFile(name)
	} else if data, err := readFile(e.repo.absolute(name)); err == nil {
		found = *parseVarFile(name, data, nil)
	} else {
		// The path is not quoted: a variable that should have been of type File puts its content there.
		found.broken = []report.Diagnostic{problem(stack, "Cannot read a -var-file of TF_CLI_ARGS or TF_CLI_ARGS_plan",
			fmt.Sprintf("The tool looks for it from each stack's folder: %v. For a file that only some stacks have, use var_files in %s.", err, config.FileName))}
	}
	found.fromCI = true
	g.auto = append(g.auto, &found)
}

// glob also finds the files that git ignores, and those that the files setting will put in place.
func (e *environment) glob(glob string) []string {
	names := slices.Clone(e.repo.globs.get(glob, func() []string {
		found, _ := doublestar.Glob(os.DirFS(e.repo.root), glob, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
		return slices.DeleteFunc(found, stack.IsScratch)
	}))
	for placed := range e.Settings.Files {
		if doublestar.MatchUnvalidated(glob, placed) {
			names = append(names, placed)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (e *environment) varFile(name string) *varFile {
	if variable, placed := e.Settings.Files[name]; placed {
		return e.variableFile(name, variable, e.repo.abs(name))
	}
	return e.repo.varFiles.get(name, func() *varFile {
		data, err := e.repo.read(name)
		if errors.Is(err, fs.ErrNotExist) {
			return &varFile{missing: true, broken: []report.Diagnostic{problem(name, "The var file does not exist",
				"Commit it, supply it through files in "+config.FileName+", or take it out of var_files there.")}}
		}
		file := parseVarFile(name, data, err)
		file.passAs = e.repo.abs(name)
		return file
	})
}

// variableFile reads the var file in a file-type CI variable, which the tool finds at passAs if that is set.
func (e *environment) variableFile(name, variable, passAs string) *varFile {
	return e.repo.varFiles.get(name+"\x00"+variable, func() *varFile {
		data, err := e.readVariable(variable)
		file := parseVarFile(name, data, err)
		if file.passAs, file.fromCI = passAs, true; passAs == "" && err == nil {
			file.passAs, _ = filepath.Abs(e.Getenv(variable)) // the file was just read from there
		}
		return file
	})
}

func (e *environment) readVariable(variable string) ([]byte, error) {
	file := e.Getenv(variable)
	if file == "" {
		return nil, fmt.Errorf("the variable %s is not set; add it as a CI/CD variable of type File, and check its scope and whether it is protected", variable)
	}
	data, err := readFile(file)
	if err != nil {
		return nil, fmt.Errorf("the variable %s does not name a readable file (%w); set its type to File", variable, err)
	}
	return data, nil
}

// IsJSONVarFile tells a var file's syntax by its name. A CI variable's file has no extension, so there the content decides.
func IsJSONVarFile(name string, data []byte) bool {
	return strings.HasSuffix(name, ".json") || !strings.HasSuffix(name, ".tfvars") && bytes.HasPrefix(bytes.TrimSpace(data), []byte("{"))
}

func parseVarFile(name string, data []byte, err error) *varFile {
	if err != nil {
		return &varFile{broken: []report.Diagnostic{problem(name, "Cannot read the var file", err.Error())}}
	}
	var parsed *hcl.File
	var diagnostics hcl.Diagnostics
	if IsJSONVarFile(name, data) {
		parsed, diagnostics = hcljson.Parse(data, name)
	} else {
		parsed, diagnostics = hclsyntax.ParseConfig(data, name, hcl.InitialPos)
	}
	file := &varFile{name: name, values: map[string]cty.Value{}}
	if !diagnostics.HasErrors() {
		var attributes hcl.Attributes
		attributes, diagnostics = parsed.Body.JustAttributes()
		for _, variable := range slices.Sorted(maps.Keys(attributes)) {
			value, problems := attributes[variable].Expr.Value(nil)
			file.values[variable], diagnostics = value, append(diagnostics, problems...)
		}
	}
	if diagnostics.HasErrors() {
		// The parser's own words can quote the line, and nothing knows this file's secrets.
		mistake := problem(name, "The var file is not valid",
			"Give each variable one constant value, with text in straight double quotes. Save the file as UTF-8, and JSON without a byte-order mark.")
		mistake.Line = firstError(name, diagnostics).Line
		file.broken = append(file.broken, mistake)
	}
	return file
}

// variables are those of the settings, and ours.
func (e *environment) variables() map[string]any {
	all := map[string]any{config.EnvironmentVariable: e.Environment}
	maps.Copy(all, e.Settings.Variables)
	maps.Copy(all, e.own.Variables)
	return all
}

// value returns what beats a variable's default, in the tool's order of precedence.
func (g *given) value(name string, declaration *hclsyntax.Body, committedOnly bool) (cty.Value, bool) {
	if value, set := g.env.variables()[name]; set {
		return fromPlain(value), true
	}
	for _, file := range slices.Backward(slices.Concat(g.auto, g.files)) {
		switch value, set := file.values[name]; {
		case committedOnly && (file.name == "" || !g.env.committed(file.name)):
		case file.fromCI && g.env.foreign && (set || file.broken != nil):
			return cty.DynamicVal, true
		case set:
			return value, true
		}
	}
	if committedOnly {
		return cty.DynamicVal, false
	}
	raw := g.env.Getenv("TF_VAR_" + name)
	if raw == "" || g.env.foreign {
		return cty.DynamicVal, raw != ""
	}
	return fromText(raw, declaration), true
}

func (s *source) VarFile(variable string) (name string, set bool) {
	g := s.env.given(s.module)
	if _, set := s.env.variables()[variable]; set {
		return "", true
	}
	for _, file := range slices.Backward(slices.Concat(g.auto, g.files)) {
		if _, set := file.values[variable]; set && s.env.committed(file.name) {
			return file.name, true
		} else if set {
			return "", true
		}
	}
	return "", s.env.Getenv("TF_VAR_"+variable) != ""
}

// fromText reads a value of -var or TF_VAR_*, as the tool does.
func fromText(raw string, declaration *hclsyntax.Body) cty.Value {
	if declaration == nil {
		return cty.StringVal(raw)
	}
	if _, primitive := primitiveType(declaration); primitive {
		return cty.StringVal(raw)
	}
	if expr, diagnostics := hclsyntax.ParseExpression([]byte(raw), "", hcl.InitialPos); !diagnostics.HasErrors() {
		if value, diagnostics := expr.Value(nil); !diagnostics.HasErrors() {
			return value
		}
	}
	return cty.StringVal(raw) // the tool will reject it and may quote it, so it must be maskable
}
