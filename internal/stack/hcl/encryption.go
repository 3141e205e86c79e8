package hcl

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// EncryptionFile wraps the value of TF_ENCRYPTION as code. extension says which syntax it has.
func EncryptionFile(variable string) (extension string, code []byte) {
	if strings.HasPrefix(strings.TrimSpace(variable), "{") { // as the tool tells them apart
		return ".tf.json", []byte(`{"terraform": {"encryption": ` + variable + "}}")
	}
	return ".tf", []byte("terraform {\nencryption {\n" + variable + "\n}\n}\n")
}

// migratesTo names the method that the state is written with, if the code or TF_ENCRYPTION gives a fallback beside it.
func (m *module) migratesTo(variable string) string {
	blocks := m.blocks
	if variable != "" {
		if body, diagnostics := parse(EncryptionFile(variable)); !diagnostics.HasErrors() {
			blocks = slices.Concat(blocks, body.Blocks)
		}
	}
	var method string
	for _, state := range nested(blocks, "terraform", "encryption", "state") {
		if attribute := state.Body.Attributes["method"]; attribute != nil {
			method = constant(state.Body, "method") // JSON has the reference as text
			for _, reference := range attribute.Expr.Variables() {
				method = string(hclwrite.TokensForTraversal(reference).Bytes())
			}
		}
	}
	if len(nested(blocks, "terraform", "encryption", "state", "fallback")) == 0 {
		return ""
	}
	return method
}

// nested returns the blocks at the end of a path of block types.
func nested(blocks []*hclsyntax.Block, path ...string) (found []*hclsyntax.Block) {
	for _, block := range blocks {
		switch {
		case block.Type != path[0]:
		case len(path) == 1:
			found = append(found, block)
		default:
			found = append(found, nested(block.Body.Blocks, path[1:]...)...)
		}
	}
	return found
}
