package secret

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"hash"
	"regexp"
	"strings"
)

// shortestPart is the length from which a line or a field of a secret is a secret by itself.
const shortestPart = 16

// AddChecksums makes the unsalted sums of a text secret, since a weak secret can be guessed from them.
func (s *Set) AddChecksums(text string, o Origin) {
	for _, h := range []hash.Hash{md5.New(), sha1.New(), sha256.New(), sha512.New()} {
		h.Write([]byte(text))
		sum := h.Sum(nil)
		s.values.insert(hex.EncodeToString(sum), literal{origin: o})
		s.values.add(base64.RawStdEncoding.EncodeToString(sum), o)
	}
}

var (
	hexSum    = regexp.MustCompile(`^(?:[0-9a-f]{128}|[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32})$`)
	base64Sum = regexp.MustCompile(`(?:[\w+/]{86}=|[\w+/]{43})=$`)
)

// Checksums returns what has the form of one in a text, base64 included, but for the digests of images.
func Checksums(text string) (sums []string) {
	const shortestSum = 32
	if len(text) < shortestSum {
		return nil
	}
	// A search with the patterns alone would take seconds for each megabyte of base64.
	const longestSum = 88
	text = decoded(text)
	for start, at := 0, 0; at <= len(text); at++ {
		if at < len(text) && (text[at] == '_' || '0' <= text[at] && text[at] <= '9' || 'a' <= text[at]|0x20 && text[at]|0x20 <= 'z') {
			continue
		}
		if word := text[start:at]; len(word) >= shortestSum && !strings.HasSuffix(text[:start], "sha256:") && hexSum.MatchString(word) {
			sums = append(sums, word)
		} else if end := min(at+2, len(text)); strings.HasPrefix(text[at:], "=") && at >= shortestSum && text[at-1] != '=' {
			if sum := cmp.Or(base64Sum.FindString(text[max(0, end-longestSum):end]), base64Sum.FindString(text[max(0, at-43):at+1])); sum != "" {
				sums = append(sums, sum)
			}
		}
		start = at + 1
	}
	return sums
}

// addParts adds the lines and the JSON fields of a secret, which programs print one by one. A part may
// be a public value too, so it stays in the comparison unless its own name says secret.
func (s *Set) addParts(value string, o Origin) {
	value = strings.TrimSpace(value)
	part := Origin{Kind: min(o.Kind, Known), Name: o.Name}
	if strings.Contains(value, "\n") {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= shortestPart && !strings.Contains(line, " ") {
				s.values.add(line, part)
			}
		}
	}
	var document any
	if value[0] != '{' || json.Unmarshal([]byte(value), &document) != nil {
		return
	}
	EachLeaf(document, func(leaf string) {
		if len(leaf) >= shortestPart {
			s.Add(leaf, part)
		}
	})
	s.EachNamed(document, func(leaf, _ string) { s.Add(leaf, o) })
}
