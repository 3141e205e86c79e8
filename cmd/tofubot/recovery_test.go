package main

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func manualPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

var (
	numberedStep = regexp.MustCompile(`(?m)^\d+\. .*\n(?:(?: .*)?\n)*`)
	instruction  = regexp.MustCompile("(?s)```sh\n(.*?)\n *```|`(/[^`]+|tofubot [^`]+)`|(Retry the job|Run the drift schedule|run the commands that the result prints)")
)

// recoveryProcedures are the numbered steps of the recovery page, by heading.
func recoveryProcedures(t *testing.T) map[string][]string {
	procedures := map[string][]string{}
	for _, section := range strings.Split(manualPage(t, "recovery.md"), "\n## ")[1:] {
		heading, body, _ := strings.Cut(section, "\n")
		procedures[heading] = numberedStep.FindAllString(body+"\n", -1)
	}
	return procedures
}

// mishap is what went wrong in the stack "net", as the person who recovers from it finds it.
type mishap struct {
	s        *sandbox.Sandbox
	thread   sandbox.Thread
	pipeline *sandbox.Pipeline
	person   operator
	// placeholders are pairs of a word in capitals and what the person types for it.
	placeholders []string
	// skips is the start of a step whose condition does not hold.
	skips string
	// shell stands in for the person's own.
	shell func(lines []string)
}

// follow does what the steps say, in their order, and nothing else.
func (m mishap) follow(t *testing.T, steps []string) {
	t.Helper()
	if m.shell == nil {
		m.shell = func(lines []string) { m.person.follow(t, m.s, lines) }
	}
	fill := strings.NewReplacer(append(m.placeholders, "STACK", "net")...)
	for _, step := range steps {
		if m.skips != "" && strings.HasPrefix(step[len("1. "):], m.skips) {
			continue
		}
		for _, match := range instruction.FindAllStringSubmatch(step, -1) {
			switch block, command, words := match[1], fill.Replace(match[2]), match[3]; {
			case block != "":
				m.shell(strings.Split(block, "\n"))
			case strings.HasPrefix(command, "/"):
				m.thread.Command(command).Want(0)
			case command != "":
				m.shell([]string{command})
			case words == "Retry the job":
				m.pipeline.Run()
			case words == "Run the drift schedule":
				if m.s.Drift().Code == 2 {
					m.thread = m.s.Issue(only(t, m.s.GitLab.Issues()).IID)
				}
			default:
				m.shell(fencedWith(t, m.thread.LastAnswer(), "age --decrypt"))
			}
		}
	}
}

var copyAddress = regexp.MustCompile("s3://[^`]+/copies/[^`]+")

// mishaps bring about what each procedure is for, and say what must have been made once it is followed.
var mishaps = map[string]func(*testing.T, *sandbox.Sandbox) (m mishap, made []string){
	"Cancelling and time-outs": func(_ *testing.T, s *sandbox.Sandbox) (mishap, []string) {
		mr, gate := slowApply(s)
		pipeline := mr.Merge()
		pipeline.Start().Await(gate.Reached).Signal(syscall.SIGTERM).Wait().Want(1)
		gate.Open()
		return mishap{thread: mr.Thread, pipeline: pipeline}, []string{"first", "last"}
	},
	"An unfinished apply": func(_ *testing.T, s *sandbox.Sandbox) (mishap, []string) {
		mr, gate := slowApply(s)
		mr.Merge().Start().Await(gate.Reached).Kill().Wait()
		gate.Open()
		s.S3.Delete(netKey) // the tool may have saved a snapshot
		return mishap{thread: mr.Thread, person: operator{dir: s.Checkout(s.Main)}, placeholders: []string{"ADDRESS", "terraform_data.first", "ID", "made"}},
			[]string{"first", "last"}
	},
	"Locks": lockedOut,
	"A lock in DynamoDB, or in another backend": lockedOut, // the lab's tests have DynamoDB
	"A state that could not be uploaded": func(_ *testing.T, s *sandbox.Sandbox) (mishap, []string) {
		const passphrase = "made once by setup"
		mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
		defer s.S3.Fail(refusingUploads(netKey, 0))()
		pipeline := mr.Merge()
		failed := pipeline.Run(sandbox.Var("TOFUBOT_RESCUE_PASSPHRASE", passphrase)).Want(1)
		return mishap{thread: mr.Thread, pipeline: pipeline, person: operator{dir: s.Checkout(s.Main, failed.Artifacts), passphrase: passphrase}}, []string{"router"}
	},
	"A damaged state": func(_ *testing.T, s *sandbox.Sandbox) (mishap, []string) {
		s.Deploy(files{"net/main.tf": s.Journaled("router"), "net/size.tf": sandbox.Resource("size", "1")})
		saved := copyAddress.FindString(s.Deploy(files{"net/size.tf": sandbox.Resource("size", "2")}).LastAnswer())
		s.S3.Put(netKey, s.S3.Get(netKey)[:120])
		variables := map[string]string{"COPY": saved, "STATE": "s3://" + s.S3.Bucket + "/" + netKey}
		return mishap{person: operator{variables: variables}, skips: "If the backend has a `dynamodb_table`"}, []string{"router"}
	},
	"An earlier version in GitLab": func(t *testing.T, s *sandbox.Sandbox) (mishap, []string) {
		s.Deploy(files{".tofubot.yml": inGitLab, "net/main.tf": s.Journaled("router"), "net/size.tf": sandbox.Resource("size", "1")})
		saved := regexp.MustCompile("http://[^`]+/versions/[0-9]+").FindString(s.Deploy(files{"net/size.tf": sandbox.Resource("size", "2")}).LastAnswer())
		must(t, s.GitLab.PutState(netName, []byte(`{"serial": 40, "version": 4, "resources": "damaged"}`)))
		return mishap{shell: func(lines []string) {
			s.Terminal(s.Checkout(s.Main), asOperator(s, sandbox.Var("COPY", saved), sandbox.Shell(lines...))...).Want(0)
		}}, []string{"router"}
	},
	"A damaged or deleted ledger": func(_ *testing.T, s *sandbox.Sandbox) (mishap, []string) {
		s.Deploy(files{"net/main.tf": s.Journaled("router")})
		pipeline := reviewed(s, files{"net/more.tf": s.Journaled("port")}).Merge()
		s.S3.Put(sandbox.LedgerKey(sandbox.Staging), []byte(`{"format":1,"sta`))
		pipeline.Run().Want(1, "damaged")
		variables := map[string]string{"TOFUBOT_STATE_BUCKET": s.S3.Bucket, "TOFUBOT_ENVIRONMENT": sandbox.Staging}
		return mishap{pipeline: pipeline, person: operator{variables: variables}}, []string{"router", "port"}
	},
}

func lockedOut(t *testing.T, s *sandbox.Sandbox) (mishap, []string) {
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router"), ".tofubot.yml": "apply: {lock_timeout: 1s}"})
	s.Lock(netKey, "ana@laptop")
	pipeline := mr.Merge()
	pipeline.Run().Want(1)
	id := only(t, regexp.MustCompile("lock `([^`]+)`").FindAllStringSubmatch(mr.LastAnswer(), -1))[1]
	return mishap{thread: mr.Thread, pipeline: pipeline, person: operator{dir: s.Checkout(s.Main)}, placeholders: []string{"LOCK_ID", id}}, []string{"router"}
}

func TestEachRecoveryProcedureWorksWordForWord(t *testing.T) {
	t.Parallel()
	procedures := recoveryProcedures(t)
	wantEqual(t, "procedures", len(procedures), len(mishaps))
	for heading, steps := range procedures {
		t.Run(heading, func(t *testing.T) {
			if mishaps[heading] == nil || len(steps) == 0 {
				t.Fatal("this section has no steps, or no mishap to try them on")
			}
			s := start(t)
			m, made := mishaps[heading](t, s)
			m.s = s
			m.follow(t, steps)
			wantList(t, "made", s.Journal(), made...)
			wantEqual(t, "locked", s.Locked(netKey), false)
			wantEqual(t, "the last apply went well", s.Ledger().Stacks["net"].Attempt.Status.Good(), true)
			s.Drift().Want(0)
		})
	}
}
