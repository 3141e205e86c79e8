package publish

import (
	"encoding/json"
	"fmt"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// shard is the artifact in which one of GitLab's parallel jobs hands on its masked part of the work.
type shard[Part any] struct {
	Pipeline int64 `json:"pipeline"`
	Total    int   `json:"total"`
	Part     Part  `json:"part"`
}

// Sharded reports whether this is one of GitLab's parallel jobs.
func Sharded(env config.Env) bool { return env.InCI() && env.Shards > 1 }

func shardFile(env config.Env, command string, index any) string {
	return fmt.Sprintf("%s/shards/%s+%s-%v.json", outputFolder, env.Environment, command, index)
}

// OwnShare deals the stacks out to the parallel jobs. In a merge request a stack stays with its upstream
// stacks, whose plans say whether it can be planned yet.
func OwnShare(env config.Env, stacks []*stack.Stack) []*stack.Stack {
	if !Sharded(env) {
		return stacks
	}
	dealt, next := map[string]int{}, 0
	var deal func(s *stack.Stack)
	deal = func(s *stack.Stack) {
		dealt[s.Name] = next%env.Shards + 1
		for _, other := range stacks {
			if dealt[other.Name] == 0 && env.MergeRequest != 0 && (slices.Contains(s.DependsOn, other.Name) || slices.Contains(other.DependsOn, s.Name)) {
				deal(other)
			}
		}
	}
	for _, s := range stacks {
		if dealt[s.Name] == 0 {
			deal(s)
			next++
		}
	}
	return slices.DeleteFunc(slices.Clone(stacks), func(s *stack.Stack) bool { return dealt[s.Name] != env.Shard })
}

// WriteShard hands this job's part of a command on to the job that publishes.
func WriteShard[Part any](p *Publisher, command string, part Part) error {
	data, err := json.Marshal(shard[Part]{Pipeline: p.Env.PipelineID, Total: p.Env.Shards, Part: part})
	if err != nil {
		return err
	}
	p.Logf("This is job %d of %d. `tofubot %s --publish` reports for all of them.", p.Env.Shard, p.Env.Shards, command)
	return p.Artifacts.Write(shardFile(p.Env, command, p.Env.Shard), data)
}

// readShards returns the parts that this pipeline's jobs left, and a refusal if one is missing.
func readShards[Part any](p *Publisher, command string) (parts []Part, missing []report.Refusal, err error) {
	files, err := p.Artifacts.Read(shardFile(p.Env, command, "*"))
	total := 0
	for _, data := range files {
		// A file that is cut short, or left by another pipeline, counts as missing.
		var s shard[Part]
		if json.Unmarshal(data, &s) == nil && s.Pipeline == p.Env.PipelineID {
			parts, total = append(parts, s.Part), s.Total
		}
	}
	if len(parts) == 0 || len(parts) < total {
		missing = append(missing, report.Refuse(report.MissingShard, "found", len(parts), "total", total))
	}
	return parts, missing, err
}

// JoinPlans puts the parallel jobs' plans together.
func JoinPlans(p *Publisher) (PlanReport, error) {
	parts, findings, err := readShards[PlanReport](p, "plan")
	var all PlanReport
	var stacks []report.Stack
	for _, part := range parts {
		// A shard that failed early knows no settings.
		if all.Rules.Apply.When == "" {
			all.Plan, all.Rules, all.InReply = part.Plan, part.Rules, part.InReply
		}
		if all.Started.IsZero() || part.Started.Before(all.Started) {
			all.Started = part.Started
		}
		stacks, findings, all.Expected = append(stacks, part.Stacks...), append(findings, part.Findings...), append(all.Expected, part.Expected...)
	}
	all.Stacks, all.Findings = gather(all.Expected, stacks, func(s report.Stack) string { return s.Path }, unreported), distinct(findings)
	return all, err
}

// JoinDrift puts the parallel jobs' drift checks together.
func JoinDrift(p *Publisher) (DriftReport, error) {
	parts, findings, err := readShards[DriftReport](p, "drift")
	all := DriftReport{Settings: config.Defaults().Drift}
	for _, part := range parts {
		if part.Commit != "" {
			all.Commit, all.Settings, all.Rules = part.Commit, part.Settings, part.Rules
		}
		if all.Started.IsZero() || part.Started.Before(all.Started) {
			all.Started = part.Started
		}
		all.Checks, findings = append(all.Checks, part.Checks...), append(findings, part.Findings...)
		all.Expected, all.Confidential = append(all.Expected, part.Expected...), all.Confidential || part.Confidential
	}
	all.Checks = gather(all.Expected, all.Checks, func(c drift.Check) string { return c.Stack.Path },
		func(name string) drift.Check { return drift.Check{Stack: unreported(name)} })
	all.Findings = distinct(findings)
	return all, err
}

// gather returns one result for each stack that a shard expected or reported. Shards that saw different
// tips may have dealt the stacks out differently, and so left one out or planned it twice.
func gather[Result any](expected []string, results []Result, pathOf func(Result) string, missing func(path string) Result) []Result {
	byPath := map[string]Result{}
	for _, r := range results {
		byPath[pathOf(r)], expected = r, append(expected, pathOf(r))
	}
	var all []Result
	seen := map[string]bool{}
	for _, path := range expected {
		r, reported := byPath[path]
		if !reported {
			r = missing(path)
		}
		if !seen[path] {
			all, seen[path] = append(all, r), true
		}
	}
	return all
}

func unreported(path string) report.Stack {
	return report.Failure(path, "No parallel job reported this stack; run the pipeline again")
}

// distinct drops the findings that several shards made alike.
func distinct(findings []report.Finding) []report.Finding {
	seen := map[string]bool{}
	return slices.DeleteFunc(findings, func(f report.Finding) bool {
		id := fmt.Sprint(f)
		defer func() { seen[id] = true }()
		return seen[id]
	})
}
