package change_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

func toJSON(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func zip(text string) string {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, _ = z.Write([]byte(text))
	_ = z.Close()
	return zipped.String()
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func inYAML(style yaml.Style) func(string) string {
	return func(text string) string {
		data, _ := yaml.Marshal(map[string]*yaml.Node{"run": {Kind: yaml.ScalarNode, Style: style, Value: text}})
		return string(data)
	}
}

// encodings are the ways in which code wraps a text. They come from libraries, not from the code under test.
var encodings = []func(string) string{
	b64,
	func(s string) string { return b64(zip(s)) },
	func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
	func(s string) string { return regexp.MustCompile(`.{76}`).ReplaceAllString(b64(s), "$0\n") },
	func(s string) string { return toJSON(s) },
	func(s string) string { return toJSON(map[string]any{"env": []string{"first", s}, "size": 1}) },
	func(s string) string { return fmt.Sprintf("%+q", s) },
	url.QueryEscape,
	url.PathEscape,
	inYAML(yaml.DoubleQuotedStyle), inYAML(yaml.SingleQuotedStyle), inYAML(yaml.LiteralStyle), inYAML(yaml.FoldedStyle),
	func(s string) string { return "files: |\n    " + strings.ReplaceAll(s, "\n", "\n    ") },
	func(s string) string { return "#!/bin/sh\nset -e\nlogin " + s + " --now\n" },
}

// core is in each planted secret. Whatever a reader could decode the output to must not hold it.
const core = "Hu5hZq"

func plantedSecret(r *rand.Rand) string {
	pieces := []string{"a", "7", " ", "\n", `"`, "'", `\`, `\n`, "%", "%41", "+", "/", "<", "&", "é", "😀", "${", ": ", "#", "=", "\t", "two words"}
	text := core
	for range 1 + r.IntN(6) {
		if piece := pieces[r.IntN(len(pieces))]; r.IntN(2) == 0 {
			text = piece + text
		} else {
			text += piece
		}
	}
	return text + "x9" + core
}

var base64Run = regexp.MustCompile(`[\w+/-]{8,}`)

// leaks looks for the core as a curious reader would, with none of the code under test.
func leaks(text string, depth int) bool {
	if strings.Contains(text, core) {
		return true
	}
	if depth == 0 {
		return false
	}
	text = strings.NewReplacer("%25", "%", "%2B", "+", "%2F", "/", "%0A", "", `\n`, "", "\n", "", `\`, "").Replace(strings.ReplaceAll(text, "%2525", "%"))
	for _, run := range base64Run.FindAllString(text, -1) {
		run = strings.NewReplacer("-", "+", "_", "/").Replace(run)
		for offset := range 4 {
			data, _ := base64.RawStdEncoding.DecodeString(run[offset:])
			if at := bytes.Index(data, []byte("\x1f\x8b\x08")); at >= 0 || leaks(string(data), depth-1) {
				return true // a run of gzip that is shown at all is a run that was not opened
			}
		}
	}
	return false
}

func TestAPlantedSecretIsInNoOutput(t *testing.T) {
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 12))
		planted := plantedSecret(r)
		text, used := planted, []int{}
		for range r.IntN(5) {
			used = append(used, r.IntN(len(encodings)))
			text = encodings[used[len(used)-1]](text)
		}
		v := toJSON(text)
		v = []string{v, "[1," + v + "]", `{"k":` + v + `}`, `{` + v + `:1}`, `[{"n":1,"k":` + v + `},{"n":2}]`}[r.IntN(5)]
		plan := []string{
			resources(resource("a.b", "create", `"after":{"v":`+v+`}`)),
			resources(resource("a.b", "delete", `"before":{"v":`+v+`}`)),
			update(`{"v":`+v+`}`, `{"v":"other"}`),
			update(`{"v":"one\ntwo\n"}`, `{"v":`+v+`}`),
			resources(resource("a.b["+toJSON(text)+"]", "create", `"after":{}`)),
			resources(resource("a.b", "no-op", `"before":{},"after":{},"importing":{"id":`+toJSON(text)+`}`)),
			`"output_changes":{"o":{"actions":["create"],"after":` + v + `}}`,
			`"checks":[{"address":{"to_display":"check.c"},"status":"fail","instances":[{"problems":[{"message":` + toJSON(text) + `}]}]}]`,
			update(`{"v":`+v+`}`, `{"v":1}`) + `,"resource_drift":[` + resource("a.b", "update", `"before":{"v":1},"after":{"v":`+v+`}`) + `]`,
		}[r.IntN(9)]
		s := readWith(t, plan+`,"variables":{"db_password":{"value":`+toJSON(planted)+`}}`, change.Options{Key: report.NewKey("token")})
		shown := ""
		for _, c := range append(s.Changes, s.Outside...) {
			shown += c.Address + " " + c.ImportID + " " + diffText(c) + " " + toJSON(c.Parts) + toJSON(c.Orders) + " "
		}
		if shown += toJSON(s.Findings); leaks(shown, 4) || !strings.Contains(shown, secret.Mask) {
			t.Errorf("seed %d: %q through %v shows\n%s", seed, planted, used, shown)
		}
	}
}

// randomValue holds what is hidden on a guess, and what is decoded, as often as plain text.
func randomValue(r *rand.Rand, depth int) any {
	names := []string{"port", "name", "password", "authorization", "http_tokens", "value", "secrets", "user_data"}
	switch n := r.IntN(8); {
	case n < 2 && depth > 0:
		items := make([]any, 1+r.IntN(3))
		for i := range items {
			items[i] = randomValue(r, depth-1)
		}
		return items
	case n < 5 && depth > 0:
		fields := map[string]any{}
		for range 1 + r.IntN(3) {
			fields[names[r.IntN(len(names))]] = randomValue(r, depth-1)
		}
		return fields
	}
	text := []string{"word ?", "password=?", "db://app:?@host", "Bearer abcdefghijklmnop?", "login given-value ?", "job-credential?"}[r.IntN(6)]
	wraps := make([]int, r.IntN(3))
	for i := range wraps {
		wraps[i] = r.IntN(len(encodings))
	}
	return &leaf{text, wraps, r.IntN(3)}
}

type leaf struct {
	text  string
	wraps []int
	n     int
}

func (l *leaf) MarshalJSON() ([]byte, error) {
	text := strings.ReplaceAll(l.text, "?", fmt.Sprint(l.n))
	for _, wrap := range l.wraps {
		text = encodings[wrap](text)
	}
	return json.Marshal(text)
}

func leavesOf(v any) (all []*leaf) {
	switch v := v.(type) {
	case *leaf:
		return []*leaf{v}
	case []any:
		for _, item := range v {
			all = append(all, leavesOf(item)...)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			all = append(all, leavesOf(v[name])...)
		}
	}
	return all
}

func TestAnyChangeToAValueThatIsNotGivenChangesTheDigest(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 13))
		value := map[string]any{"v": randomValue(r, 3)}
		before, leaves := []string{toJSON(value), "null", toJSON(map[string]any{"v": randomValue(r, 3)})}[r.IntN(3)], leavesOf(value)
		leaves[r.IntN(len(leaves))].n = 5
		digest := func() report.Digest {
			return readWith(t, update(before, toJSON(value))+`,"variables":{"db_password":{"value":"given-value"}}`,
				change.Options{Secrets: secret.New(secret.Rules{}, "job-credential")}).Digest()
		}
		reviewed := digest()
		for _, l := range leaves {
			was := l.n
			if l.n = 7; digest() == reviewed {
				t.Errorf("seed %d: %q through %v is not compared in\n%s\n%s", seed, l.text, l.wraps, before, toJSON(value))
			}
			l.n = was
		}
	}
}

func TestTwoJobsWithTheirOwnSecretsAgree(t *testing.T) {
	for seed := range uint64(300) {
		digest := func(planted string) (report.Digest, []int) {
			r := rand.New(rand.NewPCG(seed, 14))
			text, used := planted, []int{}
			for range r.IntN(4) {
				used = append(used, r.IntN(len(encodings)))
				text = encodings[used[len(used)-1]](text)
			}
			return read(t, update(`{}`, `{"v":`+toJSON(text)+`}`)+`,"variables":{"db_password":{"value":`+toJSON(planted)+`}}`).Digest(), used
		}
		planned, used := digest("read-0nly")
		if applied, _ := digest("another-and-l0nger"); planned != applied {
			t.Errorf("seed %d: the digests differ through %v", seed, used)
		}
	}
}
