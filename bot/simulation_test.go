package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"gitlab.com/tofubot/tofubot/internal/seam"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/sim"
)

const steps = 24

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // a history makes much garbage and keeps little
	m.Run()
}

func inMemory(stop context.Context, w seam.World, command string) int {
	err := map[string]func() error{
		"checkout": func() error { return runIn(stop, w, tokensIfSet, checkOut) },
		"plan":     func() error { return runIn(stop, w, planToken, PlanOptions{}.planMergeRequest) },
		"apply":    func() error { return runIn(stop, w, bothTokens, applyMerges) },
		"command":  func() error { return runIn(stop, w, bothTokens, handleCommands) },
		"drift":    func() error { return runIn(stop, w, ownToken, DriftOptions{}.checkDrift) },
	}[command]()
	if err == nil {
		return 0
	}
	if fmt.Fprintln(w.Stderr, "tofubot:", err); errors.Is(err, ErrDrift) {
		return 2
	} else if errors.Is(err, ErrPaused) {
		return 3
	}
	return 1
}

func playInMemory(t *testing.T, s sim.Script) (o sim.Outcome) {
	synctest.Test(t, func(*testing.T) { o = sim.Play(sim.InMemory(inMemory), s) })
	return o
}

func setting(t *testing.T, name, fallback string) uint64 {
	n, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fallback), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

// TOFUBOT_TEST_HISTORIES says how many to play, and TOFUBOT_TEST_SEED is the first one's seed.
func TestRandomHistoriesKeepEveryRule(t *testing.T) {
	first, histories := setting(t, "TOFUBOT_TEST_SEED", "1"), setting(t, "TOFUBOT_TEST_HISTORIES", "200")
	var played atomic.Uint64
	var mu sync.Mutex
	counts, broken := map[string]int{}, map[uint64]string{}
	t.Run("players", func(t *testing.T) {
		for range runtime.GOMAXPROCS(0) {
			t.Run("", func(t *testing.T) {
				t.Parallel()
				for n := played.Add(1); n <= histories; n = played.Add(1) {
					o := playInMemory(t, sim.NewScript(first+n-1, steps, false))
					mu.Lock()
					for kind, count := range o.Counts {
						counts[kind] += count
					}
					if o.Broken != "" {
						if broken[first+n-1] = o.Broken; uint64(len(broken)) > histories/100 {
							played.Store(histories) // that is enough to go on with
						}
					}
					mu.Unlock()
				}
			})
		}
	})
	for i, seed := range slices.Sorted(maps.Keys(broken)) {
		if t.Errorf("make simulate SEED=%d HISTORIES=1: %s", seed, broken[seed]); i == 0 {
			defer t.Logf("seed %d, shrunk:\n%s", seed, sim.Shrink(sim.NewScript(seed, steps, false), func(s sim.Script) sim.Outcome { return playInMemory(t, s) }))
		}
	}
	t.Logf("%d histories: %v", histories, counts)
	for _, kind := range sim.Kinds {
		if counts[kind] == 0 && histories >= 200 && !t.Failed() {
			t.Errorf("no history had this: %s", kind)
		}
	}
}

func TestAFaultAtEachCallOfAJobIsRecoveredFrom(t *testing.T) {
	for _, scene := range sim.Scenes() {
		t.Run(scene, func(t *testing.T) {
			t.Parallel()
			for _, harm := range []sim.Harm{sim.Refusal, sim.LostAnswer, sim.Outage, sim.Cancellation, sim.Kill} {
				nth := 0
				for hit := true; hit && !t.Failed(); {
					nth++
					synctest.Test(t, func(t *testing.T) {
						var o sim.Outcome
						if o, hit = sim.Spoil(sim.InMemory(inMemory), scene, sim.Fault{Seam: sim.Anything, Nth: nth, Harm: harm}); o.Broken != "" {
							t.Errorf("\n%s", o)
						}
					})
				}
				if nth < 10 && !t.Failed() {
					t.Errorf("the job makes only %d calls", nth-1)
				}
			}
		})
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(10) {
		script := sim.NewScript(seed, steps, false)
		if first, second := playInMemory(t, script), playInMemory(t, script); !slices.Equal(first.Story, second.Story) {
			t.Errorf("seed %d:\n%s\nand then\n%s", seed, first, second)
		}
	}
}

// This keeps the world in memory honest. TOFUBOT_TEST_BOTH lists the seeds.
func TestBothWorldsTellOneStory(t *testing.T) {
	binary, err := sandbox.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for word := range strings.FieldsSeq(cmp.Or(os.Getenv("TOFUBOT_TEST_BOTH"), "58 126 232")) {
		t.Run("seed "+word, func(t *testing.T) {
			t.Parallel()
			seed, err := strconv.ParseUint(word, 10, 64)
			if err != nil {
				t.Fatal(err)
			}
			s := sandbox.Start(binary, t.TempDir(), func(err error) { t.Fatal(err) }, sandbox.Options{})
			defer s.Close()
			script := sim.NewScript(seed, steps/2, true)
			want, got := playInMemory(t, script), sim.Play(sim.InSandbox(s), script)
			if got.Broken != "" || !slices.Equal(got.Story, want.Story) {
				t.Errorf("with the real tool:\n%s\nin memory:\n%s", got, want)
			}
		})
	}
}
