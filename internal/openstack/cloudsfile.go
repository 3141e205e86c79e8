package openstack

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
)

// WriteCloudsFile writes a private clouds.yaml into dir where OS_CLOUD names a cloud that no file
// defines and OS_* describe one. The caller sets OS_CLIENT_CONFIG_FILE to the path, unless that is "".
func WriteCloudsFile(getenv func(string) string, dir string) (string, error) {
	name := getenv("OS_CLOUD")
	if name == "" || getenv("OS_AUTH_URL") == "" {
		return "", nil
	}
	// The new file hides the old, so it is the old with one entry more.
	file, existing, err := readClouds(findFile(getenv, "", "clouds"))
	if _, defined := existing[name]; err != nil || defined {
		return "", err
	}
	auth := map[string]string{}
	fillFromEnvironment(auth, getenv)
	auth["default_domain"] = cmp.Or(getenv("OS_DEFAULT_DOMAIN"), "default")
	entry := map[string]any{"auth": auth}
	for key, value := range map[string]string{
		"auth_type":   getenv("OS_AUTH_TYPE"),
		"region_name": getenv("OS_REGION_NAME"),
		"interface":   cmp.Or(getenv("OS_ENDPOINT_TYPE"), getenv("OS_INTERFACE")),
		"cacert":      getenv("OS_CACERT"),
	} {
		if value != "" {
			entry[key] = value
		}
	}
	if err := child(child(file, "clouds"), name).Encode(entry); err != nil {
		return "", err
	}
	data, err := yaml.Marshal(file)
	if err != nil {
		return "", err
	}
	path, err := filepath.Abs(filepath.Join(dir, "clouds.yaml"))
	if err != nil {
		return "", err
	}
	return path, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path, data, 0o600))
}

// child returns a mapping's value for a key, which it adds if need be. An empty node becomes a mapping.
func child(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return cmp.Or(pair[1].Alias, pair[1])
		}
	}
	name, value := &yaml.Node{}, &yaml.Node{}
	name.SetString(key)
	mapping.Kind, mapping.Tag, mapping.Content = yaml.MappingNode, "", append(mapping.Content, name, value)
	return value
}
