package install

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// usedState is a state that the team's own jobs keep in GitLab.
type usedState struct{ dir, name, varFile string }

var (
	// gitLabsOwn matches GitLab's component, and its older templates.
	gitLabsOwn     = regexp.MustCompile(`components/opentofu/|^(Terraform|OpenTofu)[./]`)
	gitLabsWrapper = regexp.MustCompile(`gitlab-(tofu|terraform)\b`)
	usesState      = regexp.MustCompile(`plan|apply|build|deploy`)
	inAddress      = regexp.MustCompile(`/terraform/state/([^/\s"']+)`)
	entersFolder   = regexp.MustCompile(`(?:\bcd\s+|-chdir=)["']?([^\s"';&]+)`)
)

// withGitLabStates gives the stacks with an empty http backend the names that the team's CI files have for their states.
// It returns nothing if those keep no state in GitLab.
func (r Repository) withGitLabStates(dirs []string) (all []*proposed, notes []string) {
	used, named := r.usedStates(), stack.NamedEnvironments(dirs)
	var found bool
	for _, dir := range dirs {
		b, names := r.stackIn(dir).Backend, 0
		empty := b.Type == "http" && b.Settings["address"] == nil
		own := slices.DeleteFunc(slices.Clone(used), func(u usedState) bool { return u.dir != dir || !empty && !b.Add })
		for _, u := range own {
			if strings.Contains(u.name, "$") {
				continue
			}
			p := &proposed{name: dir, environment: cmp.Or(named[dir].Name, stack.TierWord(u.name)), Stack: config.Stack{Dir: dir, StateKey: u.name}}
			if len(own) > 1 && stack.TierWord(u.name) == "" {
				p.name = path.Join(dir, u.name)
			}
			if file := path.Join(dir, u.varFile); u.varFile != "" && slices.Contains(r.Paths, file) {
				p.VarFiles = []string{file}
			}
			all, found, names = append(all, p), true, names+1
			notes = append(notes, fmt.Sprintf("%s keeps its state in GitLab, %s.", p.name, u.name))
		}
		if names == 0 {
			all = append(all, &proposed{name: dir, environment: named[dir].Name, Stack: config.Stack{Dir: dir}})
		}
		if empty && (names == 0 || names < len(own)) {
			notes = append(notes, dir+" has an http backend, and the CI files do not tell each state's name. For a state in GitLab, set state: gitlab, "+
				"and give the stack a state_key with the name under Operate > Terraform states.")
		}
	}
	if !found {
		return nil, notes
	}
	settleEnvironments(all)
	return all, append(notes, "Remove your own jobs for these states when tofubot's take over, and pass on any variables that they set.")
}

// usedStates reads the CI file and its local includes.
func (r Repository) usedStates() (all []usedState) {
	i := &installer{Request: Request{CIFile: r.CIFile, Read: r.Read, Paths: r.Paths}}
	_ = i.readTeamFiles() // the install says what is wrong with them
	global, jobs, included := map[string]string{}, map[string]*yaml.Node{}, []*yaml.Node(nil)
	for _, file := range i.files {
		root := expand(file.root)
		maps.Copy(global, variablesIn(field(root, "variables")))
		included = append(included, items(field(root, "include"))...)
		for _, job := range keys(root) {
			jobs[job] = field(root, job)
		}
	}
	add := func(variables map[string]string, script string, byDefault bool) {
		if u, uses := stateOf(variables, script, byDefault); uses && !slices.ContainsFunc(all, func(o usedState) bool { return o.dir == u.dir && o.name == u.name }) {
			all = append(all, u)
		}
	}
	for _, include := range included {
		// A hidden job is used by the jobs that extend it.
		if source := cmp.Or(field(include, "component").Value, field(include, "template").Value); gitLabsOwn.MatchString(source) && !strings.Contains(source, "Base") && !strings.Contains(source, "job-templates") {
			inputs := variablesIn(field(include, "inputs"))
			variables := maps.Clone(global)
			for input, variable := range map[string]string{"state_name": "GITLAB_TOFU_STATE_NAME", "root_dir": "GITLAB_TOFU_ROOT_DIR", "var_file": "GITLAB_TOFU_VAR_FILE"} {
				variables[variable] = cmp.Or(inputs[input], variables[variable])
			}
			if !strings.Contains(source, "/fmt@") && !strings.Contains(source, "/validate@") && !strings.Contains(source, "/test@") {
				add(variables, "", true)
			}
		}
	}
	if jobs["default"] == nil && jobs["before_script"] != nil {
		jobs["default"] = mapping(scalar("before_script"), jobs["before_script"])
	}
	for _, job := range slices.Sorted(maps.Keys(jobs)) {
		if strings.HasPrefix(job, ".") || slices.Contains([]string{"include", "variables", "default", "workflow", "stages"}, job) {
			continue
		}
		variables, script, extended := maps.Clone(global), encode(sequence(scriptsOf(jobs["default"])...)), ""
		for _, part := range lineage(jobs, job, 0) {
			maps.Copy(variables, variablesIn(field(part, "variables")))
			script, extended = script+encode(sequence(scriptsOf(part)...)), extended+fmt.Sprint(value(field(part, "extends")))
		}
		changesState := usesState.MatchString(script + extended)
		for _, row := range matrixOf(jobs[job]) {
			if maps.Copy(variables, row); changesState {
				add(variables, script, gitLabsWrapper.MatchString(script) || strings.Contains(extended, ".terraform:") || strings.Contains(extended, ".opentofu:"))
			}
		}
	}
	return all
}

func scriptsOf(job *yaml.Node) []*yaml.Node {
	if job == nil {
		return nil
	}
	return slices.Concat(items(field(job, "before_script")), items(field(job, "script")))
}

// lineage lists what a job extends, and then the job.
func lineage(jobs map[string]*yaml.Node, job string, depth int) (parts []*yaml.Node) {
	const deepest = 11 // GitLab's limit
	if jobs[job] == nil || depth > deepest {
		return nil
	}
	for _, parent := range items(field(jobs[job], "extends")) {
		parts = append(parts, lineage(jobs, parent.Value, depth+1)...)
	}
	return append(parts, jobs[job])
}

// matrixOf gives the variables of each run of a job.
func matrixOf(job *yaml.Node) (all []map[string]string) {
	for _, entry := range items(field(job, "parallel", "matrix")) {
		rows := []map[string]string{{}}
		for _, variable := range keys(entry) {
			var longer []map[string]string
			for _, row := range rows {
				for _, option := range items(field(entry, variable)) {
					longer = append(longer, withEntry(maps.Clone(row), variable, option.Value))
				}
			}
			rows = longer
		}
		all = append(all, rows...)
	}
	if all == nil {
		return []map[string]string{nil}
	}
	return all
}

func variablesIn(section *yaml.Node) map[string]string {
	variables := map[string]string{}
	for _, variable := range keys(section) {
		variables[variable] = cmp.Or(field(section, variable).Value, field(section, variable, "value").Value)
	}
	return variables
}

// stateOf reads one job. With byDefault it runs GitLab's wrapper, whose state is named default unless it is told otherwise.
func stateOf(variables map[string]string, script string, byDefault bool) (u usedState, uses bool) {
	filled := func(text string) string {
		for range 5 {
			text = os.Expand(text, func(name string) string {
				return cmp.Or(variables[name], map[string]string{"CI_PROJECT_DIR": "."}[name], "${"+name+"}")
			})
		}
		return text
	}
	first := func(pattern *regexp.Regexp, text string) string {
		return append(pattern.FindStringSubmatch(filled(text)), "", "")[1]
	}
	inURL, _ := url.PathUnescape(first(inAddress, variables["TF_HTTP_ADDRESS"]+" "+variables["TF_ADDRESS"]+" "+script))
	u.name = cmp.Or(inURL, filled(cmp.Or(variables["GITLAB_TOFU_STATE_NAME"], variables["TF_STATE_NAME"])), map[bool]string{true: "default"}[byDefault])
	u.dir = path.Clean(cmp.Or(filled(cmp.Or(variables["GITLAB_TOFU_ROOT_DIR"], variables["TF_ROOT"])), first(entersFolder, script)))
	u.varFile = filled(variables["GITLAB_TOFU_VAR_FILE"])
	return u, u.name != ""
}
