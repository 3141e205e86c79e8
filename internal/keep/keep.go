// Package keep edits a stack's code so that it matches the cloud. It writes no file.
package keep

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"gitlab.com/tofubot/tofubot/internal/address"
	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Request is what a /keep asks of one stack.
type Request struct {
	// Addresses are empty for all. Earlier are those of the open merge request, which may have no drift any more.
	Addresses, Earlier []string
	// OnlyOutside is set while the stack lacks some of the branch's code, which is not to be taken back. Nor is Unsure.
	OnlyOutside bool
	Unsure      []string
	// Theirs are the files that an added commit must leave alone.
	Theirs []string
}

// Code is a stack as the repository has it.
type Code struct {
	Files fs.FS
	Dir   string
	// Committed reports whether a file is as a commit has it.
	Committed func(name string) bool
	// VarFile names the committed file that sets a variable. It is "" for any other source, and set is false if the default holds.
	VarFile func(variable string) (name string, set bool)
}

// Item is one object to keep: by its edits, or else not at all.
type Item struct {
	Address  string
	Obstacle *Obstacle
	edits    []edit
	// added is new code, and declares what that needs once.
	added, declares string
}

// Obstacle says why an object cannot be kept. Why is a word for the template keep-not.
type Obstacle struct {
	Why, What string
	At        hcl.Range
}

// edit replaces the bytes of a range.
type edit struct {
	hcl.Range
	text string
}

func (r Request) wants(object string) bool {
	return len(r.Addresses) == 0 || slices.ContainsFunc(slices.Concat(r.Addresses, r.Earlier), func(typed string) bool { return within(object, typed) })
}

func within(object, typed string) bool {
	return object == typed || strings.HasPrefix(object, typed+"[") || strings.HasPrefix(object, typed+".") || address.Block(object) == typed
}

// Items works out the edits for what a plan would set back, and for the objects that were added by hand.
func (c Code) Items(r Request, differences []change.Difference, findings []report.Finding) (items []Item) {
	for _, d := range differences {
		if !r.wants(d.Address) {
			continue
		}
		if len(items) == 0 || items[len(items)-1].Address != d.Address {
			items = append(items, Item{Address: d.Address})
		}
		item, e := &items[len(items)-1], &editor{Code: c, theirs: r.Theirs}
		obstacle := e.keep(d)
		if r.OnlyOutside && !d.Outside || slices.Contains(r.Unsure, d.Address) {
			obstacle = &Obstacle{Why: "pending"}
		}
		if obstacle != nil && item.Obstacle == nil {
			item.Obstacle, obstacle.What = obstacle, d.Attribute
		}
		item.edits = append(item.edits, e.edits...)
	}
	declares := ""
	if i := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Kind == report.DeclareEnvironment }); i >= 0 {
		declares = findings[i].Detail
	}
	for _, f := range findings {
		if f.IsStray() && f.Detail != "" && r.wants(f.Args["address"]) {
			item := Item{Address: f.Args["address"], added: f.Detail, declares: declares}
			if slices.Contains(r.Theirs, c.keptFile()) {
				item.Obstacle = &Obstacle{Why: "theirs", At: hcl.Range{Filename: c.keptFile(), Start: hcl.InitialPos}}
			}
			items = append(items, item)
		}
	}
	for _, typed := range r.Addresses {
		if !slices.ContainsFunc(items, func(item Item) bool { return within(item.Address, typed) }) {
			items = append(items, Item{Address: typed, Obstacle: &Obstacle{Why: "no-drift"}})
		}
	}
	return slices.DeleteFunc(items, func(item Item) bool {
		return item.Obstacle != nil && item.Obstacle.Why == "theirs" && slices.Contains(r.Earlier, item.Address)
	})
}

func (c Code) keptFile() string { return path.Join(c.Dir, "kept.tf") }

// ErrClash says that two objects need different values in one place.
var ErrClash = errors.New("two edits of one place")

// Write returns the files that the items change.
func (c Code) Write(items []Item) (map[string][]byte, error) {
	edits, files := map[string][]edit{}, map[string][]byte{}
	var added []string
	for _, item := range items {
		for _, e := range item.edits {
			if !slices.Contains(edits[e.Filename], e) {
				edits[e.Filename] = append(edits[e.Filename], e)
			}
		}
		for _, code := range []string{item.declares, item.added} {
			if code != "" && !slices.Contains(added, code) {
				added = append(added, code)
			}
		}
	}
	for name, all := range edits {
		old, err := fs.ReadFile(c.Files, name)
		if err == nil {
			files[name], err = splice(old, all)
		}
		if err != nil {
			return nil, err
		}
		// A file that was formatted stays so, and any other keeps its layout.
		if !strings.HasSuffix(name, ".json") && bytes.Equal(hclwrite.Format(old), old) {
			files[name] = hclwrite.Format(files[name])
		}
	}
	if name := c.keptFile(); len(added) > 0 {
		old, edited := files[name]
		if !edited {
			old, _ = fs.ReadFile(c.Files, name) // it need not exist
		}
		files[name] = []byte(strings.TrimLeft(strings.TrimSpace(string(old))+"\n\n"+strings.Join(added, "\n\n")+"\n", "\n"))
	}
	return files, nil
}

func splice(old []byte, edits []edit) (out []byte, err error) {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.Start.Byte-b.Start.Byte, a.End.Byte-b.End.Byte) })
	at := 0
	for _, e := range edits {
		if e.Start.Byte < at {
			return nil, ErrClash
		} else if bytes.Contains(old, []byte("\r\n")) {
			e.text = strings.ReplaceAll(e.text, "\n", "\r\n")
		}
		out, at = append(append(out, old[at:e.Start.Byte]...), e.text...), e.End.Byte
	}
	return append(out, old[at:]...), nil
}
