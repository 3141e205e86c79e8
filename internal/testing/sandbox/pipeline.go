package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

const noCommit = "0000000000000000000000000000000000000000"

// Pipeline keeps the commit and variables of the moment it was made. Running it after later
// events is a late pipeline, and running it again is a retry.
type Pipeline struct {
	gitlabtest.Pipeline
	Note gitlabtest.Note // the comment that started it, if one did

	s         *Sandbox
	command   string // what the component runs in such a pipeline
	variables map[string]string
}

func (s *Sandbox) newPipeline(p gitlabtest.Pipeline, command string, variables map[string]string) *Pipeline {
	if p.ID == 0 {
		p.SHA = cmp.Or(p.SHA, s.GitLab.Tip(p.Ref))
		p = s.GitLab.AddPipeline(p)
	}
	all := map[string]string{"CI_COMMIT_BEFORE_SHA": cmp.Or(p.Predefined["CI_COMMIT_BEFORE_SHA"], noCommit)}
	maps.Copy(all, variables)
	return &Pipeline{Pipeline: p, s: s, command: command, variables: all}
}

// Runnable gives one of GitLab.Pipelines a command and variables.
func (s *Sandbox) Runnable(p gitlabtest.Pipeline, command string, variables map[string]string) *Pipeline {
	return s.newPipeline(p, command, variables)
}

// Pipeline is a merge request pipeline for the current head.
func (m MergeRequest) Pipeline() *Pipeline {
	return m.s.newPipeline(m.s.GitLab.PipelineFor(m.Info().Author, m.IID), "plan", nil)
}

// Started is the newest merge request pipeline that the bot has started.
func (m MergeRequest) Started() *Pipeline {
	for _, p := range slices.Backward(m.s.GitLab.Pipelines()) {
		if p.User == m.s.Bot && p.Ref == m.s.GitLab.PipelineFor(p.User, m.IID).Ref {
			return m.s.newPipeline(p, "plan", nil)
		}
	}
	m.s.fail(fmt.Errorf("the bot has started no pipeline for %s", m))
	return nil
}

// MergedResultPipeline is a merge request pipeline on a temporary merge commit.
func (m MergeRequest) MergedResultPipeline() *Pipeline { return m.onMerge("merge", "merged_result") }

// TrainPipeline is the one that runs after Merge is pressed, in a project with merge trains (N5).
func (m MergeRequest) TrainPipeline() *Pipeline { return m.onMerge("train", "merge_train") }

func (m MergeRequest) onMerge(ref, event string) *Pipeline {
	info, s := m.Info(), m.s
	p, dir := s.GitLab.PipelineFor(info.Author, m.IID), s.Checkout(info.Target)
	s.Git(dir, "merge", "--no-ff", "--no-edit", info.Head)
	p.Ref, p.SHA = fmt.Sprintf("refs/merge-requests/%d/%s", m.IID, ref), s.Git(dir, "rev-parse", "HEAD")
	s.Git(dir, "push", "--force", "origin", "HEAD:"+p.Ref)
	return s.newPipeline(p, "plan", map[string]string{
		"CI_MERGE_REQUEST_EVENT_TYPE": event, "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": info.Head, "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": s.GitLab.Tip(info.Target),
	})
}

func (s *Sandbox) pushPipeline(branch, before, after string) *Pipeline {
	p := gitlabtest.Pipeline{Source: "push", Ref: branch, SHA: after, User: s.Maintainer}
	return s.newPipeline(p, "apply", map[string]string{"CI_COMMIT_BEFORE_SHA": cmp.Or(before, noCommit)})
}

// Manual is a pipeline that the Maintainer starts on a branch with "Run pipeline". It applies;
// with Args("command") it is the manual job that answers comments with no webhook.
func (s *Sandbox) Manual(branch string) *Pipeline {
	return s.newPipeline(gitlabtest.Pipeline{Source: "web", Ref: branch, User: s.Maintainer}, "apply", nil)
}

// Schedule is a pipeline of the drift schedule.
func (s *Sandbox) Schedule() *Pipeline {
	return s.scheduled("drift", "tofubot drift")
}

// Poll is a pipeline of the schedule that looks for commands.
func (s *Sandbox) Poll() *Pipeline { return s.scheduled("command", "tofubot commands") }

func (s *Sandbox) scheduled(command, description string) *Pipeline {
	p := gitlabtest.Pipeline{Source: "schedule", Ref: JobsBranch, User: s.Bot, Predefined: map[string]string{"CI_PIPELINE_SCHEDULE_DESCRIPTION": description}}
	return s.newPipeline(p, command, nil)
}

// Drift runs the job of a new scheduled pipeline.
func (s *Sandbox) Drift(options ...Option) Result { return s.Schedule().Run(options...) }

// Trigger is a pipeline that the trigger token starts with any payload.
func (s *Sandbox) Trigger(payload []byte) *Pipeline {
	return s.Triggered(gitlabtest.Pipeline{Source: "trigger", Ref: JobsBranch, User: s.Bot, Payload: payload})
}

// Triggered makes one of GitLab.Pipelines runnable, such as one that a webhook started.
func (s *Sandbox) Triggered(p gitlabtest.Pipeline) *Pipeline {
	return s.newPipeline(p, "command", map[string]string{"CI_PIPELINE_TRIGGERED": "true", "CI_TRIGGER_SHORT_TOKEN": "t0k3"})
}

// Run runs the pipeline's tofubot job to its end.
func (p *Pipeline) Run(options ...Option) Result { return p.Start(options...).Wait() }

// RunShards runs a plan or a drift check as count jobs side by side, and then publishes.
func (p *Pipeline) RunShards(count int, options ...Option) (published Result, shards []Result) {
	var jobs []*Job
	for index := range count {
		jobs = append(jobs, p.Start(slices.Concat(options, []Option{Shard(index+1, count)})...))
	}
	for _, job := range jobs {
		shards = append(shards, job.Wait())
	}
	return p.Publish(shards, options...), shards
}

// Publish runs the job that follows the shards, with their artifacts.
func (p *Pipeline) Publish(shards []Result, options ...Option) Result {
	all := []Option{Args(p.command, "--publish")}
	for _, shard := range shards {
		all = append(all, Untracked(shard.Artifacts))
	}
	return p.Run(append(all, options...)...)
}

// Start starts the pipeline's tofubot job as a runner does, in a new shallow clone.
func (p *Pipeline) Start(options ...Option) *Job {
	s := p.s
	r := s.newRun([]string{p.command}, options)
	r.dir = filepath.Join(r.folder, s.GitLab.Project)
	s.check(os.MkdirAll(r.dir, 0o755))

	// Only a branch's pipeline fetches any branch, and then only its own.
	fetch := []string{"fetch", "--quiet", "--no-tags", "--depth=" + strconv.Itoa(r.depth), "origin", fmt.Sprintf("+%s:refs/pipelines/%d", p.SHA, p.ID)}
	if p.onBranch() {
		fetch = append(fetch, fmt.Sprintf("+refs/heads/%s:refs/remotes/origin/%[1]s", p.Ref))
	}
	s.Git(r.dir, "init", "--quiet", "--template=")
	s.Git(r.dir, "remote", "add", "origin", s.GitLab.CloneURL)
	s.Git(r.dir, fetch...)
	s.Git(r.dir, "checkout", "--quiet", "--detach", p.SHA)

	name := "tofubot:" + r.environment + ":" + r.args[0]
	if r.job != nil {
		name = r.job.Name
	}
	job := s.GitLab.StartJob(p.Pipeline, name)
	return s.start(r, job, p.jobVariables(r, job))
}

func (p *Pipeline) onBranch() bool { return p.Source != "merge_request_event" }
