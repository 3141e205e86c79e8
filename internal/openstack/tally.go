package openstack

// step is what the apply of one resource does to one quota.
type step struct {
	stack                  int
	takes, likely, passing int // as in footprint
	frees                  int
	takesFirst             bool // create_before_destroy
}

// high is the most that the step is sure to hold at one moment, above what it held before.
func (s step) high() int {
	if s.takesFirst {
		return s.takes + s.passing
	}
	return s.takes + s.passing - s.frees
}

// low is the least that it holds at any moment.
func (s step) low() int {
	if s.takesFirst {
		return min(0, s.takes-s.frees)
	}
	return -s.frees
}

func (s step) asks() bool { return s.takes+s.passing > 0 }

// tally is what the plans do to one quota. The tool runs independent steps in any order, so the peak
// lies between two bounds.
type tally struct {
	change int
	least  int  // above the present use, in the luckiest order
	most   int  // and in the unluckiest
	asks   bool // some request is sure to be checked against the quota
}

func add(steps []step) tally {
	var t tally
	lows := 0
	for _, s := range steps {
		t.change += s.takes + s.likely - s.frees
		t.least += s.takes - s.frees
		t.most += max(0, s.high()+s.likely)
		lows += s.low()
	}
	// The end must fit, and so must each step at its height while all the others are at their lowest.
	for _, s := range steps {
		if s.asks() {
			t.asks, t.least = true, max(t.least, lows-s.low()+s.high())
		}
	}
	return t
}
