package change

import (
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

// rotation works out what is left of a plan in a job whose secret variables are those in the state. A
// plan job that lacks a secret shows it as changing, and the apply job then finds less to do.
type rotation struct {
	*Reading
	// fates says of each changing block whether it stays in such a plan.
	fates map[string]string
	// followers are the changes that only wait for another's result, by index.
	followers map[int]string
	// differs holds, by variable, the addresses that change because of it, and reached all variables that reach a change.
	differs map[string][]string
	reached map[string]bool
}

const stays, goes = "stays", "goes"

// weigh gives a change its other hash, unless that depends on other changes.
func (r *rotation) weigh(index int, s *subject, c *report.Change) {
	if len(r.inputs.origins) == 0 {
		return
	}
	if r.fates == nil {
		r.fates, r.followers, r.differs, r.reached = map[string]string{}, map[int]string{}, map[string][]string{}, map[string]bool{}
	}
	variables := r.inputs.reaching(node{block: s.block})
	for _, name := range variables {
		r.reached[name] = true
	}
	if c.Action != report.Update && c.Action != report.Read && !c.Replaces() || s.moved() || c.Imported {
		r.fates[s.block] = stays
		return
	}
	plain, bare := r.hasher(s, r.Ignore), r.hasher(s, r.Ignore)
	r.write(plain, s, c.Action)
	if plain.known == 0 && plain.unknown > 0 || c.Action == report.Read {
		r.followers[index] = s.block
		return
	}
	bare.sum = bareSums()
	action := c.Action
	forced := func(name string) bool { return bare.sum(s.before.field(name)) != bare.sum(s.after.field(name)) }
	if forcing := forcingAttributes(s.ResourceChange); c.Replaces() && len(forcing) > 0 && !slices.ContainsFunc(forcing, forced) {
		action, bare.skipUnknown = report.Update, true
	}
	r.write(bare, s, action)
	switch {
	case len(variables) == 0 || slices.Equal(plain.out, bare.out):
		r.fates[s.block] = stays
		return
	case bare.known == 0 && action == report.Update:
		if c.IfSecretsStay = new(report.Digest); r.fates[s.block] == "" {
			r.fates[s.block] = goes
		}
	default:
		c.IfSecretsStay, r.fates[s.block] = new(r.Key.Sum(bare.out)), stays
	}
	for _, name := range r.changedBy(s) {
		r.differs[name] = append(r.differs[name], s.Address)
	}
}

// changedBy returns the secret variables whose values are in a subject's new attributes, and not in the old ones.
func (r *rotation) changedBy(s *subject) (names []string) {
	for _, key := range keysOf(s.before, s.after) {
		before := s.before.field(key)
		if !differ(before, s.after.field(key)) {
			continue
		}
		for _, name := range r.inputs.reaching(node{s.block, key}) {
			if !slices.Contains(names, name) && r.inputs.isIn(name, s.after.field(key)) && !r.inputs.isIn(name, before) {
				names = append(names, name)
			}
		}
	}
	return names
}

// bareSums returns a sum that is equal for values which differ only in their secrets.
func bareSums() func(*value) uint64 {
	known := map[*value]uint64{}
	var sum func(*value) uint64
	sum = func(v *value) uint64 {
		if v.null() {
			return 0
		}
		if _, done := known[v]; !done {
			switch text := v.secrets.Bare(v.text); {
			case v.origin.Kind >= secret.Known || v.kind != list && v.kind != object && text == "" && v.text != "":
				known[v] = 1
			case v.loose != 0:
				known[v] = v.sumOf(text, sum)
			}
		}
		return known[v]
	}
	return sum
}

// finish drops the changes that follow only from dropped ones, and says what the apply will do.
func (r *rotation) finish(changes []report.Change) (findings []report.Finding) {
	fates := r.flow.tracer(func(n node) string { return r.fates[n.block] }, true)
	for index, block := range r.followers {
		if slices.Equal(fates(node{block: block}), []string{goes}) {
			changes[index].IfSecretsStay = new(report.Digest)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.reached)) {
		if addresses := r.differs[name]; addresses != nil {
			findings = append(findings, report.Find(report.Note, report.SecretDiffers, "name", name).Listing(addresses))
		} else if r.inputs.atDefault[name] {
			findings = append(findings, report.Find(report.Note, report.SecretDefault, "name", name, "short", r.inputs.tooShort(name)))
		}
	}
	return findings
}
