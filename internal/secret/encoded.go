package secret

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
	"unicode/utf8"
)

const (
	shortestEncoded = 12
	wrappedLine     = 60 // base64 is wrapped at 64 or 76 columns
	longestUnzipped = 1 << 20
)

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/", "\n", "", "\r", "")

// findEncoded finds runs of base64 whose content holds a secret, as cloud-init data often does.
func findEncoded(s string, spans []span, holdsSecret func(string) bool) []span {
	for from := 0; from < len(s); from++ {
		to := endOfBase64(s, from)
		if to-from >= shortestEncoded {
			run := standardAlphabet.Replace(s[from:to])
			for offset := range 4 { // the run may start with a word that is not part of the encoding
				decoded, _ := base64.RawStdEncoding.DecodeString(run[offset:])
				if decoded = unzipped(decoded); mostlyText(decoded) && holdsSecret(string(decoded)) {
					spans = append(spans, span{from, len(s) - len(strings.TrimLeft(s[to:], "="))})
					break
				}
			}
		}
		from = to
	}
	return spans
}

func endOfBase64(s string, from int) int {
	for to, lineStart := from, from; ; to++ {
		switch {
		case to == len(s):
			return to
		case isAlphanumeric(s[to]) || strings.IndexByte("+/-_", s[to]) >= 0:
		case s[to] == '\r' && to-lineStart >= wrappedLine:
		case s[to] == '\n' && to-lineStart >= wrappedLine:
			lineStart = to + 1
		default:
			return to
		}
	}
}

// mostlyText tells decoded text from the noise that ids and hashes decode to.
func mostlyText(data []byte) bool {
	printable := 0
	for _, c := range data {
		if c == '\n' || ' ' <= c && c <= '~' {
			printable++
		}
	}
	return printable*10 >= len(data)*7 || utf8.Valid(data)
}

// unzipped opens what base64gzip and cloudinit_config make. Other data comes back as it is.
func unzipped(data []byte) []byte {
	if !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return data
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return data
	}
	content, _ := io.ReadAll(io.LimitReader(r, longestUnzipped)) // what was read before an error may hold a secret too
	return content
}
