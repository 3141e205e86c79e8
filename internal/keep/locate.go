package keep

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// site is where an expression stands: in one instance of a block, in one instance of a module.
type site struct {
	dir    string
	blocks []*hclsyntax.Block
	// call is the site of the module's call, or nil in the root.
	call  *site
	block *hclsyntax.Block
	key   string
}

// load reads a module. A block in an override file comes first, as it wins.
func (c Code) load(dir string) (blocks []*hclsyntax.Block) {
	entries, _ := fs.ReadDir(c.Files, dir) // the plan has read it
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if extension := path.Ext(name); extension != ".tf" && extension != ".tofu" {
			continue
		}
		if body := c.parse(name); strings.Contains(entry.Name(), "override.") {
			blocks = slices.Concat(body.Blocks, blocks)
		} else {
			blocks = append(blocks, body.Blocks...)
		}
	}
	return blocks
}

func (c Code) parse(name string) *hclsyntax.Body {
	source, _ := fs.ReadFile(c.Files, name)
	file, _ := hclsyntax.ParseConfig(source, name, hcl.InitialPos)
	body, _ := file.Body.(*hclsyntax.Body)
	return body
}

func (s *site) find(kind string, labels ...string) *hclsyntax.Block {
	i := slices.IndexFunc(s.blocks, func(b *hclsyntax.Block) bool { return b.Type == kind && slices.Equal(b.Labels, labels) })
	if i < 0 {
		return nil
	}
	return s.blocks[i]
}

// locate finds the block of a resource's instance.
func (c Code) locate(address string) (*site, *Obstacle) {
	steps, _ := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	for at := (&site{dir: c.Dir, blocks: c.load(c.Dir)}); len(steps) >= 2; {
		names := pathOf(steps[:2])
		if steps = steps[2:]; len(steps) > 0 {
			if _, keyed := steps[0].(hcl.TraverseIndex); keyed {
				at.key, steps = pathOf(steps[:1])[0], steps[1:]
			}
		}
		if at.block = at.find("resource", names...); at.block != nil {
			return at, nil
		} else if at.block = at.find("module", names[1]); at.block == nil || at.block.Body.Attributes["source"] == nil {
			break
		}
		source, _ := constant(at.block.Body.Attributes["source"].Expr)
		dir := path.Join(at.dir, source)
		if !strings.HasPrefix(source, ".") || !fs.ValidPath(dir) {
			return nil, &Obstacle{Why: "module", At: at.block.TypeRange}
		}
		at = &site{dir: dir, blocks: c.load(dir), call: at}
	}
	return nil, &Obstacle{Why: "not-found"}
}

func pathOf(steps hcl.Traversal) (names []string) {
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		case hcl.TraverseIndex:
			key, _ := textOf(step.Key)
			names = append(names, key)
		}
	}
	return names
}

func constant(expr hcl.Expression) (string, bool) {
	value, problems := expr.Value(nil)
	text, ok := textOf(value)
	return text, ok && !problems.HasErrors()
}

func textOf(value cty.Value) (string, bool) {
	text, err := convert.Convert(value, cty.String)
	if err != nil || !text.IsKnown() || text.IsNull() {
		return "", false
	}
	return text.AsString(), true
}
