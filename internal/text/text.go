// Package text reads files as people save them, and matches the wildcards they write.
package text

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns data as UTF-8 with no byte-order mark and with Unix line ends.
func Decode(data []byte) ([]byte, error) {
	decoded, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	return []byte(lineEnds.Replace(decoded)), err
}

// Read decodes what r holds, unless that is more than limit bytes.
func Read(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB; check that it is the right one, or split it", limit>>20)
	}
	return Decode(data)
}

// ReadFile decodes a file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(f, limit)
}

// Wildcards matches whole strings against patterns in which * stands for any text and all else for
// itself. Addresses hold brackets and dots, so file globs would not do. The zero value matches nothing.
type Wildcards struct{ re *regexp.Regexp }

// NewWildcards compiles the patterns.
func NewWildcards(patterns ...string) Wildcards {
	if len(patterns) == 0 {
		return Wildcards{}
	}
	parts := make([]string, len(patterns))
	for i, p := range patterns {
		parts[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(p, "")), `\*`, `.*`)
	}
	return Wildcards{regexp.MustCompile(`^(?s:` + strings.Join(parts, "|") + `)$`)}
}

// Empty reports whether there is no pattern.
func (w Wildcards) Empty() bool { return w.re == nil }

// Match reports whether a pattern matches any of the candidates.
func (w Wildcards) Match(candidates ...string) bool {
	for _, c := range candidates {
		if w.re != nil && w.re.MatchString(c) {
			return true
		}
	}
	return false
}
