package secret

import (
	"cmp"
	"slices"
	"sync"
)

// Span is the bytes [From, To) of a text, which hold a secret.
type Span struct {
	From, To int
	Origin   Origin
}

// layer is what one scan finds in a text.
type layer struct {
	text string
	// spans are the secrets that stand in the text itself, escaped or not.
	spans []Span
	// encoded are the runs of base64 that are readable, or that hold a secret, in order.
	encoded []encoded
}

// encoded is a run, placed in its layer's text, and what is in it.
type encoded struct {
	run
	inner *layer
}

// Find returns the secrets in a text, in order. A run of base64 that holds one is one span.
func (s *Set) Find(text string) []Span {
	l := s.scan(text, true)
	spans := slices.Clone(l.spans)
	for _, e := range l.encoded {
		if o := e.inner.strongest(); o.Kind != 0 {
			spans = append(spans, Span{e.from, e.to, o})
		}
	}
	return merge(spans)
}

// scan with no guesses finds only the set's values, so no word list or pattern has a say.
func (s *Set) scan(text string, guesses bool) *layer {
	for s.parent != nil && s.values.edits == 0 {
		s = s.parent
	}
	key := scanKey{text: text, guesses: guesses}
	for in := s; in != nil; in = in.parent {
		key.edits += in.values.edits
	}
	return s.scans.get(key, func() *layer { return s.scanLayer(text, guesses, newDecoder(text), 0) })
}

// scans keeps the latest results, since a value is shown, hashed and searched in turn, and keys repeat.
type scans struct {
	mu     sync.Mutex
	layers map[scanKey]*layer
}

type scanKey struct {
	text    string
	guesses bool
	edits   int
}

func (c *scans) get(key scanKey, scan func() *layer) *layer {
	const most = 1000
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.layers[key] == nil {
		if c.layers == nil || len(c.layers) == most {
			c.layers = map[scanKey]*layer{}
		}
		c.layers[key] = scan()
	}
	return c.layers[key]
}

func (s *Set) scanLayer(text string, guesses bool, d *decoder, depth int) *layer {
	l := &layer{text: text}
	views, complete := unescapedViews(text)
	if !complete {
		l.spans = append(l.spans, Span{0, len(text), Origin{Kind: Unexamined}})
	}
	last := views[len(views)-1]
	for _, v := range views {
		spans := s.findValues(v.text)
		if guesses {
			spans = s.findForms(v.text, spans)
		}
		for _, at := range spans {
			at.From, at.To = v.inOriginal(at.From, at.To)
			l.spans = append(l.spans, at)
		}
	}
	for _, r := range d.runs(last.text) {
		r.from, r.to = last.inOriginal(r.from, r.to)
		switch {
		case r.unexamined || depth == MaxLayers && r.readable:
			l.spans = append(l.spans, Span{r.from, r.to, Origin{Kind: Unexamined}})
		case depth < MaxLayers:
			if inner := s.scanLayer(r.text, guesses, d, depth+1); r.readable || inner.strongest().Kind != 0 {
				l.encoded = append(l.encoded, encoded{r, inner})
			}
		}
	}
	return l
}

// strongest returns the origin with the strongest claim in the layer or below it.
func (l *layer) strongest() (o Origin) {
	for _, at := range l.spans {
		if outranks(at.Origin, o) {
			o = at.Origin
		}
	}
	for _, e := range l.encoded {
		if inner := e.inner.strongest(); outranks(inner, o) {
			o = inner
		}
	}
	return o
}

// merge sorts the spans and joins those that touch, or the tail of one secret would show.
func merge(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	merged := spans[:0]
	for _, next := range spans {
		if len(merged) == 0 || next.From > merged[len(merged)-1].To {
			merged = append(merged, next)
			continue
		}
		last := &merged[len(merged)-1]
		if last.To = max(last.To, next.To); outranks(next.Origin, last.Origin) {
			last.Origin = next.Origin
		}
	}
	return merged
}

// piece is a stretch of a layer's text: a secret, an opened run, or else plain text.
type piece struct {
	text   string
	origin Origin
	opened *encoded
}

// split cuts a layer at the spans of at least a kind, and at the runs that open picks. A run that it
// cannot open, because a span or another run overlaps it, is one secret if it holds any.
func (l *layer) split(least Kind, open func(*encoded) bool) (pieces []piece) {
	spans := merge(slices.DeleteFunc(slices.Clone(l.spans), func(at Span) bool { return at.Origin.Kind < least }))
	direct := len(spans)
	var opened []*encoded
	for i := range l.encoded {
		e := &l.encoded[i]
		next, _ := slices.BinarySearchFunc(spans[:direct], e.from, func(at Span, from int) int { return cmp.Compare(at.To, from+1) })
		free := (next == direct || spans[next].From >= e.to) && (i == 0 || l.encoded[i-1].to <= e.from) && (i+1 == len(l.encoded) || e.to <= l.encoded[i+1].from)
		if o := e.inner.strongest(); free && open(e) {
			opened = append(opened, e)
		} else if o.Kind >= least {
			spans = append(spans, Span{e.from, e.to, o})
		}
	}
	done := 0
	for spans = merge(spans); len(spans)+len(opened) > 0; {
		var p piece
		var from, to int
		if len(opened) == 0 || len(spans) > 0 && spans[0].From < opened[0].from {
			p.origin, from, to, spans = spans[0].Origin, spans[0].From, spans[0].To, spans[1:]
		} else {
			p.opened, from, to, opened = opened[0], opened[0].from, opened[0].to, opened[1:]
		}
		from = max(from, done)
		p.text = l.text[from:max(from, to)]
		pieces, done = append(pieces, piece{text: l.text[done:from]}, p), max(from, to)
	}
	return append(pieces, piece{text: l.text[done:]})
}
