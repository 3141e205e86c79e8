package hcl

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// stateSettings say, by backend, which state is meant. After an equals sign stands the variable that
// the tool takes where the setting is left out.
var stateSettings = map[string]string{
	"azurerm":    "storage_account_name container_name key",
	"cloud":      "hostname=TF_CLOUD_HOSTNAME organization=TF_CLOUD_ORGANIZATION workspaces",
	"consul":     "address=CONSUL_HTTP_ADDR datacenter path",
	"cos":        "region bucket prefix key",
	"gcs":        "bucket prefix",
	"http":       "address=TF_HTTP_ADDRESS",
	"kubernetes": "host=KUBE_HOST config_path=KUBE_CONFIG_PATH config_context=KUBE_CTX namespace=KUBE_NAMESPACE secret_suffix",
	"oci":        "namespace bucket key",
	"oss":        "endpoint bucket prefix key",
	"pg":         "conn_str=PG_CONN_STR schema_name=PG_SCHEMA_NAME table_name=PG_TABLE_NAME",
	"remote":     "hostname organization workspaces",
}

// passwordWord is how PostgreSQL's connection strings hold one, where no URL's user does.
var passwordWord = regexp.MustCompile(`password\s*=\s*('(\\.|[^'])*'|[^\s&]*)`)

// otherState names the state of a backend other than S3, or is empty where the code does not tell. The
// name is a hash, since the settings may hold a password.
func (e *environment) otherState(b stack.Backend, written map[string]any) string {
	parts := []string{e.workspace()}
	for setting := range strings.FieldsSeq(stateSettings[b.Type]) {
		name, variable, _ := strings.Cut(setting, "=")
		value, set := written[name]
		if set && holdsUnknown(value) || !set && e.foreign && variable != "" && e.Getenv(variable) != "" {
			return ""
		}
		text := e.Getenv(variable)
		if set {
			text = cmp.Or(stringAt(written, name), fmt.Sprint(value))
		}
		if address, err := url.Parse(text); err == nil && address.User != nil {
			address.User = nil
			text = address.String()
		}
		parts = append(parts, strings.TrimSuffix(passwordWord.ReplaceAllString(text, ""), "/"))
	}
	if strings.Join(parts[1:], "") == "" {
		return ""
	}
	return report.ID(append(parts, e.Settings.Store)...)
}
