package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// compare runs the work and its baseline in turn, and returns the median of each figure.
func compare(rounds int, work, baseline func() sandbox.Usage) (got, base sandbox.Usage) {
	var works, baselines []sandbox.Usage
	for range rounds {
		works, baselines = append(works, work()), append(baselines, baseline())
	}
	return median(works), median(baselines)
}

func median(all []sandbox.Usage) sandbox.Usage {
	var wall, cpu []time.Duration
	var peak []int
	for _, u := range all {
		wall, cpu, peak = append(wall, u.Wall), append(cpu, u.CPU), append(peak, u.PeakKiB)
	}
	slices.Sort(wall)
	slices.Sort(cpu)
	slices.Sort(peak)
	return sandbox.Usage{Wall: wall[len(all)/2], CPU: cpu[len(all)/2], PeakKiB: peak[len(all)/2]}
}

func reportWall(b *testing.B, got, base sandbox.Usage) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(got.Wall.Seconds()/base.Wall.Seconds(), "time-ratio")
	b.ReportMetric(base.Wall.Seconds(), "baseline-s")
}

func reportOwn(b *testing.B, got, base sandbox.Usage) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(got.CPU.Seconds()/base.CPU.Seconds(), "cpu-ratio")
	b.ReportMetric(float64(got.PeakKiB)/float64(base.PeakKiB), "memory-ratio")
}

// planJob measures the plan job of a merge request, from its start to its exit after the comment.
func planJob(b *testing.B, mr sandbox.MergeRequest, verdict string) func() sandbox.Usage {
	return func() sandbox.Usage {
		result, usage := mr.Pipeline().Start().Measure()
		result.Want(0)
		wantText(b, mr.LastPlan(), verdict)
		return usage
	}
}

func proposed(b *testing.B, existing, change files) sandbox.MergeRequest {
	return newSandbox(b, sandbox.Options{Files: existing}).Open(change)
}

// bare measures init and plan of the stack "big" in a fresh clone. PeakKiB is the tool's.
func bare(b *testing.B, s *sandbox.Sandbox, mr sandbox.MergeRequest) func() sandbox.Usage {
	tool, err := testenv.Tool()
	must(b, err)
	return func() (u sandbox.Usage) {
		dir := s.Checkout(mr.Info().Source)
		environ, err := testenv.Environ(b.TempDir())
		must(b, err)
		began := time.Now()
		for _, args := range [][]string{{"init", "-input=false"}, {"plan", "-input=false", "-lock=false"}} {
			cmd := exec.Command(tool, args...)
			cmd.Dir, cmd.Env = filepath.Join(dir, "big"), slices.Concat(environ, s.S3.Environ(true))
			if out, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, out)
			}
			u.PeakKiB = int(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		}
		u.Wall = time.Since(began)
		return u
	}
}

func bigCode(s *sandbox.Sandbox, count int, image string) files {
	return files{"big/main.tf": s3Backend(s.S3.Bucket, "big.tfstate") + fmt.Sprintf(`
resource "null_resource" "server" {
  count    = %d
  triggers = { name = "web-${count.index}", zone = "zone-${count.index %% 3}", image = %q }
}`, count, image)}
}

func bigStack(b *testing.B, resources int) (*sandbox.Sandbox, sandbox.MergeRequest) {
	s := newSandbox(b)
	return s, s.Open(bigCode(s, resources, "debian-12"))
}

func stacks(count int, code string) files {
	all := files{"modules/server/main.tf": "variable \"name\" {}\nresource \"terraform_data\" \"this\" {\n  input = var.name\n}\n"}
	for i := range count {
		all[fmt.Sprintf("stacks/s%03d/main.tf", i)] = fmt.Sprintf("module \"server\" {\n  source = \"../../modules/server\"\n  name = \"s%d\"\n}\n%s", i, code)
	}
	return all
}

func BenchmarkRatioThousandResourcesToBareTool(b *testing.B) {
	s, mr := bigStack(b, 1000)
	got, base := compare(7, planJob(b, mr, "1,000 to create"), bare(b, s, mr))
	reportWall(b, got, base)
}

func BenchmarkRatioThousandReplacementsToBareTool(b *testing.B) {
	s := newSandbox(b)
	s.Deploy(bigCode(s, 1000, "debian-12"))
	mr := s.Open(bigCode(s, 1000, "debian-13"))
	got, base := compare(7, planJob(b, mr, "1,000 to replace"), bare(b, s, mr))
	reportWall(b, got, base)
}

func BenchmarkRatioOneStackAmong500ToAlone(b *testing.B) {
	change := files{"stacks/s000/more.tf": resource("more", "1")}
	got, base := compare(15, planJob(b, proposed(b, stacks(500, ""), change), "2 to create"), planJob(b, proposed(b, stacks(1, ""), change), "2 to create"))
	reportWall(b, got, base)
}

func BenchmarkRatioSixteenWaitingStacksToSerial(b *testing.B) {
	waiting := stacks(16, `data "external" "api" { program = ["sh", "-c", "sleep 2; echo {}"] }`)
	serial := files{".tofubot.yml": "parallelism: 1\n"}
	got, base := compare(3, planJob(b, proposed(b, nil, waiting), "16 to create"), planJob(b, proposed(b, serial, waiting), "16 to create"))
	reportWall(b, got, base)
}

func BenchmarkRatioTenTimesTheResources(b *testing.B) {
	_, large := bigStack(b, 5000)
	_, small := bigStack(b, 500)
	got, base := compare(3, planJob(b, large, "5,000 to create"), planJob(b, small, "500 to create"))
	reportOwn(b, got, base)
}

func BenchmarkRatioTenTimesTheStacks(b *testing.B) {
	got, base := compare(3, planJob(b, proposed(b, nil, stacks(100, "")), "100 to create"), planJob(b, proposed(b, nil, stacks(10, "")), "10 to create"))
	reportOwn(b, got, base)
}

func BenchmarkRatioOwnMemoryToTheTools(b *testing.B) {
	s, mr := bigStack(b, 5000)
	got, base := compare(1, planJob(b, mr, "5,000 to create"), bare(b, s, mr))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(got.PeakKiB)/float64(base.PeakKiB), "memory-ratio")
	b.ReportMetric(float64(got.PeakKiB)/1024, "own-MiB")
}

// Four units of 500 resources in two chains, all applied, and a change to their module.
func BenchmarkRatioTerragruntToRunAll(b *testing.B) {
	s := newSandbox(b)
	module := func(image string) string {
		return fmt.Sprintf("variable \"net\" { default = \"\" }\nresource \"null_resource\" \"server\" {\n  count = 500\n  triggers = { net = var.net, image = %q }\n}\n", image) + output("id", `"net-1"`)
	}
	code := live(s, files{"modules/m/main.tf": module("debian-12")})
	apps := files{}
	for _, name := range []string{"a", "b"} {
		code["net-"+name+"/terragrunt.hcl"] = unit("../modules/m", "", "")
		apps["app-"+name+"/terragrunt.hcl"] = unit("../modules/m", "", fmt.Sprintf("dependency \"net\" { config_path = \"../net-%s\" }\ninputs = { net = dependency.net.outputs.id }", name))
	}
	s.Deploy(code)
	s.Deploy(apps)
	mr := s.Open(files{"modules/m/main.tf": module("debian-13")})
	program, err := testenv.Program("terragrunt")
	must(b, err)
	got, base := compare(5, planJob(b, mr, "2,000 to replace"), func() sandbox.Usage {
		environ, err := testenv.Environ(b.TempDir())
		must(b, err)
		cmd := exec.Command(program, "run", "--all", "--non-interactive", "--no-auto-provider-cache-dir", "--", "plan", "-lock=false")
		cmd.Dir, cmd.Env = s.Checkout(mr.Info().Source), slices.Concat(environ, s.S3.Environ(true))
		began := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		return sandbox.Usage{Wall: time.Since(began)}
	})
	reportWall(b, got, base)
}
