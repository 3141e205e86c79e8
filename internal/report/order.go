package report

import (
	"maps"
	"slices"
	"strings"
)

// Order is a changed list as a plan leaves it. A change's hash says which items come and go, but not
// where, or two edits of one list could not be merged in turn. The order says where.
type Order struct {
	// ID names the list in a record, and Path in a message.
	ID   string `json:"id"`
	Path string `json:"path"`
	// Items holds a short hash of each, joined by spaces. One that the plan puts in place starts with Placed.
	Items string `json:"items"`
}

// Placed marks an item in an Order.
const Placed = "+"

// allOrders is the key under which a record with no room for the orders keeps one hash of them all.
const allOrders = "*"

// orders returns the stack's orders by id, and their size.
func (s Stack) orders() (orders map[string]string, size int) {
	for i := range s.Changes {
		for _, o := range s.Changes[i].Orders {
			if orders == nil {
				orders = map[string]string{}
			}
			orders[o.ID], size = o.Items, size+len(o.ID)+len(o.Items)
		}
	}
	return orders, size
}

func hashOfOrders(orders map[string]string) string {
	var parts []string
	for _, id := range slices.Sorted(maps.Keys(orders)) {
		parts = append(parts, id, orders[id])
	}
	return ID(parts...)
}

// Misplaced returns, by the index of their change, the lists in which the plan puts an item elsewhere than
// the shown plan did. Only the items that both plans hold count.
func (s Stack) Misplaced(shown Shown) map[int][]string {
	orders, _ := s.orders()
	hash, summed := shown.Orders[allOrders]
	allDiffer := summed && hash != hashOfOrders(orders)
	found := map[int][]string{}
	for i := range s.Changes {
		for _, o := range s.Changes[i].Orders {
			if allDiffer || !placedAlike(strings.Fields(shown.Orders[o.ID]), strings.Fields(o.Items)) {
				found[i] = append(found[i], o.Path)
			}
		}
	}
	return found
}

// placedAlike reports whether each item that fresh places has the same common items before it in both lists.
func placedAlike(reviewed, fresh []string) bool {
	inFresh, rank := map[string]bool{}, map[string]int{}
	for _, item := range fresh {
		inFresh[strings.TrimPrefix(item, Placed)] = true
	}
	for _, item := range reviewed {
		if item = strings.TrimPrefix(item, Placed); inFresh[item] {
			rank[item] = len(rank)
		}
	}
	seen, highest := 0, -1
	for _, item := range fresh {
		item, placed := strings.CutPrefix(item, Placed)
		at, common := rank[item]
		if !common {
			continue
		}
		if placed && (at != seen || highest > at) {
			return false
		}
		seen, highest = seen+1, max(highest, at)
	}
	return true
}
