package install

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	mergeRequestRule = `$CI_PIPELINE_SOURCE == "merge_request_event"`
	duplicateRule    = `$CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS && $CI_COMMIT_REF_PROTECTED != "true"`
)

// alone matches a condition that has a test as one of its alternatives, or no test at all.
func alone(test string) *regexp.Regexp {
	return regexp.MustCompile(`^\s*$|(^|\|\|)\s*(` + test + `)\s*($|\|\|)`)
}

var (
	everyMergeRequest = alone(`\$CI_PIPELINE_SOURCE *== *["']merge_request_event["']|\$CI_MERGE_REQUEST_I?ID( *!= *null)?`)
	everyBranch       = alone(`\$CI_COMMIT_BRANCH( *!= *null)?|\$CI_PIPELINE_SOURCE *== *["']push["']`)
	someMergeRequests = regexp.MustCompile(`== *["']merge_request_event|\$CI_MERGE_REQUEST_`)
	someBranches      = regexp.MustCompile(`^\s*$|CI_COMMIT_(BRANCH|REF)|push|CI_PIPELINE_SOURCE *!`)
)

// admitsAll reports whether the first rule that holds for all pipelines of a kind lets them run.
func admitsAll(rules []*yaml.Node, kind *regexp.Regexp) (admits, decided bool) {
	for _, rule := range rules {
		if kind.MatchString(field(rule, "if").Value) && index(rule, "changes") < 0 && index(rule, "exists") < 0 {
			return field(rule, "when").Value != "never", true
		}
	}
	return false, false
}

func admitsSome(rules []*yaml.Node, kind *regexp.Regexp) bool {
	return slices.ContainsFunc(rules, func(rule *yaml.Node) bool {
		return kind.MatchString(field(rule, "if").Value) && field(rule, "when").Value != "never"
	})
}

// addWorkflow gives merge requests a pipeline, but only where that runs none of the team's jobs on code that they did not run on before.
func (i *installer) addWorkflow() error {
	merged := i.merged()
	rules, jobs := items(field(merged, "workflow", "rules")), jobNames(merged)
	ruled := len(i.unseen) > 0 || holds(merged, func(n *yaml.Node) bool {
		return n != field(merged, "workflow") && (index(n, "rules") >= 0 || index(n, "only") >= 0 || index(n, "except") >= 0)
	})
	mergeRequests, decided := admitsAll(rules, everyMergeRequest)
	branches, _ := admitsAll(rules, everyBranch)
	if len(rules) > 0 && !admitsSome(rules, someBranches) {
		i.note("Your workflow rules seem to give a push no pipeline. A merge is applied only by that of its branch.")
	}
	switch added := mapping(scalar("if"), scalar(mergeRequestRule)); {
	case mergeRequests:
	case admitsSome(rules, someMergeRequests):
		i.note("Your workflow rules give only some merge requests a pipeline. The others get no plan, and wait for /apply after their merge.")
	case len(rules) == 0 && ruled:
		i.note("Merge requests get a pipeline with the plan, and with only those of your jobs whose rules name merge requests. "+
			"GitLab goes by that one, so give any job that must pass before a merge the rule: if: %s", mergeRequestRule)
	case len(rules) == 0:
		// The jobs ran for every branch, and now run for its merge request in its place.
		set(section(i.root, "workflow"), scalar("rules"),
			sequence(added, mapping(scalar("if"), scalar(duplicateRule), scalar("when"), scalar("never")), mapping(scalar("when"), scalar("always"))))
		i.note("Workflow rules are added, so that a merge request's pipeline takes the place of its branch's.")
	case !decided && !ruled && (len(jobs) == 0 || branches && len(rules) == 1):
		own := list(section(i.lastWith("workflow", "rules"), "workflow"), "rules")
		own.Content = append(own.Content, added)
		i.note("Your workflow rules now let merge request pipelines run, which is where plans are made.")
	default:
		return errors.New("its workflow rules give merge requests no pipeline, and a rule that does could run your jobs there: " + strings.Join(slices.Concat(jobs, i.unseen), ", ") +
			". First give those that must not run there rules of their own")
	}
	return nil
}
