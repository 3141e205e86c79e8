package render_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/render"
)

const fiveThousand = `
resource "terraform_data" "node" {
  count = 5000
  input = {
    name   = "node-${count.index}"
    zone   = "zone-${count.index % 3}"
    tags   = ["web", "staging"]
    script = "#!/bin/sh\necho ${count.index}\n"
  }
}`

// cost is what a piece of work took. CPU time says more than the clock on a busy machine.
type cost struct {
	clock, cpu time.Duration
	bytes      uint64
}

func spent() cost {
	var usage syscall.Rusage
	var memory runtime.MemStats
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for this process
	runtime.ReadMemStats(&memory)
	return cost{time.Duration(time.Now().UnixNano()), time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), memory.TotalAlloc}
}

// render adds the cost of parsing, masking and writing the comment.
func (c *cost) render(planJSON []byte) {
	runtime.GC()
	before := spent()
	render.PlanComment(planOf(reportOf("big", planJSON)))
	after := spent()
	c.clock, c.cpu, c.bytes = c.clock+after.clock-before.clock, c.cpu+after.cpu-before.cpu, c.bytes+after.bytes-before.bytes
}

func reportRatio(b *testing.B, unit string, ratio, most float64) {
	b.ReportMetric(ratio, unit)
	if ratio > most {
		b.Errorf("%s is %.2f, over the goal of %g", unit, ratio, most)
	}
}

func BenchmarkRatioToTofuShow(b *testing.B) {
	w := newWorkspace(b, map[string]string{"main.tf": fiveThousand})
	planJSON := w.plan()
	var ours, tool cost
	for b.Loop() {
		ours.render(planJSON)
		show, start := w.command("show", "-no-color", "plan.bin"), time.Now()
		if err := show.Run(); err != nil {
			b.Fatal(err)
		}
		tool.clock += time.Since(start)
		tool.cpu += show.ProcessState.UserTime() + show.ProcessState.SystemTime()
	}
	b.ReportMetric(ours.clock.Seconds()*1000/float64(b.N), "render-ms")
	b.ReportMetric(tool.clock.Seconds()*1000/float64(b.N), "show-ms")
	reportRatio(b, "render/show-time", float64(ours.clock)/float64(tool.clock), 1)
	reportRatio(b, "render/show-cpu", float64(ours.cpu)/float64(tool.cpu), 1)
}

// mixedPlan has creates, updates and replacements, in instances and in separate blocks, some with secrets.
func mixedPlan(n int) []byte {
	return planJSON(n, func(i int) (string, object) {
		values := func(version int) object {
			return object{
				"name": fmt.Sprint("node-", i), "tags": []string{"web", "staging"}, "size": json.Number(fmt.Sprint(version)),
				"script": fmt.Sprintf("#!/bin/sh\necho %d\nrun %d\n", i, version),
			}
		}
		address, change := fmt.Sprintf("a.node[%d]", i), object{"actions": []string{"update"}, "before": values(1), "after": values(2)}
		switch i % 10 {
		case 0:
			address = fmt.Sprint("a.single", i)
		case 1:
			change["actions"], change["replace_paths"] = []string{"delete", "create"}, [][]string{{"size"}}
		case 2, 3, 4:
			change["actions"], change["before"] = []string{"create"}, nil
		case 5:
			change["after"].(object)["password"] = fmt.Sprintf("%x-hush", i*7919)
		}
		return address, change
	})
}

func BenchmarkRatioTenTimesTheChanges(b *testing.B) {
	const times = 10
	smallPlan, largePlan := mixedPlan(5000), mixedPlan(times*5000)
	var small, large cost
	for b.Loop() {
		for i := range times { // on both sides of the large one and for as long, so that both meet the same noise
			if i == times/2 {
				large.render(largePlan)
			}
			small.render(smallPlan)
		}
	}
	b.ReportMetric(large.clock.Seconds()*1000/float64(b.N), "50k-ms")
	b.ReportMetric(float64(large.bytes>>20)/float64(b.N), "50k-MiB-allocated")
	reportRatio(b, "50k/5k-time", times*float64(large.clock)/float64(small.clock), 12)
	reportRatio(b, "50k/5k-cpu", times*float64(large.cpu)/float64(small.cpu), 12)
	reportRatio(b, "50k/5k-memory", times*float64(large.bytes)/float64(small.bytes), 12)
}
