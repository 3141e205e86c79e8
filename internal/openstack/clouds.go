package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/text"
)

const maxFileSize = 4 << 20

// cloud is an entry of clouds.yaml. Values are kept as text, since an id may look like a number.
type cloud struct {
	Settings map[string]string
	Auth     map[string]string
	Regions  map[string]cloud
}

// UnmarshalYAML keeps the plain values and passes over the nested ones that other clients use.
func (c *cloud) UnmarshalYAML(node *yaml.Node) error {
	var entry struct {
		Auth    map[string]yaml.Node
		Regions []yaml.Node
		Rest    map[string]yaml.Node `yaml:",inline"`
	}
	if err := node.Decode(&entry); err != nil {
		return err
	}
	*c = cloud{Settings: scalars(entry.Rest), Auth: scalars(entry.Auth), Regions: map[string]cloud{}}
	for _, item := range entry.Regions {
		var region struct {
			Name   string
			Values cloud
		}
		if item.Kind == yaml.ScalarNode {
			continue
		}
		if err := item.Decode(&region); err != nil {
			return err
		}
		c.Regions[region.Name] = region.Values
	}
	return nil
}

func scalars(nodes map[string]yaml.Node) map[string]string {
	plain := map[string]string{}
	for name, node := range nodes {
		var value string
		if node.Decode(&value) == nil && value != "" {
			plain[name] = value
		}
	}
	return plain
}

// over returns the entry with what it lacks taken from base.
func (c cloud) over(base cloud) cloud {
	return cloud{overlay(c.Settings, base.Settings), overlay(c.Auth, base.Auth), overlay(c.Regions, base.Regions)}
}

func overlay[V any](top, bottom map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, bottom)
	maps.Copy(both, top)
	return both
}

// sharedFolders are where the provider looks after its working directory. It asks the system for the
// home directory, and does not read HOME or XDG_CONFIG_HOME.
var sharedFolders = func() []string {
	if account, err := user.Current(); err == nil && account.HomeDir != "" {
		return []string{filepath.Join(account.HomeDir, ".config", "openstack"), "/etc/openstack"}
	}
	return []string{"/etc/openstack"}
}

// findFile returns the file of this base name that a provider running in dir would read, or "".
// gophercloud's own search would start in our working directory, which is not the provider's.
func findFile(getenv func(string) string, dir, base string) string {
	var candidates []string
	if path := getenv("OS_CLIENT_CONFIG_FILE"); path != "" && base == "clouds" {
		candidates = append(candidates, inFolder(dir, path))
	}
	folders := sharedFolders()
	if dir != "" {
		folders = append([]string{dir}, folders...)
	}
	for _, extension := range []string{".yaml", ".yml"} {
		for _, folder := range folders {
			candidates = append(candidates, filepath.Join(folder, base+extension))
		}
	}
	for _, path := range candidates {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

func inFolder(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

var yamlLine = regexp.MustCompile(`line \d+`)

// readClouds returns a file's top node and its entries. Where path is "" both are empty.
func readClouds(path string) (*yaml.Node, map[string]cloud, error) {
	if path == "" {
		return &yaml.Node{}, nil, nil
	}
	data, err := text.ReadFile(path, maxFileSize)
	if err != nil {
		return nil, nil, err
	}
	var document yaml.Node
	var file struct {
		Clouds map[string]cloud
		Public map[string]cloud `yaml:"public-clouds"`
	}
	if err := cmp.Or(yaml.Unmarshal(data, &document), document.Decode(&file)); err != nil {
		// The parser's own message may quote a password.
		return nil, nil, fmt.Errorf("%s is not a valid list of clouds; correct %s", path, cmp.Or(yamlLine.FindString(err.Error()), "its YAML"))
	}
	return cmp.Or(append(document.Content, &yaml.Node{})...), overlay(file.Clouds, file.Public), nil
}

// loadCloud merges an entry as the provider does: the region's values, secure.yaml, clouds.yaml, the profile.
func loadCloud(getenv func(string) string, dir, name, region string) (cloud, error) {
	lookUp := func(base, name string) (cloud, error) {
		path := findFile(getenv, dir, base)
		_, entries, err := readClouds(path)
		entry, defined := entries[name]
		switch {
		case err != nil || defined || base == "secure":
			return entry, err
		case path == "":
			return entry, fmt.Errorf("no %s.yaml defines the cloud %q; add the file, or correct the name", base, name)
		}
		return entry, fmt.Errorf("%s has no cloud %q; it has: %s", path, name, strings.Join(slices.Sorted(maps.Keys(entries)), ", "))
	}
	entry, err := lookUp("clouds", name)
	secure, secureErr := lookUp("secure", name)
	if err := errors.Join(err, secureErr); err != nil {
		return cloud{}, err
	}
	if profile := cmp.Or(entry.Settings["profile"], entry.Settings["cloud"]); profile != "" {
		public, err := lookUp("clouds-public", profile)
		if err != nil {
			return cloud{}, fmt.Errorf("clouds.%s.profile: %w", name, err)
		}
		entry = entry.over(public)
	}
	entry = secure.over(entry)
	return entry.Regions[region].over(entry), nil
}

// Secrets returns the passwords, tokens and credential secrets in OS_* and in the job's cloud files.
func Secrets(getenv func(string) string) []string { return SecretsIn(getenv, "") }

// SecretsIn is Secrets for a provider that runs in dir, which may hold cloud files of its own.
func SecretsIn(getenv func(string) string, dir string) []string {
	found := []string{getenv("OS_PASSWORD"), getenv("OS_TOKEN"), getenv("OS_AUTH_TOKEN"), getenv("OS_APPLICATION_CREDENTIAL_SECRET")}
	var collect func(entries map[string]cloud)
	collect = func(entries map[string]cloud) {
		for _, entry := range entries {
			found = append(found, entry.Auth["password"], entry.Auth["token"], entry.Auth["application_credential_secret"])
			collect(entry.Regions)
		}
	}
	for _, base := range []string{"clouds", "secure"} {
		// A file that does not parse gives the provider no secret either, and the checks report it.
		_, entries, _ := readClouds(findFile(getenv, dir, base))
		collect(entries)
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(s string) bool { return s == "" })
}
