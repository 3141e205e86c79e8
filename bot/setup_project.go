package bot

import (
	"cmp"
	"context"
	"fmt"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/setup"
	"gitlab.com/tofubot/tofubot/templates"
)

// setupLocate settles the server and the project: from the flags, else the variables, else the remote.
func (j *job) setupLocate(ctx context.Context, server, project string) error {
	server, project = cmp.Or(server, j.env.GitLabURL()), cmp.Or(project, j.env.Project())
	if server == "" || project == "" {
		remote, err := j.repo.RemoteURL(ctx)
		if err == nil {
			server, project, err = setup.Locate(server, project, remote)
		}
		if err != nil {
			return fmt.Errorf("%w; name the GitLab project with --server and --project", err)
		}
	}
	j.env.APIURL, j.env.ProjectID = server, project
	return nil
}

func (j *job) setupIdentify(ctx context.Context, variable, token string) (*gitlab.Client, setup.Identity, error) {
	client, err := j.client(token, variable)
	if err != nil {
		return nil, setup.Identity{}, err
	}
	identity, err := client.Identity(ctx)
	identity.Token = token
	return client, identity, err
}

func (j *job) setupEnvironments(file *config.File) (environments []templates.Environment) {
	for _, name := range j.environments(file) {
		settings, _ := file.For(name) // it fails only for a name that is not listed
		environments = append(environments, templates.Environment{Name: name, Branch: settings.Branch, After: settings.After})
	}
	return environments
}

func setupDeployments(environments []templates.Environment, p setup.Project) (deployments []setup.Environment) {
	for _, e := range environments {
		deployments = append(deployments, setup.Environment{Name: e.Name, Branch: cmp.Or(e.Branch, p.DefaultBranch)})
	}
	return deployments
}
