package openstack

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// adoption is the code that takes an object into a root module. Where that serves several environments, it acts in one.
type adoption struct {
	file *hclwrite.File
	// here is the condition for that environment, or "".
	here string
}

// adoption starts with the import block. near is any resource of the stack.
func (s *survey) adoption(near *resource, address, id string) adoption {
	a := adoption{file: hclwrite.NewEmptyFile()}
	body := a.file.Body().AppendNewBlock("import", nil).Body()
	if environment := s.stacks[near.stack].Environment; environment != "" {
		a.here = fmt.Sprintf("var.%s == %s", config.EnvironmentVariable, quoted(environment))
		setCode(body, "for_each", "toset("+a.here+` ? ["here"] : [])`)
	}
	setCode(body, "to", address)
	body.SetAttributeValue("id", cty.StringVal(id))
	return a
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// stray adds a resource block, and returns a finding with all the code. near gives the stack and the provider.
func (s *survey) stray(n notes, near *resource, f report.Finding, kind, name, id string, fill func(*hclwrite.Body)) {
	name = "by_hand_" + strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "_"), "_")
	address := kind + "." + name
	if s.stacks[near.stack].Environment != "" {
		address += "[0]"
	}
	a := s.adoption(near, address, id)
	a.file.Body().AppendNewline()
	body := a.file.Body().AppendNewBlock("resource", []string{kind, name}).Body()
	if a.here != "" {
		setCode(body, "count", a.here+" ? 1 : 0")
	}
	if near.provider != "openstack" && near.provider != "" && !strings.Contains(near.provider, ":") {
		setCode(body, "provider", near.provider)
	}
	fill(body)
	f.Args["id"], f.Args["address"] = id, address
	n.add(near.stack, f.Showing(a.text()))
	s.noteVariable(n, near.stack)
}

// noteVariable gives the declaration apart from the blocks, since two of those may be pasted.
func (s *survey) noteVariable(n notes, stack int) {
	if s.stacks[stack].Environment != "" && !s.plans[stack].knowsEnvironment {
		n.add(stack, report.Find(report.Note, report.DeclareEnvironment).Showing(fmt.Sprintf("variable %q {\n  type = string\n}", config.EnvironmentVariable)))
	}
}

func (a adoption) text() string { return strings.TrimSpace(string(hclwrite.Format(a.file.Bytes()))) }

func quoted(text string) []byte { return hclwrite.TokensForValue(cty.StringVal(text)).Bytes() }

// setCode takes an address or a condition of ours, and never a value from the cloud.
func setCode(body *hclwrite.Body, name, code string) {
	if _, problems := hclsyntax.ParseExpression([]byte(code), "", hcl.InitialPos); !problems.HasErrors() {
		body.SetAttributeRaw(name, hclwrite.Tokens{{Type: hclsyntax.TokenIdent, Bytes: []byte(code)}})
	}
}

// setTexts takes names and values in turn, and leaves out those that are empty.
func setTexts(body *hclwrite.Body, pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			body.SetAttributeValue(pairs[i], cty.StringVal(pairs[i+1]))
		}
	}
}

func setNumber(body *hclwrite.Body, name string, n int) {
	body.SetAttributeValue(name, cty.NumberIntVal(int64(n)))
}
