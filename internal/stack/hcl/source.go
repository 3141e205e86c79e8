package hcl

import (
	"cmp"
	"path"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

// source is one stack's code.
type source struct {
	env     *environment
	module  *module
	backend stack.Backend
	reads   []stack.RemoteState
}

func (r *repository) localState(dir, file, workspace string) stack.Address {
	if workspace != "" && workspace != "default" {
		file = path.Join("terraform.tfstate.d", workspace, "terraform.tfstate")
	}
	file, _ = r.locate(dir, cmp.Or(file, "terraform.tfstate"))
	return stack.Address{File: r.absolute(file)}
}

func (s *source) addresses() (all []stack.Address) {
	if address := s.backend.Address(); address != (stack.Address{}) {
		all = append(all, address)
	}
	if s.backend.Type == local || s.backend.Add {
		all = append(all, s.env.repo.localState(s.module.dir, stringAt(s.backend.Settings, "path"), s.env.workspace()))
	}
	return all
}

// remoteStates lists what the module's terraform_remote_state blocks read. Parts of a Config may be unknown.
func (s *scope) remoteStates() []stack.RemoteState {
	var all []stack.RemoteState
	for block := range s.module.each("data") {
		if block.Labels[0] != "terraform_remote_state" {
			continue
		}
		for _, bound := range s.iterations(forEach(block)) {
			var r stack.RemoteState
			count, _ := asString(s.argument(block.Body, "count", bound))
			selected := s.argument(block.Body, "workspace", bound)
			r.Backend, _ = asString(s.argument(block.Body, "backend", bound))
			r.Config, _ = plain(s.argument(block.Body, "config", bound)).(map[string]any)
			if r.Workspace, _ = asString(selected); count != "0" && selected.IsKnown() {
				all = append(all, r)
			}
		}
	}
	return all
}

func (s *source) RemoteStates() []stack.RemoteState { return s.reads }

func (s *source) Locate(r stack.RemoteState) (a stack.Address) {
	switch {
	case r.Backend == s3 && stringAt(r.Config, "key") != "":
		a = stack.Address{Bucket: stringAt(r.Config, "bucket"), Key: objectKey(r.Config, r.Workspace)}
	case r.Backend == http:
		a = s.env.stateInGitLab(stringAt(r.Config, "address"))
	case r.Backend == local && stringAt(r.Config, "path") != "":
		a = s.env.repo.localState(s.module.dir, stringAt(r.Config, "path"), r.Workspace)
	}
	return a
}

func (s *source) SensitiveOutputs() (names []string) {
	for output := range s.module.each("output") {
		if isTrue(output.Body, "sensitive") {
			names = append(names, output.Labels[0])
		}
	}
	return names
}

// foreignStates works out where the other environments keep their states. It takes their
// TOFUBOT_STATE_BUCKET to be this one's, and leaves out what depends on their other CI variables.
func (e *environment) foreignStates(modules map[string]string) map[stack.Address][]stack.Owner {
	owners := map[stack.Address][]stack.Owner{}
	if e.Config == nil {
		return owners
	}
	for _, name := range e.Config.Environments() {
		other := *e
		other.Environment, other.foreign = name, true
		other.Settings, _ = e.Config.For(name) // it is listed
		if name == e.Environment {
			continue
		}
		roots := other.roots(modules)
		backends := make([]stack.Backend, len(roots))
		inParallel(len(roots), func(i int) {
			if s := other.forStack(roots[i]); s.workspaceValue().IsKnown() && (s.unit == nil || !s.unit.Varies) {
				backends[i], _ = s.rootScope(e.repo.module(s.code)).backend()
			}
		})
		for i, b := range backends {
			if address := b.Address(); address != (stack.Address{}) {
				owners[address] = append(owners[address], stack.Owner{Environment: name, Stack: roots[i], SameStore: other.Settings.Store == e.Settings.Store})
			}
		}
	}
	return owners
}
