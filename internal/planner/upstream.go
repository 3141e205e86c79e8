package planner

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/backend/s3"
	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// upstream tells which outputs of another state are sensitive: from that state if it can be read, and
// else from the code of the stack that owns it.
func (p *Plan) upstream(ctx context.Context) change.Upstream {
	return func(backend string, config map[string]any, workspace string) (sensitive []string, places secret.Places, known bool) {
		remote := stack.RemoteState{Backend: backend, Config: config, Workspace: workspace}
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
	switch {
	case at.File != "":
		data, err := os.ReadFile(at.File)
		if err != nil {
			return nil, err
		}
		return s3.SensitiveOutputs(data)
	case at.Bucket == "" || p.planner.options.Stores == nil:
		return nil, errors.ErrUnsupported
	}
	store, err := p.planner.options.Stores.For(at.Bucket, remote.Config)
	if err != nil {
		return nil, err
	}
	object, err := store.Read(ctx, at.Key)
	if err != nil {
		return nil, err
	}
	return s3.SensitiveOutputs(object.Data)
}
