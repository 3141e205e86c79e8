package change

import (
	"crypto/sha256"
	"strconv"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// hasher writes down a change in a form that does not depend on how it is displayed. Stored review
// records hold sums of these hashes, so this form must stay as it is.
type hasher struct {
	masker   *secret.Masker
	checkout string
	ignore   text.Wildcards
	prefixes [2]string // the address, with and without instance keys

	out strings.Builder
	// How many changed attributes were ignored, are unknown, or were written down with their values.
	ignored, unknown, known int
}

func (h *hasher) stable(s string) string {
	if len(h.checkout) > 1 {
		s = strings.ReplaceAll(s, h.checkout, "<checkout>")
	}
	return h.masker.MaskForHash(s)
}

func (h *hasher) word(s string) { h.out.WriteString(strconv.Quote(h.stable(s))) }

func (h *hasher) ignores(path string) bool {
	return !h.ignore.Empty() && h.ignore.Match(h.prefixes[0]+path, h.prefixes[1]+path)
}

// walk writes down the changed attributes below path.
func (h *hasher) walk(path string, before, after *value) {
	switch {
	case !differ(before, after):
	case h.ignores(path):
		h.ignored++
	case after.is(unknown):
		// The old value is left out: it is often a timestamp or a status that moves by itself.
		h.unknown++
		h.word(path)
		h.out.WriteByte('?')
	case (before == nil || before.is(object)) && (after == nil || after.is(object)):
		for _, key := range keysOf(before, after) {
			h.walk(path+"."+key, before.field(key), after.field(key))
		}
	case before.is(list) && after.is(list):
		h.walkLists(path, before, after)
	default:
		h.pair(path, before, after)
	}
}

func (h *hasher) walkLists(path string, before, after *value) {
	removed, added := unmatched(before.items, after.items)
	switch {
	case len(removed) == 1 && len(added) == 1 && removed[0].is(object) && added[0].is(object):
		h.identify(removed[0])
		h.walk(path, removed[0], added[0])
	case len(removed)+len(added) == 0:
		h.pair(path, before, after)
	default:
		h.pair(path, &value{kind: list, items: removed}, &value{kind: list, items: added})
	}
}

// identify writes down which object is meant, as the diff shows it.
func (h *hasher) identify(v *value) {
	for _, key := range identifying {
		h.pruned("."+key, v.field(key)).writeInline(&h.out, h.stable)
	}
}

func (h *hasher) pair(path string, before, after *value) {
	h.known++
	h.word(path)
	h.pruned(path, before).writeInline(&h.out, h.stable)
	h.out.WriteByte('>')
	h.pruned(path, after).writeInline(&h.out, h.stable)
}

// pruned drops the ignored and the empty fields inside a value. Items of lists add nothing to a path.
func (h *hasher) pruned(path string, v *value) *value {
	if v.empty() || h.ignores(path) {
		return nil
	}
	kept := &value{kind: v.kind, text: v.text}
	for i, item := range v.items {
		if v.kind == list {
			kept.items = append(kept.items, h.pruned(path, item))
		} else if field := h.pruned(path+"."+v.keys[i], item); field != nil {
			kept.keys, kept.items = append(kept.keys, v.keys[i]), append(kept.items, field)
		}
	}
	return kept
}

// onlyIgnored reports whether ignored attributes explain the whole change.
func (h *hasher) onlyIgnored() bool { return h.ignored > 0 && h.known == 0 }

func (h *hasher) sum() report.Digest { return sha256.Sum256([]byte(h.out.String())) }
