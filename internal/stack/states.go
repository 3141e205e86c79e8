package stack

import (
	"slices"
	"strconv"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// GitLab is the Backend of an Address whose Key is the name of a state in GitLab.
const GitLab = "gitlab"

// Address names a state: an object in a bucket, a key of another backend, or a file by its absolute path.
// Project is set for a state that another project of the job's GitLab keeps.
type Address struct{ Backend, Project, Bucket, Key, File string }

// Visible reports whether tofubot can look into the state without the tool.
func (a Address) Visible() bool { return a.Backend == GitLab || a.Bucket != "" }

func (a Address) String() string {
	switch {
	case a.Backend == GitLab:
		return "gitlab:" + strings.TrimPrefix(a.Project+":"+a.Key, ":")
	case a.Backend != "":
		return "backend " + strconv.Quote(a.Backend)
	}
	return "s3://" + a.Bucket + "/" + a.Key
}

// RemoteState is the arguments of a terraform_remote_state.
type RemoteState struct {
	Backend, Workspace string
	Config             map[string]any
}

// Owner is a stack of another environment.
type Owner struct {
	Environment, Stack string
	SameStore          bool
}

// OwnerOf returns the stack of this environment that has a state, or nil.
func (s *Stack) OwnerOf(state Address) *Stack {
	for _, other := range s.set.Stacks {
		if slices.Contains(other.Addresses, state) {
			return other
		}
	}
	return nil
}

// Upstream returns the states of the stacks that it depends on, and the others that it reads.
func (s *Stack) Upstream() (states []Backend) {
	for _, name := range s.DependsOn {
		states = append(states, s.set.byName[name].Backend)
	}
	for _, read := range s.Reads {
		if owner := s.OwnerOf(read); owner != nil {
			states = append(states, owner.Backend)
		} else {
			states = append(states, BackendAt(read, s.ReadWith[read]))
		}
	}
	return states
}

// compareStates finds who shares a state, and who reads whose.
func (s *Set) compareStates() {
	own := map[Address][]string{}
	for _, stack := range s.Stacks {
		for _, address := range stack.Addresses {
			own[address] = append(own[address], stack.Name)
			if address.Bucket != "" {
				anyBucket := Address{Key: address.Key}
				own[anyBucket] = append(own[anyBucket], stack.Name)
			}
		}
	}
	foreign := s.Foreign
	for _, stack := range s.Stacks {
		if address := stack.Backend.Address(); address.Key != "" {
			stack.refuseSharing(own[address], foreign[address])
		}
		for _, read := range stack.Reads {
			stack.DependsOn = append(stack.DependsOn, own[read]...)
			if environment := s.otherEnvironment(read, own, foreign); environment != "" {
				stack.warnOnce(report.Find(report.Warning, report.ReadsOtherState, "environment", environment, "state", read))
			}
		}
		stack.DependsOn = slices.DeleteFunc(stack.DependsOn, func(p string) bool { return p == stack.Name })
	}
}

func (s *Stack) refuseSharing(users []string, foreign []Owner) {
	address := s.Backend.Address()
	if len(users) > 1 {
		others := slices.DeleteFunc(slices.Clone(users), func(p string) bool { return p == s.Name })
		s.Findings = append(s.Findings, report.Refuse(report.SharedState, "state", address).Listing(others))
	}
	if i := slices.IndexFunc(foreign, func(o Owner) bool { return o.SameStore }); i >= 0 {
		s.Findings = append(s.Findings, report.Refuse(report.SharedAcross,
			"state", address, "environment", foreign[i].Environment, "stack", foreign[i].Stack))
	}
}

func (s *Stack) warnOnce(f report.Finding) {
	if !slices.ContainsFunc(s.Findings, func(g report.Finding) bool { return g.Kind == f.Kind && g.Args["state"] == f.Args["state"] }) {
		s.Findings = append(s.Findings, f)
	}
}

// otherEnvironment names the environment that a state belongs to, unless that is this one.
func (s *Set) otherEnvironment(read Address, own map[Address][]string, foreign map[Address][]Owner) string {
	if !read.Visible() || own[read] != nil {
		return ""
	}
	if owners := foreign[read]; owners != nil {
		return owners[0].Environment
	}
	// An environment that is not listed, or has its own bucket, still shows in the key's first part.
	name, rest, _ := strings.Cut(read.Key, "/")
	if name != s.options.Environment && own[Address{Key: s.options.Environment + "/" + rest}] != nil {
		return name
	}
	return ""
}
