package hcl

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

// labelCounts has the top-level blocks that discovery looks into.
var labelCounts = map[string]int{
	"terraform": 0, "locals": 0, "import": 0, "variable": 1, "output": 1, "module": 1, "provider": 1, "check": 1,
	"resource": 2, "data": 2, "ephemeral": 2,
}

// nestedLabelCounts has the nested blocks that must not be taken for arguments, by their parent.
var nestedLabelCounts = map[string]map[string]int{
	"terraform":  {"backend": 1, "cloud": 0, "encryption": 0},
	"resource":   {"provisioner": 1},
	"encryption": {"state": 0},
	"state":      {"fallback": 0},
}

// parseJSON gives a file in JSON syntax the tree that its native twin has, so that the rest of the
// package knows one syntax.
func parseJSON(file string, source []byte) (*hclsyntax.Body, hcl.Diagnostics) {
	document, diagnostics := hcljson.ParseExpression(source, file)
	if !diagnostics.HasErrors() {
		_, diagnostics = hcl.ExprMap(document)
	}
	if diagnostics.HasErrors() {
		return &hclsyntax.Body{}, diagnostics
	}
	return jsonBody(document, labelCounts), nil
}

func jsonBody(object hcl.Expression, blocks map[string]int) *hclsyntax.Body {
	body := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	pairs, _ := hcl.ExprMap(object)
	for _, pair := range pairs {
		name := jsonKey(pair)
		if labels, isBlock := blocks[name]; isBlock {
			body.Blocks = append(body.Blocks, jsonBlocks(name, nil, labels, pair.Value)...)
		} else if name != "//" {
			body.Attributes[name] = &hclsyntax.Attribute{Name: name, Expr: jsonExpression(pair.Value), SrcRange: pair.Key.Range()}
		}
	}
	return body
}

func jsonKey(pair hcl.KeyValuePair) string {
	key, _ := pair.Key.Value(nil)
	return key.AsString()
}

// jsonBlocks unwraps one level of objects for each label. A list may stand at any level.
func jsonBlocks(kind string, labels []string, want int, value hcl.Expression) []*hclsyntax.Block {
	var blocks []*hclsyntax.Block
	if items, notList := hcl.ExprList(value); notList == nil {
		for _, item := range items {
			blocks = append(blocks, jsonBlocks(kind, labels, want, item)...)
		}
		return blocks
	}
	pairs, notObject := hcl.ExprMap(value)
	if notObject == nil && len(labels) == want {
		return []*hclsyntax.Block{{Type: kind, Labels: labels, Body: jsonBody(value, nestedLabelCounts[kind]), TypeRange: value.StartRange()}}
	}
	for _, pair := range pairs {
		blocks = append(blocks, jsonBlocks(kind, append(slices.Clone(labels), jsonKey(pair)), want, pair.Value)...)
	}
	return blocks
}

func jsonExpression(value hcl.Expression) hclsyntax.Expression {
	if items, notList := hcl.ExprList(value); notList == nil {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: value.Range()}
		for _, item := range items {
			tuple.Exprs = append(tuple.Exprs, jsonExpression(item))
		}
		return tuple
	}
	if pairs, notObject := hcl.ExprMap(value); notObject == nil {
		object := &hclsyntax.ObjectConsExpr{SrcRange: value.Range()}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: jsonExpression(pair.Key), ValueExpr: jsonExpression(pair.Value)})
		}
		return object
	}
	literal, _ := value.Value(nil)
	if literal.Type() == cty.String {
		template, diagnostics := hclsyntax.ParseTemplate([]byte(literal.AsString()), value.Range().Filename, value.Range().Start)
		if !diagnostics.HasErrors() {
			return template
		}
	}
	return &hclsyntax.LiteralValueExpr{Val: literal, SrcRange: value.Range()}
}
