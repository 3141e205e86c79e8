package install

import (
	"cmp"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	shell "mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// workflow is one project's, while its steps are read.
type workflow struct {
	*conversion
	p *project
	// known holds the variables that Atlantis sets and that a job can too, with a mark for each dollar sign of a reference.
	known   map[string]string
	options map[string][]config.ToolOption
	// reached is the last of init, plan and apply that the steps have come to.
	reached string
	// hidden is set during a step whose output Atlantis hides.
	hidden bool
}

// reference stands for the dollar sign of one of the job's variables, until the other dollar signs are escaped.
const reference = "\ue000"

// checkout stands for the folder of Atlantis's clone.
const checkout = "/\ue001"

var (
	// perRequest are Atlantis's variables that the job which applies could not give the same value.
	perRequest = regexp.MustCompile(`\$\{?(PLANFILE|SHOWFILE|POLICYCHECKFILE|COMMENT_ARGS|PULL_\w+|HEAD_\w+|BASE_BRANCH_NAME|USER_NAME|ATLANTIS_PR_\w+)\b`)
	toolName   = regexp.MustCompile(`^(.*/)?(terraform|tofu|terragrunt)(\$.*|[\d.]*)$`)
	escapeEnv  = strings.NewReplacer("$", "$$", reference, "$")
)

func (c *conversion) readWorkflow(p *project, name *yaml.Node) {
	w := &workflow{conversion: c, p: p, options: map[string][]config.ToolOption{}, known: map[string]string{
		"WORKSPACE": p.workspace, "PROJECT_NAME": field(p.node, "name").Value, "REPO_REL_DIR": p.Dir, "ATLANTIS_TERRAFORM_VERSION": p.version,
		"BASE_REPO_NAME": reference + "{CI_PROJECT_NAME}", "BASE_REPO_OWNER": reference + "{CI_PROJECT_NAMESPACE}",
	}}
	stages := &yaml.Node{}
	if c.usedWorkflows[name.Value] = true; name.Value != "" {
		if stages = field(c.file, "workflows", name.Value); stages.IsZero() && name.Value != "default" {
			c.leave(name, "The workflow %s is in the server's settings. Add what it does to the stack's, above all any -backend-config.", name.Value)
		}
	}
	c.each(stages, map[string]func(*yaml.Node){"plan": readElsewhere, "apply": readElsewhere})
	for _, stage := range []string{"plan", "apply"} {
		c.each(field(stages, stage), map[string]func(*yaml.Node){"steps": readElsewhere})
		steps := field(stages, stage, "steps")
		if found := c.stackIn(p.Dir); stage == "plan" && steps.IsZero() && (found == nil || found.Unit == nil) {
			steps = sequence(scalar("plan"))
		}
		for _, step := range items(steps) {
			w.step(step)
		}
		if stage == "plan" && w.reached != "plan" && len(items(steps)) > 0 {
			p.Before = nil
			c.leave(items(steps)[0], "No step is seen to run the plan, so the run steps are not converted. Give the stack the backend settings and var files that they use.")
		}
		w.reached = "apply"
	}
	if p.Workspace == "" && p.workspace != "default" {
		c.leave(field(p.node, "workspace"), "No step of %s selects the workspace %s, so it is not selected now. If its state is there, set its workspace.", p.name, p.workspace)
	}
	w.placeOptions()
}

func (w *workflow) step(step *yaml.Node) {
	kind, body := step.Value, &yaml.Node{}
	if step.Kind == yaml.MappingNode && len(step.Content) == 2 {
		kind, body = step.Content[0].Value, step.Content[1]
	}
	switch kind {
	case "init", "plan", "apply":
		w.each(body, map[string]func(*yaml.Node){"extra_args": readElsewhere})
		var words []string
		for _, n := range items(field(body, "extra_args")) {
			words = append(words, n.Value)
		}
		// Atlantis joins them for a shell.
		w.run(cmp.Or(firstOf(field(body, "extra_args")), step), "terraform "+kind+" "+strings.Join(words, " "))
		if kind == "plan" {
			w.builtInPlan()
		}
	case "env":
		w.each(body, map[string]func(*yaml.Node){"name": readElsewhere, "value": readElsewhere, "command": readElsewhere})
		w.env(step, field(body, "name").Value, field(body, "value").Value, field(body, "command").Value)
	case "run":
		if body.Kind == yaml.MappingNode {
			w.each(body, map[string]func(*yaml.Node){"command": readElsewhere, "output": readElsewhere})
			w.hidden = !field(body, "output").IsZero() && field(body, "output").Value != "show"
			body = field(body, "command")
		}
		w.run(body, body.Value)
		w.hidden = false
	case "show": // checks get the plan's JSON
	case "multienv":
		w.leave(step, "Turn this multienv into a before command that exports the variables.")
	default:
		w.leave(step, "tofubot has no step %s.", kind)
	}
}

func firstOf(list *yaml.Node) *yaml.Node {
	if all := items(list); len(all) > 0 {
		return all[0]
	}
	return nil
}

// builtInPlan does what only Atlantis's own plan step does.
func (w *workflow) builtInPlan() {
	if w.p.workspace != "default" {
		w.p.Workspace = w.p.workspace
	}
	if file := "env/" + w.p.workspace + ".tfvars"; slices.Contains(w.Paths, path.Join(w.p.Dir, file)) {
		w.options["plan"] = append(w.options["plan"], config.ToolOption{Name: "var-file", Value: file})
	}
}

func (w *workflow) env(at *yaml.Node, name, value, command string) {
	// A command that only echoes what is known needs no shell.
	if calls := w.calls(command); len(calls) == 1 && len(calls[0]) == 2 && calls[0][0] == "echo" && strings.HasPrefix(command, "echo") && !strings.Contains(calls[0][1], reference) {
		value, command = calls[0][1], ""
	}
	switch {
	case name == "TF_WORKSPACE" && command != "":
		w.leave(at, "The workspace must be known before anything runs. Set the stack's workspace, or its state will not be found.")
	case slices.Contains([]string{"TERRAGRUNT_TFPATH", "TG_TF_PATH", "TF_DATA_DIR"}, name) || strings.HasPrefix(name, config.Prefix) || name == "":
		w.leave(at, "tofubot decides %s itself.", name)
	case command != "":
		delete(w.known, name)
		w.before(at, name+"=$(\n"+strings.TrimSpace(command)+"\n); export "+name)
	case w.reached == "apply" && w.known[name] != value:
		w.leave(at, "A stack has the same env for its plan and its apply, so this %s is not set.", name)
	case name == "TF_WORKSPACE":
		w.known[name], w.p.Workspace = value, value
	default:
		w.known[name], w.p.Env[name] = value, escapeEnv.Replace(value)
	}
}

// run takes a script apart: what the tool is given becomes settings, and the rest before commands.
func (w *workflow) run(at *yaml.Node, script string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		w.leave(at, "This cannot be read as a shell command.")
		return
	}
	if script = strings.TrimRight(script, " \n"); !callsTool(file) {
		// Each of Atlantis's steps has a shell of its own.
		if script = strings.TrimSpace(script); w.hidden {
			script = "(\n" + script + "\n) >/dev/null"
		} else if changesShell.MatchString(script) {
			script = "(\n" + script + "\n)"
		}
		w.before(at, script)
		return
	} else if changesFolder.MatchString(script) {
		w.leave(at, "This runs the tool in another folder, so none of it is converted. Give the stack that folder as its dir, and its backend settings.")
		return
	}
	var statement func(*syntax.Stmt)
	statement = func(s *syntax.Stmt) {
		source := strings.TrimSuffix(script[s.Pos().Offset():s.End().Offset()], ";")
		call, isCall := s.Cmd.(*syntax.CallExpr)
		switch pair, isPair := s.Cmd.(*syntax.BinaryCmd); {
		case assignment.MatchString(source) && w.calls("echo "+assignment.FindStringSubmatch(source)[3]) != nil && !callsTool(s):
			match := assignment.FindStringSubmatch(source)
			w.env(at, match[2], "", "echo "+match[3])
		case !callsTool(s) && strings.Contains(source, "TF_WORKSPACE="):
			w.env(at, "TF_WORKSPACE", "", source)
		case !callsTool(s) && w.hidden:
			w.before(at, "{\n"+source+"\n} >/dev/null")
		case !callsTool(s):
			w.before(at, source)
		case isPair && pair.Op == syntax.AndStmt, isPair && callsTool(pair.X) && callsTool(pair.Y):
			statement(pair.X)
			statement(pair.Y)
		case isPair && callsTool(pair.X):
			if statement(pair.X); !harmless.MatchString(script[pair.Y.Pos().Offset():pair.Y.End().Offset()]) {
				w.leave(at, "What follows the tool here is not run: %s. To judge a plan, list it under checks.", script[pair.Y.Pos().Offset():pair.Y.End().Offset()])
			}
		case isCall && len(call.Assigns) == 0 && toolName.MatchString(firstWord(call)):
			w.tool(at, source)
		default:
			w.leave(at, "This runs the tool in a way that cannot be converted: %s", source)
		}
	}
	for _, s := range file.Stmts {
		statement(s)
	}
}

func firstWord(call *syntax.CallExpr) string {
	var word strings.Builder
	if len(call.Args) > 0 {
		_ = syntax.NewPrinter().Print(&word, call.Args[0]) // it was parsed
	}
	return strings.Trim(word.String(), `"`)
}

func callsTool(node syntax.Node) (found bool) {
	syntax.Walk(node, func(node syntax.Node) bool {
		call, isCall := node.(*syntax.CallExpr)
		found = found || isCall && toolName.MatchString(firstWord(call))
		return !found
	})
	return found
}

// calls returns the words of a script's commands, with the known variables filled in. It is nil if they need a shell.
func (w *workflow) calls(script string) (all [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	variables := shell.FuncEnviron(func(name string) string {
		if value, known := w.known[name]; known || name == "IFS" {
			return value
		} else if name == "DIR" || name == "PWD" {
			return path.Join(checkout, w.p.Dir)
		}
		return reference + "{" + name + "}"
	})
	needsShell := false
	syntax.Walk(file, func(node syntax.Node) bool {
		// An operator would work on the mark, and not on the job's value.
		if v, is := node.(*syntax.ParamExp); is && v.Param != nil && (v.Exp != nil || v.Repl != nil || v.Slice != nil || v.Length || v.Excl) {
			needsShell = needsShell || strings.Contains(variables.Get(v.Param.Value).String(), reference)
		}
		return true
	})
	for _, s := range file.Stmts {
		call, isCall := s.Cmd.(*syntax.CallExpr)
		if !isCall || needsShell {
			return nil
		}
		words, err := shell.Fields(&shell.Config{Env: variables}, call.Args...)
		for i := range words {
			if isFile := strings.HasPrefix(words[i], checkout) || pathOption.MatchString(words[i]); isFile {
				words[i] = strings.Replace(words[i], path.Join(checkout, w.p.Dir)+"/", "./", 1)
			}
		}
		if all = append(all, words); err != nil || strings.Contains(strings.Join(words, ""), checkout[1:]) {
			return nil
		}
	}
	return all
}

var givenByAtlantis = regexp.MustCompile(`(--?out[= ]+)?"?\$\{?(PLANFILE|COMMENT_ARGS)\b\}?"?`)

// tool reads one call of Terraform, OpenTofu or Terragrunt.
func (w *workflow) tool(at *yaml.Node, source string) {
	plain := givenByAtlantis.ReplaceAllString(source, "")
	calls := w.calls(plain)
	if len(calls) != 1 || len(calls[0]) < 2 || perRequest.MatchString(regexp.MustCompile(`>.*`).ReplaceAllString(plain, "")) {
		w.leave(at, "These arguments cannot be worked out before the job runs: %s", source)
		return
	}
	words := calls[0][1:]
	if strings.HasPrefix(path.Base(calls[0][0]), "terragrunt") {
		words = slices.DeleteFunc(words, func(word string) bool {
			return word == "run" || word == "--" || strings.HasSuffix(word, "non-interactive") || strings.HasSuffix(word, "no-color") || word == "--tf-forward-stdout"
		})
	}
	switch words = append(words, ""); {
	case words[0] == "init" || words[0] == "plan" || words[0] == "apply":
		w.reached = words[0]
		w.addOptions(at, words[0], words[1:len(words)-1])
	case words[0] == "workspace" && (words[1] == "select" || words[1] == "new") && len(words) > 3 && !strings.Contains(words[len(words)-2], reference):
		w.p.Workspace = words[len(words)-2]
	case words[0] != "show":
		w.leave(at, "tofubot runs only init, plan and apply. Give this a CI job of its own: %s", source)
	}
}

func (w *workflow) addOptions(at *yaml.Node, command string, words []string) {
	for len(words) > 0 {
		count := 1
		if len(words) > 1 && !strings.HasPrefix(words[1], "-") && !strings.Contains(words[0], "=") {
			count = 2
		}
		option := text.ShellWords(words[:count]...)
		options, err := config.ToolOptions(func(name string) string { return map[string]string{"TF_CLI_ARGS": option}[name] }, command)
		exported := slices.ContainsFunc(referenced.FindAllStringSubmatch(option, -1), func(name []string) bool {
			return slices.ContainsFunc(w.p.Before, func(line string) bool { return strings.Contains(line, name[1]+"=") || sources.MatchString(line) })
		})
		switch {
		case err != nil:
			w.leave(at, "%s is not passed to %s: %s.", words[0], command, strings.Replace(strings.Split(err.Error(), ". ")[0], "TF_CLI_ARGS", "the step", 1))
		case exported:
			w.leave(at, "%s uses a variable that a command sets. Export TF_CLI_ARGS_%s in before, or write the value out.", words[0], command)
		case command != "apply" || len(options) > 0 && !options[0].SetsVariables():
			w.options[command] = append(w.options[command], options...)
		}
		words = words[count:]
	}
}

// placeOptions prefers the settings that say the same. Options whose order matters stay together.
func (w *workflow) placeOptions() {
	p, found := w.p, w.stackIn(w.p.Dir)
	for command, options := range w.options {
		keepsOrder := found != nil && found.Unit != nil || slices.ContainsFunc(options, func(o config.ToolOption) bool {
			return o.Name == "var" || strings.Contains(o.Value, reference) || o.Name == "backend-config" && !pairOption.MatchString(o.Value) ||
				o.Name == "var-file" && (path.IsAbs(o.Value) || strings.ContainsAny(o.Value, "*?[{") || strings.HasPrefix(path.Join(p.Dir, o.Value), "../"))
		})
		var rest []string
		for _, o := range options {
			switch name, value, _ := strings.Cut(o.Value, "="); {
			case o.Name == "var-file" && command == "plan" && !keepsOrder:
				p.VarFiles = append(p.VarFiles, path.Join(p.Dir, o.Value))
			case o.Name == "backend-config" && !keepsOrder:
				p.Backend = withEntry(p.Backend, name, any(value))
			case o.Name != "reconfigure": // each init starts afresh
				rest = append(rest, optionWord(o))
			}
		}
		if len(rest) > 0 {
			p.Env["TF_CLI_ARGS_"+command] = strings.TrimSpace(p.Env["TF_CLI_ARGS_"+command] + " " + escapeEnv.Replace(strings.Join(rest, " ")))
		}
	}
}

var (
	pairOption = regexp.MustCompile(`^\w+=[^{\[]*$`)
	plainWord  = regexp.MustCompile(`^[\w./=:@,+{}` + reference + `-]+$`)
)

func optionWord(o config.ToolOption) string {
	if plainWord.MatchString(o.String()) {
		return o.String()
	}
	return text.ShellWords(o.String())
}

func withEntry[V any](m map[string]V, key string, value V) map[string]V {
	all := map[string]V{key: value}
	maps.Copy(all, m)
	all[key] = value
	return all
}

func (w *workflow) before(at *yaml.Node, command string) {
	switch {
	case slices.Contains(w.p.Before, command):
		return
	case w.reached == "plan":
		w.leave(at, "Nothing runs after the plan but checks, which get it as $PLAN_JSON.")
		return
	case w.reached == "apply":
		w.leave(at, "No command runs only for an apply. Put it in a CI job that follows the apply job, or in before.")
		return
	case perRequest.MatchString(command):
		w.leave(at, "This uses %s, which would differ between the plan and the apply.", strings.Trim(perRequest.FindString(command), "${"))
		return
	case w.reached == "init":
		w.leave(at, "This now runs before init, not after it.")
	}
	os.Expand(command, func(used string) string {
		name := regexp.MustCompile(`^\w*`).FindString(used)
		if value, known := w.known[name]; known && name != "TF_WORKSPACE" {
			w.p.Env[name] = escapeEnv.Replace(value)
		} else if name == "DIR" && !slices.Contains(w.p.Before, `DIR=$PWD`) {
			w.p.Before = slices.Insert(w.p.Before, 0, `DIR=$PWD`)
		}
		return ""
	})
	w.p.Before = append(w.p.Before, command)
}

const commandStart = `(?m)(^|[;&|(]|then|else|do)\s*`

var (
	changesShell  = regexp.MustCompile(commandStart + `((cd|exit|exec|export|set|source|trap|unset|\.)(\s|$)|\w+=)`)
	changesFolder = regexp.MustCompile(commandStart + `(cd|pushd)\s| -chdir=`)
	sources       = regexp.MustCompile(commandStart + `(source|eval|\.)\s`)
	assignment    = regexp.MustCompile(`^(export )?(\w+)=(\S+|"[^"]*")$`)
	harmless      = regexp.MustCompile(`^(true|:|(tee|cat|grep|sed|awk|tail|head)\b.*)$`)
	pathOption    = regexp.MustCompile(`^--?(var-file|backend-config|plugin-dir)=` + checkout)
	referenced    = regexp.MustCompile(reference + `\{(\w+)\}`)
)
