package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

func (h *history) newJobs(j job, p gitlabtest.Pipeline) (jobs []*job) {
	if j.Pipeline = p; p.ID == 0 {
		p.SHA = cmp.Or(p.SHA, h.GitLab.Tip(p.Ref))
		j.Pipeline = h.GitLab.AddPipeline(p)
	}
	for _, name := range h.environments {
		if j.Environment == "" || j.Environment == name {
			own := j
			own.Environment, jobs = name, append(jobs, &own)
		}
	}
	return jobs
}

func (h *history) planJobs(r *request) []*job {
	return h.planJobsOf(r, h.GitLab.PipelineFor(h.Developer, r.thread.IID))
}

func (h *history) planJobsOf(r *request, p gitlabtest.Pipeline) []*job {
	return h.newJobs(job{Job: Job{Command: "plan", Variables: p.Predefined}, name: "plan for " + r.String(), request: r}, p)
}

// noticePipelines returns the jobs of the merge request pipelines that the bot has started since it was last called.
func (h *history) noticePipelines() (jobs []*job) {
	for _, p := range h.GitLab.Pipelines() {
		for _, r := range h.requests {
			if p.ID > h.noticed && p.User == h.Bot && p.Predefined["CI_MERGE_REQUEST_IID"] == fmt.Sprint(r.thread.IID) {
				h.did("pipeline by the bot", "the bot has started the pipeline of %s", r)
				h.noticed, jobs = p.ID, append(jobs, h.planJobsOf(r, p)...)
			}
		}
	}
	return jobs
}

func (h *history) applyJobs(before string, l *landing) []*job {
	name := "apply for a push"
	if l.request != nil {
		name = "apply for " + l.request.String()
	}
	return h.newJobs(job{Job: Job{Command: "apply", Variables: map[string]string{"CI_COMMIT_BEFORE_SHA": before}}, name: name, landing: l},
		gitlabtest.Pipeline{Source: "push", Ref: branch, SHA: l.commit, User: h.Maintainer})
}

func (h *history) manualJob(environment string) *job {
	j := job{Job: Job{Command: "apply", Environment: environment}, name: "a new pipeline", landing: &landing{commit: h.tip().commit, files: h.tip().files}}
	return h.newJobs(j, gitlabtest.Pipeline{Source: "web", Ref: branch, User: h.Maintainer})[0]
}

func (h *history) scheduled(command, environment string) *job {
	j := Job{Command: command, Environment: environment, Variables: map[string]string{"CI_PIPELINE_SCHEDULE_DESCRIPTION": "tofubot " + command}}
	return h.newJobs(job{Job: j, name: "scheduled " + command}, gitlabtest.Pipeline{Source: "schedule", Ref: jobsBranch, User: h.Bot})[0]
}

func (h *history) driftJob(environment string) *job { return h.scheduled("drift", environment) }
func (h *history) pollJob(environment string) *job  { return h.scheduled("command", environment) }

func (h *history) commentAtRandom(where gitlabtest.Thread) {
	if where.IID == 0 {
		return
	}
	environment, dir := pick(h, h.environments...), pick(h, h.tip().sortedStacks()...).dir
	if where.Issue {
		environment = environmentOf(h.GitLab.Issues()[where.IID-1].Title)
	}
	words := pick(h, "/apply", "/apply", "/apply", "/apply", "/apply", "/apply -d "+dir, "/apply --allow-destroy", "/plan", "/plan -d "+dir, "/release", "/force-unlock -d "+dir, "/help")
	if strings.HasPrefix(words, "/force-unlock") {
		h.repair(environment)
	}
	j := h.comment(where, pick(h, h.Maintainer, h.Maintainer, h.Maintainer, h.Maintainer, h.Maintainer, h.Developer), words, environment)
	if h.chance(10) {
		h.tell("the webhook is lost")
		j = h.pollJob(environment)
	}
	h.trigger(j)
}

func (h *history) comment(where gitlabtest.Thread, by gitlabtest.User, words, environment string) *job {
	h.world.Wait(2 * time.Second)
	if words == "/help" {
		environment = h.defaultEnvironment()
	} else if !strings.Contains(words, " -e ") {
		words += " -e " + environment
	}
	h.did(strings.Fields(words)[0], "%s comments %s on %s", by.Username, words, reference(where))
	note, payload, err := h.GitLab.Comment(by, where, words)
	h.must(err)
	j := job{Job: Job{Command: "command", Environment: environment}, name: words + " on " + reference(where), command: h.commanded(note, environment)}
	return h.newJobs(j, gitlabtest.Pipeline{Source: "trigger", Ref: jobsBranch, User: h.Bot, Payload: payload})[0]
}

// trigger runs each job now, or leaves it for later.
func (h *history) trigger(jobs ...*job) {
	for _, j := range jobs {
		if !h.orderly && h.chance(22) {
			h.queued = append(h.queued, j)
		} else {
			h.start(j)
		}
	}
}

// start runs a job, sometimes with a fault and sometimes twice. Jobs that can apply share a resource group.
func (h *history) start(j *job) {
	if slices.ContainsFunc(h.running, func(a *attempt) bool { return a.Environment == j.Environment && a.canApply() && j.canApply() }) {
		h.queued = append(h.queued, j)
		return
	}
	h.ran = append(h.ran, j)
	faulty, fault, retried, repeated := h.chance(70) && !h.calm, h.fault(), h.chance(70), h.chance(12)
	if faulty && (!h.run(j, fault, false).Hit || !retried) {
		return
	}
	if frozen := h.run(j, Fault{}, false).frozen; repeated && !frozen && !h.orderly && (j.Command != "command" || j.command != nil) {
		h.run(j, Fault{}, true)
	}
}

func (h *history) fault() Fault {
	if h.portable {
		return Fault{Seam: pick(h, Posting, LedgerWrite), Nth: pick(h, 1, 1, 2, 3), Harm: pick(h, Refusal, Kill)}
	}
	f := Fault{Seam: pick(h, Anything, Anything, Anything, Posting, LedgerWrite, LedgerWrite, Planning, CloudWrite, StateWrite, Locking), Nth: pick(h, 1, 1, 2, 3)}
	if f.Harm = pick(h, Refusal, Kill, Kill, LostAnswer, Outage, Cancellation, Overlap, Overlap, Overlap); f.Seam == Anything {
		f.Nth = 1 + h.random.IntN(pick(h, 10, 40))
	}
	if f.Harm == Overlap && len(h.running) > 0 {
		f.Harm = Kill
	}
	return f
}

func (h *history) run(j *job, fault Fault, repeated bool) *attempt {
	h.world.Wait(2 * time.Second)
	a := h.beginAttempt(j, repeated)
	if a.overtakes = len(h.running) > 0; h.Broken != "" {
		return a
	}
	if a.Fault, a.frozen = fault, !h.calm && j.canApply() && h.chance(5) && !repeated; a.frozen {
		a.Variables = map[string]string{"CI_DEPLOY_FREEZE": "true"}
		maps.Copy(a.Variables, j.Variables)
	}
	a.Fault.Meanwhile = func() {
		h.tell("    while %s runs in %s, at %s %d:", j.name, j.Environment, fault.Seam, fault.Nth)
		h.running = append(h.running, a)
		for range pick(h, 1, 2) {
			h.interrupt(a, h.step)
		}
		h.running = nil
		h.world.Wait(2 * time.Second)
	}
	a.Exit = h.world.Run(a.Job)
	h.repairs[j.Environment] = append(h.repairs[j.Environment], a.Repairs...)
	h.catchUp(a)
	h.Counts["job"]++
	if how := map[bool]string{true: ", in a freeze,"}[a.frozen]; a.Hit {
		h.did(string(fault.Harm), "    %s in %s%s %s: exit %d, applied %v", j.name, j.Environment, how, fault, a.Code, a.applied)
	} else {
		h.tell("    %s in %s%s: exit %d, applied %v", j.name, j.Environment, how, a.Code, a.applied)
	}
	h.judge(a)
	h.queued, h.mergedByBot = slices.Concat(h.queued, h.noticeMerges(), h.noticePipelines()), nil
	return a
}

// noticeMerges returns the jobs of the merges that the bot has made.
func (h *history) noticeMerges() (jobs []*job) {
	for _, l := range h.mergedByBot {
		h.did("merge by the bot", "the bot has merged %s", l.request)
		jobs = append(jobs, h.applyJobs(h.GitLab.MergeRequest(l.request.thread.IID).Before, l)...)
	}
	return jobs
}
