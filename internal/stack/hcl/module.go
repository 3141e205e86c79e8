package hcl

import (
	"bytes"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// module is the code of one folder, with its override files merged in. It does not change once loaded.
type module struct {
	dir          string
	files        []string
	autoVarFiles []string // base names
	broken       []report.Diagnostic
	// guessedSources are the modules that files which do not parse seem to call. Without them, a typo
	// in a root would turn its modules into stacks.
	guessedSources []string

	blocks    []*hclsyntax.Block // resources, data sources, module calls, providers and the like
	variables map[string]*hclsyntax.Body
	locals    map[string]hclsyntax.Expression
	backend   *hclsyntax.Block
	fileUses  []fileUse

	needsVariables bool
}

func (r *repository) module(dir string) *module {
	return r.modules.get(dir, func() *module {
		m := &module{dir: dir, variables: map[string]*hclsyntax.Body{}, locals: map[string]hclsyntax.Expression{}}
		var entries []fs.DirEntry
		_, err := r.resolve(dir)
		if err == nil {
			// The tool also loads what git ignores, so the folder is read, not the list of files.
			entries, err = os.ReadDir(r.abs(dir))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			m.broken = append(m.broken, problem(dir, "Cannot read the folder", withoutPath(err).Error()))
		}
		for _, entry := range r.codeFiles(entries) {
			m.load(r, entry)
		}
		for _, entry := range entries {
			if isAutoVarFile(entry.Name()) {
				m.autoVarFiles = append(m.autoVarFiles, entry.Name())
			}
		}
		m.needsVariables = m.needsVariables || m.evaluatesEarly()
		return m
	})
}

// codeFiles picks the files that the tool loads, override files last.
func (r *repository) codeFiles(entries []fs.DirEntry) []fs.DirEntry {
	code := map[string]bool{}
	for _, entry := range entries {
		code[entry.Name()] = !entry.IsDir() && r.isCode(entry.Name())
	}
	var plain, overrides []fs.DirEntry
	for _, entry := range entries {
		stem, extension := splitName(entry.Name())
		switch shadow := stem + strings.Replace(extension, ".tf", ".tofu", 1); {
		case !code[entry.Name()], shadow != entry.Name() && code[shadow]:
		case isOverride(entry.Name()):
			overrides = append(overrides, entry)
		default:
			plain = append(plain, entry)
		}
	}
	return append(plain, overrides...)
}

// splitName takes "a.tf.json" for "a" and ".tf.json".
func splitName(name string) (stem, extension string) {
	stem = strings.TrimSuffix(name, ".json")
	stem = strings.TrimSuffix(stem, path.Ext(stem))
	return stem, name[len(stem):]
}

func isOverride(name string) bool {
	stem, _ := splitName(name)
	return stem == "override" || strings.HasSuffix(stem, "_override")
}

var sourceLine = regexp.MustCompile(`(?m)^[^#\n]*?\bsource"?\s*[=:]\s*"(\.\.?/[^"\n]*)"`)

func (m *module) load(r *repository, entry fs.DirEntry) {
	file := path.Join(m.dir, entry.Name())
	m.files = append(m.files, file)
	var source []byte
	var err error
	if entry.Type().IsRegular() {
		source, err = readFile(r.abs(file))
	} else {
		source, err = r.read(file)
	}
	if err != nil {
		m.broken = append(m.broken, problem(file, "Cannot read the file", err.Error()))
		return
	}
	body, diagnostics := parse(file, source)
	if diagnostics.HasErrors() {
		// Errors after the first mostly follow from it, and the half-built tree is not safe to evaluate.
		first := firstError(file, diagnostics)
		if strings.HasSuffix(file, ".json") {
			first.Detail += " The tool does not read JSON that starts with a byte-order mark, or is not UTF-8."
		}
		m.broken = append(m.broken, first)
		for _, match := range sourceLine.FindAllSubmatch(source, -1) {
			m.guessedSources = append(m.guessedSources, string(match[1]))
		}
		m.guessRoot(body)
		return
	}
	callsFileFunction := bytes.Contains(source, []byte("file"))
	for _, block := range body.Blocks {
		m.fileUses = append(m.fileUses, fileUses(block, callsFileFunction)...)
		m.add(block, isOverride(entry.Name()))
	}
}

// guessRoot keeps, of a file that does not parse, the empty shells of the blocks that mark a root.
func (m *module) guessRoot(body *hclsyntax.Body) {
	for _, block := range body.Blocks {
		if block.Type == "provider" || block.Type == "terraform" && block.Body != nil &&
			slices.ContainsFunc(block.Body.Blocks, isBackend) {
			m.blocks = append(m.blocks, &hclsyntax.Block{Type: "provider", Labels: []string{""}, Body: &hclsyntax.Body{}})
		}
	}
}

func parse(file string, source []byte) (*hclsyntax.Body, hcl.Diagnostics) {
	if strings.HasSuffix(file, ".json") {
		return parseJSON(file, source)
	}
	parsed, diagnostics := hclsyntax.ParseConfig(source, file, hcl.InitialPos)
	body, _ := parsed.Body.(*hclsyntax.Body)
	return body, diagnostics
}

func firstError(file string, diagnostics hcl.Diagnostics) report.Diagnostic {
	d := diagnostics[slices.IndexFunc(diagnostics, func(d *hcl.Diagnostic) bool { return d.Severity == hcl.DiagError })]
	first := problem(file, d.Summary, d.Detail)
	if d.Subject != nil {
		first.Line = d.Subject.Start.Line
	}
	return first
}

func isBackend(block *hclsyntax.Block) bool {
	return block.Type == "cloud" || block.Type == "backend" && len(block.Labels) == 1
}

func (m *module) add(block *hclsyntax.Block, override bool) {
	switch block.Type {
	case "locals":
		for name, attribute := range block.Body.Attributes {
			m.locals[name] = attribute.Expr
		}
		return
	case "terraform":
		for _, inner := range block.Body.Blocks {
			if isBackend(inner) {
				m.backend = inner // an override replaces the whole block
			}
			m.needsVariables = m.needsVariables || inner.Type == "encryption"
		}
		m.blocks = append(m.blocks, block)
		return
	}
	if labels, known := labelCounts[block.Type]; !known || labels != len(block.Labels) {
		return // of no use here, or the tool's to reject
	}
	if override {
		for earlier := range m.each(block.Type) {
			if slices.Equal(earlier.Labels, block.Labels) && alias(earlier) == alias(block) {
				maps.Copy(earlier.Body.Attributes, block.Body.Attributes)
				earlier.Body.Blocks = append(earlier.Body.Blocks, block.Body.Blocks...)
				return
			}
		}
	}
	if m.blocks = append(m.blocks, block); block.Type == "variable" {
		m.variables[block.Labels[0]] = block.Body
	}
}

// evaluatesEarly reports whether variables are needed to load the code and the state.
func (m *module) evaluatesEarly() bool {
	var early []*hclsyntax.Attribute
	if m.backend != nil {
		early = slices.Collect(maps.Values(m.backend.Body.Attributes))
	}
	for call := range m.each("module") {
		early = append(early, call.Body.Attributes["source"], call.Body.Attributes["version"])
	}
	return slices.ContainsFunc(early, func(a *hclsyntax.Attribute) bool { return a != nil && len(a.Expr.Variables()) > 0 })
}

func (m *module) each(kind string) iter.Seq[*hclsyntax.Block] {
	return func(yield func(*hclsyntax.Block) bool) {
		for _, block := range m.blocks {
			if block.Type == kind && !yield(block) {
				return
			}
		}
	}
}

func (m *module) has(kind string) bool {
	return slices.ContainsFunc(m.blocks, func(block *hclsyntax.Block) bool { return block.Type == kind })
}

// constant returns an argument that refers to nothing, as text.
func constant(body *hclsyntax.Body, name string) string {
	value := cty.DynamicVal
	if attribute := body.Attributes[name]; attribute != nil {
		value, _ = attribute.Expr.Value(nil)
	}
	s, _ := asString(value)
	return s
}

func isTrue(body *hclsyntax.Body, name string) bool { return constant(body, name) == "true" }

func alias(block *hclsyntax.Block) string {
	if block.Type != "provider" {
		return ""
	}
	return constant(block.Body, "alias")
}
