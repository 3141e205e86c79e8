package planner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

const (
	// aftermath bounds the reading of the new state, which goes ahead in a job that was told to stop.
	aftermath = 2 * time.Minute
	// maxProvisionerLog bounds what the log shows of one object's provisioners.
	maxProvisionerLog = 512 << 10
)

// ApplyOptions say how to apply.
type ApplyOptions struct {
	Lock        bool
	LockTimeout time.Duration
}

// Result is what an apply did. All but ErroredState is masked against the new state.
type Result struct {
	report.Execution
	OK bool
	// Touched is set if the tool started on some object or wrote state.
	Touched bool
	// Locked is set if someone else held the state's lock until the time-out.
	Locked      bool
	Interrupted bool
	// Died is set if the tool ended without saving its state, and KeptLock if it could not release its lock.
	Died, KeptLock bool
	Findings       []report.Finding
	// Secrets says where the new state holds secrets. It is nil if the state was not read.
	Secrets secret.Places
	// Empty is set if the new state holds no resource.
	Empty bool
	// ErroredState is the state that the tool could not upload, as the backend would have stored it.
	ErroredState []byte
}

// Apply applies the plan file behind one of its plans. When ctx ends, the tool is interrupted once and
// waited for.
func (*Planner) Apply(ctx context.Context, p *Plan, o ApplyOptions) Result {
	defer p.begin(ctx, "applying")()
	began := time.Now()
	p.progress("applying")
	var applied tofu.Applied
	if applied.Diagnostics = p.prepareApply(ctx); len(applied.Diagnostics) == 0 {
		applied = p.session.Apply(ctx, tofu.ApplyOptions{Lock: o.Lock, LockTimeout: o.LockTimeout, Progress: p.logStep})
		p.learn()
	} else {
		applied.Interrupted = ctx.Err() != nil
	}
	r := Result{OK: applied.OK, Touched: applied.Touched, Locked: applied.Locked, Interrupted: applied.Interrupted, ErroredState: applied.ErroredState}
	r.Died, r.KeptLock, r.Seconds = applied.Died, applied.KeptLock, time.Since(began).Seconds()
	if r.Interrupted {
		r.Findings = append(r.Findings, report.Find(report.Warning, report.Interrupted))
	}
	if applied.Touched {
		p.learnNewState(ctx, &applied, &r)
	}
	r.Done, r.Unfinished = p.maskAll(applied.Done), p.maskAll(applied.Unfinished)
	r.Diagnostics = maskDiagnostics(p.secrets, applied.Diagnostics)
	p.logApply(&applied, &r)
	p.logTool(!slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Kind == report.OutputWithheld }))
	return r
}

// prepareApply returns the errors that keep the plan from being applied.
func (p *Plan) prepareApply(ctx context.Context) []report.Diagnostic {
	if !p.Report.Planned() {
		return errorDiagnostics(errors.New("the stack has no complete plan to apply"))
	}
	if !p.session.NewWorkspace() {
		return nil
	}
	// The plan file would write to the stand-in, whose state ends with the job.
	p.progress("creating the workspace " + p.Stack.Workspace)
	if errs := p.session.CreateWorkspace(ctx); len(errs) > 0 {
		return errs
	}
	document, diagnostics := p.session.Plan(ctx)
	p.learn()
	again := &Plan{Stack: p.Stack, planner: p.planner, secrets: p.secrets, session: p.session}
	if document != "" {
		diagnostics = append(diagnostics, errorDiagnostics(again.read(ctx, document))...)
	}
	if !hasError(diagnostics) && again.Report.Planned() && again.Report.Digest() == p.digest {
		return nil
	}
	p.Report.Failed = true // the file is no longer the one that was compared
	if hasError(diagnostics) {
		return diagnostics
	}
	return []report.Diagnostic{{
		Error: true, Summary: "The plan changed while its workspace was created",
		Detail: "Nothing was applied. Plan the stack again and review the new plan.",
	}}
}

// learnNewState adds the secrets that the apply made. Where it cannot, it takes the
// tool's output away.
func (p *Plan) learnNewState(ctx context.Context, applied *tofu.Applied, r *Result) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), aftermath)
	defer cancel()
	state, err := p.session.State(ctx, applied.ErroredState)
	o := p.reading(ctx)
	o.Ledger.Places = o.Ledger.Places.With(p.SecretsBefore).With(p.SecretsAfter)
	if places := change.LearnState(state, o); err == nil {
		r.Secrets, r.Empty = places, change.IsEmpty(state)
	}
	if err != nil || applied.Died {
		applied.Output = nil
		for i, d := range applied.Diagnostics {
			applied.Diagnostics[i] = report.Diagnostic{Error: d.Error, Summary: "(withheld)", Address: d.Address, File: d.File, Line: d.Line}
		}
		r.Findings = append(r.Findings, report.Find(report.Warning, report.OutputWithheld))
		return
	}
	if applied.OK {
		r.Outputs = change.Outputs(state, o)
	} else if p.onOpenStack {
		for _, f := range p.planner.cloud.faults(ctx, p, applied.Failed, state) {
			r.Findings = append(r.Findings, f.Masked(p.secrets.Hide))
		}
	}
}

func (p *Plan) maskAll(texts []string) (masked []string) {
	for _, text := range texts {
		masked = append(masked, p.secrets.Hide(text))
	}
	return masked
}

func (p *Plan) logApply(applied *tofu.Applied, r *Result) {
	var body strings.Builder
	for _, address := range slices.Sorted(maps.Keys(applied.Output)) {
		source := "Provisioners"
		if address == tofu.Hooks {
			source = "Hooks"
		}
		fmt.Fprintf(&body, "%s of %s:\n%s", source, printable(p.secrets, address, maxLine),
			indent(printable(p.secrets, applied.Output[address].String(), maxProvisionerLog)))
	}
	if applied.OutputCut {
		body.WriteString("The provisioners printed more than is kept.\n")
	}
	body.WriteString(describe(r.Diagnostics))
	verdict := "the apply failed"
	if r.OK {
		verdict = "applied"
	} else if r.Interrupted {
		verdict = "the apply was interrupted"
	}
	took := time.Duration(r.Seconds * float64(time.Second))
	p.section(p.heading(fmt.Sprintf("%s (%.1fs)", verdict, r.Seconds)), body.String(), took, r.OK)
}
