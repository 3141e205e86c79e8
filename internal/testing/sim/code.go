package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strings"
)

// Files are contents by path.
type Files map[string]string

const settingsFile = ".tofubot.yml"

// The code is real HCL. Each file's first line says the same again, for the oracle and the tool in memory.

func stackCode(dir, stack, output string) Files {
	files := outputCode(dir, stack, output)
	files[dir+"/main.tf"] = fmt.Sprintf("# stack %s\nvariable \"environment\" {}\n", stack)
	return files
}

func outputCode(dir, stack, value string) Files {
	return Files{dir + "/output.tf": fmt.Sprintf("# thing %s %s\noutput %[1]q { value = %[2]q }\n", outputOf(stack), value)}
}

func (p Project) resource(name, content string) string {
	return fmt.Sprintf("resource \"local_file\" %q {\n  filename = \"%s/${var.environment}/%[1]s/object\"\n  content = %[3]s\n}\n", name, p.CloudFolder, content)
}

func (p Project) objectCode(dir, name, value string) Files {
	if value == "" {
		return Files{dir + "/" + name + ".tf": ""}
	}
	return Files{dir + "/" + name + ".tf": fmt.Sprintf("# thing %s %s\n", name, value) + p.resource(name, `"`+value+`"`)}
}

func (p Project) linkCode(dir, stack, upstream string) Files {
	return Files{dir + "/link.tf": fmt.Sprintf(`# reads %s
data "terraform_remote_state" "up" {
  backend = "s3"
  config = {
    bucket = %q
    key = "${var.environment}/%[1]s/terraform.tfstate"
    use_path_style = true, skip_credentials_validation = true, skip_region_validation = true, skip_requesting_account_id = true
  }
}
`, upstream, p.Bucket) + p.resource(linkOf(stack), "data.terraform_remote_state.up.outputs."+outputOf(upstream))}
}

type settings struct {
	Parallelism  int                      `json:"parallelism"`
	Stacks       map[string]stackSettings `json:"stacks,omitempty"`
	Environments map[string]environment   `json:"environments"`
}

type stackSettings struct {
	StateKey string `json:"state_key,omitempty"`
	Destroy  bool   `json:"destroy,omitempty"`
}

type environment struct {
	After     string                   `json:"after,omitempty"`
	Variables map[string]string        `json:"variables"`
	Stacks    map[string]stackSettings `json:"stacks,omitempty"`
	Apply     struct {
		When        string `json:"when"`
		Message     string `json:"message,omitempty"`
		Approvals   int    `json:"approvals"`
		MergeAfter  bool   `json:"merge_after"`
		LockTimeout string `json:"lock_timeout"`
	} `json:"apply"`
	Guardrails struct {
		MaxDestroy *int `json:"max_destroy,omitempty"`
	} `json:"guardrails"`
}

// file is one line, so that two edits of it always conflict.
func (s settings) file() Files {
	data, _ := json.Marshal(s) // plain values
	return Files{settingsFile: string(data) + "\n"}
}

func (f Files) settings() (s settings) {
	if err := json.Unmarshal([]byte(f[settingsFile]), &s); err != nil {
		panic(err) // file wrote it
	}
	if s.Stacks == nil {
		s.Stacks = map[string]stackSettings{}
	}
	return s
}

// code is one stack's. Its name is a letter, which outlasts a rename of its folder.
type code struct {
	name, dir, upstream string
	things              Things
	stackSettings
	environments map[string]environment
}

// stacks reads the code, by name. An upstream stack's name sorts first, and is its folder's.
func (f Files) stacks() map[string]*code {
	byDir, byName, s := map[string]*code{}, map[string]*code{}, f.settings()
	for file, content := range f {
		dir := path.Dir(file)
		if byDir[dir] == nil {
			byDir[dir] = &code{dir: dir, things: Things{}, stackSettings: s.Stacks[dir], environments: s.Environments}
		}
		line, _, _ := strings.Cut(content, "\n")
		switch c, words := byDir[dir], strings.Fields(line); {
		case dir == ".":
		case words[1] == "stack":
			c.name, byName[words[2]] = words[2], c
		case words[1] == "reads":
			c.upstream = words[2]
		default:
			c.things[words[2]] = words[3]
		}
	}
	return byName
}

// whole reports whether every folder is a stack, and the only one of its name, whose upstream exists.
func (f Files) whole() bool {
	stacks := f.stacks()
	for file := range f {
		if dir := path.Dir(file); dir != "." {
			if c := stacks[stackOf(dir)]; c == nil || c.dir != dir || c.upstream != "" && stacks[c.upstream] == nil {
				return false
			}
		}
	}
	for dir := range f.settings().Stacks {
		if f[dir+"/main.tf"] == "" {
			return false
		}
	}
	return true
}

func defaultKey(environment, dir string) string {
	return environment + "/" + dir + "/terraform.tfstate"
}

func (c *code) key(environment string) string {
	return cmp.Or(c.environments[environment].Stacks[c.dir].StateKey, strings.ReplaceAll(c.StateKey, "{environment}", environment), defaultKey(environment, c.dir))
}

func (c *code) sameSettings(other *code) bool {
	return other != nil && c.Destroy == other.Destroy && c.key(staging) == other.key(staging) && c.key(production) == other.key(production)
}

// wants is nil while the upstream stack has no output.
func (c *code) wants(environment string, state func(key string) Things) Things {
	wanted := c.things.where(func(string) bool { return !c.Destroy })
	if c.upstream != "" && !c.Destroy {
		if wanted[linkOf(c.name)] = state(defaultKey(environment, c.upstream))[outputOf(c.upstream)]; wanted[linkOf(c.name)] == "" {
			return nil
		}
	}
	return wanted
}

// refreshed drops from a state the objects that the cloud lacks, or has with another value, as local_file does.
func refreshed(state, cloud Things) Things {
	return state.where(func(name string) bool { return isOutput(name) || cloud[name] == state[name] })
}
