//go:build lab

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// startPostgres returns its port, and what runs a statement there.
func startPostgres(t *testing.T) (port int, query func(string) string) {
	dir := sure(os.MkdirTemp("", "postgres-"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	const nobody = 65534 // it refuses to run as root
	must(t, os.Chown(dir, nobody, nobody))
	run := func(program string, args ...string) string {
		cmd := exec.Command(filepath.Join(labSetting(t, "LAB_POSTGRES"), "bin", program), args...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{"PATH=/usr/bin:/bin"}, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, out)
		}
		return string(out)
	}
	listener := sure(net.Listen("tcp", "127.0.0.1:0"))(t)
	port = listener.Addr().(*net.TCPAddr).Port
	must(t, listener.Close())
	run("initdb", "--pgdata=data", "--username=admin", "--auth-local=trust", "--auth-host=scram-sha-256", "--no-sync")
	run("pg_ctl", "start", "--pgdata=data", "--log=log", fmt.Sprintf("--options=-h 127.0.0.1 -p %d -k %s", port, dir))
	t.Cleanup(func() { run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate") })
	return port, func(statement string) string {
		return run("psql", "--host="+dir, fmt.Sprint("--port=", port), "--username=admin", "--dbname=postgres", "--tuples-only", "--command="+statement)
	}
}

func TestLabStatesInPostgresNeedNoBucket(t *testing.T) {
	const writer, reader = "kQ7w2ZpX9vLm4Rt8", "bN3c6YsD1hJf5Ge0"
	s := start(t, sandbox.Options{NoBucket: true})
	t.Cleanup(func() { wantHidden(t, s, writer, reader) })
	port, query := startPostgres(t)
	query(fmt.Sprintf("CREATE USER writer SUPERUSER PASSWORD '%s'; CREATE USER reader PASSWORD '%s' IN ROLE pg_read_all_data", writer, reader))
	as := func(user, password string) string {
		return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/postgres?sslmode=disable", user, password, port)
	}
	setScoped(s, sandbox.Staging, gitlabtest.Variable{Key: "PG_CONN_STR"}, as("reader", reader), as("writer", writer))
	for _, skip := range []string{"SCHEMA", "TABLE", "INDEX"} {
		s.GitLab.SetVariable(gitlabtest.Variable{Key: "PG_SKIP_" + skip + "_CREATION", Value: "true", Scope: "*/plan"})
	}
	const block = "terraform {\n  backend \"pg\" {}\n}\n"
	// A reader cannot make the table.
	s.Terminal(s.Checkout(s.Main, files{"net/main.tf": block}), sandbox.Var("PG_CONN_STR", as("writer", writer)), sandbox.Args("exec", "--", "apply", "-auto-approve")).Want(0)

	s.WriteCloud("size", "small")
	s.Deploy(files{"net/main.tf": block + holds("server", s.CloudData("size"))})
	held := reviewed(s, files{"net/more.tf": s.Journaled("router")})
	held.Command("/apply").Want(0)
	other := s.Open(files{"net/other.tf": resource("other", "1")})
	other.Plan()
	wantText(t, other.LastPlan(), held.String())
	held.Merge().Run().Want(0)
	wantList(t, "made", s.Journal(), "router")
	wantText(t, query("SELECT data FROM terraform_remote_state.states"), "router", "small")
	wantText(t, s.Git(s.GitLab.Repo, "show", sandbox.LedgerBranch+":staging.json"), `"backend": "pg"`)

	s.Drift().Want(0)
	s.WriteCloud("size", "large")
	s.Drift().Want(2)
}
