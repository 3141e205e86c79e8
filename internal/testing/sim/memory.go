package sim

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/seam"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// Bot runs a command of tofubot in a world, and returns its exit code.
type Bot func(stop context.Context, w seam.World, command string) int

// memory is the world in memory. It belongs in a synctest bubble, where waiting costs nothing.
type memory struct {
	bot       Bot
	project   Project
	git       *graph
	clouds    map[string]Things
	refused   map[[2]string]bool
	states    map[string]Things
	locks     map[string]*backend.Lock
	ledgers   map[string]backend.Object
	caches    map[string]cache
	lastCache string
}

// InMemory returns an empty world.
func InMemory(bot Bot) World {
	m := &memory{
		bot: bot, git: &graph{commits: map[string]*commit{}, refs: map[string]string{}, trees: map[string]Files{}},
		clouds: map[string]Things{staging: {}, production: {}}, refused: map[[2]string]bool{},
		states: map[string]Things{}, locks: map[string]*backend.Lock{}, ledgers: map[string]backend.Object{}, caches: map[string]cache{},
	}
	server := gitlabtest.InMemory(m.git, gitlabtest.Options{PlanJobs: PlanJobs})
	m.project = Project{
		GitLab: server, Bucket: "states", CloudFolder: "/cloud",
		PlanBot: server.AddUser("tofubot-plan", gitlabtest.Reporter), Bot: server.AddUser("tofubot", gitlabtest.Maintainer),
		Maintainer: server.AddUser("maintainer", gitlabtest.Maintainer),
		Developer:  server.AddUser("developer", gitlabtest.Developer), Colleague: server.AddUser("colleague", gitlabtest.Developer),
	}
	m.Commit(m.project.Bot, jobsBranch, "", "Run tofubot's jobs", Files{"README.md": "No code"})
	server.Protect(gitlabtest.Protection{Name: jobsBranch, Merge: gitlabtest.Maintainer})
	return m
}

func (m *memory) Project() Project                { return m.project }
func (m *memory) Wait(d time.Duration)            { time.Sleep(d) }
func (m *memory) Reset(branch, commit string)     { m.git.refs["refs/heads/"+branch] = commit }
func (m *memory) Cloud(environment string) Things { return maps.Clone(m.clouds[environment]) }
func (m *memory) State(key string) Things         { return maps.Clone(m.states[key]) }
func (m *memory) Delete(environment, name string) { delete(m.clouds[environment], name) }

func (m *memory) Keys(environment string) []string {
	return slices.DeleteFunc(sorted(m.states), func(key string) bool { return !strings.HasPrefix(key, environment+"/") })
}

func (m *memory) Refuse(environment, name string, refused bool) {
	m.refused[[2]string{environment, name}] = refused
}

func (m *memory) Commit(_ gitlabtest.User, branch, parent, message string, changes Files) {
	parents := slices.DeleteFunc([]string{parent}, func(sha string) bool { return sha == "" })
	m.Reset(branch, m.git.add(m.git.files(parent).with(changes), time.Now(), message, parents...))
}

func (m *memory) Files(tip, head string) Files {
	files, _ := m.git.merge(tip, head)
	return files
}

func (m *memory) DeleteState(key string) (restore func()) {
	state := m.states[key]
	delete(m.states, key)
	return func() { m.states[key] = state }
}

func (m *memory) Apply(environment, dir, only string) {
	c := m.git.files(m.project.GitLab.Tip(branch)).stacks()[dir[:1]]
	key := c.key(environment)
	state := refreshed(m.states[key], m.clouds[environment])
	for name, value := range state.planTo(c.wants(environment, m.State)) {
		if only == "" || only == name {
			m.change(environment, state, name, value)
		}
	}
	m.states[key] = state
}

// change carries out one step of a plan, in the cloud and in a state that is yet to be saved.
func (m *memory) change(environment string, state Things, name, value string) {
	state.set(name, value)
	if !isOutput(name) {
		m.clouds[environment].set(name, value)
	}
}

func (all Things) set(name, value string) {
	if all[name] = value; value == "" {
		delete(all, name)
	}
}
