package bot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// shard is the artifact in which one of GitLab's parallel jobs hands on its masked part of the work.
type shard[Part any] struct {
	Pipeline int64 `json:"pipeline"`
	Total    int   `json:"total"`
	Part     Part  `json:"part"`
}

func (j *job) sharded() bool { return j.env.InCI() && j.env.Shards > 1 }

func (j *job) shardFile(command string, index any) string {
	return fmt.Sprintf("%s/shards/%s+%s-%v.json", outputFolder, j.env.Environment, command, index)
}

// ownShare deals the stacks out to the parallel jobs. A stack stays with its first upstream stack,
// whose plan says whether it can be planned yet.
func (j *job) ownShare(stacks []*stack.Stack) []*stack.Stack {
	if !j.sharded() {
		return stacks
	}
	dealt, next := map[string]int{}, 0
	for _, s := range stacks {
		if i := slices.IndexFunc(s.DependsOn, func(upstream string) bool { return dealt[upstream] != 0 }); i >= 0 && j.env.MergeRequest != 0 {
			dealt[s.Path] = dealt[s.DependsOn[i]]
		} else {
			dealt[s.Path], next = next%j.env.Shards+1, next+1
		}
	}
	return slices.DeleteFunc(slices.Clone(stacks), func(s *stack.Stack) bool { return dealt[s.Path] != j.env.Shard })
}

func writeShard[Part any](j *job, command string, part Part) error {
	data, err := json.Marshal(shard[Part]{Pipeline: j.env.PipelineID, Total: j.env.Shards, Part: part})
	if err != nil {
		return err
	}
	j.logf("This is job %d of %d. `tofubot %s --publish` reports for all of them.", j.env.Shard, j.env.Shards, command)
	return j.writeOutput(j.shardFile(command, j.env.Shard), data)
}

// readShards returns the parts that this pipeline's jobs left, and a refusal if one is missing.
func readShards[Part any](j *job, command string) (parts []Part, missing []report.Refusal, err error) {
	names, err := fs.Glob(os.DirFS(j.repo.Root), j.shardFile(command, "*"))
	total := 0
	for _, name := range names {
		var s shard[Part]
		data, readErr := os.ReadFile(filepath.Join(j.repo.Root, name))
		// A file that is cut short, or left by another pipeline, counts as missing.
		if err = errors.Join(err, readErr); json.Unmarshal(data, &s) == nil && s.Pipeline == j.env.PipelineID {
			parts, total = append(parts, s.Part), s.Total
		}
	}
	if len(parts) == 0 || len(parts) < total {
		missing = append(missing, report.Refuse(report.MissingShard, "found", len(parts), "total", total))
	}
	return parts, missing, err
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
