package main

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// harm is what becomes of one request.
type harm string

const (
	refusal    harm = "refused"
	lostAnswer harm = "answer lost"
	outage     harm = "refused from here on"
	killing    harm = "job killed"
)

// TestFaultSweep spoils each request of an apply in turn, and retries the job. By default the request is
// refused; TOFUBOT_TEST_FAULTS=all tries every harm.
func TestFaultSweep(t *testing.T) {
	t.Parallel()
	harms := []harm{refusal}
	if os.Getenv("TOFUBOT_TEST_FAULTS") == "all" {
		harms = append(harms, lostAnswer, outage, killing)
	}
	for _, h := range harms {
		for _, server := range []string{"GitLab", "S3"} {
			t.Run(fmt.Sprint(server, " ", h), func(t *testing.T) {
				r := rehearse(t)
				calls := r.calls[server]
				if t.Logf("%d requests", len(calls)); len(calls) < 5 {
					t.Fatalf("an apply makes more requests than %v", calls)
				}
				for _, c := range calls {
					if r.try(c, h); t.Failed() {
						t.Fatalf("the fault was at %v", c)
					}
				}
			})
		}
	}
}

func TestEveryWriteLosesItsFirstAnswer(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	lost := map[string]bool{}
	s.S3.Fail(s3test.Fault{Stored: true, Status: s3test.Disconnect, Match: func(r s3test.Request) bool {
		if r.Method == http.MethodGet || r.Method == http.MethodHead || takesLock(r.Method, r.Key) {
			return false
		}
		lost[r.Key] = !lost[r.Key]
		return lost[r.Key]
	}})
	mr.Merge().Run().Want(0)
	wantText(t, only(t, mr.Answers()), "✅ Applied to `staging`")
	wantList(t, "created", s.Journal(), "router")
	wantList(t, "objects", s.S3.Keys(""), netKey, sandbox.LedgerKey(sandbox.Staging))
}

// takesLock is the one request whose lost answer needs a person: the tool then waits for its own lock.
func takesLock(method, key string) bool {
	return method == http.MethodPut && strings.HasSuffix(key, ".tflock")
}

// call is a request, named so that the next apply's can be told although the state is also polled.
type call struct {
	method, target string
	earlier        int // requests like it
}

var variesInKey = regexp.MustCompile(`(probe-|copies/).*`)

func targetOf(r s3test.Request) string { return "s3:" + variesInKey.ReplaceAllString(r.Key, "$1") }

func addCall(calls []call, method, target string) []call {
	c := call{method: method, target: target}
	for slices.Contains(calls, c) {
		c.earlier++
	}
	return append(calls, c)
}

// rehearsal is a merged change to a deployed stack, which can be applied again and again.
type rehearsal struct {
	t        *testing.T
	s        *sandbox.Sandbox
	mr       sandbox.MergeRequest
	pipeline *sandbox.Pipeline
	objects  map[string][]byte
	calls    map[string][]call // of an apply with no fault, by server
}

func rehearse(t *testing.T) *rehearsal {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply: {lock_timeout: 1s}"}})
	s.Deploy(files{"net/main.tf": sandbox.Resource("zone", "example.org")})
	r := &rehearsal{t: t, s: s, objects: map[string][]byte{}, calls: map[string][]call{}}
	r.mr = reviewed(s, files{"net/router.tf": s.Journaled("router")})
	r.pipeline = r.mr.Merge()
	for _, key := range s.S3.Keys("") {
		r.objects[key] = s.S3.Get(key)
	}
	toGitLab, toS3 := len(s.GitLab.Requests()), len(s.S3.Requests())
	r.pipeline.Run().Want(0)
	for _, request := range s.GitLab.Requests()[toGitLab:] {
		r.calls["GitLab"] = addCall(r.calls["GitLab"], request.Method, request.Path)
	}
	for _, request := range s.S3.Requests()[toS3:] {
		r.calls["S3"] = addCall(r.calls["S3"], request.Method, targetOf(request))
	}
	return r
}

func (r *rehearsal) rewind() {
	for _, key := range r.s.S3.Keys("") {
		r.s.S3.Delete(key)
	}
	for key, data := range r.objects {
		r.s.S3.Put(key, data)
	}
	for _, note := range r.mr.Comments(r.s.Bot, r.s.Maintainer) {
		if err := r.s.GitLab.DeleteComment(r.s.Maintainer, note.Thread, note.ID); err != nil {
			r.t.Fatal(err)
		}
	}
	r.s.WriteCloud("journal", "")
}

// spoil runs hit when the call arrives, and then fails it. The call takes effect if its answer is to be lost.
func (r *rehearsal) spoil(c call, h harm, hit func()) (mend func()) {
	if !strings.HasPrefix(c.target, "s3:") {
		fault := gitlabtest.Fault{Method: c.method, Path: "^" + regexp.QuoteMeta(c.target) + "$", Nth: c.earlier + 1, Before: hit, Status: http.StatusForbidden}
		if h == lostAnswer {
			fault.Status, fault.Stored, fault.Drop = 0, true, true
		}
		r.s.GitLab.Inject(fault)
		return r.s.GitLab.ClearFaults
	}
	fault := s3test.Fault{Method: c.method, Skip: c.earlier, Times: 1, Before: hit, Status: http.StatusForbidden}
	fault.Match = func(request s3test.Request) bool { return targetOf(request) == c.target }
	if h == lostAnswer {
		fault.Status, fault.Stored = s3test.Disconnect, true
	}
	return r.s.S3.Fail(fault)
}

// runSpoiled reports whether the job made the call.
func (r *rehearsal) runSpoiled(c call, h harm) (result sandbox.Result, met bool) {
	var mend func()
	defer func() { mend() }()
	if h == killing {
		return killAt(r.s, r.pipeline, func(hold func()) { mend = r.spoil(c, h, hold) })
	}
	hits := make(chan func(), 1)
	mend = r.spoil(c, h, func() {
		switch {
		case h != outage:
			hits <- func() {}
		case strings.HasPrefix(c.target, "s3:"):
			hits <- r.s.S3.Fail(s3test.Fault{Status: http.StatusForbidden})
		default:
			r.s.GitLab.Inject(gitlabtest.Fault{Status: http.StatusForbidden, Times: gitlabtest.Always})
			hits <- r.s.GitLab.ClearFaults
		}
	})
	result = r.pipeline.Run()
	if met = len(hits) > 0; met {
		(<-hits)()
	}
	return result, met
}

func (r *rehearsal) try(c call, h harm) {
	t, s := r.t, r.s
	r.rewind()
	first, met := r.runSpoiled(c, h)
	// How often the state and its lock are polled depends on the machine.
	if polled := c.method != http.MethodPut && c.method != http.MethodDelete && strings.Contains(c.target, netKey); !met && !polled {
		t.Error("the request was not made")
	}
	made, told := len(s.Journal()) > 0, strings.Join(r.mr.Answers(), "\n")
	if made {
		wantNoText(t, told, "Not applied", "nothing was changed")
	}
	if s.State("net").Resources["terraform_data.router"] == nil {
		wantNoText(t, told, "Applied to", "nothing is lost")
		wantEqual(t, "a green job without the change", first.Code == 0, false)
		wantEqual(t, "a rescued state", len(rescued(first)) == 1, made && h != killing)
	}

	retry, successes := r.pipeline.Run(), 1
	if needsPerson := h == outage || h == killing || h == lostAnswer && takesLock(c.method, c.target); retry.Code != 0 && needsPerson {
		wantEqual(t, "the retry made something", len(s.Journal()) > 0, made)
		if r.resolve(first); strings.Contains(told, "Applied to") {
			// The job had said so, but left its lock. The Maintainer's /apply still gets an answer.
			wantText(t, r.mr.LastAnswer(), "Nothing to apply")
			successes++
		}
	} else {
		retry.Want(0)
	}
	wantList(t, "created", s.Journal(), "router")
	wantResources(t, s, "net", "terraform_data.zone", "terraform_data.router")
	wantEqual(t, "the ledger's status is good", s.Ledger().Stacks["net"].Attempt.Status.Good(), true)
	wantEqual(t, "results still owed", len(s.Ledger().Outbox), 0)
	wantEqual(t, "locked with no warning", s.Locked(netKey) && !strings.Contains(told, "could not release"), false)
	success := regexp.MustCompile(`(?m)^### \S+ (Applied to|Nothing to apply)`)
	wantEqual(t, "notes of success", len(success.FindAllString(strings.Join(r.mr.Answers(), "\n"), -1)), successes)
	wantEqual(t, "the last note is that one", success.MatchString(r.mr.LastAnswer()), true)
}

// resolve does what the refusal of the retry asks a Maintainer to do.
func (r *rehearsal) resolve(first sandbox.Result) {
	s := r.s
	wantText(r.t, r.mr.LastAnswer(), "`/force-unlock -d net`")
	if len(rescued(first)) > 0 {
		person := operator{dir: s.Checkout(s.Main, first.Artifacts), passphrase: s.Bot.Token}
		person.follow(r.t, s, fencedWith(r.t, r.mr.Answers()[0], "age --decrypt"))
	} else if s.State("net").Resources["terraform_data.router"] == nil {
		s.WriteCloud("journal", "") // deletes the orphan
	}
	r.mr.Command("/force-unlock -d net").Want(0)
	r.mr.Command("/apply").Want(0)
}
