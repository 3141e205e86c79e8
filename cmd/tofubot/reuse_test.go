package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

var planning = regexp.MustCompile(`(?m)^(\S+): planning$`)

// pushes runs a merge request's plan jobs with its cache.
type pushes struct {
	t     *testing.T
	mr    sandbox.MergeRequest
	cache files
	count int
}

// want runs a pipeline, and checks which stacks the tool has planned.
func (p *pushes) want(pipeline *sandbox.Pipeline, why, planned string, options ...sandbox.Option) {
	p.t.Helper()
	job := pipeline.Run(append(options, sandbox.Untracked(p.cache))...).Want(0)
	var got []string
	for _, match := range planning.FindAllStringSubmatch(job.Log(), -1) {
		got = append(got, match[1])
	}
	p.cache = job.Plans()
	wantEqual(p.t, "planned after "+why, strings.Join(slices.Sorted(slices.Values(got)), " "), planned)
}

func (p *pushes) push(change files) *sandbox.Pipeline {
	p.count++
	all := files{"README.md": fmt.Sprint(p.count)}
	maps.Copy(all, change)
	return p.mr.Push(all).Pipeline()
}

func TestAPushPlansOnlyWhatItChangedAndTheApplyPlansAfresh(t *testing.T) {
	const password = "kept-out-of-the-cache-5Rt"
	s := start(t)
	s.SetVariable("TF_VAR_password", password)
	s.Deploy(files{"net/main.tf": output("cidr", `"a"`)})
	p := &pushes{t: t, mr: s.Open(files{
		"app/main.tf": reads(s, "net") + withInput("a", "data.terraform_remote_state.up.outputs.cidr"),
		"db/main.tf":  "variable \"password\" {}\n" + withInput("login", "var.password") + s.CloudFile("disk", "1"),
	})}
	p.want(p.mr.Pipeline(), "the first push", "app db")
	first := p.mr.Info().Head
	p.want(p.push(files{"app/more.tf": resource("b", "1")}), "a push to app", "app")
	wantText(t, p.mr.LastPlan(), "4 to create", "**Reused**", "`db`, planned at", "for "+first[:8], "local_file.disk")
	wantNoText(t, fmt.Sprint(p.cache), password)
	p.want(p.mr.Pipeline(), "running it again", "app db")
	wantNoText(t, p.mr.LastPlan(), "Reused")

	s.EditState(netKey, func(sandbox.State) {})
	p.want(p.push(nil), "a new upstream state", "app")
	p.mr.Merge().Run().Want(0, "db: planning")
	wantEqual(t, "the login", s.State("db").Input("login"), any(password))
}

func TestWhateverAPlanFollowsFromEndsItsReuse(t *testing.T) {
	s := start(t)
	s.WriteCloud("outside", "1")
	p := &pushes{t: t, mr: s.Open(files{".gitignore": "*.auto.tfvars", "app/main.tf": "variable \"size\" { default = 0 }\n" + withInput("a", "var.size") + withInput("b", s.CloudData("outside"))})}
	p.want(p.mr.Pipeline(), "the first push", "app")
	p.want(p.push(nil), "a push to the docs, and a new login", "", sandbox.Var("VAULT_TOKEN", "hvs.Zx81kQp0aaB7"))
	kept := p.cache
	for why, option := range map[string]sandbox.Option{
		"a variable":      sandbox.Var("TF_VAR_size", "2"),
		"another cloud":   sandbox.Var("OS_REGION_NAME", "south"),
		"an ignored file": sandbox.Untracked(files{"app/x.auto.tfvars": "size = 3"}),
	} {
		p.cache = kept
		p.want(p.push(nil), why, "app", option)
	}
	p.cache = kept
	s.WriteCloud("outside", "2")
	p.want(p.push(nil), "a file outside the repository", "app")
	p.want(p.push(files{".tofubot.yml": "checks: [{name: policy, run: test ! -e deny}]"}), "a setting", "app")
	p.want(p.push(files{"policy.rego": ""}), "a file that a check may read", "app")
	p.mr.Command("/plan").Want(0)
	p.want(p.mr.Started(), "/plan", "app")

	other := &pushes{t: t, mr: s.OpenFrom(func() string {
		s.Commit(s.Developer, "copy", p.mr.Info().Head, "Copy", files{"README.md": "copy"})
		return "copy"
	}(), s.Main), cache: p.cache}
	other.want(other.mr.Pipeline(), "another merge request's cache", "app")
}

func TestAPlanIsReusedOnlyWithTheModulesThatInitFetchesNow(t *testing.T) {
	s := start(t)
	s.Commit(s.Developer, "module", "", "A module", files{"main.tf": resource("a", "1")})
	p := &pushes{t: t, mr: s.Open(files{"app/main.tf": fmt.Sprintf("module \"m\" { source = \"git::%s?ref=module\" }", s.GitLab.CloneURL)})}
	p.want(p.mr.Pipeline(), "the first push", "app")
	p.want(p.push(nil), "a push to the docs", "")
	s.Commit(s.Developer, "module", s.GitLab.Tip("module"), "Run a program", files{"more.tf": `data "external" "x" { program = ["echo", "{}"] }`})
	p.want(p.push(nil), "a new module", "app")
	p.want(p.push(nil), "a module that runs a program", "app")
}

func TestFilesThatGitAndTheCodeDoNotShowEndReuse(t *testing.T) {
	s := start(t)
	s.Commit(s.Developer, "module", "", "A module", files{"main.tf": "variable \"f\" {}\n" + withInput("a", "file(var.f)")})
	s.Commit(s.Developer, "closed", "", "A module", files{"main.tf": withInput("a", `file("${path.module}/own.txt")`), "own.txt": "1"})
	p := &pushes{t: t, mr: s.Open(files{
		".gitignore": "vendor/", "shared/a.txt": "1", "cloned/main.tf": withInput("a", `file("../vendor/x.txt")`),
		"remote/main.tf": fmt.Sprintf("module \"m\" {\n source = \"git::%s?ref=module\"\n f = \"../shared/a.txt\"\n}", s.GitLab.CloneURL),
		"closed/main.tf": fmt.Sprintf("module \"m\" { source = \"git::%s?ref=closed\" }", s.GitLab.CloneURL),
	})}
	s.WriteCloud("v.tfvars", "# one")
	s.Always(sandbox.BeforeScript("git init -q vendor && echo $CI_JOB_ID > vendor/x.txt"), sandbox.Var("TF_CLI_ARGS_plan", "-var-file="+s.CloudPath("v.tfvars")))
	p.want(p.mr.Pipeline(), "the first push", "cloned closed remote")
	p.want(p.push(files{"shared/a.txt": "2"}), "a file that a fetched module reads", "cloned remote")
	s.WriteCloud("v.tfvars", "# two")
	p.want(p.push(nil), "a var file outside the repository", "cloned closed remote")
}
