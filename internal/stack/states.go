package stack

import (
	"cmp"
	"path"
	"path/filepath"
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

// RemoteState is the arguments of a terraform_remote_state.
type RemoteState struct {
	Backend, Workspace string
	Config             map[string]any
}

// remoteStates lists what the module's terraform_remote_state blocks read. Parts of a Config may be unknown.
func (s *scope) remoteStates() []RemoteState {
	var all []RemoteState
	for block := range s.module.each("data") {
		if block.Labels[0] != "terraform_remote_state" {
			continue
		}
		for _, bound := range s.iterations(forEach(block)) {
			var r RemoteState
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

// RemoteStates lists what the stack reads, as far as its code tells.
func (s *Stack) RemoteStates() []RemoteState { return s.reads }

// addressOf is zero for a state that is not in S3 or in a file.
func (s *Stack) addressOf(r RemoteState) (a stateAddress) {
	if r.Backend == s3 && stringAt(r.Config, "key") != "" {
		a = stateAddress{bucket: stringAt(r.Config, "bucket"), key: objectKey(r.Config, r.Workspace)}
	} else if r.Backend == local && stringAt(r.Config, "path") != "" {
		a = s.set.env.repo.localState(s.Path, stringAt(r.Config, "path"), r.Workspace)
	}
	return a
}

// Locate returns the bucket and the key of a state that the stack reads, or its file's absolute path.
func (s *Stack) Locate(r RemoteState) (bucket, key, file string) {
	a := s.addressOf(r)
	if a.file != "" && !filepath.IsAbs(a.file) {
		a.file = s.set.env.repo.abs(a.file)
	}
	return a.bucket, a.key, a.file
}

// OwnerOf returns the stack of this environment whose state that is, or nil.
func (s *Stack) OwnerOf(r RemoteState) *Stack {
	for _, other := range s.set.Stacks {
		if slices.Contains(other.addresses(), s.addressOf(r)) {
			return other
		}
	}
	return nil
}

// SensitiveOutputs names the outputs that the stack's code marks.
func (s *Stack) SensitiveOutputs() (names []string) {
	for output := range s.module.each("output") {
		if isTrue(output.Body, "sensitive") {
			names = append(names, output.Labels[0])
		}
	}
	return names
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
		for _, remote := range stack.reads {
			read := stack.addressOf(remote)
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
