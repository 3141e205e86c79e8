package sandbox

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/testing/cifile"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// RunPending runs the scripts of the pipelines that GitLab has made from CI files since the last call, and
// of those that they lead to. tofubot is not on the jobs' path.
func (s *Sandbox) RunPending() (results []Result) {
	for ; s.pipelinesRun < len(s.GitLab.Pipelines()); s.pipelinesRun++ {
		results = append(results, s.runJobs(s.GitLab.Pipelines()[s.pipelinesRun])...)
	}
	return results
}

func (s *Sandbox) runJobs(p gitlabtest.Pipeline) (results []Result) {
	passed := map[string]bool{}
	for waiting := slices.Clone(p.Jobs); len(waiting) > 0; {
		next := slices.IndexFunc(waiting, func(j cifile.Job) bool {
			return !slices.ContainsFunc(waiting, func(other cifile.Job) bool { return slices.Contains(j.After, other.Name) })
		})
		job := waiting[next]
		waiting = slices.Delete(waiting, next, next+1)
		switch {
		case job.When == "manual":
			passed[job.Name] = true
		case job.When != "always" && slices.ContainsFunc(job.After, func(name string) bool { return !passed[name] }): // N11
			s.GitLab.FinishJob(s.GitLab.StartJob(p, job.Name).ID, "skipped")
		default:
			result := s.newPipeline(p, "script", nil).Run(func(r *run) { r.job = &job })
			results, passed[job.Name] = append(results, result), result.Passed()
		}
	}
	return results
}
