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

// usedState is a state that the team's own jobs keep in GitLab. A name with a dollar sign is not known.
type usedState struct {
	dir, name string
	varFiles  []string
}

const unknownName = "$"

var (
	// gitLabsJobs matches the parts of GitLab's component that plan or apply, and its older templates that do.
	gitLabsJobs    = regexp.MustCompile(`components/opentofu/(full-pipeline|validate-plan[\w-]*|plan|apply|destroy)@|^(Terraform|OpenTofu)(\.latest)?\.gitlab-ci`)
	gitLabsOwn     = regexp.MustCompile(`components/opentofu/|^(Terraform|OpenTofu)[./]|^(Jobs|Security)/`)
	gitLabsWrapper = regexp.MustCompile(`gitlab-(tofu|terraform)\b|\.(terraform|opentofu):`)
	usesState      = regexp.MustCompile(`plan|apply|build|deploy`)
	inAddress      = regexp.MustCompile(`/projects/([^/\s]+)/terraform/state/([^/\s"']+)`)
	entersFolder   = regexp.MustCompile(`(?:\bcd\s+|-chdir=)["']?([^\s"';&]+)`)
	varFileOption  = regexp.MustCompile(`-var-file[= ]["']?([^\s"';&]+)`)
	setsVariable   = regexp.MustCompile(`\b([A-Z_]+)=["']?([^\s"';&]+)`)
)

// withGitLabStates gives the stacks with an empty http backend the names that the team's CI files have for their states.
func (r Repository) withGitLabStates(dirs []string) (all []*proposed, notes []string) {
	used, named := r.usedStates(), stack.NamedEnvironments(dirs)
	for _, dir := range dirs {
		b := r.stackIn(dir).Backend
		empty := b.Type == "http" && b.Settings["address"] == nil
		own := slices.DeleteFunc(slices.Clone(used), func(u usedState) bool { return u.dir != dir || !empty && !b.Add })
		known := slices.DeleteFunc(slices.Clone(own), func(u usedState) bool { return strings.Contains(u.name, unknownName) })
		for _, u := range known {
			p := &proposed{name: dir, environment: cmp.Or(named[dir].Name, stack.TierWord(u.name)), Stack: config.Stack{Dir: dir, StateKey: u.name}}
			if len(known) > 1 && stack.TierWord(u.name) == "" {
				p.name = path.Join(dir, u.name)
			}
			for _, file := range u.varFiles {
				if file = path.Join(dir, file); slices.Contains(r.Paths, file) && !slices.Contains(p.VarFiles, file) {
					p.VarFiles = append(p.VarFiles, file)
				}
			}
			all, notes = append(all, p), append(notes, fmt.Sprintf("%s keeps its state in GitLab, %s.", p.name, u.name))
		}
		if empty && len(known) == 0 || len(known) < len(own) {
			notes = append(notes, dir+" may keep a state in GitLab, and the CI files do not tell each state's name. Compare with Operate > Terraform states. For one that is missing, "+
				"set state: gitlab and give the stack a state_key, or for another project's a backend.address.")
		}
	}
	if len(all) > 0 {
		notes = append(notes, "Remove your own jobs for these states when tofubot's take over, and pass on any variables that they set.")
	}
	return all, notes
}

// usedStates reads the CI file and its local includes.
func (r Repository) usedStates() (all []usedState) {
	i := &installer{Request: Request{CIFile: r.CIFile, Read: r.Read, Paths: r.Paths}}
	_ = i.readTeamFiles() // the install says what is wrong with them
	global, jobs, included := map[string]string{}, map[string]*yaml.Node{"default": mapping(), "workflow": mapping()}, []*yaml.Node(nil)
	// GitLab's wrapper names a state default, unless something that is not followed here says otherwise.
	byDefault := map[bool]string{false: "default", true: unknownName}[slices.ContainsFunc(i.unseen, func(source string) bool { return !gitLabsOwn.MatchString(source) })]
	for _, file := range i.files {
		root := expand(file.root)
		maps.Copy(global, variablesIn(field(root, "variables")))
		included = append(included, items(field(root, "include"))...)
		for _, job := range keys(root) {
			jobs[job] = field(root, job)
		}
		if strings.Contains(r.Read(file.path), "STATE_NAME") {
			byDefault = unknownName
		}
	}
	if jobs["before_script"] != nil {
		jobs["default"] = mapping(scalar("before_script"), jobs["before_script"])
	}
	add := func(variables map[string]string, script, otherwise string) {
		for _, ruled := range byRules(jobs["workflow"]) {
			u := stateOf(joined(global, ruled, variables), script, otherwise)
			if at := slices.IndexFunc(all, func(o usedState) bool { return o.dir == u.dir && o.name == u.name }); at >= 0 {
				all[at].varFiles = append(all[at].varFiles, u.varFiles...)
			} else if u.name != "" {
				all = append(all, u)
			}
		}
	}
	templates := map[string]string{}
	for _, include := range included {
		if source := cmp.Or(field(include, "component").Value, field(include, "template").Value); gitLabsJobs.MatchString(source) {
			add(inputsOf(include), "", byDefault)
		} else if strings.Contains(source, "components/opentofu/job-templates") {
			templates = inputsOf(include)
		}
	}
	for _, job := range slices.Sorted(maps.Keys(jobs)) {
		if strings.HasPrefix(job, ".") || slices.Contains([]string{"include", "variables", "default", "workflow", "stages", "before_script"}, job) {
			continue
		}
		variables, script, rules := joined(templates), encode(sequence(scriptsOf(jobs["default"])...)), byRules(jobs[job])
		for _, part := range lineage(jobs, job, 0) {
			maps.Copy(variables, variablesIn(field(part, "variables")))
			if script += encode(sequence(slices.Concat(scriptsOf(part), items(field(part, "extends")))...)); index(part, "rules") >= 0 {
				rules = byRules(part)
			}
		}
		// A job with no script of its own adds to one of GitLab's.
		if !usesState.MatchString(script) && (len(scriptsOf(jobs[job])) > 0 || !usesState.MatchString(job)) {
			continue
		}
		for _, row := range matrixOf(jobs[job]) {
			for _, ruled := range rules {
				add(joined(variables, ruled, row), script, map[bool]string{true: byDefault}[gitLabsWrapper.MatchString(script)])
			}
		}
	}
	return all
}

func joined(all ...map[string]string) map[string]string {
	sum := map[string]string{}
	for _, variables := range all {
		maps.Copy(sum, variables)
	}
	return sum
}

// inputsOf gives the variables that the component makes of its inputs.
func inputsOf(include *yaml.Node) map[string]string {
	variables := map[string]string{}
	for input, given := range variablesIn(field(include, "inputs")) {
		variables["GITLAB_TOFU_"+strings.ToUpper(input)] = given
	}
	return variables
}

// byRules gives the variables of each rule that lets a job, or a pipeline, run.
func byRules(job *yaml.Node) (all []map[string]string) {
	for _, rule := range items(field(job, "rules")) {
		if field(rule, "when").Value != "never" {
			all = append(all, variablesIn(field(rule, "variables")))
		}
	}
	if all == nil {
		return []map[string]string{nil}
	}
	return all
}

func scriptsOf(job *yaml.Node) []*yaml.Node {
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

// stateOf reads one job. Its state has the name otherwise if nothing gives one.
func stateOf(variables map[string]string, script, otherwise string) (u usedState) {
	for _, set := range setsVariable.FindAllStringSubmatch(script, -1) {
		variables[set[1]] = set[2]
	}
	filled := func(text string) string {
		for range 5 {
			text = os.Expand(text, func(name string) string {
				return cmp.Or(variables[name], map[string]string{"CI_PROJECT_DIR": "."}[name], "${"+name+"}")
			})
		}
		return text
	}
	script = filled(strings.Join([]string{variables["TF_HTTP_ADDRESS"], variables["TF_ADDRESS"], variables["TF_CLI_ARGS"], variables["TF_CLI_ARGS_plan"], script}, " "))
	u.name = cmp.Or(filled(cmp.Or(variables["GITLAB_TOFU_STATE_NAME"], variables["TF_STATE_NAME"])), otherwise)
	if address := inAddress.FindStringSubmatch(script); address != nil {
		if u.name, _ = url.PathUnescape(address[2]); address[1] != "${CI_PROJECT_ID}" {
			u.name = unknownName
		}
	}
	u.dir = path.Clean(cmp.Or(filled(cmp.Or(variables["GITLAB_TOFU_ROOT_DIR"], variables["TF_ROOT"])), append(entersFolder.FindStringSubmatch(script), "", "")[1]))
	u.varFiles = []string{filled(variables["GITLAB_TOFU_VAR_FILE"])}
	for _, option := range varFileOption.FindAllStringSubmatch(script, -1) {
		u.varFiles = append(u.varFiles, option[1])
	}
	return u
}
