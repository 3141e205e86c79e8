package hcl

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Secrets adds the secrets that are known before any plan, since an error can quote them.
func (s *source) Secrets(m *secret.Set) {
	root := s.env.rootScope(s.module)
	root.readsAnywhere = true // keys are often kept outside the checkout
	for _, file := range slices.Concat(root.given().auto, root.given().files) {
		for name, value := range file.values {
			if s.module.variables[name] == nil {
				m.AddInput(name, plain(value), false)
			}
		}
	}
	m.AddInput("", s.backend.Settings, false)
	seen := map[*stack.Unit]bool{}
	// Terragrunt parses a unit's dependencies too, and prints what their commands do.
	for units := []*stack.Unit{s.env.unit}; len(units) > 0 && units[0] != nil; units = units[1:] {
		m.AddInput("", units[0].Locals, false)
		m.AddEnvironment(units[0].Env)
		for _, dir := range units[0].DependsOn {
			if other := s.env.Units.Get(dir, s.env.env); other != nil && !seen[other] {
				seen[other], units = true, append(units, other)
			}
		}
	}
	root.walk(func(in *scope) {
		c := collector{in, m, map[followed]bool{}}
		for name, declaration := range in.module.variables {
			ref, sensitive := reference{"var", name}, isTrue(declaration, "sensitive")
			m.AddInput(name, plain(in.lookUp(ref)), sensitive)
			if (sensitive || m.IsName(name)) && !in.lookUp(ref).IsWhollyKnown() {
				c.follow(ref, name)
			}
		}
		for name, expr := range in.module.locals {
			m.AddInput(name, plain(in.lookUp(reference{"local", name})), false)
			c.named(name, expr)
		}
		for _, block := range in.module.blocks {
			if block.Type != "variable" {
				c.body(block.Body)
			}
		}
	})
}

// collector finds the secrets in one call of a module.
type collector struct {
	scope   *scope
	secrets *secret.Set
	seen    map[followed]bool
}

type followed struct {
	scope *scope
	ref   reference
}

func (c collector) body(body *hclsyntax.Body) {
	for name, attribute := range body.Attributes {
		c.named(name, attribute.Expr)
	}
	for _, block := range body.Blocks {
		if block.Type != "required_providers" {
			c.body(block.Body)
		}
	}
}

// named takes the whole value if its name says secret, or else the parts that say so themselves.
func (c collector) named(name string, expr hclsyntax.Expression) {
	if c.secrets.IsName(name) {
		c.secret(name, expr)
		return
	}
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.ObjectConsExpr:
			for _, item := range node.Items {
				if key, known := asString(c.scope.eval(item.KeyExpr, nil)); known && c.secrets.IsName(key) {
					c.secret(key, item.ValueExpr)
				}
			}
		case *hclsyntax.FunctionCallExpr:
			if node.Name == "sensitive" && len(node.Args) == 1 {
				c.secret("", node.Args[0])
			}
		}
		return nil
	})
}

// secret adds a value that a name, or with none the code itself, says is secret.
func (c collector) secret(name string, expr hclsyntax.Expression) {
	value := c.scope.eval(expr, nil)
	c.secrets.AddInput(name, plain(value), name == "")
	// A known part of a file, as in jsondecode(file("settings.json")).token, makes no secret of the rest.
	if !value.IsWhollyKnown() {
		c.files(expr, name)
	}
}

// files adds the files that an expression reads, itself or through locals and variables.
func (c collector) files(expr hclsyntax.Expression, name string) {
	finder := &useFinder{functions: []string{"file", "filebase64"}}
	_ = hclsyntax.Walk(expr, finder)
	for _, use := range finder.uses {
		for _, bound := range c.scope.iterations(use.loops) {
			for _, file := range c.scope.patterns(use.path, bound, 0) {
				if data, err := c.scope.read(file); err == nil && !strings.Contains(file, anyText) {
					c.secrets.Add(string(data), secret.Origin{Kind: secret.Known, Name: name})
				}
			}
		}
	}
	for _, traversal := range expr.Variables() {
		if ref, ok := referenceIn(traversal); ok && len(traversal) == 2 {
			c.follow(ref, name)
		}
	}
}

func (c collector) follow(ref reference, name string) {
	if in, expr := c.scope.definition(ref); expr != nil && !c.seen[followed{c.scope, ref}] {
		c.seen[followed{c.scope, ref}] = true
		collector{in, c.secrets, c.seen}.files(expr, name)
	}
}

// AddSecrets adds what the names in some files of settings say is secret: var files, JSON, YAML and env files.
func AddSecrets(m *secret.Set, files []string) {
	for _, file := range files {
		var document any
		switch extension := path.Ext(file); {
		case stack.BelowAny(file, "node_modules"):
		case extension == ".env":
			variables, _ := config.ReadEnvFile(file, nil)
			m.AddEnvironment(variables)
		case extension == ".tfvars":
			data, err := readFile(file)
			for name, value := range parseVarFile(file, data, err).values {
				m.AddInput(name, plain(value), false)
			}
		case slices.Contains([]string{".json", ".yaml", ".yml"}, extension) && !stack.IsCode(file, false):
			if data, err := readFile(file); err == nil && yaml.Unmarshal(data, &document) == nil {
				m.AddInput("", document, false)
			}
		}
	}
}
