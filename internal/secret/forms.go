package secret

import (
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

var checksum = regexp.MustCompile(`(sha256:)?\b(?:(?:[0-9a-f]{128}|[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32})\b)|[\w+/]{86}==|[\w+/]{43}=`)

// Checksums returns what has the form of one in a text, base64 included, but for the digests of images.
func Checksums(text string) (sums []string) {
	const shortestSum = 32
	if len(text) < shortestSum {
		return nil
	}
	for _, match := range checksum.FindAllStringSubmatch(decoded(text), -1) {
		if match[1] == "" {
			sums = append(sums, match[0])
		}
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
