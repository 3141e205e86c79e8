package planner

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

const (
	// maxListed bounds the changes that the log names for a stack. plan.txt has them all.
	maxListed = 200
	maxLine   = 2 << 10
	// maxToolLog leaves room in a job's log, which a runner cuts at 4 MiB.
	maxToolLog = 1 << 20
)

// logger writes each line and each section in one piece, so that stacks never interleave.
type logger struct {
	mu       sync.Mutex
	out      io.Writer
	sections bool // GitLab folds them
	written  int
}

func (l *logger) line(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = fmt.Fprintln(l.out, text) // a lost log must not stop an apply
}

func (l *logger) section(heading, body string, took time.Duration, collapsed bool) {
	if !l.sections || body == "" {
		l.line(strings.TrimSuffix(heading+"\n"+indent(body), "\n"))
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.written++
	now := time.Now()
	name := fmt.Sprintf("stack_%d_%s", l.written, report.ID(heading, now.String())[:6])
	_, _ = fmt.Fprintf(l.out, "\x1b[0Ksection_start:%d:%s[collapsed=%t]\r\x1b[0K%s\n%s\x1b[0Ksection_end:%d:%s\r\x1b[0K\n",
		now.Add(-took).Unix(), name, collapsed, heading, indent(body), now.Unix(), name)
}

// heading starts a line of the log with the stack's path.
func (p *Plan) heading(text string) string {
	return strings.ReplaceAll(printable(p.secrets, p.Stack.Name+": "+text, maxLine), "\n", " ")
}

func (p *Plan) progress(text string) { p.planner.log.line(p.heading(text)) }

func (p *Plan) confidential() bool {
	return p.planner.options.Confidential != nil && p.planner.options.Confidential(p.Stack.Name)
}

// section logs something of what the stack's plan or apply holds.
func (p *Plan) section(heading, body string, took time.Duration, collapsed bool) {
	if !p.confidential() {
		p.planner.log.section(heading, body, took, collapsed)
	}
}

func (p *Plan) logPlan() {
	var body strings.Builder
	changes := p.Report.Changes
	for i := range min(len(changes), maxListed) {
		fmt.Fprintf(&body, "%s %s\n", changes[i].Action, printable(p.secrets, changes[i].Address, maxLine))
	}
	if len(changes) > maxListed {
		fmt.Fprintf(&body, "and %d more\n", len(changes)-maxListed)
	}
	body.WriteString(describe(p.Report.Diagnostics))

	verdict := fmt.Sprintf("%d changes", len(changes))
	switch {
	case p.Report.Postponed:
		verdict = "not planned: the job was stopped or ran out of time"
	case p.Report.Failed:
		verdict = "the plan failed"
	case p.Report.Provisional:
		verdict = "provisional, on mock outputs"
	case len(changes) == 0:
		verdict = "no changes"
	case len(changes) == 1:
		verdict = "1 change"
	}
	if p.Report.Reused != nil {
		verdict += ", as planned for an earlier push"
	}
	p.section(p.heading(fmt.Sprintf("%s (%.1fs)", verdict, p.spent.Seconds())), body.String(), p.spent, !p.Report.Failed)
}

// logPrinted shows what before and Terragrunt's hooks printed.
func (p *Plan) logPrinted() {
	if p.session == nil {
		return
	}
	if printed := p.session.TakePrinted(); printed != "" {
		p.section(p.heading("output of its commands"), printable(p.secrets, printed, maxProvisionerLog), 0, true)
	}
}

// logTool shows what TF_LOG asked for, unless it may hold secrets that could not be learnt.
func (p *Plan) logTool(secretsKnown bool) {
	if p.session == nil {
		return
	}
	switch log := p.session.TakeLog(); {
	case log == "":
	case secretsKnown:
		p.section(p.heading("the tool's log"), printable(p.withOptions(), log, maxToolLog), 0, true)
	default:
		p.progress("the tool's log is withheld, since the state's secrets could not be read. TF_LOG_PATH keeps it in a file")
	}
}

// withOptions adds the values of TF_CLI_ARGS' -var options, which the tool logs. Another stack may have one as a secret.
func (p *Plan) withOptions() *secret.Set {
	secrets := p.secrets.Child()
	for _, command := range []string{"init", "plan", "apply"} {
		options, _ := config.ToolOptions(p.session.Getenv, command) // the plan has refused what is wrong with them
		for _, option := range options {
			if _, value, _ := strings.Cut(option.Value, "="); option.Name == "var" {
				secrets.Add(value, secret.Origin{Kind: secret.Known})
			}
		}
	}
	return secrets
}

// logStep shows an apply's progress. It leaves out the ids that the tool adds, which may be new secrets.
func (p *Plan) logStep(address, action, stage string, elapsed time.Duration) {
	if p.confidential() {
		return
	}
	words := map[string]string{"start": "started", "progress": "still running", "complete": "done", "errored": "failed"}[stage]
	if stage != "start" {
		words += " after " + elapsed.String()
	}
	p.progress(fmt.Sprintf("%s: %s %s", address, action, words))
}
