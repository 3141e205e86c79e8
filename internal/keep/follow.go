package keep

import (
	"encoding/json"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"gitlab.com/tofubot/tofubot/internal/change"
)

// editor follows one value to the place where it is written, and changes it there.
type editor struct {
	Code
	theirs []string
	edits  []edit
}

// values are what the cloud has, and what the code gives. Both are decoded JSON.
type values struct{ live, wanted any }

func (v values) field(key string) values {
	live, _ := v.live.(map[string]any)
	wanted, _ := v.wanted.(map[string]any)
	return values{live[key], wanted[key]}
}

// differ takes null and empty for the same, as providers do.
func (v values) differ() bool {
	empty := []string{"null", `""`, "[]", "{}"}
	live, wanted := asJSON(v.live), asJSON(v.wanted)
	return live != wanted && (!slices.Contains(empty, live) || !slices.Contains(empty, wanted))
}

func asJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was read from JSON
	return strings.TrimSpace(text.String())
}

func (e *editor) keep(d change.Difference) *Obstacle {
	at, obstacle := e.locate(d.Address)
	switch {
	case obstacle != nil:
		return obstacle
	case d.Secret:
		if written := at.block.Body.Attributes[d.Attribute]; written != nil {
			return &Obstacle{Why: "secret", At: written.SrcRange}
		}
		return &Obstacle{Why: "secret", At: at.block.TypeRange}
	case d.Attribute != "":
		return e.argument(at, at.block, d.Attribute, values{d.Live, d.Wanted})
	case at.block.Body.Attributes["count"] != nil || at.block.Body.Attributes["for_each"] != nil:
		return &Obstacle{Why: "instance", At: at.block.TypeRange}
	}
	return e.remove(at, at.block.Range())
}

// argument sets one of a block's, or those of its nested blocks of that name.
func (e *editor) argument(at *site, block *hclsyntax.Block, name string, v values) *Obstacle {
	if written := block.Body.Attributes[name]; written != nil {
		return e.follow(at, written.Expr, nil, v)
	}
	nested := slices.DeleteFunc(slices.Clone(block.Body.Blocks), func(b *hclsyntax.Block) bool { return b.Type != name && !slices.Contains(b.Labels, name) })
	if len(nested) == 0 {
		return e.addArgument(at, block, name, v.live)
	}
	live, _ := v.live.([]any)
	wanted, _ := v.wanted.([]any)
	for i, b := range nested {
		if b.Type == "dynamic" || len(live) != len(nested) || len(wanted) != len(nested) {
			return &Obstacle{Why: "blocks", At: b.TypeRange}
		}
		// What the code leaves to the cloud is not among those wanted.
		known, _ := wanted[i].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(known)) {
			if inner := (values{live[i], known}).field(key); inner.differ() {
				if obstacle := e.argument(at, b, key, inner); obstacle != nil {
					return obstacle
				}
			}
		}
	}
	return nil
}

// follow sets what a path leads to inside an expression.
func (e *editor) follow(at *site, expr hclsyntax.Expression, path []string, v values) *Obstacle {
	switch expr := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return e.follow(at, expr.Expression, path, v)
	case *hclsyntax.TemplateWrapExpr:
		return e.follow(at, expr.Wrapped, path, v)
	case *hclsyntax.ScopeTraversalExpr:
		return e.reference(at, expr, append(pathOf(expr.Traversal), path...), v)
	case *hclsyntax.RelativeTraversalExpr:
		return e.follow(at, expr.Source, append(pathOf(expr.Traversal), path...), v)
	case *hclsyntax.IndexExpr:
		if key, plain := expr.Key.(*hclsyntax.ScopeTraversalExpr); plain && slices.Contains([]string{"each.key", "count.index"}, strings.Join(pathOf(key.Traversal), ".")) {
			return e.follow(at, expr.Collection, append([]string{at.key}, path...), v)
		}
	case *hclsyntax.ObjectConsExpr:
		if _, isObject := v.live.(map[string]any); len(path) == 0 && isObject {
			return e.object(at, expr, v)
		} else if len(path) > 0 && itemOf(expr, path[0]) != nil {
			return e.follow(at, itemOf(expr, path[0]).ValueExpr, path[1:], v)
		} else if len(path) == 1 {
			return e.addItem(at, expr.Range(), keyCode(path[0])+" = "+code(v.live), "")
		}
	case *hclsyntax.FunctionCallExpr:
		if slices.Contains([]string{"toset", "tolist", "tomap"}, expr.Name) && len(expr.Args) == 1 {
			return e.follow(at, expr.Args[0], path, v)
		} else if _, isObject := v.live.(map[string]any); expr.Name == "merge" && len(expr.Args) > 0 && len(path) == 0 && isObject {
			return e.merged(at, expr.Args, v)
		}
	case *hclsyntax.TupleConsExpr:
		live, isList := v.live.([]any)
		if wanted, _ := v.wanted.([]any); len(path) == 0 && isList && len(wanted) == len(expr.Exprs) && len(wanted) > 0 {
			return e.list(at, expr, live, wanted)
		} else if len(path) > 0 {
			if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(expr.Exprs) {
				return e.follow(at, expr.Exprs[i], path[1:], v)
			}
		}
	}
	if _, problems := expr.Value(nil); problems.HasErrors() || len(path) > 0 {
		return &Obstacle{Why: "computed", At: expr.Range()}
	}
	return e.literal(at, expr, v)
}

func itemOf(object *hclsyntax.ObjectConsExpr, key string) *hclsyntax.ObjectConsItem {
	for i, item := range object.Items {
		if name, ok := constant(item.KeyExpr); ok && name == key {
			return &object.Items[i]
		}
	}
	return nil
}

// object touches only the keys that differ, so the others keep their comments and their references.
func (e *editor) object(at *site, expr *hclsyntax.ObjectConsExpr, v values) (obstacle *Obstacle) {
	live, _ := v.live.(map[string]any)
	wanted, _ := v.wanted.(map[string]any)
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(live)), maps.Keys(wanted))))) {
		_, stays := live[key]
		switch item := itemOf(expr, key); {
		case item != nil && !stays:
			obstacle = e.remove(at, hcl.RangeBetween(item.KeyExpr.Range(), item.ValueExpr.Range()))
		case item == nil && stays && wanted[key] == nil && live[key] == "":
			obstacle = e.addItem(at, expr.Range(), keyCode(key)+` = ""`, "")
		case !v.field(key).differ():
		case item != nil:
			obstacle = e.follow(at, item.ValueExpr, nil, v.field(key))
		case stays:
			obstacle = e.addItem(at, expr.Range(), keyCode(key)+" = "+code(live[key]), "")
		}
		if obstacle != nil {
			return obstacle
		}
	}
	return nil
}

// merged sets each key in the last argument that has it. A new one goes into the last that is written out.
func (e *editor) merged(at *site, arguments []hclsyntax.Expression, v values) *Obstacle {
	live, _ := v.live.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(live)) {
		from, inner := arguments[0], v.field(key)
		for _, argument := range arguments {
			if object, written := argument.(*hclsyntax.ObjectConsExpr); written && (itemOf(object, key) != nil || inner.wanted == nil) {
				from = object
			}
		}
		if inner.differ() {
			if obstacle := e.follow(at, from, []string{key}, inner); obstacle != nil {
				return obstacle
			}
		}
	}
	return nil
}

func (e *editor) reference(at *site, expr hclsyntax.Expression, path []string, v values) *Obstacle {
	switch {
	case len(path) < 2:
	case path[0] == "each" && path[1] == "value" && at.block != nil && at.block.Body.Attributes["for_each"] != nil:
		return e.follow(at, at.block.Body.Attributes["for_each"].Expr, append([]string{at.key}, path[2:]...), v)
	case path[0] == "local":
		for _, block := range at.blocks {
			if local := block.Body.Attributes[path[1]]; block.Type == "locals" && local != nil {
				return e.follow(at, local.Expr, path[2:], v)
			}
		}
	case path[0] == "var":
		return e.variable(at, expr, path[1], path[2:], v)
	}
	return &Obstacle{Why: "computed", At: expr.Range()}
}

func (e *editor) variable(at *site, use hclsyntax.Expression, name string, path []string, v values) *Obstacle {
	if at.call != nil {
		if given := at.call.block.Body.Attributes[name]; given != nil {
			return e.follow(at.call, given.Expr, path, v)
		} else if len(path) == 0 {
			return e.addArgument(at.call, at.call.block, name, v.live)
		}
	} else if file, set := e.VarFile(name); set && file == "" {
		return &Obstacle{Why: "variable", At: use.Range()}
	} else if strings.HasSuffix(file, ".json") {
		return e.inJSON(at, file, append([]string{name}, path...), v)
	} else if set && e.parse(file).Attributes[name] != nil {
		return e.follow(at, e.parse(file).Attributes[name].Expr, path, v)
	}
	if declared := at.find("variable", name); declared != nil && declared.Body.Attributes["default"] != nil {
		return e.follow(at, declared.Body.Attributes["default"].Expr, path, v)
	}
	return &Obstacle{Why: "variable", At: use.Range()}
}

func (e *editor) inJSON(at *site, file string, path []string, v values) *Obstacle {
	source, _ := fs.ReadFile(e.Files, file) // the plan has read it
	expr, _ := hcljson.ParseExpression(source, file)
	for _, key := range path {
		pairs, _ := hcl.ExprMap(expr)
		i := slices.IndexFunc(pairs, func(pair hcl.KeyValuePair) bool { name, _ := constant(pair.Key); return name == key })
		if i < 0 {
			return &Obstacle{Why: "computed", At: expr.Range()}
		}
		expr = pairs[i].Value
	}
	live, _ := v.live.(map[string]any)
	pairs, _ := hcl.ExprMap(expr)
	if wanted, _ := v.wanted.(map[string]any); len(pairs) == 0 || len(pairs) != len(live) || !slices.Equal(slices.Sorted(maps.Keys(live)), slices.Sorted(maps.Keys(wanted))) {
		return e.replace(at, expr.Range(), asJSON(v.live))
	}
	for _, key := range slices.Sorted(maps.Keys(live)) {
		if v.field(key).differ() {
			if obstacle := e.inJSON(at, file, append(slices.Clone(path), key), v.field(key)); obstacle != nil {
				return obstacle
			}
		}
	}
	return nil
}
