package text_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"gitlab.com/tofubot/tofubot/internal/text"
)

func TestSavedFormsReadAlike(t *testing.T) {
	encodings := map[string]encoding.Encoding{
		"plain":    unicode.UTF8,
		"BOM":      unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	for name, form := range encodings {
		for _, want := range []string{"", "x", "é = \"名前 🙂\"\nb\n", strings.Repeat("long line é\n", 5000)} {
			saved, err := form.NewEncoder().Bytes([]byte(strings.ReplaceAll(want, "\n", "\r\n")))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := text.Read(bytes.NewReader(saved), 1<<20); err != nil || string(got) != want {
				t.Errorf("%s: got %.40q, %v; want %.40q", name, got, err, want)
			}
		}
	}
}

func TestBinaryDataIsLeftAlone(t *testing.T) {
	const want = "PK\x03\x04\xff\x00"
	if got, err := text.Decode([]byte(want)); err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLimit(t *testing.T) {
	const limit = 1 << 20
	path := filepath.Join(t.TempDir(), "file")
	if _, err := text.ReadFile(path, limit); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	for size, refused := range map[int]bool{limit: false, limit + 1: true} {
		data := bytes.Repeat([]byte("x"), size)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		_, fromFile := text.ReadFile(path, limit)
		_, fromStream := text.Read(bytes.NewReader(data), limit)
		for _, err := range []error{fromFile, fromStream} {
			if refused != (err != nil) || refused && !strings.Contains(err.Error(), "1 MiB") {
				t.Errorf("%d bytes: %v", size, err)
			}
		}
	}
}

func TestWildcards(t *testing.T) {
	w := text.NewWildcards(`module.db["a"].*`, "*.tags", "exact")
	for candidate, want := range map[string]bool{
		`module.db["a"].x.y`: true, `module.db["b"].x`: false, "moduleXdba.x": false,
		"a.b.tags": true, "a\nb.tags": true, "a.tags.x": false, "exact": true, "inexact": false, "exact\n": false, "": false,
	} {
		if w.Match(candidate) != want {
			t.Errorf("Match(%q) is not %t", candidate, want)
		}
	}
	if none := text.NewWildcards(); !none.Empty() || none.Match("") || w.Empty() {
		t.Error("no patterns must match nothing")
	}
}
