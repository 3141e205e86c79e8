package change

import (
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

// Difference is an attribute that the cloud has otherwise than the code. With no Attribute, the object is gone.
type Difference struct {
	Address, Attribute string
	// Live and Wanted are decoded JSON. They are nil if either holds a Secret.
	Live, Wanted any
	Secret       bool
	// Outside is set if all of it is the refresh's finding: the state and the code agree.
	Outside bool
}

// Differences returns what the plan would set back, but for noise.
func (r *Reading) Differences() (all []Difference) {
	for _, s := range r.subjects {
		if s.isOutput || !s.changes() {
			continue
		}
		s.before, s.after = r.values(s, s.Change)
		c := r.change(s)
		switch {
		case c.Noise || c.Imported:
		case c.Action == report.Create && s.outside != nil && !r.isCheckoutFile(s):
			all = append(all, Difference{Address: c.Address, Outside: true})
		case c.Action == report.Update || c.Replaces():
			all = append(all, r.differences(s, c.Address)...)
		}
	}
	return all
}

func (r *Reading) differences(s *subject, address string) (all []Difference) {
	ignored := r.hasher(s, r.DriftIgnore)
	for _, key := range keysOf(s.before, s.after) {
		live, wanted := s.before.field(key), s.after.field(key)
		if !differ(live, wanted) || wanted.is(unknown) || ignored.ignores((*trail)(nil).to(key)) {
			continue
		}
		d := Difference{Address: address, Attribute: key}
		if s.outside != nil {
			recorded, _ := r.values(s, s.outside)
			d.Outside = !differ(recorded.field(key), wanted)
		}
		shown := newDisplay(r.Secrets, func(secret.Origin) { d.Secret = true })
		for _, v := range []*value{live, wanted} {
			v.any(func(part *value) bool {
				if len(part.items) == 0 || part.hidden() {
					shown.inline(part)
				}
				for _, name := range part.keys {
					d.Secret = d.Secret || r.Secrets.Hide(name) != name
				}
				d.Secret = d.Secret || part.kind == str && part.secrets.Hide(part.text) != part.text
				return d.Secret
			})
		}
		if !d.Secret {
			d.Live, d.Wanted = attribute(s.Change.Before, key), attribute(s.Change.After, key)
		}
		all = append(all, d)
	}
	return all
}
