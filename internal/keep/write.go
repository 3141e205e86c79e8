package keep

import (
	"bytes"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// code writes a value so that it stays one: hclwrite escapes whatever would start a template.
func code(value any) string {
	var typed ctyjson.SimpleJSONValue
	_ = typed.UnmarshalJSON([]byte(asJSON(value)))
	return string(hclwrite.TokensForValue(typed.Value).Bytes())
}

func keyCode(key string) string {
	if hclsyntax.ValidIdentifier(key) && key != "for" {
		return key
	}
	return code(key)
}

func (e *editor) source(r hcl.Range) []byte {
	source, _ := fs.ReadFile(e.Files, r.Filename) // it has been parsed
	return source
}

// replace refuses code that other stacks may use, and files that are not ours to change.
func (e *editor) replace(at *site, r hcl.Range, text string) *Obstacle {
	switch {
	case at.call != nil && e.Dir != "." && !strings.HasPrefix(at.dir, e.Dir+"/"):
		return &Obstacle{Why: "module", At: r}
	case slices.Contains(e.theirs, r.Filename):
		return &Obstacle{Why: "theirs", At: r}
	case !e.Committed(r.Filename):
		return &Obstacle{Why: "uncommitted", At: r}
	}
	e.edits = append(e.edits, edit{r, text})
	return nil
}

func between(r hcl.Range, start, end int) hcl.Range {
	r.Start.Byte, r.End.Byte = start, end
	return r
}

// lineUpTo is the part of its line that comes before an offset.
func lineUpTo(source []byte, offset int) string {
	return string(source[bytes.LastIndexByte(source[:offset], '\n')+1 : offset])
}

var heredoc = regexp.MustCompile(`(?s)^<<(-?)(\S+)\n([ \t]*).*?([ \t]*\S+)$`)

func (e *editor) literal(at *site, expr hclsyntax.Expression, v values) *Obstacle {
	text, _ := v.live.(string)
	old := heredoc.FindStringSubmatch(string(expr.Range().SliceBytes(e.source(expr.Range()))))
	// The tool would take a first line's own indent for the heredoc's.
	if old == nil || !strings.HasSuffix(text, "\n") || strings.Contains(text, old[2]) || strings.Contains(text, "\r") || strings.TrimLeft(text, " \t\n") != text {
		return e.replace(at, expr.Range(), code(v.live))
	}
	written := "<<" + old[1] + old[2] + "\n"
	for line := range strings.Lines(strings.NewReplacer("${", "$${", "%{", "%%{").Replace(text)) {
		if old[1] != "" && strings.TrimSpace(line) != "" {
			written += old[3]
		}
		written += line
	}
	return e.replace(at, expr.Range(), written+old[4])
}

var (
	comma      = regexp.MustCompile(`^[ \t]*,?[ \t]*`)
	restOfLine = regexp.MustCompile(`^((#|//)[^\n]*)?\r?\n`)
)

// remove also takes the line, with its comment, if nothing else is on it.
func (e *editor) remove(at *site, r hcl.Range) *Obstacle {
	source := e.source(r)
	start, end := r.Start.Byte, r.End.Byte+len(comma.Find(source[r.End.Byte:]))
	if before, rest := lineUpTo(source, start), restOfLine.Find(source[end:]); strings.TrimSpace(before) == "" && rest != nil {
		start, end = start-len(before), end+len(rest)
	}
	return e.replace(at, between(r, start, end), "")
}

// addItem puts it before the closing bracket of a range.
func (e *editor) addItem(at *site, r hcl.Range, text, separator string) *Obstacle {
	closing := r.End.Byte - 1
	indent := lineUpTo(e.source(r), closing)
	switch r.Start.Line = r.End.Line; {
	case strings.TrimSpace(indent) == "":
		return e.replace(at, between(r, closing-len(indent), closing-len(indent)), indent+"  "+text+separator+"\n")
	case separator != "":
		return e.replace(at, between(r, closing, closing), " "+text)
	}
	return e.replace(at, between(r, r.Start.Byte+1, r.Start.Byte+1), " "+text+",")
}

func (e *editor) addArgument(at *site, block *hclsyntax.Block, name string, value any) *Obstacle {
	open, closing := block.OpenBraceRange, block.CloseBraceRange
	if open.Start.Line != closing.Start.Line {
		return e.addItem(at, hcl.RangeBetween(open, closing), name+" = "+code(value), "")
	}
	// A block on one line holds one argument at most.
	e.replace(at, between(open, closing.Start.Byte, closing.End.Byte), "\n}")
	if len(block.Body.Attributes) > 0 {
		e.replace(at, between(open, open.Start.Byte, open.End.Byte), "{\n ")
	}
	return e.replace(at, between(open, closing.Start.Byte, closing.Start.Byte), "\n  "+name+" = "+code(value))
}
