package secret

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits on decoding. What lies beyond them is hidden whole.
const (
	// MaxLayers is how deep base64 and gzip may nest.
	MaxLayers = 8
	// A text may unzip to FreeUnzipped bytes, and MaxRatio more for each byte of its own.
	FreeUnzipped = 256 << 10
	MaxRatio     = 50
)

const (
	shortestRun = 6 // holds the shortest secret
	// shortestReadable keeps words that happen to decode from being shown so.
	shortestReadable = 12
	gzipStart        = "H4sI"
)

// archiveStarts are how zip, bzip2, xz and zstd begin in base64.
var archiveStarts = []string{"UEsDB", "QlpoO", "/Td6WFo", "KLUv/"}

// run is one reading of a stretch of base64.
type run struct {
	from, to int
	text     string
	zipped   bool
	// readable is set if the whole stretch is the encoding of a text, and so can be shown decoded.
	readable   bool
	unexamined bool
}

// decoder holds what is left of one text's allowance for unzipping.
type decoder struct{ room int }

func newDecoder(text string) *decoder { return &decoder{FreeUnzipped + MaxRatio*len(text)} }

// Decode returns the text that a whole value is the base64 of.
func Decode(value string) (text string, zipped, ok bool) {
	value = strings.TrimSpace(value)
	if len(value) < shortestReadable || pad(value, endOfBase64(value, 0)) < len(value) {
		return "", false, false
	}
	runs := newDecoder(value).runs(value)
	if len(runs) != 1 || !runs[0].readable || runs[0].to-runs[0].from < len(value) {
		return "", false, false
	}
	return runs[0].text, runs[0].zipped, true
}

// runs returns the readings of a text's base64 that hold any text.
func (d *decoder) runs(text string) (found []run) {
	for from := 0; from < len(text); from++ {
		to := endOfBase64(text, from)
		for from+shortestRun <= to {
			zipped := strings.Index(text[from:to], gzipStart)
			if zipped < 0 {
				found = appendReadings(found, text, from, to)
				break
			}
			r := d.unzip(text, from+zipped, to)
			if r.text == "" && !r.unexamined { // it only began like gzip
				found = appendReadings(found, text, from, to)
				break
			}
			found, from = append(appendReadings(found, text, from, from+zipped), r), r.to
		}
		from = max(from, to)
	}
	return found
}

func isBase64(c byte) bool { return isAlphanumeric(c) || c == '+' || c == '/' || c == '-' || c == '_' }

// endOfBase64 follows a stretch over the line ends at which base64 is wrapped.
func endOfBase64(text string, from int) int {
	const narrowest, widest = 60, 80
	for {
		to := from
		for to < len(text) && isBase64(text[to]) {
			to++
		}
		if width := to - from; width < narrowest || width > widest {
			return to
		}
		next, wraps := strings.CutPrefix(strings.TrimPrefix(text[to:], "\r"), "\n")
		if next = strings.TrimLeft(next, " \t"); !wraps || next == "" || !isBase64(next[0]) {
			return to
		}
		from = len(text) - len(next)
	}
}

func pad(text string, to int) int {
	for n := 0; n < 2 && to < len(text) && text[to] == '='; n++ {
		to++
	}
	return to
}

// decode gives what it can: a last character that completes no byte is left over.
func decode(stretch string) []byte {
	data, _ := base64.RawStdEncoding.DecodeString(strings.Map(func(r rune) rune {
		switch {
		case r == '-':
			return '+'
		case r == '_':
			return '/'
		case r <= ' ':
			return -1
		}
		return r
	}, stretch))
	return data
}

func appendReadings(found []run, text string, from, to int) []run {
	if to-from < shortestRun {
		return found
	}
	if slices.ContainsFunc(archiveStarts, func(start string) bool { return strings.HasPrefix(text[from:to], start) }) && to-from > 2*shortestReadable {
		return append(found, run{from: from, to: pad(text, to), unexamined: true})
	}
	data := decode(text[from:to])
	if isText(data) && to-from >= shortestReadable && lastIsWhole(text[from:to], data) {
		return append(found, run{from: from, to: pad(text, to), text: string(data), readable: true})
	}
	// A word on the next line may have been taken for the stretch's end.
	if cut := strings.LastIndexByte(text[from:to], '\n'); cut > 0 {
		lines := strings.TrimRight(text[from:from+cut], "\r")
		if data := decode(lines); isText(data) && lastIsWhole(lines, data) {
			return appendReadings(append(found, run{from: from, to: from + len(lines), text: string(data), readable: true}), text, to-len(strings.TrimSpace(text[from+cut:to])), to)
		}
	}
	// The stretch may begin with a word that is no part of the encoding.
	for skipped := range 4 {
		if skipped > 0 {
			data = decode(text[from+skipped : to])
		}
		if holdsText(data) {
			found = append(found, run{from: from + skipped, to: pad(text, to), text: string(data)})
		}
	}
	return found
}

// lastIsWhole reports whether every character of a stretch went into the data.
func lastIsWhole(stretch string, data []byte) bool {
	return len(stretch)-strings.Count(stretch, "\n")-strings.Count(stretch, "\r")-strings.Count(stretch, " ")-strings.Count(stretch, "\t") ==
		base64.RawStdEncoding.EncodedLen(len(data))
}

// unzip opens what base64gzip and cloudinit_config make. The run ends where the gzip data does.
func (d *decoder) unzip(text string, from, to int) run {
	data := decode(text[from:to])
	source := bytes.NewReader(data)
	r := run{from: from, to: pad(text, to), zipped: true}
	archive, err := gzip.NewReader(source)
	if err != nil {
		return r
	}
	archive.Multistream(false)
	var unzipped bytes.Buffer
	// A bomb shows in its first bytes, so the allowance grows with what has been read.
	for err == nil && unzipped.Len() <= min(d.room, FreeUnzipped+MaxRatio*(len(data)-source.Len())) {
		_, err = io.CopyN(&unzipped, archive, 32<<10)
	}
	content := unzipped.Bytes()
	// Whatever is damaged or is no text may be an archive of its own.
	if d.room -= len(content); !errors.Is(err, io.EOF) || d.room < 0 || !isText(content) {
		r.unexamined = true
		return r
	}
	r.text, r.readable, r.to = string(content), true, from
	for left := base64.RawStdEncoding.EncodedLen(len(data) - source.Len()); left > 0; r.to++ {
		if isBase64(text[r.to]) {
			left--
		}
	}
	r.to = pad(text, r.to)
	r.unexamined = bytes.HasPrefix(data[len(data)-source.Len():], data[:2]) && r.to < to && !strings.HasPrefix(text[r.to:], gzipStart)
	if r.unexamined { // more members follow, out of step with the encoding
		r.to, r.readable = pad(text, to), false
	}
	return r
}

func isTextRune(r rune) bool {
	return r == '\n' || r == '\t' || r == '\r' || r == '\x1b' || r != utf8.RuneError && !unicode.IsControl(r)
}

func isText(data []byte) bool {
	return bytes.IndexFunc(data, func(r rune) bool { return !isTextRune(r) }) < 0
}

// holdsText tells data that may hold a secret from most of the noise that words and ids decode to.
func holdsText(data []byte) bool {
	length := 0
	for _, r := range string(data) {
		if isTextRune(r) {
			length += utf8.RuneLen(r)
		} else if r != 0 {
			length = 0
		}
		if length >= shortest {
			return true
		}
	}
	return false
}
