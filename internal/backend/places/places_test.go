package places

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/testing/contract"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
)

type project struct {
	*gitlabtest.Server
	t   *testing.T
	bot gitlabtest.User
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func start(t *testing.T) project {
	t.Parallel()
	server, err := gitlabtest.Start(filepath.Join(t.TempDir(), "project.git"), gitlabtest.Options{})
	must(t, err)
	t.Cleanup(server.Close)
	server.Protect(gitlabtest.Protection{Name: config.LedgerBranch, Push: gitlabtest.Maintainer, Merge: gitlabtest.Maintainer})
	return project{server, t, server.AddUser("tofubot", gitlabtest.Maintainer)}
}

func (p project) job() *Places {
	places := New(config.Env{APIURL: p.APIURL, ProjectPath: p.Project, Token: p.bot.Token})
	p.t.Cleanup(places.Close)
	return places
}

var onBranch = stack.LedgerPlace{OnBranch: true}

func (p project) store(place stack.LedgerPlace) backend.Store {
	store, err := p.job().Store(p.t.Context(), "staging", place)
	must(p.t, err)
	return store
}

func (p project) bucket() (*s3test.Server, stack.LedgerPlace) {
	server := s3test.Start()
	p.t.Cleanup(server.Close)
	return server, stack.LedgerPlace{Bucket: server.Bucket, Ways: []map[string]any{server.Settings()}}
}

func (p project) state(at stack.Address) backend.State {
	at.Backend = stack.GitLab
	state, err := p.job().State(stack.BackendAt(at, map[string]any{"password": p.bot.Token}))
	must(p.t, err)
	return state
}

func (p project) git(args ...string) string {
	out, err := exec.Command("git", append([]string{"-C", p.Repo}, args...)...).Output()
	must(p.t, err)
	return strings.TrimSpace(string(out))
}

func TestABucketKeepsTheContract(t *testing.T) {
	p := start(t)
	server, place := p.bucket()
	contract.Store(t, p.store(place), p.store(place))
	state, err := p.job().State(stack.Backend{Type: "s3", Bucket: server.Bucket, Key: "a", Settings: server.Settings(), Locks: true})
	must(t, err)
	contract.State(t, state, contract.Tool{Write: func(data []byte) { server.Put("a", data) }, Lock: func(id string) {
		data, _ := json.Marshal(backend.Lock{ID: id, Who: "ana", Created: time.Now()})
		server.Put("a.tflock", data)
	}})
}

func TestGitLabKeepsTheContract(t *testing.T) {
	const name = "équipe/net.v1"
	p := start(t)
	contract.Store(t, p.store(onBranch), p.store(onBranch))
	contract.State(t, p.state(stack.Address{Key: name}), contract.Tool{
		Write: func(data []byte) { must(t, p.PutState(name, data)) },
		Lock:  func(id string) { p.LockState(p.bot, name, id) },
	})
	if pipelines := p.Pipelines(); len(pipelines) > 0 {
		t.Errorf("the ledger started %+v", pipelines)
	}
}

func (p project) handle(environment string, command int64) error {
	file, err := ledger.Open(p.t.Context(), p.store(onBranch), environment)
	if err != nil {
		return err
	}
	return file.Update(p.t.Context(), func(l *ledger.Ledger) error {
		l.Commands = append(l.Commands, command)
		return nil
	})
}

func (p project) wantCommands(environment string, want ...int64) {
	p.t.Helper()
	var l ledger.Ledger
	must(p.t, json.Unmarshal([]byte(p.git("show", config.LedgerBranch+":"+environment+".json")), &l))
	if slices.Sort(l.Commands); !slices.Equal(l.Commands, want) {
		p.t.Errorf("%s has the commands %v, want %v", environment, l.Commands, want)
	}
}

func TestJobsThatWriteTheBranchAtOnceLoseNothing(t *testing.T) {
	p := start(t)
	var jobs sync.WaitGroup
	for i, environment := range []string{"staging", "production", "staging", "production"} {
		jobs.Go(func() {
			if err := p.handle(environment, int64(i)); err != nil {
				t.Error(err)
			}
		})
	}
	jobs.Wait()
	p.wantCommands("staging", 0, 2)
	p.wantCommands("production", 1, 3)
}

func TestAFaultAtEachRequestOfTheBranchLosesAndRepeatsNothing(t *testing.T) {
	for name, fault := range map[string]gitlabtest.Fault{"a lost answer": {Stored: true, Drop: true}, "a bad gateway": {Status: http.StatusBadGateway}} {
		t.Run(name, func(t *testing.T) {
			p := start(t)
			var want []int64
			for fault.Path, fault.Nth = `\.git/`, 1; ; fault.Nth++ {
				injection := p.Inject(fault)
				must(t, p.handle("staging", int64(fault.Nth)))
				want = append(want, int64(fault.Nth))
				if p.ClearFaults(); injection.Hits() == 0 {
					break
				}
			}
			if p.wantCommands("staging", want...); len(want) < 6 {
				t.Errorf("only %d requests were tried", len(want))
			}
		})
	}
}

func TestALedgerThatDevelopersCouldWriteIsNeitherWrittenNorBelieved(t *testing.T) {
	p := start(t)
	p.Unprotect(config.LedgerBranch)
	wantError(t, p.handle("staging", 1), "is not protected")
	p.Protect(gitlabtest.Protection{Name: "tofubot-*", Push: gitlabtest.Maintainer})
	must(t, p.handle("staging", 2))
	p.Protect(gitlabtest.Protection{Name: "*", Merge: gitlabtest.Developer})
	_, err := p.store(onBranch).Read(t.Context(), "staging")
	wantError(t, err, "the rule * lets Developers write")
	p.wantCommands("staging", 2)
}

func TestALedgerStaysWhereItIsFound(t *testing.T) {
	p := start(t)
	server, place := p.bucket()
	if _, err := p.store(stack.LedgerPlace{}).Read(t.Context(), "staging"); !errors.Is(err, backend.ErrNoPlace) {
		t.Errorf("with no place, got %v", err)
	}
	must(t, p.handle("staging", 1))
	for i, place := range []stack.LedgerPlace{place, {}} {
		file, err := ledger.Open(t.Context(), p.store(place), "staging")
		must(t, err)
		must(t, file.Update(t.Context(), func(l *ledger.Ledger) error { l.Commands = append(l.Commands, int64(i+2)); return nil }))
	}
	p.wantCommands("staging", 1, 2, 3)
	server.Put("tofubot/staging/ledger.json", []byte("{}"))
	_, err := p.store(place).Read(t.Context(), "staging")
	wantError(t, err, "s3://"+server.Bucket+"/tofubot/staging/ledger.json and staging.json on the branch tofubot-ledger; remove")
}

func TestAStateThatCannotBeReadIsNoEmptyOne(t *testing.T) {
	p := start(t)
	_, err := p.state(stack.Address{Project: "43", Key: "net"}).Resources(t.Context())
	wantError(t, err, "no project 43")
	must(t, p.PutState("ledger", []byte(`{"serial": 1}`)))
	_, err = p.state(stack.Address{Key: "ledger"}).Resources(t.Context())
	wantError(t, err, "not a whole state")
	p.SetAccess(p.bot, func(a *gitlabtest.Access) { a.Role = gitlabtest.Reporter })
	if _, err = p.state(stack.Address{Key: "net"}).Resources(t.Context()); !errors.Is(err, backend.ErrDenied) {
		t.Errorf("a Reporter got %v", err)
	}
}

func TestALookAtALockLeavesNothingBehind(t *testing.T) {
	p := start(t)
	p.LockState(p.bot, "net", "tofubot-look-OF-A-KILLED-JOB")
	for _, name := range []string{"net", "unknown"} {
		if lock, err := p.state(stack.Address{Key: name}).Lock(t.Context()); lock != nil || err != nil {
			t.Errorf("%s: got %+v, %v", name, lock, err)
		}
	}
	if states := p.States(); len(states) != 1 || states["net"].LockID != "" {
		t.Errorf("left %+v", states)
	}
}

func TestARescuedStateReplacesOnlyWhatItsOwnApplyWrote(t *testing.T) {
	file := contract.StateFile
	rescued := file(4, "a", "b", "c")
	for name, c := range map[string]struct {
		during, after func(project)
		conflict      bool
	}{
		"the tool's lock and its snapshot": {during: func(p project) {
			p.LockState(p.bot, "net", "tool")
			must(p.t, p.PutState("net", file(2, "a", "b")))
		}},
		"the tool's lost answer": {during: func(p project) { must(p.t, p.PutState("net", rescued)) }},
		"a lost answer":          {after: func(p project) { p.Inject(gitlabtest.Fault{Method: "POST", Path: "net$", Stored: true, Drop: true}) }},
		"another's resource":     {during: func(p project) { must(p.t, p.PutState("net", file(2, "a", "theirs"))) }, conflict: true},
		"a higher serial":        {during: func(p project) { must(p.t, p.PutState("net", file(5, "a"))) }, conflict: true},
		"a later lock":           {after: func(p project) { p.Advance(time.Minute); p.LockState(p.bot, "net", "theirs") }, conflict: true},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t)
			p.Advance(time.Hour)
			must(t, p.PutState("net", file(1, "a")))
			guard, taken, err := p.state(stack.Address{Key: "net"}).Guard(t.Context(), backend.GuardOptions{})
			must(t, err)
			if c.during != nil {
				c.during(p)
			}
			if guard.Stop(); c.after != nil {
				c.after(p)
			}
			err = guard.Upload(t.Context(), rescued)
			got := fmt.Sprint(errors.Is(err, backend.ErrConflict), err == nil, string(p.States()["net"].Latest()) == string(rescued), strings.HasSuffix(taken.Copy, "/net/versions/1"))
			if want := fmt.Sprint(c.conflict, !c.conflict, !c.conflict, true); got != want {
				t.Errorf("got %s (%v), want %s", got, err, want)
			}
		})
	}
}
