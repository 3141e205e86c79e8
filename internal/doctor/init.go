package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/install"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/setup"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/text"
	"gitlab.com/tofubot/tofubot/render"
)

// InitOptions are those of bot.Init.
type InitOptions struct{ CIFile, Component string }

// Init writes a repository's settings and CI files. It reaches no server.
func Init(ctx context.Context, t *Terminal, o InitOptions) error {
	request := install.Request{CIFile: path.Clean(cmp.Or(o.CIFile, install.RootFile)), Component: o.Component, Environment: t.Env.Environment}
	var proposed []install.File
	var notes []string
	result, err := t.planFiles(ctx, request, func(r install.Request) (string, error) {
		if _, err := os.Lstat(path.Join(t.Disk.Repo.Root, config.FileName)); err == nil {
			return r.Read(config.FileName), nil
		}
		content, decided, err := t.proposeSettings(ctx, r)
		proposed, notes = []install.File{{Path: config.FileName, Content: content}}, decided
		return content, err
	})
	if err != nil {
		return err
	}
	files := slices.Concat(proposed, result.Files)
	for _, file := range files {
		if err := t.writeFile(file); err != nil {
			return err
		}
		t.say("Wrote %s", file.Path)
	}
	listing, err := t.Disk.Repo.List(ctx)
	if err != nil {
		return err
	}
	for _, file := range files {
		if !slices.Contains(listing.Files, file.Path) {
			notes = append(notes, "git ignores "+file.Path+". Add it with git add --force.")
		}
	}
	if len(files) == 0 {
		t.say("Nothing to change.")
	}
	stacks, unread := t.stacksOf(ctx, result.Environments)
	notes = append(notes, result.Notes...)
	for i, own := range stacks {
		notes = append(notes, t.obstacles(result.Environments[i], own)...)
	}
	if unread != nil {
		notes = append(notes, "The stacks cannot be read: "+unread.Error())
	}
	t.sayNotes(notes)
	if err := setup.WriteVariables(t.Stdout, result.Environments, needsBucket(slices.Concat(stacks...))); err != nil {
		return err
	}
	t.say("\nNext, create two access tokens with the scope api: %s for a Maintainer, and %s for a Reporter.\nExport them, and run tofubot setup.",
		setup.TokenVariable, setup.PlanTokenVariable)
	if result.ByHand != "" {
		t.say("\n%s\n", result.ByHand)
		return fmt.Errorf("%s needs the lines above", request.CIFile)
	}
	return nil
}

func (t *Terminal) sayNotes(notes []string) {
	if len(notes) > 0 {
		t.say("")
	}
	for _, note := range notes {
		t.say("- %s", note)
	}
}

// planFiles works out the CI files, for the settings that a function gives.
func (t *Terminal) planFiles(ctx context.Context, r install.Request, settings func(install.Request) (string, error)) (install.Result, error) {
	var unread error
	r.Read = func(name string) string {
		data, err := fs.ReadFile(os.DirFS(t.Disk.Repo.Root), name)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrInvalid) { // an include may name a URL, or no path
			unread = cmp.Or(unread, err)
		}
		return string(data)
	}
	listing, err := t.Disk.Repo.List(ctx)
	var content string
	if r.Paths = listing.Files; err == nil {
		content, err = settings(r)
	}
	if err != nil {
		return install.Result{}, err
	}
	clean, err := text.Decode([]byte(content))
	if err == nil {
		r.Settings, err = config.Parse(clean)
	}
	if err != nil {
		return install.Result{}, err
	}
	result, err := install.Plan(r)
	return result, cmp.Or(unread, err)
}

func (t *Terminal) writeFile(file install.File) error {
	root, err := os.OpenRoot(t.Disk.Repo.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(file.Path), 0o755); err != nil {
		return err
	}
	return root.WriteFile(file.Path, []byte(file.Content), 0o644)
}

// stacks are those of the working tree, with a stand-in for a bucket that only the jobs know.
func (t *Terminal) stacks(ctx context.Context, file *config.File, environment string) (*stack.Set, error) {
	settings, err := file.For(environment)
	if err != nil {
		return nil, err
	}
	return t.Disk.Discover(ctx, "", stack.Options{
		Environment: environment, Config: file, Settings: settings, Bucket: cmp.Or(t.Env.StateBucket, "TOFUBOT_STATE_BUCKET"), Project: t.Env.OwnProject(),
	})
}

func (t *Terminal) proposeSettings(ctx context.Context, r install.Request) (content string, notes []string, err error) {
	defaults, _ := config.Parse(nil)
	included := r.Included()
	found, err := t.stacks(ctx, defaults, append(included, t.Env.Environment)[0])
	if err != nil {
		return "", nil, err
	}
	repository := install.Repository{Stacks: found.Stacks, Paths: r.Paths, Read: r.Read, Included: included, CIFile: r.CIFile}
	content, notes = install.Settings(repository)
	atlantis, err := text.Decode([]byte(r.Read(install.AtlantisFile)))
	switch {
	case err != nil:
		return "", nil, fmt.Errorf("%s: %w", install.AtlantisFile, err)
	case len(atlantis) > 0 && len(included) > 0:
		notes = append(notes, install.AtlantisFile+" is not converted, since tofubot has applied these folders already.")
	case len(atlantis) > 0:
		if content, notes, err = install.FromAtlantis(string(atlantis), repository); err != nil {
			return "", nil, err
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(found.Others)) {
		notes = append(notes, fmt.Sprintf("%s is no stack: %s.", dir, found.Others[dir]))
	}
	return content, notes, nil
}

// obstacles are what would refuse the first plan, as far as the files show.
func (t *Terminal) obstacles(environment string, stacks []*stack.Stack) (notes []string) {
	byline := t.Byline
	byline.Environment = environment
	for _, s := range stacks {
		for _, d := range s.Broken {
			notes = append(notes, s.Name+" cannot be planned from here: "+d.Summary+". tofubot stacks says more.")
		}
		for _, f := range s.Findings {
			if f.Level == report.Blocking {
				notes = append(notes, s.Name+" would be refused: "+render.Sentence(byline, f))
			}
		}
		if s.Backend.Type == "local" && len(s.Broken) == 0 {
			notes = append(notes, s.Name+" keeps its state in a local file, so it is never applied in CI. "+
				map[bool]string{true: "Remove its backend block", false: "Give it a remote_state"}[s.Unit == nil]+", and move the state.")
		}
	}
	return notes
}
