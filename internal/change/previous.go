package change

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// Ledger is what earlier applies left word of. Nothing in a state says that an unmarked value was secret
// once its variable is gone or has another value.
type Ledger struct {
	// Places says where the state holds secrets. It is nil if that is not known.
	Places secret.Places
}

// keyName stands for the name of a text that is a key: of a map, or in an address.
const keyName = "(key)"

func placeName(block, attribute string) string { return strings.TrimSuffix(block+"."+attribute, ".") }

// eachText calls visit with every string, number and key in a value, and the name of its field.
func eachText(name string, value any, visit func(name, text string)) {
	switch v := value.(type) {
	case string:
		visit(name, v)
	case json.Number, float64:
		secret.EachPart(v, func(text string) { visit(name, text) })
	case []any:
		for _, item := range v {
			eachText(name, item, visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			visit(keyName, key)
			eachText(key, v[key], visit)
		}
	}
}

// oldValues returns an attribute as the state has it, and as the refresh found it.
func (s *subject) oldValues(name string) []any {
	values := []any{attribute(s.Change.Before, name)}
	if s.outside != nil {
		values = append(values, attribute(s.outside.Before, name))
	}
	return values
}

func (r *Reading) placesOf(s *subject, attribute string) []secret.Place {
	if r.Ledger == nil {
		return nil
	}
	places := r.Ledger.Places[placeName(s.block, attribute)]
	if s.moved() {
		places = slices.Concat(places, r.Ledger.Places[placeName(withoutKeys(s.PreviousAddress), attribute)])
	}
	return places
}

// recallAll adds the old secrets whose places the ledger has.
func (r *Reading) recallAll() {
	if r.Ledger == nil {
		return
	}
	// The places of a block that is gone may be those of one that "state mv" has renamed.
	blocks, strays := map[string]bool{}, secret.Places{}
	for _, s := range r.subjects {
		blocks[s.block] = true
	}
	for name, places := range r.Ledger.Places {
		if at := strings.LastIndexByte(name, '.'); !blocks[name] && !blocks[name[:max(at, 0)]] {
			strays[name[at+1:]] = append(strays[name[at+1:]], places...)
		}
	}
	for _, s := range r.subjects {
		r.recall(s, strays)
	}
}

func (r *Reading) recall(s *subject, strays secret.Places) {
	if r.Ledger == nil || len(r.Ledger.Places) == 0 {
		return
	}
	if places := r.placesOf(s, keyName); places != nil {
		r.Secrets.Recall(places, keyName, cmp.Or(s.PreviousAddress, s.Address))
	}
	for _, name := range s.attributes() {
		places := slices.Concat(r.placesOf(s, name), strays[name])
		if places == nil {
			continue
		}
		eachText(name, s.oldValues(name), func(key, text string) {
			for _, old := range r.Secrets.Recall(places, key, text) {
				if r.recalled[placeName(s.block, name)] = true; secret.Weak(old) {
					s.oldSecrets(r.Secrets).AddHere(old, known)
				}
			}
		})
	}
}

// doubt hides the old words that may be secrets of which nothing else knows.
func (r *Reading) doubt() {
	// A resource that is renamed is compared with a new one of its type.
	created := map[string]*subject{}
	for _, s := range slices.Backward(r.subjects) {
		if s.Change.Before == nil && len(r.inputs.reaching(node{block: s.block})) > 0 {
			created[s.Type] = s
		}
	}
	for _, s := range r.subjects {
		if !s.changes() || s.Change.Before == nil && s.outside == nil {
			continue
		}
		successor := s
		if s.Change.After == nil {
			successor = cmp.Or(created[s.Type], s)
		}
		for _, name := range s.attributes() {
			if name != "id" {
				r.doubtAttribute(s, successor, name)
			}
		}
	}
}

var uuid = regexp.MustCompile(`^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$`)

// doubtAttribute hides all the old words that the new value lacks where there is reason to think that a
// secret is among them. With less reason, it hides those that look like one.
func (r *Reading) doubtAttribute(s, successor *subject, name string) {
	group := func(value any) map[string][]string {
		texts := map[string][]string{}
		eachText(name, value, func(key, text string) { texts[key] = append(texts[key], text) })
		return texts
	}
	old, next := group(s.oldValues(name)), group(attribute(successor.Change.After, name))
	inOld, inNew := s.oldSecrets(r.Secrets), cmp.Or(successor.inNew[name], r.Secrets)
	count := func(set *secret.Set, texts []string) (n int) {
		for _, text := range texts {
			n += set.Count(text)
		}
		return n
	}
	placesKnown := r.Ledger != nil && r.Ledger.Places != nil
	places := r.placesOf(s, name)
	unfit := places != nil && count(inOld, slices.Concat(slices.Collect(maps.Values(old))...)) == 0
	// The places may be those of the block's other instances.
	lost := unfit && !r.recalled[placeName(s.block, name)] || secret.Incomplete(places)
	for _, key := range slices.Sorted(maps.Keys(old)) {
		if key == keyName || slices.Equal(old[key], next[key]) {
			continue
		}
		secrets := count(inNew, next[key]) * len(s.oldValues(name))
		gained := secrets > 0 && secrets > count(inOld, old[key])
		all := lost || gained && !placesKnown
		if !all && !gained && !unfit && (placesKnown || r.Ledger == nil) {
			continue
		}
		replacement := inNew.Replacement(next[key])
		for _, text := range old[key] {
			replacement.Gone(inOld, text, func(stretch string, replaced bool) { r.doubtStretch(s, stretch, all, replaced) })
		}
	}
}

// doubtStretch hides words in all the subject's old attributes, since some are copies of others.
func (r *Reading) doubtStretch(s *subject, stretch string, all, replaced bool) {
	words := []string{stretch}
	if replaced {
		r.Secrets.Add(stretch, secret.Origin{Kind: secret.Guessed})
	} else if !all {
		words = slices.DeleteFunc(secret.Words(strings.ReplaceAll(stretch, "=", " ")), func(word string) bool {
			return !secret.LooksRandom(word) || uuid.MatchString(word)
		})
	}
	for _, word := range words {
		s.oldSecrets(r.Secrets).AddHere(word, secret.Origin{Kind: secret.Doubted})
	}
}
