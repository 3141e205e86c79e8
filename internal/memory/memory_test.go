package memory

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

func TestFreeIsTheLeastThatAnyLimitLeaves(t *testing.T) {
	const machine = "MemTotal: 9000 kB\nMemAvailable:    8 kB\n"
	for want, files := range map[int64]map[string]string{
		math.MaxInt64: {},
		8192:          {"proc/meminfo": machine, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
		650: {
			"proc/meminfo": machine, "proc/self/cgroup": "0::/pod/job\n", "sys/fs/cgroup/pod/job/memory.max": "max\n",
			"sys/fs/cgroup/pod/memory.max": "1000\n", "sys/fs/cgroup/pod/memory.stat": "anon 300\nanon_thp 1\nfile 500\nshmem 50\n",
		},
		900: {
			"proc/self/cgroup":                           "5:cpu:/\n4:memory:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n", "sys/fs/cgroup/memory/memory.stat": "total_rss_huge 7\ntotal_rss 100\n",
		},
	} {
		system := fstest.MapFS{}
		for name, content := range files {
			system[name] = &fstest.MapFile{Data: []byte(content)}
		}
		if got := Free(system); got != want {
			t.Errorf("got %d, want %d, with %v", got, want, files)
		}
	}
}

func TestStacksStayWithinTheLimitAndAllGetTheirTurn(t *testing.T) {
	for _, c := range []struct{ limit, each, most int64 }{{2048, 100, 16}, {2048, 500, 3}, {4096, 600, 6}, {300, 280, 1}} {
		synctest.Test(t, func(t *testing.T) {
			var used, ran atomic.Int64
			var peak int64
			var mu sync.Mutex
			gate := NewGate(func() int64 { return (c.limit - used.Load()) << 20 })
			var stacks sync.WaitGroup
			for range 40 {
				stacks.Go(func() {
					defer gate.Enter(t.Context(), func(int64) {})(true)
					mu.Lock()
					peak = max(peak, used.Add(c.each))
					mu.Unlock()
					time.Sleep(time.Second + time.Millisecond)
					used.Add(-c.each)
					ran.Add(1)
				})
			}
			stacks.Wait()
			if peak > c.limit || peak/c.each != c.most || ran.Load() != 40 {
				t.Errorf("%+v: %d ran, in %d MiB", c, ran.Load(), peak)
			}
		})
	}
}
