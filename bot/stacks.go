package bot

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/render"
)

// StacksOptions are the options of Stacks.
type StacksOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
	// Base is the revision to compare the working tree with. Default: origin's default branch.
	Base string
	JSON bool
}

// listedStack is one item of `tofubot stacks --json`.
type listedStack struct {
	Name      string   `json:"name"`
	Path      string   `json:"path"`
	State     string   `json:"state"`
	DependsOn []string `json:"depends_on"`
	Affected  bool     `json:"affected"`
	Reasons   []string `json:"reasons"`
	Problems  []string `json:"problems"`
}

// Stacks lists the stacks in the order they are applied in, and says why each is affected. It runs no plan.
func Stacks(ctx context.Context, o StacksOptions) error {
	return run(ctx, o.Dir, o.Stdout, o.Stderr, noToken, func(ctx context.Context, b *bot) error {
		tree, err := b.trees.WorkingTree(ctx, o.Base)
		if err != nil {
			return err
		}
		change, err := b.history.Change(ctx, tree, 0)
		if err != nil {
			return err
		}
		listed, others := listStacks(b, tree, change), map[string]string{}
		maps.Copy(others, tree.Stacks.Others)
		if o.JSON {
			out := json.NewEncoder(b.Stdout)
			out.SetIndent("", "  ")
			return out.Encode(map[string]any{"environment": b.Env.Environment, "stacks": listed, "not_stacks": others})
		}
		if len(listed) == 0 {
			b.Logf("No folder holds a root module.")
		}
		for _, s := range listed {
			s.print(b.Stdout)
		}
		if len(others) > 0 {
			fmt.Fprintln(b.Stdout, "\nNot stacks:")
		}
		for _, dir := range slices.Sorted(maps.Keys(others)) {
			fmt.Fprintf(b.Stdout, "  %s: %s\n", dir, others[dir])
		}
		return nil
	})
}

func listStacks(b *bot, tree *checkout.Tree, change history.Change) []listedStack {
	listed := []listedStack{}
	for _, s := range tree.Stacks.Stacks {
		item := listedStack{
			Name: s.Name, Path: s.Dir, State: s.Backend.String(), DependsOn: append([]string{}, s.DependsOn...),
			Affected: slices.Contains(change.Stacks, s.Name), Reasons: append([]string{}, change.Reasons[s.Name]...), Problems: []string{},
		}
		for _, d := range s.Broken {
			place := ""
			if d.File != "" {
				place = fmt.Sprintf("%s:%d: ", d.File, d.Line)
			}
			item.Problems = append(item.Problems, b.Secrets.Hide(strings.TrimSuffix(place+d.Summary+": "+d.Detail, ": ")))
		}
		for _, f := range s.Findings {
			item.Problems = append(item.Problems, b.Secrets.Hide(render.Sentence(b.publish.Byline(""), f)))
		}
		listed = append(listed, item)
	}
	return listed
}

func (s listedStack) print(w io.Writer) {
	if fmt.Fprintln(w, s.Name); s.Path != s.Name {
		fmt.Fprintf(w, "  folder:   %s\n", s.Path)
	}
	fmt.Fprintf(w, "  state:    %s\n", s.State)
	if len(s.DependsOn) > 0 {
		fmt.Fprintf(w, "  after:    %s\n", strings.Join(s.DependsOn, ", "))
	}
	for _, reason := range s.Reasons {
		fmt.Fprintf(w, "  affected: %s\n", reason)
	}
	if !s.Affected {
		fmt.Fprintln(w, "  not affected")
	}
	for _, problem := range s.Problems {
		fmt.Fprintf(w, "  problem:  %s\n", problem)
	}
}
