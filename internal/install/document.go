package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/text"
)

// document is a YAML file that people edit. Its top-level entries keep their text, unless their nodes are changed.
type document struct {
	root    *yaml.Node
	lines   []string // as saved, with their line ends
	entries []entry
}

// entry is where a top-level key stands: its comment from head, and itself from start to before end.
type entry struct {
	key              *yaml.Node
	head, start, end int
	encoded          string
}

const byteOrderMark = "\ufeff"

var (
	betweenEntries = regexp.MustCompile(`^(\s*$|#|---|\.\.\.)`)
	comment        = regexp.MustCompile(`(?:^|\s)(#.*\S)`)
)

// parse reads the last document of a file. One before it is a header of inputs.
func parse(content string) (*document, error) {
	d := &document{root: mapping(), lines: slices.Collect(strings.Lines(content))}
	clean, err := text.Decode([]byte(content))
	for decoder := yaml.NewDecoder(bytes.NewReader(clean)); err == nil; {
		var node yaml.Node
		if err = decoder.Decode(&node); err == nil && node.Content[0].Tag != "!!null" {
			d.root = node.Content[0]
		}
	}
	if errors.Is(err, io.EOF) {
		err = d.root.Decode(new(map[string]any)) // it finds repeated keys, and aliases that never end
	}
	if err != nil {
		return nil, err
	}
	plain := strings.Split(string(clean), "\n")
	limit := len(plain)
	for _, pair := range slices.Backward(slices.Collect(slices.Chunk(d.root.Content, 2))) {
		e := entry{key: pair[0], start: pair[0].Line - 1, end: limit}
		for e.end > e.start+1 && betweenEntries.MatchString(plain[e.end-1]) {
			e.end--
		}
		for e.head = e.start; e.head > 0 && strings.HasPrefix(plain[e.head-1], "#"); {
			e.head--
		}
		// The library ties the comments between entries to any node near them.
		dropComments(pair, plain[e.end:max(e.end, limit)])
		e.key.HeadComment = strings.Join(plain[e.head:e.start], "\n")
		e.encoded = encodeBody(pair[0], pair[1])
		d.entries, limit = slices.Insert(d.entries, 0, e), e.start
	}
	return d, nil
}

func dropComments(nodes []*yaml.Node, lines []string) {
	for _, n := range nodes {
		if first, _, _ := strings.Cut(n.FootComment, "\n"); slices.Contains(lines, first) {
			n.FootComment = ""
		}
		dropComments(n.Content, lines)
	}
}

func encodeBody(key, value *yaml.Node) string {
	bare := *key
	bare.HeadComment = ""
	return encode(mapping(&bare, value))
}

// text is the file with the changes to its nodes, or an error if that would lose a comment or mean something else.
func (d *document) text() (string, error) {
	original := strings.Join(d.lines, "")
	lineEnd := "\n"
	if strings.Contains(original, "\r\n") {
		lineEnd = "\r\n"
	}
	lines, added := slices.Clone(d.lines), slices.Clone(d.root.Content)
	for _, e := range slices.Backward(d.entries) {
		at := slices.Index(added, e.key)
		if at >= 0 {
			unchanged := encodeBody(e.key, added[at+1]) == e.encoded
			if added = slices.Delete(added, at, at+2); unchanged {
				continue
			}
		}
		if err := d.canRewrite(e); err != nil {
			return "", err
		}
		if at >= 0 {
			lines = slices.Replace(lines, e.start, e.end, strings.ReplaceAll(encodeBody(e.key, d.root.Content[slices.Index(d.root.Content, e.key)+1]), "\n", lineEnd))
		} else if lines = slices.Delete(lines, e.head, e.end); e.head < len(lines) && strings.TrimSpace(lines[e.head]) == "" {
			lines = slices.Delete(lines, e.head, e.head+1)
		}
	}
	edited := strings.Join(lines, "")
	for pair := range slices.Chunk(added, 2) {
		if edited = strings.TrimRight(edited, "\r\n"); strings.TrimPrefix(edited, byteOrderMark) != "" {
			edited += lineEnd + lineEnd
		}
		edited += strings.ReplaceAll(encode(mapping(pair...)), "\n", lineEnd)
	}
	if strings.HasPrefix(original, byteOrderMark) {
		edited = byteOrderMark + strings.TrimPrefix(edited, byteOrderMark)
	}
	if again, err := parse(edited); err != nil || !reflect.DeepEqual(value(again.root), value(d.root)) {
		return "", errors.New("the edited text would mean something else")
	}
	return edited, nil
}

func (d *document) canRewrite(e entry) error {
	if e.key.Column != 1 || e.end > len(d.lines) {
		return errors.New("its keys do not each start a line")
	}
	for i, line := range d.lines[e.start:e.end] {
		if match := comment.FindStringSubmatch(line); match != nil && !strings.Contains(e.encoded, match[1]) {
			return fmt.Errorf("the comment on line %d would be lost", e.start+i+1)
		}
	}
	return nil
}
