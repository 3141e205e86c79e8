package keep

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// list touches only the items that differ. wanted has one for each that is written.
func (e *editor) list(at *site, list *hclsyntax.TupleConsExpr, live, wanted []any) (obstacle *Obstacle) {
	index := func(all []any, item any) int {
		return slices.IndexFunc(all, func(other any) bool { return asJSON(other) == asJSON(item) })
	}
	written := writtenAs(list, wanted)
	var gone, added []int
	for i, item := range wanted {
		if index(live, item) < 0 {
			gone = append(gone, i)
		}
	}
	for i, item := range live {
		if index(wanted, item) < 0 {
			added = append(added, i)
		}
	}
	if slices.Equal(gone, added) && len(live) == len(wanted) {
		// Each new item has the place of one that has gone. With none, the order has changed.
		for i := 0; i < len(live) && obstacle == nil; i++ {
			if len(gone) == 0 && asJSON(live[i]) != asJSON(wanted[i]) {
				obstacle = e.follow(at, written[i], nil, values{live[i], wanted[i]})
			} else if i < len(gone) {
				obstacle = e.follow(at, written[gone[i]], nil, values{live[added[i]], wanted[gone[i]]})
			}
		}
		return obstacle
	}
	last := list.Exprs[len(list.Exprs)-1]
	source := e.source(last.Range())
	needsComma := !bytes.HasPrefix(bytes.TrimSpace(source[last.Range().End.Byte:]), []byte(","))
	for _, i := range gone {
		obstacle, needsComma = cmp.Or(obstacle, e.remove(at, written[i].Range())), needsComma && written[i] != last
	}
	var atEnd []string
	for _, i := range added {
		next := slices.IndexFunc(live[i:], func(item any) bool { return index(wanted, item) >= 0 })
		if next < 0 {
			atEnd = append(atEnd, code(live[i]))
			continue
		}
		r := written[index(wanted, live[i+next])].Range()
		obstacle = cmp.Or(obstacle, e.replace(at, between(r, r.Start.Byte, r.Start.Byte), code(live[i])+","+gap(source, r.Start.Byte)))
	}
	if r := last.Range(); len(atEnd) > 0 && needsComma {
		obstacle = cmp.Or(obstacle, e.replace(at, between(r, r.End.Byte, r.End.Byte), ","))
	}
	if len(atEnd) > 0 {
		obstacle = cmp.Or(obstacle, e.addItem(at, list.Range(), strings.Join(atEnd, ","+gap(source, last.Range().Start.Byte)), ","))
	}
	return obstacle
}

// gap is what parts an item at an offset from the one before it.
func gap(source []byte, offset int) string {
	if indent := lineUpTo(source, offset); strings.TrimSpace(indent) == "" {
		return "\n" + indent
	}
	return " "
}

// writtenAs gives each wanted item its expression. A plan has a set in an order of its own, so plain values are matched by their text.
func writtenAs(list *hclsyntax.TupleConsExpr, wanted []any) []hclsyntax.Expression {
	written, left := make([]hclsyntax.Expression, len(wanted)), slices.Clone(list.Exprs)
	for i, item := range wanted {
		if j := slices.IndexFunc(left, func(expr hclsyntax.Expression) bool {
			text, ok := constant(expr)
			return ok && text == fmt.Sprint(item)
		}); j >= 0 {
			written[i] = left[j]
			left = slices.Delete(left, j, j+1)
		}
	}
	for i := range written {
		if written[i] == nil {
			written[i], left = left[0], left[1:]
		}
	}
	return written
}
