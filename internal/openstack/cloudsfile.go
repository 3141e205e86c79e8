package openstack

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// WriteCloudsFile writes a private clouds.yaml into dir where OS_CLOUD names a cloud that no file
// defines and OS_* describe one. The caller sets OS_CLIENT_CONFIG_FILE to the path, unless that is "".
func WriteCloudsFile(getenv func(string) string, dir string) (string, error) {
	name := getenv("OS_CLOUD")
	if name == "" || getenv("OS_AUTH_URL") == "" {
		return "", nil
	}
	// The new file hides the old, so it takes over the entries that aliases may name.
	existing, err := readClouds[yaml.Node](findFile(getenv, "", "clouds"))
	if _, defined := existing[name]; err != nil || defined {
		return "", err
	}
	entries := map[string]any{}
	for other, node := range existing {
		entries[other] = withoutAliases(&node)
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
	entries[name] = entry
	data, err := yaml.Marshal(map[string]any{"clouds": entries})
	if err != nil {
		return "", err
	}
	path, err := filepath.Abs(filepath.Join(dir, "clouds.yaml"))
	if err != nil {
		return "", err
	}
	return path, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path, data, 0o600))
}

// withoutAliases copies a node so that it can be written apart from the anchors it refers to.
func withoutAliases(node *yaml.Node) *yaml.Node {
	var walk func(node *yaml.Node, depth int) *yaml.Node
	walk = func(node *yaml.Node, depth int) *yaml.Node {
		if node.Alias != nil {
			node = node.Alias
		}
		plain := &yaml.Node{Kind: node.Kind, Style: node.Style, Value: node.Value}
		for _, child := range node.Content {
			if depth < 10 {
				plain.Content = append(plain.Content, walk(child, depth+1))
			}
		}
		return plain
	}
	return walk(node, 0)
}
