package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"gitlab.com/tofubot/tofubot/internal/text"
)

// ReadEnvFile returns the variables that a file of shell assignments sets, on top of environ. It runs
// nothing, and its errors quote nothing, because the file holds secrets.
func ReadEnvFile(path string, environ []string) (map[string]string, error) {
	data, err := text.ReadFile(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	file, err := syntax.NewParser().Parse(bytes.NewReader(data), "")
	if parseErr, ok := errors.AsType[syntax.ParseError](err); ok {
		return nil, fmt.Errorf("line %d is not valid shell; check its quotes", parseErr.Pos.Line())
	} else if err != nil {
		return nil, errors.New(`the file is not valid shell; write one export NAME="value" a line`)
	}
	set, given := map[string]string{}, expand.ListEnviron(environ...)
	shell := &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			if value, ok := set[name]; ok {
				return value
			}
			return given.Get(name).String()
		}),
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", errors.ErrUnsupported },
	}
	for _, statement := range file.Stmts {
		notAssignment := fmt.Errorf(`line %d is not a plain assignment; write export NAME="value", with straight quotes, no space around = and no command`, statement.Pos().Line())
		assignments := assignmentsOf(statement)
		if len(assignments) == 0 || statement.Background || len(statement.Redirs) > 0 {
			return nil, notAssignment
		}
		for _, a := range assignments {
			if a.Name == nil || a.Array != nil || a.Append || !unescape(a.Value) {
				return nil, notAssignment
			}
			if a.Naked {
				continue
			}
			value, err := expand.Literal(shell, a.Value)
			if err != nil {
				return nil, notAssignment
			}
			set[a.Name.Value] = value
		}
	}
	return set, nil
}

var escaped = regexp.MustCompile(`\\(.)`)

// unescape drops the backslashes of unquoted text, as a shell does and the library does not. It
// reports false for typographic quotes, which would become a part of the value.
func unescape(word *syntax.Word) bool {
	if word == nil {
		return true
	}
	for _, part := range word.Parts {
		if bare, ok := part.(*syntax.Lit); ok {
			if strings.ContainsAny(bare.Value, "“”‘’") {
				return false
			}
			bare.Value = escaped.ReplaceAllString(bare.Value, "$1")
		}
	}
	return true
}

func assignmentsOf(statement *syntax.Stmt) []*syntax.Assign {
	switch command := statement.Cmd.(type) {
	case *syntax.DeclClause:
		if command.Variant.Value == "export" {
			return command.Args
		}
	case *syntax.CallExpr:
		if len(command.Args) == 0 {
			return command.Assigns
		}
	}
	return nil
}
