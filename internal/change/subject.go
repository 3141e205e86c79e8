package change

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"path/filepath"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// values reads both sides of a subject's change, or of what was changed outside.
func (r *Reading) values(s *subject, c *tfjson.Change) (before, after *value) {
	side := func(raw any, m marks, isNew bool) *value {
		readerOf := func(attribute string) reader {
			in := reader{secrets: cmp.Or(s.inNew[attribute], s.own, r.Secrets)}
			in.whole = r.inputs.hidesRest(node{s.block, attribute})
			if !isNew {
				in.secrets = cmp.Or(s.inOld, s.own, r.Secrets)
			}
			if s.isOutput && r.Secrets.Judge(s.Name) != secret.No {
				in.name = s.Name
			}
			return in
		}
		fields, _ := raw.(map[string]any)
		if fields == nil || m.own == true || m.other == true {
			return readerOf("").read(raw, m)
		}
		v := &value{secrets: r.Secrets}
		v.readFields(fields, m, readerOf)
		return v.summed(false)
	}
	return side(c.Before, marks{c.BeforeSensitive, c.AfterSensitive, nil}, false),
		side(c.After, marks{c.AfterSensitive, c.BeforeSensitive, c.AfterUnknown}, c == s.Change)
}

// change shows and hashes a subject's change.
func (r *Reading) change(s *subject) report.Change {
	hide := r.Secrets.Hide
	c := report.Change{
		Address: hide(s.Address), Block: hide(s.block), Module: hide(withoutKeys(s.ModuleAddress)), Output: s.isOutput,
		Deposed: s.DeposedKey, Reason: string(s.ActionReason), Harm: r.Harm[s.Address], Imported: s.Change.Importing != nil,
	}
	c.Action, c.RawAction = s.action()
	if s.moved() {
		c.MovedFrom = hide(s.PreviousAddress)
	}
	c.ImportID = hide(s.importID())
	for _, path := range s.Change.ReplacePaths {
		c.ForcedBy = append(c.ForcedBy, hide(pathText(path)))
	}
	c.ForcedBy, c.Lines = slices.Compact(c.ForcedBy), r.lines(s, c.Action)

	review := r.hasher(s, r.Ignore)
	review.parts = map[string]string{}
	if r.write(review, s, c.Action) {
		c.Hash, c.Parts, c.Orders = r.Key.Sum(review.out), review.parts, review.orders
	}
	drift := r.hasher(s, r.DriftIgnore)
	drift.shown = true
	r.write(drift, s, c.Action)
	c.Fingerprint = sha256.Sum256(drift.out)
	if s.isOutput {
		c.Noise = drift.onlyIgnored() || s.after.field("").is(unknown)
	} else {
		plain := !s.moved() && !c.Imported && !s.before.null()
		c.Noise = r.DriftIgnore.Match(drift.prefixes[:]...) || c.Action == report.Read || plain && drift.onlyIgnored()
	}
	return c
}

// importID is the id, or the identity, of the object that is imported.
func (s *subject) importID() string {
	switch importing := s.Change.Importing; {
	case importing == nil:
		return ""
	case importing.Identity != nil:
		identity, _ := json.Marshal(importing.Identity) // it was read from JSON
		return string(identity)
	default:
		return importing.ID
	}
}

func (r *Reading) lines(s *subject, action report.Action) []report.Line {
	p := printer{display: newDisplay(r.Secrets, r.noteHidden(s))}
	switch {
	case s.isOutput:
		p.diff(p.key(s.Name), s.before.field(""), s.after.field(""))
	case action == report.Move || action == report.Import || action == report.Forget:
	case action == report.Delete:
		p.attributes(s.before, nil, nil)
	default:
		p.numbered = r.numbered(s)
		p.attributes(s.before, s.after, forcingAttributes(s.ResourceChange))
		if action == report.Update && s.before.exactSum() == s.after.exactSum() {
			p.emit(report.Line{Op: report.Changed, Text: "(no value changes, only a sensitive mark or a write-only argument)"})
		}
	}
	return p.lines
}

// numbered names the attributes of an existing instance that count.index goes into.
func (r *Reading) numbered(s *subject) (names []string) {
	if config := r.flow.resources[s.block]; config != nil && !s.before.null() {
		for _, name := range s.before.keys {
			if _, set := config.Expressions[name]; set && r.counted(node{s.block, name}) != nil {
				names = append(names, name)
			}
		}
	}
	return names
}

func (r *Reading) hasher(s *subject, ignore text.Wildcards) *hasher {
	return &hasher{key: r.Key, checkout: r.Checkout, copy: r.Copy, ignore: ignore, prefixes: [2]string{s.Address, s.block}, keys: r.Secrets, sum: (*value).sum}
}

// write writes a change down, and reports whether anything in it is to be compared.
func (r *Reading) write(h *hasher, s *subject, action report.Action) bool {
	_, raw := s.action()
	h.text(r.Secrets, s.Address, !s.after.null())
	h.fact("action", string(action)+raw+s.DeposedKey)
	if s.moved() {
		h.text(r.Secrets, s.PreviousAddress, false)
	}
	if s.Change.Importing != nil {
		start := len(h.out)
		h.text(r.Secrets, s.importID(), true)
		h.notePart("(import)", start)
	}
	switch action {
	case report.Move, report.Import, report.Forget, report.Delete:
		// Which object is meant is what counts. The plan and apply jobs' roles may see different details of it.
		start := len(h.out)
		h.identify(s.before)
		h.notePart("id", start)
	default:
		h.walk(nil, s.before, s.after)
		// An index does not say which item of a list an instance stands for.
		for _, name := range r.numbered(s) {
			start := len(h.out)
			h.value((*trail)(nil).to(name), s.before.field(name), false)
			h.notePart(name, start)
		}
	}
	if config := r.flow.resources[s.block]; config != nil && r.Code != nil && !h.shown && action != report.Move && action != report.Forget {
		h.fact("provider block", r.Code.Provider(config.Provider))
		creating := action != report.Update && slices.Contains(s.Change.Actions, tfjson.ActionCreate)
		destroying := action != report.Update && slices.Contains(s.Change.Actions, tfjson.ActionDelete)
		if len(config.Provisioners) > 0 && (creating || destroying) {
			h.fact("provisioners", r.Code.Provisioners(s.Address, creating, destroying))
		}
	}
	onlyEdits := action == report.Update && !s.moved() && s.Change.Importing == nil || s.isOutput
	return !onlyEdits || !h.onlyIgnored() || h.unknown > 0
}

// outside returns what was changed outside the tool, as far as the planned change acts on it. The rest is refresh noise.
func (r *Reading) outside(s *subject) []report.Change {
	c := report.Change{Address: r.Secrets.Hide(s.Address), Module: r.Secrets.Hide(withoutKeys(s.ModuleAddress)), Action: report.Delete}
	c.Block = c.Address
	if s.outside.Actions.Delete() {
		return []report.Change{c}
	}
	recorded, actual := r.values(s, s.outside)
	p, h := printer{display: newDisplay(r.Secrets, r.noteHidden(s))}, r.hasher(s, r.DriftIgnore)
	for _, key := range keysOf(recorded, actual) {
		was, is, wanted := recorded.field(key), actual.field(key), s.after.field(key)
		if was.sum() != is.sum() && is.sum() != wanted.sum() && !wanted.is(unknown) && !h.ignores((*trail)(nil).to(key)) {
			p.diff(p.key(key), was, is)
		}
	}
	if c.Action, c.Lines = report.Update, p.lines; len(c.Lines) == 0 {
		return nil
	}
	return []report.Change{c}
}

// isCheckoutFile reports whether the change writes a local file inside the repository.
func (r *Reading) isCheckoutFile(s *subject) bool {
	name, _ := attribute(s.Change.After, "filename").(string)
	if s.Type != "local_file" && s.Type != "local_sensitive_file" || name == "" || r.Checkout == "" {
		return false
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(r.Dir, name)
	}
	inside, err := filepath.Rel(r.Checkout, name)
	return err == nil && filepath.IsLocal(inside)
}
