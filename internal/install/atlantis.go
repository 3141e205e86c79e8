package install

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/go-version"
	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// AtlantisFile is the one that Atlantis reads.
const AtlantisFile = "atlantis.yaml"

// conversion turns an atlantis.yaml into settings.
type conversion struct {
	Repository
	file     *yaml.Node
	projects []*project
	// left holds what is not converted, or not exactly.
	left          []remark
	usedWorkflows map[string]bool
}

type remark struct {
	line int
	text string
}

// project is one of Atlantis's, as a stack.
type project struct {
	proposed
	node               *yaml.Node
	workspace, version string
	group              int
	requires           []string
}

func (c *conversion) leave(at *yaml.Node, format string, args ...any) {
	if r := (remark{at.Line, fmt.Sprintf(format, args...)}); !slices.Contains(c.left, r) {
		c.left = append(c.left, r)
	}
}

// each calls the reader of each key of a mapping, and leaves the keys that have none.
func (c *conversion) each(m *yaml.Node, readers map[string]func(*yaml.Node)) {
	if m.Kind != yaml.MappingNode && !m.IsZero() && m.Tag != "!!null" {
		c.leave(m, "This should be a map of keys and values.")
		return
	}
	for pair := range slices.Chunk(m.Content, 2) {
		if read := readers[pair[0].Value]; read != nil {
			read(pair[1])
		} else {
			c.leave(pair[0], "%s: %s", pair[0].Value, cmp.Or(noCounterpart[pair[0].Value], "tofubot has no such setting."))
		}
	}
}

var noCounterpart = map[string]string{
	"delete_source_branch_on_merge": "GitLab's own setting decides that.",
	"plan_requirements":             "every merge request is planned, with read-only credentials.",
	"import_requirements":           "use import blocks, which are reviewed like any change.",
	"repo_locking":                  "plans take no lock.",
	"repo_locks":                    "plans take no lock.",
	"allowed_regexp_prefixes":       "-d takes any glob.",
	"policy_check":                  "list your policies under checks.",
	"custom_policy_check":           "list your policies under checks.",
	"import":                        "use import blocks, or tofubot exec.",
	"state_rm":                      "use removed blocks, or tofubot exec.",
}

func readElsewhere(*yaml.Node) {}

func isTrue(n *yaml.Node) bool {
	var on bool
	return n.Decode(&on) == nil && on
}

// FromAtlantis proposes the settings that match an atlantis.yaml, and lists all that they leave out.
func FromAtlantis(content string, r Repository) (settings string, notes []string, err error) {
	var document yaml.Node
	if err = yaml.Unmarshal([]byte(content), &document); err == nil {
		err = document.Decode(new(any)) // finds aliases that never end
	}
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w; correct it, or move it away to have the settings proposed from the code", AtlantisFile, err)
	}
	c := &conversion{Repository: r, file: mapping(), usedWorkflows: map[string]bool{}}
	if len(document.Content) > 0 {
		c.file = withoutAnchorKeys(document.Content[0])
	}
	apply := mapping(scalar("when"), scalar(config.OnCommand))
	discovers := c.readTop(apply)
	root := mapping()
	if len(c.projects) == 0 {
		root, notes = r.propose()
	} else {
		notes = c.arrange(root, discovers)
	}
	set(root, scalar("apply"), overlay(apply, field(root, "apply")))
	notes = append(notes, "As with Atlantis, only a comment applies. Once Atlantis is off, remove apply.when to apply on each merge.")
	if !slices.ContainsFunc(c.projects, func(p *project) bool { return p.Binary != "" }) {
		notes = append(notes, "Atlantis runs Terraform unless its server says otherwise, and the jobs run OpenTofu. To stay with Terraform, give them an image that has only that.")
	} else if slices.ContainsFunc(c.projects, func(p *project) bool { return p.Binary == "terraform" }) {
		notes = append(notes, "Some stacks ask for Terraform, which the default image lacks. Give the jobs an image with it, or with tenv for several versions.")
	}
	header := settingsHeader
	for i, line := range c.remarks() {
		if i == 0 {
			header += "#\n# Not converted, or not exactly:\n"
		}
		header, notes = header+"#   "+line+"\n", append(notes, line)
	}
	return header + encode(root), notes, nil
}

// remarks says each thing once, with all its lines.
func (c *conversion) remarks() (all []string) {
	slices.SortStableFunc(c.left, func(a, b remark) int { return a.line - b.line })
	var texts []string
	lines := map[string][]string{}
	for _, r := range c.left {
		if lines[r.text] = append(lines[r.text], strconv.Itoa(r.line)); len(lines[r.text]) == 1 {
			texts = append(texts, r.text)
		}
	}
	for _, text := range texts {
		all = append(all, fmt.Sprintf("%s:%s: %s", AtlantisFile, strings.Join(lines[text], ","), strings.Join(strings.Fields(text), " ")))
	}
	return all
}

// withoutAnchorKeys writes the aliases out, and drops the keys that were there only to hold an anchor.
func withoutAnchorKeys(file *yaml.Node) *yaml.Node {
	expanded := expand(file)
	for _, key := range keys(file) {
		if !slices.Contains([]string{"projects", "workflows", "autodiscover"}, key) && len(field(file, key).Content) > 0 &&
			holds(field(file, key), func(n *yaml.Node) bool { return n.Anchor != "" }) {
			remove(expanded, key)
		}
	}
	return expanded
}

// readTop reports whether Atlantis also plans the folders that are no project.
func (c *conversion) readTop(apply *yaml.Node) (discovers bool) {
	serial := func(n *yaml.Node) {
		if !isTrue(n) {
			c.leave(n, "Stacks that do not depend on each other run side by side. For one at a time, set parallelism: 1.")
		}
	}
	c.each(c.file, map[string]func(*yaml.Node){
		"version": readElsewhere, "workflows": readElsewhere, "parallel_plan": serial, "parallel_apply": serial,
		"automerge": func(n *yaml.Node) {
			if isTrue(n) {
				set(apply, scalar("merge_after"), encoded(true))
			}
		},
		"abort_on_execution_order_fail": func(n *yaml.Node) {
			if !isTrue(n) {
				c.leave(n, "A stack is always skipped when one that it depends on fails.")
			}
		},
		"autodiscover": func(n *yaml.Node) {
			c.each(n, map[string]func(*yaml.Node){"mode": func(mode *yaml.Node) { discovers = mode.Value == "enabled" }})
		},
		"projects": func(n *yaml.Node) {
			for _, item := range items(n) {
				for _, dir := range c.foldersOf(item) {
					c.readProject(item, dir)
				}
			}
		},
	})
	for pair := range slices.Chunk(field(c.file, "workflows").Content, 2) {
		if !c.usedWorkflows[pair[0].Value] {
			c.leave(pair[0], "No project names the workflow %s.", pair[0].Value)
		}
	}
	return discovers
}

func (c *conversion) foldersOf(item *yaml.Node) (dirs []string) {
	dir := config.CleanPath(strings.TrimLeft(field(item, "dir").Value, "/"))
	if strings.ContainsAny(dir, "*?[") {
		dirs = slices.DeleteFunc(dirsOf(c.Stacks), func(found string) bool { return !doublestar.MatchUnvalidated(dir, found) })
	} else if index(item, "dir") >= 0 && slices.ContainsFunc(c.Paths, func(file string) bool { return dir == "." || strings.HasPrefix(file, dir+"/") }) {
		dirs = []string{dir}
	}
	if len(dirs) == 0 {
		c.leave(item, "The project's dir names no folder of the repository.")
	}
	return dirs
}

var literalBranch = regexp.MustCompile(`^/\^?((?:[\w/-]|\\[./])+)\$?/$`)

func (c *conversion) readProject(node *yaml.Node, dir string) {
	p := &project{node: node, workspace: cmp.Or(field(node, "workspace").Value, "default")}
	p.Dir, p.Env, p.name = dir, map[string]string{}, dir
	if p.workspace != "default" {
		p.name = strings.TrimPrefix(dir+"-"+p.workspace, ".-")
	}
	c.each(node, map[string]func(*yaml.Node){
		"dir": readElsewhere, "workspace": readElsewhere, "workflow": readElsewhere, "depends_on": readElsewhere, "terraform_version": readElsewhere,
		"name": func(n *yaml.Node) { p.name = config.CleanPath(cmp.Or(strings.Trim(n.Value, "/"), p.name)) },
		"terraform_distribution": func(n *yaml.Node) {
			p.Binary = map[bool]string{true: "tofu", false: "terraform"}[n.Value == "opentofu"]
		},
		"execution_order_group": func(n *yaml.Node) {
			if n.Decode(&p.group) != nil {
				c.leave(n, "execution_order_group should be a whole number.")
			}
		},
		"branch": func(n *yaml.Node) {
			if match := literalBranch.FindStringSubmatch(n.Value); match != nil {
				p.branch = strings.ReplaceAll(match[1], `\`, "")
			} else if n.Value != "/.*/" {
				c.leave(n, "An environment has one branch, and not a pattern. It is the default branch until you set branch.")
			}
		},
		"apply_requirements": func(n *yaml.Node) { c.readRequirements(p, n) },
		"autoplan": func(n *yaml.Node) {
			c.each(n, map[string]func(*yaml.Node){
				"when_modified": func(n *yaml.Node) { c.readPatterns(p, n) },
				"enabled": func(n *yaml.Node) {
					if !isTrue(n) {
						c.leave(n, "A stack is planned whenever a merge request affects it.")
					}
				},
			})
		},
	})
	c.readVersion(p, field(node, "terraform_version"))
	c.readWorkflow(p, field(node, "workflow"))
	c.checkState(p)
	c.projects = append(c.projects, p)
}

func (c *conversion) readRequirements(p *project, list *yaml.Node) {
	for _, n := range items(list) {
		switch p.requires = append(p.requires, n.Value); n.Value {
		case "approved", "undiverged": // every plan is of the merge into the tip
		case "mergeable":
			c.leave(n, "mergeable becomes resolved_threads. Conflicts and drafts are always refused, and GitLab's other merge checks are not asked.")
		default:
			c.leave(n, "tofubot has no requirement %s.", n.Value)
		}
	}
}

func (c *conversion) readPatterns(p *project, list *yaml.Node) {
	for _, n := range items(list) {
		switch glob := path.Join(p.Dir, n.Value); {
		case strings.HasPrefix(n.Value, "!"):
			c.leave(n, "No file that a stack reads can be kept from affecting it.")
		case strings.HasPrefix(glob+"/", "../") || !doublestar.ValidatePattern(glob):
			c.leave(n, "%s matches nothing in the repository.", n.Value)
		case path.Dir(glob) != p.Dir: // its own files count anyway
			p.Paths = append(p.Paths, glob)
		}
	}
}

func (c *conversion) readVersion(p *project, n *yaml.Node) {
	if p.version = strings.TrimPrefix(n.Value, "v"); p.version == "" {
		return
	}
	p.Binary = cmp.Or(p.Binary, "terraform")
	if v, err := version.NewVersion(p.version); err != nil || v.LessThan(version.Must(version.NewVersion("1.5"))) {
		c.leave(n, "tofubot needs Terraform 1.5 or later, so %s is not kept. An apply by a later one upgrades the state.", n.Value)
	} else {
		p.Env[map[string]string{"tofu": "TOFUENV_TOFU_VERSION", "terraform": "TFENV_TERRAFORM_VERSION"}[p.Binary]] = p.version
	}
}

var backendFileOption = regexp.MustCompile(`-backend-config=[^= ]+( |$)`)

// checkState tells of a state that only Atlantis's server knows the place of.
func (c *conversion) checkState(p *project) {
	found := c.stackIn(p.Dir)
	options := p.Env["TF_CLI_ARGS_init"]
	lacks := func(setting string) bool {
		return found.Backend.Pass[setting] != nil && p.Backend[setting] == nil && !strings.Contains(options, "-backend-config="+setting+"=")
	}
	if found == nil || !lacks("key") && !lacks("bucket") || backendFileOption.MatchString(options) {
		return
	}
	c.leave(p.node, "The repository does not say where the project's state is, so tofubot would start an empty one. Give the bucket and the key in its backend setting.")
}

// arrange puts the projects in environments, and writes those down.
func (c *conversion) arrange(root *yaml.Node, discovers bool) (notes []string) {
	all := make([]*proposed, len(c.projects))
	for i, p := range c.projects {
		all[i] = &p.proposed
	}
	dirs, _, _ := leaveOut(c.Stacks)
	for _, dir := range dirs {
		switch {
		case slices.ContainsFunc(all, func(p *proposed) bool { return p.Dir == dir }):
		case discovers:
			all = append(all, &proposed{name: dir, Stack: config.Stack{Dir: dir}})
		default:
			notes = append(notes, dir+" is left out, as no project of Atlantis's.")
		}
	}
	named := stack.NamedEnvironments(dirsOfProposed(all))
	for _, p := range all {
		p.environment = named[p.Dir].Name
	}
	var names []string
	for _, p := range c.projects {
		names = append(names, p.name)
	}
	byName := stack.NamedEnvironments(names)
	for _, p := range c.projects {
		p.environment = cmp.Or(stack.TierWord(p.workspace), p.environment, byName[p.name].Name)
	}
	settleEnvironments(all)
	for _, p := range c.projects {
		c.addOrder(p)
	}
	notes = append(notes, c.write(root, all)...)
	for _, environment := range environmentsOfProposed(all) {
		c.addRequirements(root, environment)
	}
	return notes
}

func (c *conversion) addOrder(p *project) {
	groups := map[int][]string{}
	for _, other := range c.projects {
		if other.environment == p.environment && other.group < p.group {
			groups[other.group] = append(groups[other.group], other.name)
		} else if other.group < p.group && stack.Tier(other.environment) < 0 {
			c.leave(field(p.node, "execution_order_group"), "Environments are ordered only by after, so %s does not wait for %s.", p.environment, other.environment)
		}
	}
	if len(groups) > 0 {
		p.DependsOn = groups[slices.Max(slices.Collect(maps.Keys(groups)))]
	}
	for _, n := range items(field(p.node, "depends_on")) {
		if !slices.ContainsFunc(c.projects, func(other *project) bool { return other.name == n.Value && other.environment == p.environment }) {
			c.leave(n, "%s is no stack of the environment of %s. Environments are ordered by after.", n.Value, p.name)
		} else if !slices.Contains(p.DependsOn, n.Value) {
			p.DependsOn = append(p.DependsOn, n.Value)
		}
	}
}

// addRequirements gives an environment the strictest of its projects'.
func (c *conversion) addRequirements(root *yaml.Node, environment string) {
	own := slices.DeleteFunc(slices.Clone(c.projects), func(p *project) bool { return p.environment != environment })
	for _, rule := range []struct {
		requirement, key string
		value            any
	}{{"approved", "approvals", 1}, {"mergeable", "resolved_threads", true}} {
		if !slices.ContainsFunc(own, func(p *project) bool { return slices.Contains(p.requires, rule.requirement) }) {
			continue
		}
		set(section(settingsOf(root, environment), "apply"), scalar(rule.key), encoded(rule.value))
		for _, p := range own {
			if !slices.Contains(p.requires, rule.requirement) {
				c.leave(p.node, "%s now needs to be %s too, as requirements hold for a whole environment.", p.name, rule.requirement)
			}
		}
	}
}
