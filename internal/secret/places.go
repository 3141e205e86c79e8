package secret

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
)

// These bound what is stored for one text, and for one attribute.
const mostSpans, mostPlaces = 50, 200

// Places holds the places of one state, by attribute: "module.a.b.c.user_data".
type Places map[string][]Place

// Add adds a place that the attribute lacks. Past a limit it adds one that fits no text.
func (p Places) Add(attribute string, place Place) {
	same := func(other Place) bool { return other.Rest == place.Rest && slices.Equal(other.Spans, place.Spans) }
	if len(p[attribute]) >= mostPlaces {
		place = Place{}
	}
	if !slices.ContainsFunc(p[attribute], same) {
		p[attribute] = append(p[attribute], place)
	}
}

// Incomplete reports whether some secrets of an attribute had no room among its places.
func Incomplete(places []Place) bool {
	return slices.ContainsFunc(places, func(p Place) bool { return p.Spans == nil })
}

// With returns the places of both.
func (p Places) With(other Places) Places {
	both := Places{}
	for _, places := range []Places{p, other} {
		for attribute, list := range places {
			for _, place := range list {
				both.Add(attribute, place)
			}
		}
	}
	return both
}

// Place says where secrets stood in a text, so that they are still found once nothing else says that
// they are secret. It gives away their lengths and no more.
type Place struct {
	// Length and Spans are of the text with its base64 decoded.
	Length int      `json:"length,omitempty"`
	Spans  [][2]int `json:"spans,omitempty"`
	// Rest is a hash of the text's name and of all that is not in the spans.
	Rest string `json:"rest,omitempty"`
}

// PlaceOf returns where the set's values stand in a named text. With too many, the place fits no text.
func (s *Set) PlaceOf(name, text string) (p Place, found bool) {
	if s.Strongest(text).Kind == 0 {
		return p, false
	}
	text = decoded(text)
	for _, piece := range s.scan(text, false).split(Guessed, func(*encoded) bool { return false }) {
		if piece.origin.Kind != 0 {
			p.Spans = append(p.Spans, [2]int{p.Length, p.Length + len(piece.text)})
		}
		p.Length += len(piece.text)
	}
	if len(p.Spans) == 0 || len(p.Spans) > mostSpans {
		return Place{}, true
	}
	p.Rest, _ = p.cut(name, text)
	return p, true
}

// Recall adds and returns the secrets of a named text, if one of the places fits it.
func (s *Set) Recall(places []Place, name, text string) (recalled []string) {
	text = decoded(text)
	for _, p := range places {
		if p.Length != len(text) || len(p.Spans) == 0 {
			continue
		}
		if rest, secrets := p.cut(name, text); rest == p.Rest {
			recalled = append(recalled, secrets...)
		}
	}
	slices.Sort(recalled)
	recalled = slices.Compact(recalled)
	for _, value := range recalled {
		s.Add(value, Origin{Kind: Known})
	}
	return recalled
}

func (p Place) cut(name, text string) (rest string, secrets []string) {
	h := sha256.New()
	h.Write([]byte(strconv.Quote(name)))
	done := 0
	for _, at := range p.Spans {
		if at[0] < done || at[1] < at[0] || at[1] > len(text) {
			return "", nil
		}
		h.Write([]byte(text[done:at[0]]))
		secrets, done = append(secrets, text[at[0]:at[1]]), at[1]
	}
	h.Write([]byte(text[done:]))
	return hex.EncodeToString(h.Sum(nil)[:6]), secrets
}
