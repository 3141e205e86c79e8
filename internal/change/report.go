package change

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// Options say how to read a plan.
type Options struct {
	// Masker learns the plan's secrets.
	Masker *secret.Masker
	// Checkout and Dir are the absolute paths of the repository and of the stack, if known.
	Checkout, Dir string
	// Ignore matches the attributes that hashes leave out, and the resources that are never drift.
	Ignore text.Wildcards
	// Harm gives, by address, damage that the action does not show.
	Harm map[string]report.Kind
}

// Report returns the plan's masked changes and findings.
func (p *Plan) Report(o Options) report.Stack {
	p.collectSecrets(o.Masker)
	s := report.Stack{Failed: p.Errored}
	drifted := map[string]*tfjson.ResourceChange{}
	for i := range p.Drift {
		if r := &p.Drift[i]; r.Change != nil {
			drifted[r.Address] = r
		}
	}
	roots := p.cascadeRoots()
	changing := p.changing()
	s.Changes = slices.Grow(s.Changes, len(changing))
	for _, r := range changing {
		c := o.resource(r)
		if c.Replaces() { // a deposed object shares its address
			c.Root = o.Masker.Mask(roots[r.Address])
		}
		if outside := drifted[r.Address]; outside != nil && outside.Change.Actions.Delete() && o.isCheckoutFile(r) {
			// Every fresh runner plans this, so two records would add up to it twice.
			c.Noise, c.Hash = true, report.Digest{}
		} else if outside != nil && !c.Noise {
			s.Outside = append(s.Outside, o.outside(outside, r)...)
		}
		s.Changes = append(s.Changes, c)
	}
	for _, invocation := range p.Invocations {
		s.Changes = append(s.Changes, o.resource(&tfjson.ResourceChange{Address: invocation.Address, Change: &tfjson.Change{
			Actions: tfjson.Actions{"invoke"}, After: invocation.ConfigValues,
			AfterSensitive: invocation.ConfigSensitive, AfterUnknown: invocation.ConfigUnknown,
		}}))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Outputs)) {
		if output := p.Outputs[name]; !output.Actions.NoOp() {
			s.Changes = append(s.Changes, o.output(name, &output))
		}
	}
	for _, f := range p.findings() {
		s.Findings = append(s.Findings, f.Masked(o.Masker.Mask))
	}
	return s
}

func (p *Plan) changing() []*tfjson.ResourceChange {
	var found []*tfjson.ResourceChange
	for i := range p.Resources {
		if r := &p.Resources[i]; !r.Change.Actions.NoOp() || r.Change.Importing != nil || moved(r) {
			found = append(found, r)
		}
	}
	return found
}

func moved(r *tfjson.ResourceChange) bool {
	return r.PreviousAddress != "" && r.PreviousAddress != r.Address
}

func actionOf(r *tfjson.ResourceChange) (action report.Action, raw string) {
	words := make([]string, len(r.Change.Actions))
	for i, a := range r.Change.Actions {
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
		if r.Change.Importing != nil {
			return report.Import, ""
		}
		return report.Move, ""
	}
	return report.Other, raw
}

func (o Options) values(c *tfjson.Change) (r *reader, before, after *value) {
	r = &reader{masker: o.Masker, own: map[string]bool{}}
	eachSecret(o.Masker, c, func(s string) { r.own[s] = true })
	marks := unite(c.BeforeSensitive, c.AfterSensitive)
	return r, r.read(c.Before, marks, nil), r.read(c.After, marks, c.AfterUnknown)
}

func (o Options) hasher(address string) *hasher {
	return &hasher{masker: o.Masker, checkout: o.Checkout, ignore: o.Ignore, prefixes: [2]string{address, withoutKeys(address)}}
}

func (o Options) resource(r *tfjson.ResourceChange) report.Change {
	mask := o.Masker.Mask
	c := report.Change{
		Address: mask(r.Address), Block: mask(withoutKeys(r.Address)), Module: mask(withoutKeys(r.ModuleAddress)),
		Deposed: r.DeposedKey, Reason: string(r.ActionReason), Harm: o.Harm[r.Address],
	}
	c.Action, c.RawAction = actionOf(r)
	h := o.hasher(r.Address)
	for _, word := range []string{r.Address, string(c.Action), c.RawAction, r.DeposedKey} {
		h.word(word)
	}
	if moved(r) {
		c.MovedFrom = mask(r.PreviousAddress)
		h.word("from " + r.PreviousAddress)
	}
	if r.Change.Importing != nil {
		c.Imported, c.ImportID = true, mask(r.Change.Importing.ID)
		h.word("import " + r.Change.Importing.ID)
	}
	for _, path := range r.Change.ReplacePaths {
		c.ForcedBy = append(c.ForcedBy, mask(pathText(path)))
	}
	c.ForcedBy = slices.Compact(c.ForcedBy)

	reader, before, after := o.values(r.Change)
	p := printer{reader: reader}
	switch c.Action {
	case report.Move, report.Import, report.Forget:
		h.identify(before)
	case report.Delete:
		// Which object goes is what counts. The plan and apply jobs' roles may see different details of it.
		h.identify(before)
		p.attributes(before, nil, nil)
	default:
		h.walk("", before, after)
		p.attributes(before, after, forcingAttributes(r))
		if c.Action == report.Update && before.sum() == after.sum() {
			p.emit(report.Line{Op: report.Changed, Text: "(no value changes, only a sensitive mark or a write-only argument)"})
		}
	}
	c.Lines, c.Hash = p.lines, h.sum()

	plain := c.MovedFrom == "" && !c.Imported
	c.Noise = o.Ignore.Match(h.prefixes[:]...) || c.Action == report.Read || plain && before != nil && h.onlyIgnored()
	if plain && c.Action == report.Update && h.onlyIgnored() && h.unknown == 0 {
		c.Hash = report.Digest{}
	}
	return c
}

func (o Options) output(name string, change *tfjson.Change) report.Change {
	address := "output." + name
	c := report.Change{Address: o.Masker.Mask(address), Output: true}
	c.Block = c.Address
	c.Action, c.RawAction = actionOf(&tfjson.ResourceChange{Change: change})
	reader, before, after := o.values(change)
	p, h := printer{reader: reader}, o.hasher(address)
	p.diff(keyText(o.Masker.Mask(name)), before, after)
	h.word(address)
	h.word(string(c.Action))
	h.walk("", before, after)
	c.Lines, c.Noise = p.lines, h.onlyIgnored() || after.is(unknown)
	if !h.onlyIgnored() || h.unknown > 0 {
		c.Hash = h.sum()
	}
	return c
}

// outside returns what was changed outside the tool, as far as the planned change acts on it. The rest is refresh noise.
func (o Options) outside(drift, planned *tfjson.ResourceChange) []report.Change {
	c := report.Change{Address: o.Masker.Mask(drift.Address), Module: o.Masker.Mask(withoutKeys(drift.ModuleAddress)), Action: report.Delete}
	c.Block = c.Address
	if drift.Change.Actions.Delete() {
		return []report.Change{c}
	}
	reader, recorded, actual := o.values(drift.Change)
	_, _, wanted := o.values(planned.Change)
	p, h := printer{reader: reader}, o.hasher(drift.Address)
	for _, key := range keysOf(recorded, actual) {
		was, is := recorded.field(key), actual.field(key)
		if differ(was, is) && differ(is, wanted.field(key)) && !wanted.field(key).is(unknown) && !h.ignores("."+key) {
			p.diff(keyText(p.mask(key)), was, is)
		}
	}
	if c.Action, c.Lines = report.Update, p.lines; len(c.Lines) == 0 {
		return nil
	}
	return []report.Change{c}
}

// isCheckoutFile reports whether the change writes a local file inside the repository.
func (o Options) isCheckoutFile(r *tfjson.ResourceChange) bool {
	after, _ := r.Change.After.(map[string]any)
	name, _ := after["filename"].(string)
	if r.Type != "local_file" && r.Type != "local_sensitive_file" || name == "" || o.Checkout == "" {
		return false
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(o.Dir, name)
	}
	inside, err := filepath.Rel(o.Checkout, name)
	return err == nil && filepath.IsLocal(inside)
}
