package planner

import (
	"context"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
	"gitlab.com/tofubot/tofubot/internal/text"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

// Plan is one stack's report, and the plan file behind it.
type Plan struct {
	Stack  *stack.Stack
	Report report.Stack
	// StartsEmpty is set when the state that was planned against holds no resource.
	StartsEmpty bool
	// SecretsBefore and SecretsAfter say where the old and the new values hold secrets, in a job that applies.
	SecretsBefore, SecretsAfter secret.Places

	planner *Planner
	secrets *secret.Set
	session *tofu.Session
	spent   time.Duration
	// digest is what the plan file does, whatever a caller has since done to Report.
	digest report.Digest
	// onOpenStack is set if the cloud is to be asked about the stack. document is then kept, also for a failed apply.
	onOpenStack             bool
	document, cloudDocument []byte
	differences             []change.Difference
	memo                    memo
	// readsUnforeseen is set if the plan read a state that the stack's own code does not show.
	readsUnforeseen bool
}

// initialise readies the stack for planning, or leaves a report that says why it cannot be planned.
func (p *Plan) initialise(ctx context.Context) {
	defer p.count(time.Now())
	errs := p.open(ctx)
	if len(errs) == 0 && ctx.Err() == nil {
		errs = p.initialiseOrReuse(ctx)
	}
	if (len(p.Stack.Broken) > 0 || !p.postpone(ctx)) && !p.fail(errs) {
		p.planner.cloud.warm(p)
	}
}

// open gives the stack its session, and runs its before commands.
func (p *Plan) open(ctx context.Context) []report.Diagnostic {
	p.secrets = p.planner.secretsOf(p.Stack)
	if errs := brokenDiagnostics(p.Stack); len(errs) > 0 {
		return errs
	} else if ctx.Err() != nil {
		return errorDiagnostics(ctx.Err())
	}
	var err error
	// The tool would take a project that it cannot see for an empty state.
	if p.Stack.Backend.InGitLab.Key != "" {
		if _, err = p.readState(ctx, p.Stack.Backend); err != nil {
			return errorDiagnostics(err)
		}
	}
	if p.session, err = p.planner.runner.Open(p.Stack); err != nil || len(p.Stack.Before) == 0 {
		return errorDiagnostics(err)
	}
	p.progress("running before")
	written, errs := p.session.Before(ctx)
	hcl.AddSecrets(p.secrets, written)
	if p.learn(); len(errs) > 0 {
		return errs
	}
	return brokenDiagnostics(p.Stack)
}

// learn takes over the stack as before or Terragrunt has left it, with the secrets that they brought.
func (p *Plan) learn() {
	if p.Stack.Unit == nil && len(p.Stack.Before) == 0 {
		return
	}
	p.Stack = p.session.Stack()
	p.secrets.AddEnvironment(p.session.Added())
	for _, value := range openstack.SecretsIn(p.session.Getenv, p.session.Dir) {
		p.secrets.Add(value, secret.Origin{Kind: secret.Known})
	}
	_, sensitive := p.session.Upstream()
	p.secrets.AddInput("", sensitive, true)
	p.Stack.Secrets(p.secrets)
}

// finish plans the stack if it can be planned, and completes and logs its report.
func (p *Plan) finish(ctx context.Context) {
	began := time.Now()
	if p.Report.Planned() && p.Report.Reused == nil && !p.postpone(ctx) {
		p.progress("planning")
		p.plan(ctx)
	}
	p.leave()
	p.Report.Path, p.Report.Scope, p.digest = p.Stack.Name, p.Stack.Scope, p.Report.Digest()
	p.note(p.Report.ScopeFindings()...)
	p.note(p.Stack.Findings...)
	p.note(p.stateFindings()...)
	p.count(began)
	p.logPrinted()
	p.logPlan()
	p.logTool(!p.Report.Postponed)
}

func (p *Plan) plan(ctx context.Context) {
	document, diagnostics := p.session.Plan(ctx)
	if p.learn(); document != "" {
		diagnostics = append(diagnostics, errorDiagnostics(p.read(ctx, document))...)
	}
	if !hasError(diagnostics) {
		diagnostics = append(diagnostics, p.addReencryption(ctx)...)
	}
	if hasError(diagnostics) && p.postpone(ctx) {
		return
	}
	if p.Report.Failed && !hasError(diagnostics) {
		diagnostics = append(diagnostics, report.Diagnostic{Error: true, Summary: "The tool marked its plan as errored, and gave no reason"})
	}
	if hasError(diagnostics) {
		// An error can quote a value from a part of the state that the plan never reached.
		// Where the state cannot be read, the plan could not read it either.
		state, _ := p.session.State(ctx, nil)
		p.learnUpstream(ctx)
		change.LearnState(state, p.reading(ctx))
		p.fail(diagnostics)
		if unseen := openstack.Forbidden(diagnostics); len(unseen) > 0 {
			p.Report.Outside = nil
			p.note(unseen...)
		}
		return
	}
	p.Report.Diagnostics = maskDiagnostics(p.secrets, diagnostics)
	p.note(p.session.Findings()...)
	if read, _ := p.session.Upstream(); p.Stack.Unit != nil {
		if mocked := p.Stack.Mocked(read); len(mocked) > 0 {
			// Checks would judge values that will never be applied.
			p.Report.Provisional = true
			p.note(report.Find(report.Warning, report.OnMocks).Listing(slices.DeleteFunc(mocked, func(dir string) bool { return dir == "" })))
			return
		}
	}
	if p.onOpenStack {
		p.document = p.cloudDocument
	}
	if !p.planner.options.Drift {
		p.runChecks(ctx, document)
	}
}

// reading returns how to read the stack's plans and states.
func (p *Plan) reading(ctx context.Context) change.Options {
	options := p.planner.options
	o := change.Options{
		Secrets: p.secrets, Key: report.NewKey(options.Env.PlanToken), SecretVariables: options.SecretVariables[p.Stack.Name],
		Checkout: p.planner.runner.Checkout(), Copy: p.session.Copied(), Dir: p.session.Dir, Ignore: text.NewWildcards(options.Settings.IgnoreAttributes...),
		Code: p.Stack.Code(), Upstream: p.upstream(ctx),
		Ledger: &change.Ledger{Places: p.planner.placesOf(p.Stack)},
	}
	o.DriftIgnore = text.NewWildcards(slices.Concat(options.Settings.IgnoreAttributes, options.Settings.Drift.Ignore)...)
	return o
}

// read fills the report from the plan's JSON.
func (p *Plan) read(ctx context.Context, document tofu.Document) error {
	file, err := document.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	parsed, err := change.ParseFrom(file)
	if err == nil && parsed.Uses(openstack.TypePrefix) {
		p.cloudDocument, err = document.Bytes()
	}
	if err != nil {
		return err
	}
	o := p.reading(ctx)
	var harms []report.Finding
	if harms, o.Harm, err = p.planner.cloud.read(p, p.cloudDocument); err != nil {
		parsed.Read(o) // for its secrets
		return err
	}
	reading := parsed.Read(o)
	p.Report, p.StartsEmpty = reading.Report(), !parsed.Errored && parsed.StartsEmpty() && (!p.Stack.Scope.Targets() || !parsed.HasPriorResources())
	p.Report.Providers = p.providers(parsed.ChangingProviders())
	if p.planner.options.Applies {
		p.SecretsBefore, p.SecretsAfter = reading.Places()
	}
	if p.planner.keeps {
		p.differences = reading.Differences()
	}
	if p.planner.options.Drift {
		p.markNoise(parsed.Relocated(o.Checkout))
		if o.Copy != "" {
			p.markNoise(parsed.Relocated(o.Copy))
		}
	}
	p.note(harms...)
	return nil
}

// providers returns the versions that a review covers. A pinned provider that changes nothing is left
// out, so that its upgrade holds up no other merge request.
func (p *Plan) providers(changing map[string]bool) (versions map[string]string) {
	for address, version := range p.session.Providers() {
		if !changing[address] && p.Stack.Committed(tofu.LockFile) {
			continue
		}
		if versions == nil {
			versions = map[string]string{}
		}
		versions[strings.TrimPrefix(strings.TrimPrefix(address, "registry.opentofu.org/"), "registry.terraform.io/")] = version
	}
	return versions
}

func (p *Plan) markNoise(addresses []string) {
	noise := map[string]bool{}
	for _, address := range p.maskAll(addresses) {
		noise[address] = true
	}
	for i := range p.Report.Changes {
		c := &p.Report.Changes[i]
		c.Noise = c.Noise || noise[c.Address]
	}
}

func (p *Plan) stateFindings() (findings []report.Finding) {
	backend, counts := p.Stack.Backend, report.Count(p.Report)
	switch {
	case len(p.Stack.Broken) > 0:
	case backend.Type == "local" && p.planner.options.Env.InCI():
		findings = append(findings, report.Refuse(report.LocalState, "ci", true))
	case backend.Type == "local":
		findings = append(findings, report.Find(report.Note, report.LocalState))
	case p.Report.Planned() && p.StartsEmpty && counts.Create > 0:
		noState := report.Find(report.Note, report.NoState)
		if at := backend.Address(); at.Visible() {
			noState.Items = []string{at.String()}
		}
		findings = append(findings, noState)
	}
	if p.Stack.Destroy {
		findings = append(findings, report.Find(report.Warning, report.Destroying))
	}
	return findings
}

// note adds findings to the report, masked.
func (p *Plan) note(findings ...report.Finding) {
	for _, f := range findings {
		p.Report.Findings = append(p.Report.Findings, f.Masked(p.secrets.Hide))
	}
}

// fail marks the report as failed if there is any diagnostic.
func (p *Plan) fail(diagnostics []report.Diagnostic) bool {
	if len(diagnostics) > 0 {
		p.Report.Failed, p.Report.Diagnostics = true, maskDiagnostics(p.secrets, diagnostics)
	}
	return p.Report.Failed
}

// postpone drops what is known of the stack if ctx has ended.
func (p *Plan) postpone(ctx context.Context) bool {
	if ctx.Err() == nil {
		return false
	}
	p.Report = report.Stack{Postponed: true, Findings: []report.Finding{report.Refuse(report.OutOfTime)}}
	p.StartsEmpty, p.document = false, nil
	return true
}

func (p *Plan) count(began time.Time) { p.spent += time.Since(began) }
