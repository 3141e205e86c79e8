package planner

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// upstream tells which outputs of another state are sensitive: from that state if it can be read, and
// else from the code of the stack that owns it.
func (p *Plan) upstream(ctx context.Context) change.Upstream {
	return func(kind string, config map[string]any, workspace string) (sensitive []string, places secret.Places, known bool) {
		remote := stack.RemoteState{Backend: kind, Config: config, Workspace: workspace}
		owner := p.Stack.OwnerOf(p.Stack.Locate(remote))
		p.readsUnforeseen = p.readsUnforeseen || !slices.Contains(p.Stack.Reads, p.Stack.Locate(remote))
		if owner != nil {
			sensitive, places = owner.SensitiveOutputs(), p.planner.placesOf(owner)
		}
		outputs, err := p.sensitiveOutputs(ctx, remote)
		if err != nil {
			return sensitive, places, owner != nil
		}
		return slices.Collect(maps.Keys(outputs)), places, true
	}
}

// learnUpstream is for a plan that failed, whose error may quote an output that is in no plan.
func (p *Plan) learnUpstream(ctx context.Context) {
	for _, remote := range p.Stack.RemoteStates() {
		outputs, _ := p.sensitiveOutputs(ctx, remote) // what cannot be read, the tool could most likely not read either
		p.secrets.AddInput("", outputs, true)
	}
}

func (p *Plan) sensitiveOutputs(ctx context.Context, remote stack.RemoteState) (map[string]any, error) {
	at := p.Stack.Locate(remote)
	var data []byte
	err := errors.ErrUnsupported
	if at.File != "" {
		data, err = os.ReadFile(at.File)
	} else if at.Visible() {
		settings := map[string]any{}
		maps.Copy(settings, p.Stack.ReadWith[at])
		maps.Copy(settings, remote.Config)
		data, err = p.readState(ctx, stack.BackendAt(at, settings))
	}
	if err != nil {
		return nil, err
	}
	return backend.SensitiveOutputs(data)
}

func (p *Plan) readState(ctx context.Context, b stack.Backend) ([]byte, error) {
	if p.planner.options.Backends == nil {
		return nil, errors.ErrUnsupported
	}
	state, err := p.planner.options.Backends.State(b)
	if err != nil {
		return nil, err
	}
	return state.Read(ctx)
}
