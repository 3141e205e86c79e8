package install

import (
	"cmp"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// stagesOf lists the stages that the jobs of tofubot's own file are in.
func stagesOf(own *yaml.Node) (stages []string) {
	own = expand(own)
	for _, include := range items(field(own, "include")) {
		stages = append(stages, cmp.Or(field(include, "inputs", "stage").Value, defaultStage))
	}
	for _, job := range keys(own) {
		stages = append(stages, field(own, job, "stage").Value)
	}
	var distinct []string
	for _, stage := range stages {
		if !slices.Contains(append([]string{"", ".pre", ".post"}, distinct...), stage) {
			distinct = append(distinct, stage)
		}
	}
	return distinct
}

// JobsBranchFile is the CI file of the jobs branch, given tofubot's own. With no ref, it follows the default branch.
func JobsBranchFile(ownFile string) string {
	file := mapping(scalar("include"), sequence(mapping(scalar("project"), scalar("$CI_PROJECT_PATH"), scalar("file"), scalar(OwnFile))))
	usual := []string{"build", "test", defaultStage}
	if own, err := parse(ownFile); err == nil {
		if more := slices.DeleteFunc(stagesOf(own.root), func(stage string) bool { return slices.Contains(usual, stage) }); len(more) > 0 {
			for _, stage := range append(usual, more...) {
				list(file, "stages").Content = append(list(file, "stages").Content, name(stage))
			}
		}
	}
	return "# The pipelines of comments and schedules run on this branch. tofubot setup writes it.\n" + encode(file)
}

// Same reports whether two CI files mean the same.
func Same(a, b string) bool {
	first, err := parse(a)
	second, secondErr := parse(b)
	return err == nil && secondErr == nil && reflect.DeepEqual(value(first.root), value(second.root))
}

// JobNames lists the jobs of a CI file whose includes GitLab has resolved.
func JobNames(merged string) ([]string, error) {
	file, err := parse(merged)
	if err != nil {
		return nil, err
	}
	return jobNames(file.root), nil
}
