package install

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/config"
)

const defaultStage = "deploy"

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
	return slices.ContainsFunc(items(field(file.root, "include")), isOwn)
}

func isOwn(include *yaml.Node) bool { return localPath(include) == OwnFile }

var keywords = strings.Fields("after_script before_script cache default image include services spec stages variables workflow")

func jobNames(file *yaml.Node) []string {
	return slices.DeleteFunc(keys(file), func(key string) bool { return strings.HasPrefix(key, ".") || slices.Contains(keywords, key) })
}

// editTeamFiles adds the include, the stage and the rule that they lack. Once they have the include, their rules are the team's.
// It changes all of them or none.
func (i *installer) editTeamFiles(upgrade bool, err error) {
	if i.CIFile == "" || err != nil && Includes(i.Read(i.CIFile)) {
		return
	}
	if err == nil && !slices.ContainsFunc(items(field(i.root, "include")), isOwn) {
		if !upgrade {
			i.addStages()
			err = i.addWorkflow()
		}
		list(i.root, "include").Content = append(list(i.root, "include").Content, mapping(scalar("local"), scalar(OwnFile)))
	}
	edited := map[string]string{}
	for _, f := range i.files {
		if err == nil {
			edited[f.path], err = f.text()
		}
	}
	if err != nil {
		i.ByHand = fmt.Sprintf("%s is left as it is, since %v.\nAdd these lines to it, and see that it has the stage %s. Remove from it whatever is now in %s.\n\n"+
			"include:\n  - local: %[4]s\n\nworkflow:\n  rules: # if you have any, add this one\n    - if: %s",
			i.CIFile, err, strings.Join(stagesOf(i.own), ", "), OwnFile, mergeRequestRule)
		return
	}
	for _, f := range i.files {
		i.write(f.path, edited[f.path])
	}
}

func (i *installer) addStages() {
	for _, stage := range stagesOf(i.own) {
		file := i.lastWith("stages")
		listed := expand(field(file, "stages"))
		switch {
		case listed.IsZero() && len(i.unseen) > 0:
			i.note("If %s sets the stages, see that they have %s.", strings.Join(i.unseen, " or "), stage)
		case !listed.IsZero() && !holds(listed, func(n *yaml.Node) bool { return n.Value == stage }):
			list(file, "stages").Content = append(list(file, "stages").Content, name(stage))
			i.note("The stage %s follows your own, so that an apply waits for their jobs.", stage)
		}
	}
}
