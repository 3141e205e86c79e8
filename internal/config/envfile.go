package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"gitlab.com/tofubot/tofubot/internal/text"
)

// exportFile sets the variables that a file of shell assignments names. It runs nothing, and its
// errors quote nothing, because the file holds secrets.
func exportFile(path string) error {
	data, err := text.ReadFile(path, maxFileSize)
	if err != nil {
		return err
	}
	file, err := syntax.NewParser().Parse(bytes.NewReader(data), "")
	if parseErr, ok := errors.AsType[syntax.ParseError](err); ok {
		return fmt.Errorf("line %d is not valid shell; check its quotes", parseErr.Pos.Line())
	} else if err != nil {
		return errors.New(`the file is not valid shell; write one export NAME="value" a line`)
	}
	shell := &expand.Config{Env: expand.FuncEnviron(os.Getenv)}
	for _, statement := range file.Stmts {
		notAssignment := fmt.Errorf(`line %d is not a plain assignment; write export NAME="value", with no space around = and no command`, statement.Pos().Line())
		assignments := assignmentsOf(statement)
		if len(assignments) == 0 {
			return notAssignment
		}
		for _, a := range assignments {
			if a.Name == nil || a.Array != nil || a.Append {
				return notAssignment
			}
			if a.Naked {
				continue
			}
			value, err := expand.Literal(shell, a.Value)
			if err != nil {
				return notAssignment
			}
			if err := os.Setenv(a.Name.Value, value); err != nil {
				return notAssignment
			}
		}
	}
	return nil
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
