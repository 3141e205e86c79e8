package checkout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Past these, hashing a stack's surroundings could cost more than its plan.
const (
	mostFiles   = 5000
	largestFile = 64 << 20
)

// perJob matches the variables that differ between two runs and decide no plan. Any other that differs only costs a plan.
var perJob = regexp.MustCompile(`^(CI|GITLAB_(CI|ENV|USER)|RUNNER|FF|KUBERNETES_(PORT|SERVICE)|XDG|SSH|TOFUBOT|TF_TOKEN|TF_LOG)(_|$)|` +
	`^(_|HOME|HOSTNAME|INVOCATION_ID|JOURNAL_STREAM|OLDPWD|PATH|PWD|SHLVL|TMPDIR|AWS_ACCESS_KEY_ID|AWS_ROLE_SESSION_NAME|AWS_WEB_IDENTITY_TOKEN_FILE)$`)

var fileOption = regexp.MustCompile(`-(?:var-file|backend-config)[= ]["']?(/[^\s"']+)`)

// Surroundings returns, by stack, a hash of what its plan may read that no commit holds.
func (d *Disk) Surroundings(ctx context.Context, t *Tree, names []string) (map[string]string, error) {
	uncommitted, err := d.Repo.Uncommitted(ctx)
	if err != nil {
		return nil, err
	}
	own := map[string][]string{}
	for _, file := range uncommitted {
		readers := t.Stacks.Affected([]string{file})
		for _, name := range names {
			if readers[name] != nil || len(t.Settings.Checks) > 0 && !t.Stacks.Claimed(file) {
				own[name] = append(own[name], file)
			}
		}
	}
	clones := slices.DeleteFunc(slices.Clone(uncommitted), func(file string) bool { return !strings.HasSuffix(file, "/") })
	build, _ := debug.ReadBuildInfo()
	job := report.ID(append(d.variables(config.Variables(os.Environ()), t.Settings), fmt.Sprint(build))...)
	hashes := map[string]string{}
	for _, s := range t.Stacks.Named(names) {
		parts, files := append(d.variables(s.Env, t.Settings), job), slices.Clone(s.VarFiles)
		for _, file := range own[s.Name] {
			parts, files = append(parts, file), append(files, filepath.Join(d.Repo.Root, file))
		}
		nested := false
		for _, in := range s.Inputs {
			if in.Kind == stack.Outside && in.Path != "" {
				files = append(files, in.Path)
			}
			// git lists a clone within the clone as one entry, and none of its files.
			nested = nested || slices.ContainsFunc(clones, func(dir string) bool { return strings.HasPrefix(in.Path+"/", dir) })
		}
		known := len(files) <= mostFiles && !nested
		for i := 0; i < len(files) && known; i++ {
			var hash string
			hash, known = hashOf(files[i])
			parts = append(parts, hash)
		}
		if known {
			hashes[s.Name] = report.ID(parts...)
		}
	}
	return hashes, nil
}

// variables writes down those that may decide a plan. A login does not, and is often new in each job. For a path, the file counts.
func (d *Disk) variables(all map[string]string, settings config.Settings) (parts []string) {
	placed := map[string]bool{}
	for _, variable := range settings.Files {
		placed[variable] = true
	}
	logins := secret.Credentials(config.Environ(all), secret.Rules{})
	for _, variable := range config.Environ(all) {
		name, value, _ := strings.Cut(variable, "=")
		decides := strings.HasPrefix(name, "TF_VAR_") || strings.HasPrefix(name, "TF_CLI_ARGS") || placed[name] ||
			slices.ContainsFunc(settings.Checks, func(c config.Check) bool {
				return strings.Contains(c.Run, "$"+name) || strings.Contains(c.Run, "${"+name)
			})
		if !decides && (perJob.MatchString(name) || slices.Contains(logins, value)) {
			continue
		}
		if filepath.IsAbs(value) {
			hash, _ := hashOf(value)
			value = cmp.Or(hash, value)
		}
		for _, option := range fileOption.FindAllStringSubmatch(value, -1) {
			hash, _ := hashOf(option[1])
			parts = append(parts, hash)
		}
		parts = append(parts, name, strings.ReplaceAll(value, d.Repo.Root, ""))
	}
	return parts
}

// hashOf is empty for a file that is not there. What is no plain file of a modest size is not known.
func hashOf(file string) (hash string, known bool) {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() > largestFile {
		return "", err != nil
	}
	f, err := os.Open(file)
	if err != nil {
		return "", false
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%x", sum.Sum(nil)), err == nil
}
