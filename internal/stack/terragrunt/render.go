package terragrunt

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

// renderAll returns what it can, by folder. Only the place of a file says which unit it is of.
func (u *Units) renderAll() map[string][]byte {
	name := fmt.Sprintf(".tofubot-%d.json", os.Getpid())
	_, _ = u.ask(".", nil, "render", "--all", "--json", "--write", "--out", name, "--queue-ignore-errors", "--queue-ignore-dag-order", "--no-filters-file")
	rendered := map[string][]byte{}
	for dir := range u.configs {
		if data, err := os.ReadFile(filepath.Join(u.root, dir, name)); err == nil {
			rendered[dir] = data
		}
	}
	// It also takes the units that git ignores, and the files hold their inputs.
	_ = filepath.WalkDir(u.root, func(file string, entry os.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			_ = os.Remove(file)
		} else if err == nil && entry.IsDir() && (entry.Name() == ".git" || stack.IsScratch(entry.Name())) {
			return filepath.SkipDir
		}
		return nil
	})
	return rendered
}

// render is for a unit that has variables of its own, or that failed among the others and is to say why.
func (u *Units) render(dir string, environ []string, options ...string) ([]byte, error) {
	private, err := os.MkdirTemp("", "tofubot-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	file := filepath.Join(private, "unit.json")
	if _, err := u.ask(dir, environ, append([]string{"render", "--json", "--write", "--out", file}, options...)...); err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}

// renderWithoutOutputs renders copies of a unit's files that lack the parts which may need other units' outputs.
// Its source and its state must be known before those exist. Each copy lies beside its file, so that paths stay the same.
func (u *Units) renderWithoutOutputs(dir string, item listed, environ []string) ([]byte, error) {
	var copies []string
	defer func() {
		for _, file := range copies {
			_ = os.Remove(file)
		}
	}()
	write := func(name string, includes map[string]string) (string, error) {
		data, err := os.ReadFile(filepath.Join(u.root, name))
		file, diagnostics := hclwrite.ParseConfig(data, name, hcl.InitialPos)
		if err != nil || diagnostics.HasErrors() {
			return "", fmt.Errorf("%s cannot be read", name)
		}
		dropOutputs(file.Body(), includes)
		written, err := os.CreateTemp(filepath.Join(u.root, path.Dir(name)), ".tofubot-*.hcl")
		if err != nil {
			return "", err
		}
		defer written.Close()
		copies = append(copies, written.Name())
		_, err = file.WriteTo(written)
		return written.Name(), err
	}
	includes := map[string]string{}
	for label, file := range item.Include {
		var err error
		if includes[label], err = write(u.inRepository(".", file), nil); err != nil {
			return nil, err
		}
	}
	own, err := write(u.configs[dir], includes)
	if err != nil {
		return nil, err
	}
	return u.render(dir, environ, "--config", own)
}

func dropOutputs(body *hclwrite.Body, includes map[string]string) {
	body.RemoveAttribute("inputs")
	for _, block := range body.Blocks() {
		code := string(block.BuildTokens(nil).Bytes())
		switch usesOutputs := strings.Contains(code, "dependency") || strings.Contains(code, ".inputs"); {
		case block.Type() == "include":
			block.Body().SetAttributeValue("path", cty.StringVal(includes[strings.Join(block.Labels(), "")]))
		case block.Type() == "terraform":
			dropOutputs(block.Body(), nil)
		case block.Type() == "generate" && usesOutputs:
			block.Body().SetAttributeValue("contents", cty.StringVal(""))
		case strings.HasSuffix(block.Type(), "_hook"), block.Type() == "extra_arguments" && usesOutputs:
			body.RemoveBlock(block)
		}
	}
}
