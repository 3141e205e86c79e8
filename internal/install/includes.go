package install

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

var published = regexp.MustCompile(`^[^/]+/(.+)/tofubot@.+$`)

// localPath is the file of an include of the same repository.
func localPath(include *yaml.Node) string {
	return strings.TrimPrefix(strings.TrimPrefix(cmp.Or(field(include, "local").Value, include.Value), "./"), "/")
}

// isComponent also knows a copy that was made by hand.
func (r Request) isComponent(include *yaml.Node) bool {
	path := localPath(include)
	return published.MatchString(field(include, "component").Value) || path == ComponentFile ||
		strings.Contains(r.Read(path), "tofubot:$[[ inputs.environment ]]:plan")
}

func (r Request) components(file *yaml.Node) []*yaml.Node {
	return slices.DeleteFunc(slices.Clone(items(field(file, "include"))), func(include *yaml.Node) bool { return !r.isComponent(include) })
}

func environmentOf(include *yaml.Node) string {
	return cmp.Or(field(expand(include), "inputs", "environment").Value, "staging")
}

// Included lists the environments that a repository's CI files have jobs for already.
func (r Request) Included() (environments []string) {
	i := &installer{Request: r}
	_ = i.readTeamFiles() // Plan tells of a file that cannot be read
	if own, err := parse(r.Read(OwnFile)); err == nil {
		i.files = slices.Insert(i.files, 0, &teamFile{document: own})
	}
	for _, f := range i.files {
		for _, include := range r.components(f.root) {
			if e := environmentOf(include); !slices.Contains(environments, e) {
				environments = append(environments, e)
			}
		}
	}
	return environments
}

// adoptIncludes moves those of the team's files to tofubot's own, with their inputs.
func (i *installer) adoptIncludes() (upgrade bool) {
	for _, f := range i.files {
		found := i.components(f.root)
		for _, include := range found {
			moved := expand(include)
			if moved.Kind == yaml.ScalarNode {
				moved = mapping(scalar("local"), moved)
			}
			i.setSource(moved)
			own := list(i.own, "include")
			own.Content = append(slices.DeleteFunc(own.Content, func(n *yaml.Node) bool { return i.isComponent(n) && environmentOf(n) == environmentOf(moved) }), moved)
			i.note("The include for %s moves to %s, with its inputs.", environmentOf(moved), OwnFile)
		}
		if len(found) > 0 {
			rest := list(f.root, "include")
			rest.Content, upgrade = slices.DeleteFunc(rest.Content, i.isComponent), true
		}
	}
	return upgrade
}

// chooseRunner gives new jobs the tags of the project's defaults, since they take nothing else from there.
func (i *installer) chooseRunner() {
	if tags := field(i.merged(), "default", "tags"); !tags.IsZero() {
		for _, include := range i.components(i.own) {
			set(section(include, "inputs"), scalar("tags"), tags)
		}
	}
	i.note("The jobs run in GitLab's OpenTofu image. For Terraform or another version, give them the input image in %s.", OwnFile)
}

// setSource points an include at the copy, or at the published component that was asked for.
func (i *installer) setSource(include *yaml.Node) {
	inputs, at := section(include, "inputs"), max(index(include, "component"), index(include, "local"))
	remove(inputs, "hold_other_jobs")
	image := field(inputs, "image").Value
	if match := published.FindStringSubmatch(include.Content[at+1].Value); match != nil && strings.HasPrefix(image, registry(match[1])) {
		remove(inputs, "image")
	} else if image != "" && i.Component == "" {
		i.note("%s keeps its image %s, which now needs curl.", environmentOf(include), image)
	}
	include.Content[at].Value, include.Content[at+1].Value = "local", ComponentFile
	if project, version, found := strings.Cut(i.Component, "@"); found {
		include.Content[at].Value, include.Content[at+1].Value = "component", "$CI_SERVER_FQDN/"+project+"/tofubot@"+version
		if field(inputs, "image").IsZero() {
			set(inputs, scalar("image"), name(registry(project)+version))
		}
	}
}

func registry(project string) string { return "$CI_REGISTRY/" + strings.ToLower(project) + ":" }

// newInclude is like the first, if there is one, in all but what is that environment's own.
func (i *installer) newInclude(environment string) *yaml.Node {
	include := mapping(scalar("local"), scalar(ComponentFile))
	if others := i.components(i.own); len(others) > 0 && others[0].Kind == yaml.MappingNode {
		include = expand(others[0])
		include.HeadComment = ""
	}
	for _, input := range []string{"branch", "after", "rules"} {
		remove(section(include, "inputs"), input)
	}
	set(section(include, "inputs"), scalar("environment"), name(environment))
	return include
}

// includeEnvironments gives each environment of the settings its jobs. GitLab cannot read the settings, so two are repeated.
func (i *installer) includeEnvironments() {
	wanted := i.Settings.Environments()
	ownJobs := len(i.components(i.own)) == 0 && len(jobNames(i.own)) > 0
	if len(wanted) == 0 && len(i.components(i.own)) == 0 {
		wanted = []string{i.Environment}
	}
	for _, e := range wanted {
		if i.Environments = append(i.Environments, e); !ownJobs && !slices.ContainsFunc(i.components(i.own), func(n *yaml.Node) bool { return environmentOf(n) == e }) {
			list(i.own, "include").Content = append(list(i.own, "include").Content, i.newInclude(e))
		}
	}
	for _, include := range i.components(i.own) {
		e := environmentOf(include)
		settings, err := i.Settings.For(e)
		if err != nil {
			i.note("%s has jobs for %s, which %s does not list. Remove that include, or list it.", OwnFile, e, config.FileName)
		} else if len(wanted) == 0 {
			i.Environments = append(i.Environments, e)
		}
		if before, _ := i.Settings.For(settings.After); before.Branch != settings.Branch {
			settings.After = "" // a job can wait only for one in its own pipeline
		}
		for _, input := range [][2]string{{"branch", settings.Branch}, {"after", settings.After}} {
			if input[1] != "" && include.Kind == yaml.MappingNode && field(expand(include), "inputs", input[0]).Value != input[1] {
				set(section(include, "inputs"), scalar(input[0]), name(input[1]))
			}
		}
		if slices.ContainsFunc(i.Paths, func(file string) bool { return stack.IsUnit(file) && settings.Selects(path.Dir(file)) }) &&
			include.Kind == yaml.MappingNode && field(expand(include), "inputs", "terragrunt").IsZero() {
			set(section(include, "inputs"), scalar("terragrunt"), name(i.terragruntVersion()))
			i.note("The jobs of %s fetch Terragrunt %s, unless their image has it.", e, i.terragruntVersion())
		}
		if i.Component != "" && include.Kind == yaml.MappingNode {
			i.setSource(include)
		}
		i.UsesCopy = i.UsesCopy || localPath(include) == ComponentFile
	}
}

var usableTerragrunt = regexp.MustCompile(`\b[1-9]\d*\.\d+\.\d+\b`)

func (r Request) terragruntVersion() string {
	return cmp.Or(usableTerragrunt.FindString(r.Read(".terragrunt-version")), stack.TerragruntVersion)
}
