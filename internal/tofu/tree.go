package tofu

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// tree is the repository as the tool sees it: the checkout itself in CI, and a shadow of it elsewhere.
type tree struct {
	source, dir string
	root        *os.Root

	mu      sync.Mutex
	saved   []original
	mirrors []*tree
	// ours holds the paths that the bot wrote, which never go back to the working tree.
	ours map[string]bool
}

// original is a path as it was before the bot or the tool wrote it.
type original struct {
	name    string
	existed bool
	data    []byte
	mode    fs.FileMode
	// written is what was put there. Anything else is from a later checkout, and stays.
	written []byte
}

func openTree(source, dir string) (*tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &tree{source: source, dir: dir, root: root, ours: map[string]bool{}}, nil
}

func (t *tree) isShadow() bool { return t.dir != t.source }

// watch notes a file as it is. The function that it returns has close undo what changed since.
func (t *tree) watch(name string) (changed func()) {
	o := original{name: name}
	if info, err := t.root.Stat(name); err == nil {
		o.existed, o.mode = true, info.Mode().Perm()
		if o.data, err = t.root.ReadFile(name); err != nil {
			return func() {}
		}
	}
	return func() {
		var err error
		if o.written, err = t.root.ReadFile(name); err != nil {
			return
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.saved = append(t.saved, o)
	}
}

// replace gives a file other content until close.
func (t *tree) replace(name string, data []byte) error {
	if err := t.root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if t.isShadow() {
		// Writing through the link would reach the working tree.
		if err := t.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	t.mu.Lock()
	t.ours[filepath.Clean(name)] = true
	t.mu.Unlock()
	defer t.watch(name)()
	return t.write(name, data, 0o600)
}

func (t *tree) write(name string, data []byte, mode fs.FileMode) error {
	if err := t.root.WriteFile(name, nil, mode); err != nil {
		return err
	}
	if err := t.root.Chmod(name, mode); err != nil {
		return err
	}
	return t.root.WriteFile(name, data, mode)
}

// placeSecrets writes the files that CI variables hold, and returns their content. Where a variable
// is not set, a file that is already there will do: an operator's own clone has it.
func (t *tree) placeSecrets(files map[string]string) (secrets []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		data, failure := t.placeSecret(name, strings.TrimPrefix(files[name], "$"))
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("files: %s: %w", name, failure))
		}
		decoded, _ := text.Decode(data)
		secrets = append(secrets, string(data), string(decoded))
	}
	return secrets, err
}

func (t *tree) placeSecret(name, variable string) ([]byte, error) {
	if strings.HasPrefix(variable, config.Prefix) {
		return nil, fmt.Errorf("%s is one of the bot's own variables, which the tool never gets; use another", variable)
	}
	if !filepath.IsLocal(name) {
		return nil, errors.New("the path leaves the repository; give one from its root")
	}
	source := os.Getenv(variable)
	if source == "" {
		data, err := os.ReadFile(filepath.Join(t.source, name))
		if err != nil {
			return nil, fmt.Errorf("%s is not set; add it as a CI/CD variable of type File that this job gets", variable)
		}
		return data, nil
	}
	data, err := os.ReadFile(source)
	if err != nil {
		// The error would quote the variable's value, which is then the secret itself.
		return nil, fmt.Errorf("%s does not name a file that can be read; set the variable's type to File", variable)
	}
	return data, t.replace(name, data)
}

func (t *tree) close() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range slices.Backward(t.saved) {
		now, failure := t.root.ReadFile(o.name)
		switch {
		case failure != nil || !bytes.Equal(now, o.written):
		case o.existed:
			err = errors.Join(err, t.write(o.name, o.data, o.mode))
		default:
			err = errors.Join(err, t.root.Remove(o.name))
		}
	}
	for _, mirror := range t.mirrors {
		err = errors.Join(err, mirror.root.Close())
	}
	t.saved = nil
	return errors.Join(err, t.root.Close())
}
