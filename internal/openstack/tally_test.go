package openstack

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// peaks tries every order of the steps' moves. A peak counts only where a quota is asked for more.
func peaks(moves [][]int, level int) (luckiest, unluckiest int) {
	const none = -1 << 30
	luckiest, unluckiest = -none, none
	for i, next := range moves {
		if len(next) == 0 {
			continue
		}
		rest := slices.Clone(moves)
		rest[i] = next[1:]
		low, high := peaks(rest, level+next[0])
		if next[0] > 0 {
			low, high = max(low, level+next[0]), max(high, level+next[0])
		}
		luckiest, unluckiest = min(luckiest, low), max(unluckiest, high)
	}
	if luckiest == -none {
		return none, none
	}
	return luckiest, unluckiest
}

func TestNoOrderOfStepsEscapesTheBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var steps []step
		var moves [][]int
		for range 1 + random.IntN(4) {
			s := step{takes: random.IntN(5), frees: random.IntN(5), takesFirst: random.IntN(2) == 0}
			move := []int{-s.frees, s.takes}
			if s.takesFirst {
				slices.Reverse(move)
			}
			steps, moves = append(steps, s), append(moves, move)
		}
		got := add(steps)
		luckiest, unluckiest := peaks(moves, 0)
		if got.asks && got.least > luckiest || got.most < unluckiest {
			t.Fatalf("%+v: the peak lies from %d to %d, and the tally is %+v", steps, luckiest, unluckiest, got)
		}
	}
}
