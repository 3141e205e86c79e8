// Package seam lists all that the bot's flows know of the world outside. The real one is put together in
// bot/wire.go, and the simulation has another.
package seam

import (
	"context"
	"io"
	"net/http"

	"gitlab.com/tofubot/tofubot/internal/apply"
	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/keep"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/publish"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// World is what one job runs in.
type World struct {
	Env config.Env
	// Root is the working tree's folder, for the commands of a terminal.
	Root     string
	Repo     checkout.Repo
	Files    checkout.Files
	Backends backend.Backends
	// Transport leads to GitLab. Default: the network.
	Transport http.RoundTripper
	// NewPlanner readies the tool for the working tree.
	NewPlanner func(ctx context.Context, t *checkout.Tree, o planner.Options) (apply.Planner, error)
	// Keep edits a stack of the working tree to match the cloud.
	Keep      func(ctx context.Context, s *stack.Stack, all *stack.Set, o planner.Options, r keep.Request) (keep.Result, error)
	Artifacts publish.Artifacts
	Vault     apply.Vault
	// Payload reads the webhook's body.
	Payload func() ([]byte, error)
	// Credentials returns the job's own.
	Credentials func(secret.Rules) []string
	// Committed warns of states and secrets among some files of the working tree.
	Committed func(files []string, secrets *secret.Set) []report.Finding

	// Together does some things at once, and returns the first of their errors. The simulation does them in turn.
	Together func(...func() error) error

	Stdout, Stderr io.Writer
}
