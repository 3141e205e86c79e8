package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/setup"
	"gitlab.com/tofubot/tofubot/render"
)

// Terminal is a person's run of a command.
type Terminal struct {
	Env     config.Env
	Disk    *checkout.Disk
	Secrets *secret.Set
	Stdout  io.Writer
	Byline  render.Job

	gitlab *gitlab.Client
}

func (t *Terminal) client(token, variable string) (*gitlab.Client, error) {
	return gitlab.New(gitlab.Options{URL: t.Env.GitLabURL(), Token: token, TokenName: variable, Project: t.Env.Project(), CAFile: t.Env.CAFile})
}

// locate settles the server and the project: from the flags, else the variables, else the remote.
func (t *Terminal) locate(ctx context.Context, server, project string) error {
	server, project = cmp.Or(server, t.Env.GitLabURL()), cmp.Or(project, t.Env.Project())
	if server == "" || project == "" {
		remote, err := t.Disk.Repo.RemoteURL(ctx)
		if err == nil {
			server, project, err = setup.Locate(server, project, remote)
		}
		if err != nil {
			return fmt.Errorf("%w; name the GitLab project with --server and --project", err)
		}
	}
	t.Env.APIURL, t.Env.ProjectID = server, project
	return nil
}

// settings reads the project's, and learns both of its names, by which a state's address may go.
func (t *Terminal) settings(ctx context.Context) (setup.Project, error) {
	project, err := t.gitlab.Admin.Settings(ctx)
	if err == nil {
		t.Env.ProjectID, t.Env.ProjectPath = fmt.Sprint(project.ID), project.Path
	}
	return project, err
}

func (t *Terminal) identify(ctx context.Context, variable, token string) (*gitlab.Client, setup.Identity, error) {
	client, err := t.client(token, variable)
	if err != nil {
		return nil, setup.Identity{}, err
	}
	identity, err := client.Admin.Identity(ctx)
	identity.Token = token
	return client, identity, err
}

func deployments(file *config.File, environments []string, p setup.Project) (deployments []setup.Environment) {
	for _, name := range environments {
		settings, _ := file.For(name) // it fails only for a name that is not listed
		deployments = append(deployments, setup.Environment{Name: name, Branch: cmp.Or(settings.Branch, p.DefaultBranch)})
	}
	return deployments
}
