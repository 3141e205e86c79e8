package stack

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// stateAddress names a state: an object in a bucket, or a file of the repository.
type stateAddress struct{ bucket, key, file string }

func (a stateAddress) String() string { return "s3://" + a.bucket + "/" + a.key }

func (b Backend) address() stateAddress { return stateAddress{bucket: b.Bucket, key: b.Key} }

// addresses are those under which other stacks may read this one's state.
func (s *Stack) addresses() []stateAddress {
	var all []stateAddress
	if s.Backend.Key != "" {
		all = append(all, s.Backend.address())
	}
	if s.Backend.Type == local || s.Backend.Add {
		all = append(all, s.set.env.repo.localState(s.Path, stringAt(s.Backend.Settings, "path"), s.Workspace))
	}
	return all
}

func (r *repository) localState(stack, file, workspace string) stateAddress {
	if workspace != "" && workspace != "default" {
		file = path.Join("terraform.tfstate.d", workspace, "terraform.tfstate")
	}
	file, _ = r.locate(stack, cmp.Or(file, "terraform.tfstate"))
	return stateAddress{file: file}
}

// remoteStates lists what the module's terraform_remote_state blocks read. A bucket may be unknown.
func (s *scope) remoteStates() []stateAddress {
	var all []stateAddress
	for block := range s.module.each("data") {
		if block.Labels[0] != "terraform_remote_state" {
			continue
		}
		for _, bound := range s.iterations(forEach(block)) {
			count, _ := asString(s.argument(block.Body, "count", bound))
			backend, _ := asString(s.argument(block.Body, "backend", bound))
			settings, _ := plain(s.argument(block.Body, "config", bound)).(map[string]any)
			selected := s.argument(block.Body, "workspace", bound)
			switch workspace, _ := asString(selected); {
			case count == "0" || !selected.IsKnown():
			case backend == s3 && stringAt(settings, "key") != "":
				all = append(all, stateAddress{bucket: stringAt(settings, "bucket"), key: objectKey(settings, workspace)})
			case backend == local && stringAt(settings, "path") != "":
				all = append(all, s.env.repo.localState(s.stack, stringAt(settings, "path"), workspace))
			}
		}
	}
	return all
}

// owner is a stack of another environment.
type owner struct {
	environment, stack string
	sameStore          bool
}

// foreignStates works out where the other environments keep their states. It takes their
// TOFUBOT_STATE_BUCKET to be this one's, and leaves out what depends on their other CI variables.
func (e *environment) foreignStates(modules map[string]string) map[stateAddress][]owner {
	owners := map[stateAddress][]owner{}
	if e.Config == nil {
		return owners
	}
	for _, name := range e.Config.Environments() {
		other := *e
		other.Environment, other.foreign = name, true
		other.Settings, _ = e.Config.For(name) // it is listed
		if name == e.Environment || !other.workspaceValue().IsKnown() {
			continue
		}
		roots := other.roots(modules)
		backends := make([]Backend, len(roots))
		inParallel(len(roots), func(i int) { backends[i], _ = other.rootScope(e.repo.module(roots[i])).backend() })
		for i, b := range backends {
			if b.Key != "" {
				owners[b.address()] = append(owners[b.address()], owner{name, roots[i], other.Settings.Store == e.Settings.Store})
			}
		}
	}
	return owners
}

// compareStates finds who shares a state, and who reads whose.
func (s *Set) compareStates(modules map[string]string) {
	own := map[stateAddress][]string{}
	for _, stack := range s.Stacks {
		for _, address := range stack.addresses() {
			own[address] = append(own[address], stack.Path)
			if address.bucket != "" {
				anyBucket := stateAddress{key: address.key}
				own[anyBucket] = append(own[anyBucket], stack.Path)
			}
		}
	}
	foreign := s.env.foreignStates(modules)
	for _, stack := range s.Stacks {
		if address := stack.Backend.address(); address.key != "" {
			stack.refuseSharing(own[address], foreign[address])
		}
		for _, read := range stack.reads {
			stack.DependsOn = append(stack.DependsOn, own[read]...)
			if environment := s.otherEnvironment(read, own, foreign); environment != "" {
				stack.warnOnce(report.Find(report.Warning, report.ReadsOtherState, "environment", environment, "state", read))
			}
		}
		stack.DependsOn = slices.DeleteFunc(stack.DependsOn, func(p string) bool { return p == stack.Path })
	}
}

func (s *Stack) refuseSharing(users []string, foreign []owner) {
	address := s.Backend.address()
	if len(users) > 1 {
		others := slices.DeleteFunc(slices.Clone(users), func(p string) bool { return p == s.Path })
		s.Findings = append(s.Findings, report.Refuse(report.SharedState, "state", address).Listing(others))
	}
	if i := slices.IndexFunc(foreign, func(o owner) bool { return o.sameStore }); i >= 0 {
		s.Findings = append(s.Findings, report.Refuse(report.SharedAcross,
			"state", address, "environment", foreign[i].environment, "stack", foreign[i].stack))
	}
}

func (s *Stack) warnOnce(f report.Finding) {
	if !slices.ContainsFunc(s.Findings, func(g report.Finding) bool { return g.Kind == f.Kind && g.Args["state"] == f.Args["state"] }) {
		s.Findings = append(s.Findings, f)
	}
}

// otherEnvironment names the environment that a state belongs to, unless that is this one.
func (s *Set) otherEnvironment(read stateAddress, own map[stateAddress][]string, foreign map[stateAddress][]owner) string {
	if read.bucket == "" || own[read] != nil {
		return ""
	}
	if owners := foreign[read]; owners != nil {
		return owners[0].environment
	}
	// An environment that is not listed, or has its own bucket, still shows in the key's first part.
	name, rest, _ := strings.Cut(read.key, "/")
	if name != s.env.Environment && own[stateAddress{key: s.env.Environment + "/" + rest}] != nil {
		return name
	}
	return ""
}
