package install

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/config"
)

const (
	defaultStage     = "deploy"
	mergeRequestRule = `$CI_PIPELINE_SOURCE == "merge_request_event"`
	duplicateRule    = `$CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS && $CI_COMMIT_REF_PROTECTED != "true"`
)

// Elsewhere is what a CI file needs that is kept outside the project, and so serves the jobs branch too.
const Elsewhere = `include:
  - project: $CI_PROJECT_PATH
    file: ` + OwnFile + `
  - local: FILE-WITH-YOUR-JOBS.yml
    rules:
      - if: $CI_COMMIT_BRANCH != "` + config.JobsBranch + `"`

// Includes reports whether a project's CI file includes tofubot's own.
func Includes(ciFile string) bool {
	file, err := parse(ciFile)
	if err != nil { // GitLab lets repeated keys pass
		return strings.Contains(ciFile, OwnFile)
	}
	return includesOwn(file.root)
}

func includesOwn(root *yaml.Node) bool {
	return slices.ContainsFunc(items(field(root, "include")), func(include *yaml.Node) bool { return localPath(include) == OwnFile })
}

var keywords = strings.Fields("after_script before_script cache default image include services spec stages variables workflow")

func jobNames(file *yaml.Node) []string {
	return slices.DeleteFunc(keys(file), func(key string) bool { return strings.HasPrefix(key, ".") || slices.Contains(keywords, key) })
}

// editRoot adds the include, the stage and the rule that the project's CI file lacks. Once it has the include, its rules are the team's.
func (i *installer) editRoot(root *document, err error) {
	if i.CIFile == "" || err != nil && Includes(i.Read(i.CIFile)) {
		return
	}
	if !includesOwn(i.root) {
		i.addStages()
		i.addWorkflow()
		// As the last, it beats other includes as the entries that moved to it did.
		list(i.root, "include").Content = append(list(i.root, "include").Content, mapping(scalar("local"), scalar(OwnFile)))
	}
	var edited string
	if err == nil {
		edited, err = root.text()
	}
	if err == nil {
		i.write(i.CIFile, edited)
		return
	}
	i.ByHand = fmt.Sprintf("%s is left as it is, since %v.\nAdd these lines to it, and see that it has the stage %s and runs merge request pipelines. Remove from it whatever is now in %s.\n\ninclude:\n  - local: %[4]s",
		i.CIFile, err, strings.Join(stagesOf(i.own), ", "), OwnFile)
}

func (i *installer) addStages() {
	for _, stage := range stagesOf(i.own) {
		listed := expand(field(i.root, "stages"))
		switch {
		case listed.IsZero() && len(items(field(i.root, "include"))) > 0:
			i.note("If one of your includes sets the stages, see that they have %s.", stage)
		case !listed.IsZero() && !holds(listed, func(n *yaml.Node) bool { return n.Value == stage }):
			list(i.root, "stages").Content = append(list(i.root, "stages").Content, name(stage))
			i.note("The stage %s follows your own, so that an apply waits for their jobs.", stage)
		}
	}
}

func (i *installer) addWorkflow() {
	rules := items(field(expand(i.root), "workflow", "rules"))
	forMergeRequests := slices.IndexFunc(rules, func(rule *yaml.Node) bool {
		condition := strings.ToLower(field(rule, "if").Value)
		return condition == "" || strings.Contains(condition, `== "merge_request_event"`) || strings.Contains(condition, `== 'merge_request_event'`) || strings.Contains(condition, "$ci_merge_request_")
	})
	switch first := mapping(scalar("if"), scalar(mergeRequestRule)); {
	case forMergeRequests >= 0 && field(rules[forMergeRequests], "when").Value != "never":
	case len(rules) > 0:
		own := list(section(i.root, "workflow"), "rules")
		own.Content = slices.Insert(own.Content, 0, first)
		i.note("Your workflow rules now let merge request pipelines run, which is where plans are made.")
	case len(items(field(i.root, "include"))) > 0:
		i.note("If one of your includes sets workflow rules, see that they let merge request pipelines run.")
	default:
		added := sequence(first, mapping(scalar("when"), scalar("always")))
		// A job that is ruled by its branch would not run in a merge request's pipeline, so then both kinds stay.
		if !holds(i.root, func(n *yaml.Node) bool {
			return index(n, "rules") >= 0 || index(n, "only") >= 0 || index(n, "except") >= 0
		}) {
			added.Content = slices.Insert(added.Content, 1, mapping(scalar("if"), scalar(duplicateRule), scalar("when"), scalar("never")))
		}
		set(section(i.root, "workflow"), scalar("rules"), added)
		i.note("Workflow rules are added, so that merge requests get a pipeline.")
	}
}
