package sandbox

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// These tests put a shell in tofubot's place, to see what a job is given.
func startWithShell(t *testing.T) *Sandbox {
	t.Parallel()
	s := Start("/bin/sh", t.TempDir(), func(err error) { t.Fatal(err) }, Options{})
	t.Cleanup(s.Close)
	return s
}

func script(text string) Option { return Args("-ec", text) }

func TestOnlyProtectedBranchesGetWriteCredentials(t *testing.T) {
	s := startWithShell(t)
	s.GitLab.SetVariable(gitlabtest.Variable{Key: "VARS", Value: "narrow", Scope: "production/plan", File: true})
	s.SetVariable("VARS", "/dev/null")
	s.Always(script(`echo "[$CI_PIPELINE_SOURCE $CI_COMMIT_BRANCH $AWS_ACCESS_KEY_ID $TOFUBOT_TOKEN $(cat "$VARS")]"`))
	mr := s.Open(Files{"a": "1"})
	reader, writer := s.S3.ReadOnly.ID, " "+s.S3.ReadWrite.ID+" "+s.Bot.Token+" ]"

	mr.Plan().Want(0, "[merge_request_event  "+reader+"  ]")
	mr.MergedResultPipeline().Run(Env("production")).Want(0, "[merge_request_event  "+reader+"  narrow]")
	s.Push("topic", Files{"b": "1"}).Run().Want(0, "[push topic   ]")
	mr.Command("/apply").Want(0, "[trigger tofubot-jobs"+writer)
	mr.Merge().Run().Want(0, "[push main"+writer)
	s.Drift().Want(0, "[schedule tofubot-jobs"+writer)
	s.Manual(s.Main).Run().Want(0, "[web main"+writer)
}

func TestALatePipelineGetsItsOwnCommitInAShallowClone(t *testing.T) {
	s := startWithShell(t)
	mr := s.Open(Files{"café au lait/a": "old", "run": "#!/bin/sh\necho ran", "link": LinkTo + "café au lait/a", "README.md": Deleted})
	old := mr.Pipeline()
	s.Push(s.Main, Files{"other": "1"})
	mr.Push(Files{"café au lait/a": "new"}).Rebase()

	look := script(`echo $(./run) $(cat link) $(git rev-list --count --all) $(ls)`)
	first := old.Run(look, Depth(1)).Want(0, "ran old 1 café au lait link run")
	if retry := old.Run(look); retry.Dir == first.Dir || retry.ID == first.ID || retry.Pipeline.ID != first.Pipeline.ID {
		t.Errorf("a retry must be a new job in a new folder, in the same pipeline: %+v, %+v", first.Job.Job, retry.Job.Job)
	}
	mr.MergeBy(gitlabtest.FastForward, "").Run(look).Want(0, "ran new 4 café au lait link other run")
}

func TestShardsPassOnlyTheirArtifactsOn(t *testing.T) {
	s := startWithShell(t)
	published, _ := s.Schedule().RunShards(2, script(`mkdir -p .tofubot/shards; echo $(ls .tofubot .tofubot/shards)
		touch .tofubot/private ".tofubot/shards/$CI_NODE_INDEX-of-$CI_NODE_TOTAL"`))
	published.Want(0, ".tofubot: shards .tofubot/shards: 1-of-2 2-of-2")
}

func TestSignalsReachWhomTheyShould(t *testing.T) {
	s := startWithShell(t)
	begin := func(name string) (*Job, Gate) {
		gate := s.Gate(name)
		job := s.Schedule().Start(script(`trap 'echo parent signalled' TERM
			(trap 'echo child signalled; exit' TERM; set +e; ` + gate.Command + `; echo child ended) &
			until wait; do :; done`))
		return job.Await(gate.Reached), gate
	}
	job, gate := begin("one")
	job.Signal(syscall.SIGTERM)
	gate.Open()
	job.Wait().Want(0, "parent signalled", "child ended")

	job, _ = begin("all")
	job.SignalAll(syscall.SIGTERM).Wait().Want(0, "child signalled")

	job, _ = begin("kill")
	if status := s.GitLab.Jobs()[2].Status; status != "running" {
		t.Errorf("a running job is %q", status)
	}
	if log := job.Kill().Wait().Want(-1).Log(); log != "" || s.GitLab.Jobs()[2].Status == "running" {
		t.Errorf("a killed job still runs, or printed %q", log)
	}
}

func TestTheToolSeesEditsToTheCloudAndTheState(t *testing.T) {
	s := startWithShell(t)
	const backend = `terraform {
	  backend "s3" {
	    bucket = "tfstate"
	    key    = "staging/terraform.tfstate"
	    use_lockfile                = true
	    skip_credentials_validation = true
	    skip_region_validation      = true
	    skip_requesting_account_id  = true
	  }
	}
	`
	dir := s.Checkout(s.Main, Files{"main.tf": backend + s.CloudFile("motd", "hello") + Resource("a", "1") + s.Journaled("j", "a")})
	tool := func(args string) Result { return s.Terminal(dir, script("${TOFUBOT_BINARY:-tofu} "+args+" -no-color")) }
	tool("init").Want(0)
	tool("apply -auto-approve").Want(0)
	if st := s.State("."); st.Input("a") != "1" || len(st.Resources) != 3 || !slices.Equal(s.Journal(), []string{"j"}) {
		t.Fatalf("the state is %+v, and the journal %q", st, s.Journal())
	}

	s.WriteCloud("motd", "edited")
	s.EditState(Key(Staging, "."), func(st State) { delete(st.Resources, "terraform_data.j") })
	plan := tool("plan -detailed-exitcode").Want(2, "local_file.motd will be created", "terraform_data.j will be created")
	if strings.Contains(plan.Log(), "terraform_data.a will") {
		t.Errorf("the edit changed more than it should:\n%s", plan)
	}
	s.Lock(Key(Staging, "."), "operator@laptop")
	tool("plan").Want(1, "operator@laptop")
}
