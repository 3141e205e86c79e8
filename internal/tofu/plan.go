package tofu

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/report"
)

const planFile = "plan"

// Plan plans without a lock, and returns the plan's JSON. A plan that failed has an error among its
// diagnostics, and JSON only if the tool got far enough.
func (s *Session) Plan(ctx context.Context) (document []byte, diagnostics []report.Diagnostic) {
	options := []tfexec.PlanOption{tfexec.Out(s.file(planFile)), tfexec.Lock(false), tfexec.Destroy(s.stack.Destroy)}
	for _, path := range s.varFiles {
		options = append(options, tfexec.VarFile(path))
	}
	out := newStream(nil)
	planErr := s.run(ctx, "plan", out, func(ctx context.Context) error {
		_, err := s.tf.PlanJSON(ctx, out, options...)
		return err
	})
	diagnostics = s.diagnostics("plan", out, planErr)
	if _, err := os.Stat(s.file(planFile)); err != nil && planErr != nil {
		return nil, diagnostics
	}

	var raw string
	out = newStream(nil)
	err := s.run(ctx, "show", out, func(ctx context.Context) (err error) {
		raw, err = s.tf.ShowPlanFileRaw(ctx, s.file(planFile))
		return err
	})
	if err != nil {
		if planErr == nil {
			diagnostics = append(diagnostics, s.diagnostics("show", out, err)...)
		}
		return nil, diagnostics
	}
	return jsonLine(raw), diagnostics
}

// jsonLine picks the document out of what a wrapper, or a warning about the CLI configuration, printed around it.
func jsonLine(output string) []byte {
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, `{"format_version"`) {
			return []byte(line)
		}
	}
	return []byte(output)
}

// State reads the stack's state, with the marks that its providers put on secrets. If errored is not
// nil, it reads that state instead.
func (s *Session) State(ctx context.Context, errored []byte) (*tfjson.State, error) {
	if errored != nil {
		if err := os.WriteFile(s.file(erroredFile), errored, 0o600); err != nil {
			return nil, err
		}
	}
	var state *tfjson.State
	var printed strings.Builder
	err := s.run(ctx, "show", newStream(nil), func(ctx context.Context) (err error) {
		s.tf.SetStdout(&printed)
		if errored != nil {
			state, err = s.tf.ShowStateFile(ctx, s.file(erroredFile))
		} else {
			state, err = s.tf.Show(ctx)
		}
		return err
	})
	// The library gives up at the first line of a wrapper's chatter.
	if _, chatter := errors.AsType[*json.SyntaxError](err); chatter {
		state = &tfjson.State{}
		state.UseJSONNumber(true)
		err = state.UnmarshalJSON(jsonLine(printed.String()))
	}
	return state, err
}
