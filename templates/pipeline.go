package templates

import (
	_ "embed"
	"io"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"
)

// The descriptions by which the component tells its schedules from the project's others.
const (
	DriftSchedule   = "tofubot drift"
	CommandSchedule = "tofubot commands"
)

//go:embed gitlab-ci.yml.tmpl
var pipelineText string

var pipelineTemplate = template.Must(template.New("gitlab-ci.yml").
	Funcs(template.FuncMap{"lower": strings.ToLower, "scalar": yamlScalar}).Parse(pipelineText))

// Pipeline is what a project's .gitlab-ci.yml needs to include the component.
type Pipeline struct {
	Project      string // the path of tofubot's own project on the same GitLab, such as tools/tofubot
	Version      string // a tag of that project
	Environments []Environment
}

// Environment is one inclusion of the component.
type Environment struct {
	Name   string
	Branch string // empty for the default branch
	After  string
}

// Write prints the lines to add to .gitlab-ci.yml.
func (p Pipeline) Write(w io.Writer) error {
	branches := map[string]string{}
	for _, environment := range p.Environments {
		branches[environment.Name] = environment.Branch
	}
	listed := p.Environments
	p.Environments = nil
	for _, environment := range listed {
		if branches[environment.After] != environment.Branch {
			environment.After = "" // a job can wait only for one in its own pipeline
		}
		p.Environments = append(p.Environments, environment)
	}
	return pipelineTemplate.Execute(w, p)
}

// yamlScalar quotes a name that YAML would read as something else, such as the branch 1.10.
func yamlScalar(name string) (string, error) {
	data, err := yaml.Marshal(name)
	return strings.TrimSpace(string(data)), err
}
