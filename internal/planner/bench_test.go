package planner

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const thousandResources = `resource "terraform_data" "a" {
  count = 1000
  input = { name = "server-${count.index}", size = "%s", tags = ["web", "staging"] }
}
`

// BenchmarkPlanAgainstBareTool reports the planner's time as a multiple of init and plan by hand.
func BenchmarkPlanAgainstBareTool(b *testing.B) {
	for _, name := range []string{"create", "update"} {
		b.Run(name, func(b *testing.B) {
			p := newProject(b, files{"app/main.tf": fmt.Sprintf(thousandResources, "small")})
			plan := p.plan()
			if name == "update" {
				p.apply(plan)
			}
			p.close()
			var backend strings.Builder
			for setting, value := range plan.Stack.Backend.Settings {
				fmt.Fprintf(&backend, "%s = %s\n", setting, asJSON(value))
			}
			p.write(files{"app/main.tf": fmt.Sprintf(thousandResources+"terraform {\nbackend \"s3\" {\n%s}\n}\n", "large", &backend)})

			var bare, ours time.Duration
			for b.Loop() {
				began := time.Now()
				byHand := exec.CommandContext(b.Context(), "sh", "-c", `"$0" init && "$0" plan -lock=false`, tool)
				byHand.Dir, byHand.Env = p.path("app"), append(os.Environ(), "TF_DATA_DIR="+b.TempDir())
				must(byHand.Run())
				bare += time.Since(began)

				began = time.Now()
				if n := len(p.plan().Report.Changes); n != 1000 {
					b.Fatalf("%d changes", n)
				}
				p.close()
				ours += time.Since(began)
			}
			b.ReportMetric(ours.Seconds()/bare.Seconds(), "x-bare")
			b.ReportMetric(ours.Seconds()/float64(b.N), "s/plan")
		})
	}
}
