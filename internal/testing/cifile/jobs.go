package cifile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ErrEmpty is the error of a pipeline that GitLab does not save (A1).
var ErrEmpty = errors.New("the resulting pipeline would have been empty")

// Job is a job that a pipeline has.
type Job struct {
	Name, When, Environment string
	// After names the jobs that it waits for: its needs, or else those of earlier stages.
	After        []string
	Script       []string
	Variables    map[string]string
	AllowedCodes []string
	Caches       bool

	stage int
}

var keywords = strings.Fields("default stages variables workflow image services cache before_script after_script")

func (c *Config) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Merged)), func(name string) bool {
		return strings.HasPrefix(name, ".") || slices.Contains(keywords, name)
	})
}

func (c *Config) stages() []string {
	own := texts(c.Merged["stages"])
	if own == nil {
		own = []string{"build", "test", "deploy"}
	}
	return slices.Concat([]string{".pre"}, own, []string{".post"})
}

func (c *Config) job(name string) (object, error) {
	own, isJob := c.Merged[name].(object)
	if !isJob {
		return nil, fmt.Errorf("unknown keys in `extends` (%s)", name)
	}
	extended := object{}
	for _, base := range texts(own["extends"]) {
		fields, err := c.job(base)
		if err != nil {
			return nil, err
		}
		extended = merge(extended, fields)
	}
	return merge(extended, own), nil
}

func (c *Config) stageOf(job object) int {
	stage, _ := job["stage"].(string)
	return slices.Index(c.stages(), cmp.Or(stage, "test"))
}

// validate judges every job, whatever its rules say.
func (c *Config) validate() error {
	for _, name := range c.names() {
		job, err := c.job(name)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", name, err)
		case job["script"] == nil && job["trigger"] == nil:
			return fmt.Errorf("jobs:%s config should implement the script:, run:, or trigger: keyword", name)
		case c.stageOf(job) < 0: // N7
			return fmt.Errorf("%s job: chosen stage %v does not exist; available stages are %s", name, job["stage"], strings.Join(c.stages(), ", "))
		}
		for _, need := range list(job["needs"]) {
			if needed, optional := needOf(need); !optional && c.Merged[needed] == nil {
				return fmt.Errorf("%s job: undefined need: %s", name, needed)
			}
		}
	}
	return nil
}

func needOf(need any) (name string, optional bool) {
	if fields, isMap := need.(object); isMap {
		return fmt.Sprint(fields["job"]), fields["optional"] == true
	}
	return fmt.Sprint(need), false
}

func variablesOf(section any) map[string]string {
	all := map[string]string{}
	fields, _ := section.(object)
	for name, value := range fields {
		if described, isMap := value.(object); isMap {
			value = described["value"]
		}
		all[name] = fmt.Sprint(value)
	}
	return all
}

// Jobs returns those of the pipeline, by stage.
func (c *Config) Jobs() (jobs []Job, err error) {
	variables := variablesOf(c.Merged["variables"])
	maps.Copy(variables, c.variables)
	workflow, _ := c.Merged["workflow"].(object)
	if rule, err := firstRule(workflow["rules"], variables); err != nil || workflow["rules"] != nil && (rule == nil || rule["when"] == "never") {
		return nil, cmp.Or(err, ErrEmpty)
	}
	needs := map[string]any{}
	for _, name := range c.names() {
		fields, _ := c.job(name) // validate has tried it
		rule, err := firstRule(fields["rules"], variables)
		if err != nil {
			return nil, err
		}
		// With no rules of any kind, a job runs only for branches and tags.
		leftOut := fields["rules"] == nil && workflow["rules"] == nil && variables["CI_PIPELINE_SOURCE"] == "merge_request_event"
		if fields = merge(fields, rule); leftOut || fields["rules"] != nil && rule == nil || fields["when"] == "never" {
			continue
		}
		jobs, needs[name] = append(jobs, c.jobOf(name, fields)), fields["needs"]
	}
	slices.SortStableFunc(jobs, func(a, b Job) int { return a.stage - b.stage })
	for i := range jobs {
		if jobs[i].After, err = waitsFor(jobs[i], needs[jobs[i].Name], jobs); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(jobs, func(j Job) bool { return j.stage > 0 && j.stage < len(c.stages())-1 }) { // N7
		return nil, ErrEmpty
	}
	return jobs, nil
}

func (c *Config) jobOf(name string, fields object) Job {
	when, _ := fields["when"].(string)
	environment, _ := fields["environment"].(object)
	allowed, _ := fields["allow_failure"].(object)
	job := Job{
		Name: name, When: cmp.Or(when, "on_success"), stage: c.stageOf(fields), AllowedCodes: texts(allowed["exit_codes"]), Caches: len(list(fields["cache"])) > 0,
		Script: slices.Concat(texts(fields["before_script"]), texts(fields["script"])), Variables: variablesOf(c.Merged["variables"]),
	}
	job.Environment, _ = environment["name"].(string)
	maps.Copy(job.Variables, variablesOf(fields["variables"]))
	return job
}

func waitsFor(job Job, needs any, all []Job) (names []string, err error) {
	for _, other := range all {
		if needs == nil && other.stage < job.stage {
			names = append(names, other.Name)
		}
	}
	for _, need := range list(needs) {
		if name, optional := needOf(need); slices.ContainsFunc(all, func(j Job) bool { return j.Name == name }) {
			names = append(names, name)
		} else if !optional {
			return nil, fmt.Errorf("'%s' job needs '%s' job, but '%[2]s' does not exist in the pipeline", job.Name, name)
		}
	}
	return names, nil
}
