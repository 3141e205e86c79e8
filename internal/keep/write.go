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

func (e *editor) literal(at *site, expr hclsyntax.Expression, v values) *Obstacle {
	source := e.source(expr.Range())
	old := expr.Range().SliceBytes(source)
	list, isList := expr.(*hclsyntax.TupleConsExpr)
	if live, staysList := v.live.([]any); isList && staysList && bytes.ContainsRune(old, '\n') {
		if handled, obstacle := e.items(at, list, live, v.wanted); handled {
			return obstacle
		}
	}
	text, _ := v.live.(string)
	if bytes.HasPrefix(old, []byte("<<")) && strings.HasSuffix(text, "\n") && !strings.Contains(text, "EOT") && !strings.Contains(text+string(source), "\r") {
		return e.replace(at, expr.Range(), "<<EOT\n"+strings.NewReplacer("${", "$${", "%{", "%%{").Replace(text)+"EOT")
	}
	return e.replace(at, expr.Range(), code(v.live))
}

// items takes out those that have gone and adds the new ones at the end, unless the list's order would then be wrong.
func (e *editor) items(at *site, list *hclsyntax.TupleConsExpr, live []any, wanted any) (handled bool, obstacle *Obstacle) {
	left := make([]string, len(live))
	for i, item := range live {
		left[i] = code(item)
	}
	var written, stay []string
	var gone []hcl.Range
	for _, item := range list.Exprs {
		value, _ := item.Value(nil)
		text := string(hclwrite.TokensForValue(value).Bytes())
		if written = append(written, text); slices.Contains(left, text) {
			stay = append(stay, text)
		} else {
			gone = append(gone, item.Range())
		}
	}
	added := slices.DeleteFunc(slices.Clone(left), func(text string) bool { return slices.Contains(stay, text) })
	// A plan has a set's items in an order of its own.
	if isSet := "["+strings.Join(written, ", ")+"]" != code(wanted); !isSet && !slices.Equal(slices.Concat(stay, added), left) {
		return false, nil
	}
	for _, r := range gone {
		obstacle = e.remove(at, r)
	}
	if last := len(list.Exprs) - 1; last >= 0 && len(added) > 0 && slices.Contains(stay, written[last]) {
		if r := list.Exprs[last].Range(); !bytes.HasPrefix(bytes.TrimSpace(e.source(r)[r.End.Byte:]), []byte(",")) {
			obstacle = e.replace(at, between(r, r.End.Byte, r.End.Byte), ",")
		}
	}
	for _, text := range added {
		obstacle = e.addItem(at, list.Range(), text, ",")
	}
	return true, obstacle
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
		return e.replace(at, between(r, closing, closing), " "+text+separator)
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
