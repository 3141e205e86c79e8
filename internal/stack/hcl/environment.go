package hcl

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// environment is a repository as one environment's settings see it, or one of its stacks.
type environment struct {
	stack.Options
	repo *repository
	// foreign marks another environment than the job's, whose CI variables are out of sight.
	foreign bool

	name, dir string
	own       config.Stack
	// env holds the stack's own variables, which Getenv has too, and unset those of the job that they lack.
	env          map[string]string
	unset        []string
	pin          stack.Pin
	versionPaths []string
	unit         *stack.Unit
	// code is the root module's folder: dir, a unit's source, or the copy that Terragrunt has made.
	code string
	// prepared is set once before or Terragrunt has run.
	prepared bool
}

func (e *environment) forStack(name string) *environment {
	s := *e
	s.name, s.dir, s.own = name, e.Settings.DirOf(name), e.Settings.Stacks[name]
	s.env, s.unset = s.own.ExpandEnv(e.Getenv)
	s.code, s.Getenv = s.dir, config.Over(e.Getenv, s.env)
	if e.Units != nil {
		s.unit = e.Units.Get(s.dir, s.env)
	}
	if s.unit != nil {
		s.code, s.Getenv = cmp.Or(s.unit.Source, s.dir), config.Over(s.Getenv, s.unit.Env)
	}
	return &s
}

func (e *environment) unitIn(dir string) *stack.Unit {
	if e.Units == nil {
		return nil
	}
	return e.Units.Get(dir, nil)
}

// versionFiles are tenv's. Each has a variable that beats it.
var versionFiles = []struct {
	name, variable string
	terraform      bool
}{{".opentofu-version", "TOFUENV_TOFU_VERSION", false}, {".terraform-version", "TFENV_TERRAFORM_VERSION", true}}

// withTool chooses the stack's tool, and finds the version that it asks for.
func (e *environment) withTool() *environment {
	e.versionPaths = e.findVersionPaths()
	pins := e.pins()
	if e.own.Binary == "" && e.unit != nil && e.Binary == "" {
		e.own.Binary = e.unit.Binary
	}
	if e.own.Binary == "" && e.Binary == "" && e.Tenv && len(pins) > 0 && pins[0].Terraform {
		e.own.Binary = "terraform"
	}
	switch base := path.Base(cmp.Or(e.own.Binary, e.Binary, "tofu")); {
	case e.Tenv && (base == "tofu" || base == "terraform") && len(pins) > 0:
		// Asking would install every stack's version, planned or not.
		e.Tool = stack.Tool{Terraform: base == "terraform"}
	case e.own.Binary != "" && e.Probe != nil:
		e.Tool = e.Probe(e.own.Binary)
	}
	if at := slices.IndexFunc(pins, func(p stack.Pin) bool { return p.Terraform == e.Terraform }); at >= 0 {
		if e.pin = pins[at]; e.Tenv {
			e.Version = cmp.Or(e.Version, e.pin.Version)
		}
	} else if len(pins) > 0 {
		e.pin = pins[0]
	}
	e.repo = e.repo.readBy(e.Terraform)
	return e
}

// pins lists the versions that the stack asks for, nearest first.
func (e *environment) pins() (pins []stack.Pin) {
	for _, f := range versionFiles {
		if version := e.env[f.variable]; version != "" {
			pins = append(pins, stack.Pin{Tool: stack.Tool{Terraform: f.terraform, Version: version}, From: f.variable, Variable: f.variable})
		}
	}
	for i, file := range e.versionPaths {
		if _, listed := slices.BinarySearch(e.repo.versionFiles, file); listed {
			data, _ := e.repo.read(file) // one that cannot be read asks for nothing
			data, _ = text.Decode(data)
			if version, _, _ := strings.Cut(strings.TrimSpace(string(data)), "\n"); version != "" {
				f, version := versionFiles[i%len(versionFiles)], strings.TrimPrefix(strings.TrimSpace(version), "v")
				pins = append(pins, stack.Pin{Tool: stack.Tool{Terraform: f.terraform, Version: version}, From: file, Variable: f.variable})
			}
		}
	}
	return pins
}

// findVersionPaths lists where a version file would count: up to the nearest folder that has one.
func (e *environment) findVersionPaths() (paths []string) {
	for dir, found := e.dir, false; ; dir = path.Dir(dir) {
		for _, f := range versionFiles {
			file := strings.TrimPrefix(dir+"/"+f.name, "./")
			_, listed := slices.BinarySearch(e.repo.versionFiles, file)
			paths, found = append(paths, file), found || listed
		}
		if found || dir == "." {
			return paths
		}
	}
}
