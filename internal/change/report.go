package change

import (
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// Options say how to read a plan.
type Options struct {
	// Secrets learns the plan's secrets.
	Secrets *secret.Set
	Key     report.Key
	// SecretVariables, unless nil, are the variables to leave out of the hashes in place of those whose names say secret.
	SecretVariables []string
	// Checkout and Dir are the absolute paths of the repository and of the stack, if known.
	Checkout, Dir string
	// Copy is a folder below Checkout whose name differs between jobs too.
	Copy string
	// Ignore matches the attributes that hashes leave out, and the resources that are never drift.
	// DriftIgnore matches those and any more that are no drift. Default: Ignore.
	Ignore, DriftIgnore text.Wildcards
	// Harm gives, by address, damage that the action does not show.
	Harm map[string]report.Kind

	// The rest may be nil where there is only a plan's JSON.
	Code     stack.Code
	Ledger   *Ledger
	Upstream Upstream
}

// Reading is a plan whose secrets are known.
type Reading struct {
	Options
	plan *Plan
	flow *flow
	// subjects are all resources, outputs and actions, whether they change or not.
	subjects []*subject
	inputs   secretInputs
	// counted is not empty for a value that count.index goes into.
	counted func(node) []string
	// recalled holds the attributes in which the ledger has found a secret, and secretStates the
	// terraform_remote_state blocks that have read one.
	recalled, secretStates map[string]bool
	// What is hidden for reasons that the reader should know.
	hiddenNames map[string]bool
	hiddenIn    map[report.Kind][]string
}

// subject is a resource instance, an output or an action.
type subject struct {
	*tfjson.ResourceChange
	block string
	// outside is what the refresh found changed.
	outside  *tfjson.Change
	isOutput bool
	// own holds the secrets that count only in this subject. inOld adds those of its old side, and inNew
	// those of each new attribute. Any of them may be nil.
	own, inOld *secret.Set
	inNew      map[string]*secret.Set

	before, after *value
}

// Report returns the plan's changes and findings, with no secret in them.
func (r *Reading) Report() report.Stack {
	p, o := r.plan, r.Options
	s := report.Stack{Failed: p.Errored, Terms: report.Terms{Key: o.Key.ID(), SecretVariables: r.inputs.given}}
	roots := p.cascadeRoots(r.flow)
	changing := slices.DeleteFunc(slices.Clone(r.subjects), func(s *subject) bool { return !s.changes() })
	s.Changes = slices.Grow(s.Changes, len(changing))
	rotation := rotation{Reading: r}
	for i, subject := range changing {
		subject.before, subject.after = r.values(subject, subject.Change)
		c := r.change(subject)
		if c.Replaces() { // a deposed object shares its address
			c.Root = o.Secrets.Hide(roots[subject.Address])
		}
		if subject.outside != nil && subject.outside.Actions.Delete() && r.isCheckoutFile(subject) {
			// Every fresh runner plans this, so two records would add up to it twice.
			c.Noise, c.Compared = true, report.Compared{}
		} else if subject.outside != nil && !c.Noise {
			s.Outside = append(s.Outside, r.outside(subject)...)
		}
		rotation.weigh(i, subject, &c)
		s.Changes, subject.before, subject.after = append(s.Changes, c), nil, nil
	}
	for _, f := range slices.Concat(p.findings(), rotation.finish(s.Changes), r.hiddenFindings()) {
		s.Findings = append(s.Findings, f.Masked(o.Secrets.Hide))
	}
	return s
}

// Read adds the plan's secrets to o.Secrets.
func (p *Plan) Read(o Options) *Reading {
	if o.DriftIgnore.Empty() {
		o.DriftIgnore = o.Ignore
	}
	var more, hashed map[string][]string
	if o.Code != nil {
		more, hashed = o.Code.References(), o.Code.Hashed()
	}
	r := &Reading{Options: o, plan: p, flow: newFlow(p.Configuration.Root, more, hashed), subjects: p.subjects()}
	r.hiddenNames, r.hiddenIn = map[string]bool{}, map[report.Kind][]string{}
	r.recalled, r.secretStates = map[string]bool{}, map[string]bool{}
	r.counted = r.flow.tracer(func(n node) string {
		if strings.HasSuffix("."+n.block, ".count.index") {
			return n.block
		}
		return ""
	}, false)
	r.collectSecrets()
	return r
}

func (p *Plan) subjects() []*subject {
	outside := map[string]*tfjson.Change{}
	for i := range p.Drift {
		outside[p.Drift[i].Address] = p.Drift[i].Change
	}
	var all []*subject
	for i := range p.Resources {
		r := &p.Resources[i]
		all = append(all, &subject{ResourceChange: r, block: withoutKeys(r.Address), outside: outside[r.Address]})
	}
	for _, invocation := range p.Invocations {
		all = append(all, &subject{block: withoutKeys(invocation.Address), ResourceChange: &tfjson.ResourceChange{
			Address: invocation.Address, Change: &tfjson.Change{
				Actions: tfjson.Actions{"invoke"}, After: invocation.ConfigValues,
				AfterSensitive: invocation.ConfigSensitive, AfterUnknown: invocation.ConfigUnknown,
			},
		}})
	}
	for _, name := range slices.Sorted(maps.Keys(p.Outputs)) {
		all = append(all, outputSubject(name, p.Outputs[name]))
	}
	return all
}

// outputSubject makes an output look like a resource whose one attribute has no name.
func outputSubject(name string, c tfjson.Change) *subject {
	for _, side := range []*any{&c.Before, &c.After, &c.BeforeSensitive, &c.AfterSensitive, &c.AfterUnknown} {
		*side = map[string]any{"": *side}
	}
	return &subject{block: "output." + name, isOutput: true, ResourceChange: &tfjson.ResourceChange{Address: "output." + name, Name: name, Change: &c}}
}

func (s *subject) changes() bool {
	return !s.Change.Actions.NoOp() || s.Change.Importing != nil || s.moved()
}

func (s *subject) moved() bool { return s.PreviousAddress != "" && s.PreviousAddress != s.Address }

func (s *subject) action() (action report.Action, raw string) {
	words := make([]string, len(s.Change.Actions))
	for i, a := range s.Change.Actions {
		words[i] = string(a)
	}
	switch raw = strings.Join(words, ","); raw {
	case "create", "update", "delete", "read", "forget":
		return report.Action(raw), ""
	case "delete,create":
		return report.Replace, ""
	case "create,delete":
		return report.CreateFirst, ""
	case "forget,create", "create,forget":
		return report.ForgetReplace, ""
	case "no-op":
		if s.Change.Importing != nil {
			return report.Import, ""
		}
		return report.Move, ""
	}
	return report.Other, raw
}

// noteHidden returns what a display of the subject tells of all that it hides.
func (r *Reading) noteHidden(s *subject) func(secret.Origin) {
	return func(o secret.Origin) {
		kind := map[secret.Kind]report.Kind{secret.Unexamined: report.HiddenUnopened, secret.Doubted: report.HiddenOldValues}[o.Kind]
		if listed := r.hiddenIn[kind]; kind != "" && (len(listed) == 0 || listed[len(listed)-1] != s.Address) {
			r.hiddenIn[kind] = append(listed, s.Address)
		}
		if o.Name != "" {
			r.hiddenNames[o.Name] = true
		}
	}
}

func (r *Reading) hiddenFindings() (findings []report.Finding) {
	if len(r.hiddenNames) > 0 {
		r.hiddenIn[report.HiddenByName] = slices.Sorted(maps.Keys(r.hiddenNames))
	}
	for _, kind := range slices.Sorted(maps.Keys(r.hiddenIn)) {
		findings = append(findings, report.Find(report.Note, kind).Listing(r.hiddenIn[kind]))
	}
	return findings
}
