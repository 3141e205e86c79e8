// Package publish tells people what a job found and did: in comments, issues and artifacts, and by its exit code.
package publish

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/internal/job"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/thread"
	"gitlab.com/tofubot/tofubot/render"
)

// Publisher writes as one job.
type Publisher struct {
	*job.Job
	Artifacts Artifacts
	History   *history.History

	// writes counts the comments that it has posted or edited.
	writes int
}

// Rules are the settings that decide what a reader is to do next.
type Rules struct {
	Apply  config.Apply
	After  string
	Guards config.Guardrails
}

// RulesOf picks them from an environment's.
func RulesOf(s config.Settings) Rules { return Rules{s.Apply, s.After, s.Guardrails} }

func (r Rules) about(s gate.Situation) gate.Situation {
	s.Rules, s.After, s.Guards = r.Apply, r.After, r.Guards
	return s
}

// Byline names this job in what it posts.
func (p *Publisher) Byline(commit string) render.Job { return p.bylineOf(p.Env.JobURL, commit) }

func (p *Publisher) bylineOf(jobURL, commit string) render.Job {
	line := render.Job{Environment: p.Env.Environment, Default: p.IsDefault, Commit: commit, URL: jobURL, FromFile: !p.Env.InCI()}
	if jobURL != "" {
		line.ArtifactURL = jobURL + "/artifacts/file/" + shownFile
	}
	return line
}

// postOnce posts a comment, unless one with the marker's ID is there already.
func (p *Publisher) postOnce(ctx context.Context, where thread.Ref, discussion string, marker report.Marker, body string) error {
	if marker.ID != "" {
		if t, err := p.Thread(ctx, where); err != nil || t.Has(marker.ID) {
			return err
		}
	}
	marker.Environment = p.Env.Environment
	defer p.Forget(where)
	p.spareWebhook(ctx)
	_, err := p.GitLab.Comments.Post(ctx, where, discussion, marker.AppendTo(body))
	if discussion != "" && errors.Is(err, gitlab.ErrNotFound) { // someone has deleted the command
		_, err = p.GitLab.Comments.Post(ctx, where, "", marker.AppendTo(body))
	}
	return err
}

// spareWebhook comes before each comment or edit, since each starts a pipeline. GitLab.com refuses more than
// 25 a minute, and then pauses the webhook. It counts every job's pipelines, and leaves room for people's.
func (p *Publisher) spareWebhook(ctx context.Context) (waited bool) {
	const unchecked, perMinute, pause = 3, 15, 2 * time.Second
	if p.writes++; p.writes <= unchecked {
		return false
	}
	for range 2 * time.Minute / pause {
		recent, err := p.GitLab.CI.Pipelines(ctx, config.JobsBranch, "trigger", "", perMinute)
		if err != nil || len(recent) < perMinute || p.Now().Sub(recent[perMinute-1].CreatedAt) > time.Minute || p.Stop.Err() != nil {
			return waited
		}
		waited = true
		time.Sleep(pause)
	}
	return false
}

// Resolve resolves the threads that the bot's replies have made of commands, since they can block a merge.
// inHand is a command that is about to get its answer, or 0.
func (p *Publisher) Resolve(ctx context.Context, where thread.Ref, inHand int64) {
	if where.Issue {
		return
	}
	t, err := p.Reread(ctx, where)
	if err == nil {
		for _, discussion := range t.ToResolve(inHand) {
			err = errors.Join(err, p.GitLab.Comments.Resolve(ctx, where.IID, discussion))
		}
	}
	if err != nil {
		p.Logf("The command's thread is still open; resolve it, or retry this job: %v", err)
	}
}

// Answer replies to a command. It returns an error if the reply is a refusal.
func (p *Publisher) Answer(ctx context.Context, to ledger.Origin, findings ...report.Finding) error {
	return p.AnswerWith(ctx, to, nil, findings...)
}

// AnswerWith is Answer with a request for the plan job to read.
func (p *Publisher) AnswerWith(ctx context.Context, to ledger.Origin, request *report.PlanRequest, findings ...report.Finding) error {
	marker := report.Marker{Kind: report.ReplyMarker, Command: to.Command, Request: request}
	var refusals []error
	for _, f := range findings {
		if sentence := render.Sentence(p.Byline(""), f); f.Level == report.Blocking {
			marker.Refused, refusals = true, append(refusals, errors.New(sentence))
		} else {
			p.Logf("%s", sentence)
		}
	}
	return errors.Join(append(refusals, p.postOnce(ctx, to.Thread, to.Discussion, marker, render.Reply(p.Byline(""), findings...)))...)
}

// NotBegun tells of an error that came before any apply, and returns it. For a command that is no
// answer, so a retry still handles it.
func (p *Publisher) NotBegun(ctx context.Context, origin ledger.Origin, cause error) error {
	about, commit := fmt.Sprint(origin.Command), ""
	if origin.Command == 0 {
		iid, err := p.History.OwnMergeRequest(ctx)
		if err != nil || iid == 0 {
			return cause // which is what the log needs, and probably the same
		}
		origin.Thread, about, commit = thread.Ref{IID: iid}, p.Env.Commit, p.Env.Commit
	}
	marker := report.Marker{Kind: report.ReplyMarker, ID: report.ID(p.Env.Environment, "failure", about)}
	return errors.Join(cause, p.postOnce(ctx, origin.Thread, origin.Discussion, marker, render.Reply(p.Byline(commit), p.Failure(cause))))
}
