package main

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func bigCode(s *sandbox.Sandbox, name string, count int, image string) files {
	return files{name + "/main.tf": s3Backend(s.S3.Bucket, name+".tfstate") + fmt.Sprintf(`
resource "null_resource" "server" {
  count    = %d
  triggers = { name = "web-${count.index}", zone = "zone-${count.index %% 3}", image = %q }
}`, count, image)}
}

func bigStack(b *testing.B, resources int) (*sandbox.Sandbox, sandbox.MergeRequest) {
	s := newSandbox(b)
	s.Deploy(files{"first/main.tf": resource("a", "1")})
	return s, proposed(s, bigCode(s, "big", resources, "debian-12"))
}

func againstBare(b *testing.B, s *sandbox.Sandbox, mr sandbox.MergeRequest, verdict string) {
	branch := mr.Info().Source
	reportTime(b, 1.1, compare(9, planJob(b, mr, timed, verdict),
		bare(b, s, branch, "tofu", "big", nil, bareInit, barePlan), bare(b, s, branch, "tofu", "big", ourGOGC, bareInit, barePlan)))
}

func BenchmarkRatioPlanOfAThousandResources(b *testing.B) {
	s, mr := bigStack(b, 1000)
	againstBare(b, s, mr, "1,000 to create")
}

func BenchmarkRatioPlanOfAThousandResourcesAt50ms(b *testing.B) {
	s, mr := bigStack(b, 1000)
	delay(s, 50*time.Millisecond)
	againstBare(b, s, mr, "1,000 to create")
}

// With no lock file, so each stack's init still runs.
func BenchmarkRatioSecondPushToOneOfTwenty(b *testing.B) {
	s, all := newSandbox(b), files{}
	for i := range 20 {
		maps.Copy(all, bigCode(s, fmt.Sprint("s", i), 1000, "debian-12"))
	}
	mr, round := proposed(s, all), 0
	var cache files
	u := compare(3, func() sandbox.Usage {
		job := mr.Pipeline().Start(asComponent)
		defer func() { cache = job.Plans() }()
		return timed(job)
	}, func() sandbox.Usage {
		round++
		defer func() { wantText(b, mr.LastPlan(), "20,000 to create", "Reused") }()
		return timed(mr.Push(bigCode(s, "s0", 1000, fmt.Sprint("image-", round))).Pipeline().Start(asComponent, sandbox.Untracked(cache)))
	})
	reportTime(b, 0.2, []sandbox.Usage{u[1], u[0]})
}

func BenchmarkRatioApplyOfAThousandResources(b *testing.B) {
	s, round := newSandbox(b), 0
	s.Deploy(files{"first/main.tf": resource("a", "1")})
	byHand := func(variables []string) measure {
		return func() sandbox.Usage {
			round++
			branch := s.Open(bigCode(s, fmt.Sprint("s", round), 1000, "debian-12")).Info().Source
			return bare(b, s, branch, "tofu", fmt.Sprint("s", round), variables, bareInit, []string{"plan", "-input=false", "-out=plan"}, []string{"apply", "plan"})()
		}
	}
	reportTime(b, 1.25, compare(5, func() sandbox.Usage {
		round++
		return timed(reviewed(s, bigCode(s, fmt.Sprint("s", round), 1000, "debian-12")).Merge().Start(asComponent))
	}, byHand(nil), byHand(ourGOGC)))
}

func stacks(count int, code string) files {
	all := files{"modules/server/main.tf": "variable \"name\" {}\nresource \"terraform_data\" \"this\" {\n  input = var.name\n}\n"}
	for i := range count {
		all[fmt.Sprintf("stacks/s%03d/main.tf", i)] = fmt.Sprintf("module \"server\" {\n  source = \"../../modules/server\"\n  name = \"s%d\"\n}\n%s", i, code)
	}
	return all
}

func among(b *testing.B, existing, change files) sandbox.MergeRequest {
	return proposed(newSandbox(b, sandbox.Options{Files: existing}), change)
}

func BenchmarkRatioOneStackAmong500(b *testing.B) {
	change := files{"stacks/s000/more.tf": resource("more", "1")}
	reportTime(b, 1.1, compare(21, planJob(b, among(b, stacks(500, ""), change), timed, "2 to create"), planJob(b, among(b, stacks(1, ""), change), timed, "2 to create")))
}

func BenchmarkRatioSixteenWaitingStacksToSerial(b *testing.B) {
	waiting := stacks(16, `data "external" "api" { program = ["sh", "-c", "sleep 2; echo {}"] }`)
	serial := files{".tofubot.yml": "parallelism: 1\n"}
	reportTime(b, 0.25, compare(1, planJob(b, among(b, nil, waiting), timed, "16 to create"), planJob(b, among(b, serial, waiting), timed, "16 to create")))
}

func BenchmarkRatioTenTimesTheResources(b *testing.B) {
	_, large := bigStack(b, 5000)
	_, small := bigStack(b, 500)
	reportGrowth(b, compare(3, planJob(b, large, watched, "5,000 to create"), planJob(b, small, watched, "500 to create")))
}

func BenchmarkRatioTenTimesTheStacks(b *testing.B) {
	reportGrowth(b, compare(3, planJob(b, among(b, nil, stacks(100, "")), watched, "100 to create"), planJob(b, among(b, nil, stacks(10, "")), watched, "10 to create")))
}

func BenchmarkRatioTenTimesTheNotes(b *testing.B) {
	with := func(notes int) measure {
		s := newSandbox(b)
		mr := proposed(s, stacks(1, ""))
		for range notes {
			_, _, err := s.GitLab.Comment(s.Colleague, mr.Thread.Thread, strings.Repeat("Why so? ", 100))
			must(b, err)
		}
		return planJob(b, mr, watched, "1 to create")
	}
	reportGrowth(b, compare(5, with(2000), with(200)))
}

// An apply marks the plans of the other open merge requests as out of date.
func BenchmarkRatioTenTimesTheOpenMergeRequests(b *testing.B) {
	with := func(open int) measure {
		s, round := newSandbox(b), 0
		s.Deploy(stacks(1, ""))
		for i := range open {
			reviewed(s, files{fmt.Sprintf("stacks/s000/%d.tf", i): resource(fmt.Sprint("r", i), "1")})
		}
		return func() sandbox.Usage {
			round++
			return watched(reviewed(s, files{"stacks/s000/more.tf": resource("more", fmt.Sprint(round))}).Merge().Start(asComponent))
		}
	}
	reportGrowth(b, compare(3, with(100), with(10)))
}

func BenchmarkRatioOwnMemoryToTheTools(b *testing.B) {
	s, mr := bigStack(b, 5000)
	branch := mr.Info().Source
	u := compare(1, planJob(b, mr, watched, "5,000 to create"), bare(b, s, branch, "tofu", "big", nil, bareInit, barePlan), bare(b, s, branch, "tofu", "big", ourGOGC, bareInit, barePlan))
	b.ReportMetric(0, "ns/op")
	for i, name := range []string{"own-MiB", "tool-MiB", "tool-with-GOGC-MiB"} {
		b.ReportMetric(float64(u[i].PeakKiB)/1024, name)
	}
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
	mr := proposed(s, files{"modules/m/main.tf": module("debian-13")})
	// With its shared provider cache, the tool crashes when two inits meet.
	runAll := strings.Fields("run --all --non-interactive --no-auto-provider-cache-dir -- plan -lock=false")
	reportTime(b, 1.2, compare(5, planJob(b, mr, timed, "2,000 to replace"),
		bare(b, s, mr.Info().Source, "terragrunt", ".", nil, runAll), bare(b, s, mr.Info().Source, "terragrunt", ".", ourGOGC, runAll)))
}

func BenchmarkRatioApplyBehindAThousandLedgerCommits(b *testing.B) {
	with := func(commits int) measure {
		s, round := newSandbox(b, sandbox.Options{NoBucket: true, Files: files{".tofubot.yml": inGitLab}}), 0
		s.Deploy(files{"net/main.tf": resource("a", "0")})
		ledger, history := s.Git(s.GitLab.Repo, "show", sandbox.LedgerBranch+":staging.json"), ""
		for i := range commits {
			content := strings.Repeat(" ", i) + ledger
			history += fmt.Sprintf("commit refs/heads/%s\ncommitter t <t@localhost> now\ndata 0\n%sM 100644 inline staging.json\ndata %d\n%s\n",
				sandbox.LedgerBranch, map[int]string{0: "from refs/heads/" + sandbox.LedgerBranch + "^0\n"}[i], len(content), content)
		}
		s.Terminal(s.GitLab.Repo, sandbox.Stdin(history), sandbox.Shell("git fast-import --date-format=now")).Want(0)
		return func() sandbox.Usage {
			round++
			return timed(reviewed(s, files{"net/main.tf": resource("a", fmt.Sprint(round))}).Merge().Start(asComponent))
		}
	}
	reportTime(b, 1.1, compare(11, with(1000), with(0)))
}
