package report

import (
	"encoding/base64"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// The fixtures stand for comments and issues in users' projects. Never change them: add others for a new format.
func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestMarkersOfFormat1AreReadWhole(t *testing.T) {
	var digest Digest
	if err := digest.UnmarshalText([]byte("ed8f30d73cc623e5cf59b6465d595e2d342acf9d50b70f5d21f36879fe59d8ee")); err != nil {
		t.Fatal(err)
	}
	started := time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	record := &Record{
		Commit: "92d7430820bff7ebd31361ceeb2b5baa5593c03b", Pipeline: 77, Started: started, Fresh: true,
		Stacks: map[string]Shown{"réseau": {Digest: digest, At: started.Add(5250 * time.Millisecond), Changes: "ed8f30d7"}},
	}
	for name, want := range map[string]Marker{
		"record-1.md": {
			Kind: ResultMarker, Environment: "staging", ID: "5f2c", Command: 812, Refused: true, Record: record,
			Outcomes: map[string]Told{"réseau": {ID: "859e", Status: Waiting}},
		},
		"drift-1.md": {
			Kind: DriftMarker, Environment: "staging", Record: record,
			Issue: &IssueState{Stack: "réseau", Fingerprint: "41b0", Revision: 2, FirstSeen: time.Date(2026, 2, 27, 4, 0, 0, 0, time.UTC)},
		},
	} {
		text := fixture(t, name)
		got, body, err := ReadMarker(text)
		if err != nil || !reflect.DeepEqual(got, want) || body != strings.Split(text, "\n")[0] {
			t.Errorf("%s: got %+v and %q, %v", name, got, body, err)
		}
		got, _, err = ReadDescription(strings.ReplaceAll(text+"\nA note of ours.\n", "\n", "\r\n"))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s, edited in a browser: got %+v, %v", name, got, err)
		}

		// Taken for no marker, it would get a second comment or issue beside it.
		got, _, err = ReadMarker(strings.Replace(text, "tofubot:1 ", "tofubot:3 ", 1))
		if !got.Stops("staging", err) || !strings.Contains(err.Error(), "(format 3); upgrade tofubot") {
			t.Errorf("%s in a newer format: got %v", name, err)
		}
		if got.Stops("production", err) || got.Record != nil {
			t.Errorf("%s in a newer format is not passed over by another environment", name)
		}
	}
}

func TestOnlyAWholeLastLineIsAMarker(t *testing.T) {
	signed := strings.TrimSpace(fixture(t, "record-1.md"))
	for _, text := range []string{"", signed + "\nmore", signed + " more", strings.ReplaceAll(signed, "\n", "\n> "), strings.Replace(signed, " eyJr", " ", 1)} {
		if got, _, err := ReadMarker(text); !errors.Is(err, ErrNoMarker) || got.Record != nil {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

// FuzzReadMarker takes its input as a comment, and as the JSON inside a marker, which base64 would hide from the fuzzer.
func FuzzReadMarker(f *testing.F) {
	for _, name := range []string{"record-1.md", "drift-1.md"} {
		text := fixture(f, name)
		words := strings.Fields(text)
		content, _ := base64.StdEncoding.DecodeString(words[len(words)-2])
		f.Add(text)
		f.Add(string(content))
	}
	f.Add(`{"record":{"stacks":{"a":{"digest":"00"},"b":null}}}`)
	f.Fuzz(func(t *testing.T, input string) {
		for _, text := range []string{input, "<!-- tofubot:1 " + base64.StdEncoding.EncodeToString([]byte(input)) + " -->"} {
			_, _, _ = ReadDescription(text)
			marker, _, err := ReadMarker(text)
			if err != nil {
				if !reflect.DeepEqual(marker, Marker{}) {
					t.Fatalf("got %+v with the error %v", marker, err)
				}
				continue
			}
			// The bot signs again what it has read, under a body that may quote any other marker.
			again, body, err := ReadMarker(marker.AppendTo(input))
			if err != nil || again.AppendTo("") != marker.AppendTo("") || body != strings.TrimSpace(input) {
				t.Fatalf("%+v came back as %+v with the body %q, %v", marker, again, body, err)
			}
		}
	})
}
