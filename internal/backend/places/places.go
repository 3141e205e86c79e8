// Package places opens each state and each ledger where it is kept.
package places

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/backend/branch"
	"gitlab.com/tofubot/tofubot/internal/backend/managed"
	"gitlab.com/tofubot/tofubot/internal/backend/s3"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/setup"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Places is the backend.Backends of a real job. It needs its Close.
type Places struct {
	S3 s3.Stores

	env    config.Env
	client func() (*gitlab.Client, error)
	branch branch.Store
}

// New makes no request.
func New(env config.Env) *Places {
	token, variable := env.Token, "TOFUBOT_TOKEN"
	if token == "" {
		token, variable = env.PlanToken, "TOFUBOT_PLAN_TOKEN"
	}
	p := &Places{env: env, client: sync.OnceValues(func() (*gitlab.Client, error) {
		return gitlab.New(gitlab.Options{URL: env.GitLabURL(), Token: token, TokenName: variable, Project: env.Project(), CAFile: env.CAFile})
	})}
	// The branch is asked only where there is a client.
	p.branch.Remote = func(ctx context.Context) (git.Remote, error) {
		client, _ := p.client()
		project, err := client.Project(ctx)
		return git.Remote{URL: project.CloneURL, Token: token, CAFile: env.CAFile}, err
	}
	p.branch.Guarded = func(ctx context.Context) error {
		if env.Token == "" { // a plan job, which may not list the rules and applies nothing
			return nil
		}
		client, _ := p.client()
		rules, err := client.Admin.Protections(ctx)
		return cmp.Or(err, setup.GuardsLedger(rules))
	}
	return p
}

// Close removes what was fetched.
func (p *Places) Close() { p.branch.Close() }

// State reaches one in GitLab as the tool will.
func (p *Places) State(b stack.Backend) (backend.State, error) {
	if b.InGitLab.Key == "" {
		return p.S3.State(b)
	}
	username, _ := b.Settings["username"].(string)
	password, _ := b.Settings["password"].(string)
	if p.env.GitLabURL() == "" || p.env.Project() == "" || password == "" {
		return nil, errors.New("the state is in GitLab; outside CI, set CI_SERVER_URL and CI_PROJECT_PATH, and put an access token with the scope api in TF_HTTP_PASSWORD")
	}
	name := "the backend's password"
	if password == p.env.JobToken {
		name = "the job's token"
	}
	client, err := gitlab.New(gitlab.Options{
		URL: p.env.GitLabURL(), Username: cmp.Or(username, "tofubot"), Token: password, TokenName: name, Project: cmp.Or(b.InGitLab.Project, p.env.Project()), CAFile: p.env.CAFile,
	})
	if err != nil {
		return nil, err
	}
	return &managed.State{Client: client.States, Name: b.InGitLab.Key}, nil
}

// Former opens a state whose stack is gone.
func (p *Places) Former(ctx context.Context, environment string, place stack.LedgerPlace, at stack.Address) (backend.State, error) {
	if at.Backend != stack.GitLab {
		return p.S3.Former(ctx, environment, place, at)
	}
	login := map[string]any{"username": "gitlab-ci-token", "password": p.env.JobToken}
	if own := os.Getenv("TF_HTTP_PASSWORD"); p.env.JobToken == "" || at.Project != "" && own != "" {
		login = map[string]any{"username": os.Getenv("TF_HTTP_USERNAME"), "password": cmp.Or(own, p.env.Token)}
	}
	return p.State(stack.BackendAt(at, login))
}

// Store opens the bucket and the branch as one.
func (p *Places) Store(ctx context.Context, environment string, place stack.LedgerPlace) (backend.Store, error) {
	l := &ledgers{bucketName: place.Bucket, startsOnBranch: place.OnBranch}
	client, err := p.client()
	if err != nil && place.OnBranch {
		return nil, fmt.Errorf("%w: %w", backend.ErrNoPlace, err)
	}
	l.branch = sync.OnceValues(func() (backend.Store, error) {
		if client == nil {
			return nil, nil
		} else if place.OnBranch {
			return &p.branch, nil
		}
		// One call spares a project with a bucket the fetch.
		if _, err := client.Branch(ctx, config.LedgerBranch); errors.Is(err, gitlab.ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return &p.branch, nil
	})
	if place.Bucket == "" {
		return l, nil
	}
	// Finding the bucket may take a request too.
	go func() { _, _ = l.branch() }()
	l.bucket, err = p.S3.Store(ctx, environment, place)
	return l, err
}
