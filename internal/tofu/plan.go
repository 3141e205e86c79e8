package tofu

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strconv"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/report"
)

const planFile = "plan"

// Plan plans, by default without a lock, and returns the plan's JSON. A plan that failed has an error
// among its diagnostics, and JSON only if the tool got far enough.
func (s *Session) Plan(ctx context.Context) (document Document, diagnostics []report.Diagnostic) {
	if s.stack.Unit != nil {
		return s.planUnit(ctx)
	}
	return s.plan(ctx)
}

func (s *Session) plan(ctx context.Context) (document Document, diagnostics []report.Diagnostic) {
	args := s.withVariables("plan", "-json", "-input=false", "-out="+s.file(planFile),
		"-destroy="+strconv.FormatBool(s.stack.Destroy), s.unlessGiven("plan", "lock", "false"))
	if s.runner.AlwaysRefresh {
		args = append(args, "-refresh=true")
	}
	for _, address := range s.stack.Scope.Replace {
		args = append(args, "-replace="+address)
	}
	for _, address := range s.stack.Scope.Target {
		args = append(args, "-target="+address)
	}
	out := newStream(nil)
	planErr := s.run(ctx, out, args...)
	diagnostics = s.diagnostics("plan", out, planErr)
	if _, err := os.Stat(s.file(planFile)); err != nil && planErr != nil {
		return "", diagnostics
	}

	out = newStream(nil)
	file, err := os.OpenFile(s.file("plan.json"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		document, err = Document(file.Name()), errors.Join(s.show(ctx, file, out, s.file(planFile)), file.Close())
	}
	if err != nil {
		if planErr == nil {
			diagnostics = append(diagnostics, s.diagnostics("show", out, err)...)
		}
		return "", diagnostics
	}
	return document, append(diagnostics, failure(s.savePlannedVariables(document))...)
}

// show writes the JSON of a plan file, of a state file or of the stack's state.
func (s *Session) show(ctx context.Context, to io.Writer, out *stream, file ...string) error {
	line := &documentLine{to: to}
	return errors.Join(s.runInto(ctx, line, out, append(s.withVariables("show", "-json", "-no-color"), file...)...), line.close())
}

// State reads the stack's state, with the marks that its providers put on secrets. If errored is not
// nil, it reads that state instead.
func (s *Session) State(ctx context.Context, errored []byte) (*tfjson.State, error) {
	if s.tool == nil {
		return nil, errors.New("the tool has not run")
	}
	var file []string
	if errored != nil {
		file = []string{s.file(erroredFile)}
		if err := os.WriteFile(file[0], errored, 0o600); err != nil {
			return nil, err
		}
	}
	var document bytes.Buffer
	if err := s.show(ctx, &document, newStream(nil), file...); err != nil {
		return nil, err
	}
	state := &tfjson.State{}
	state.UseJSONNumber(true)
	if err := state.UnmarshalJSON(document.Bytes()); err != nil {
		return nil, err
	}
	return state, nil
}
