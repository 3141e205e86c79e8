package openstack

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"gitlab.com/tofubot/tofubot/internal/text"
)

// credentials say how one provider block reaches its cloud. Equal values share a session.
type credentials struct {
	url, token, userName, userID, password            string
	userDomainID, userDomainName                      string
	applicationID, applicationName, applicationSecret string
	scope                                             gophercloud.AuthScope
	region, endpoints                                 string
	insecure                                          bool
	caPEM, certPEM, keyPEM                            string
	overrides                                         [len(overridable)]string
}

// overridable are the keys of endpoint_overrides for the services that we call.
var overridable = [...]string{"compute", "network", "image", "volumev3"}

// authKeys are the keys under auth in clouds.yaml. Each has a variable OS_KEY and a provider argument.
var authKeys = []string{
	"auth_url", "token", "username", "user_id", "password", "project_id", "project_name",
	"domain_id", "domain_name", "default_domain", "user_domain_id", "user_domain_name",
	"project_domain_id", "project_domain_name",
	"application_credential_id", "application_credential_name", "application_credential_secret",
}

var (
	argumentNames = map[string]string{"username": "user_name", "project_id": "tenant_id", "project_name": "tenant_name"}
	// Where both spellings of a variable are set, the provider takes this one without a cloud entry.
	otherVariables = map[string]string{"project_id": "OS_TENANT_ID", "project_name": "OS_TENANT_NAME", "token": "OS_AUTH_TOKEN"}
)

func argumentName(key string) string { return cmp.Or(argumentNames[key], key) }

func fillFromEnvironment(auth map[string]string, getenv func(string) string) {
	for _, key := range authKeys {
		value := cmp.Or(auth[key], getenv("OS_"+strings.ToUpper(key)))
		if other, has := otherVariables[key]; has {
			value = cmp.Or(value, getenv(other))
		}
		if value != "" {
			auth[key] = value
		}
	}
}

// resolve follows the provider's own order. A cloud entry, named by the block or by OS_CLOUD, beats
// the block's user and project, and OS_* fill what is left.
func resolve(getenv func(string) string, dir string, p Provider) (credentials, error) {
	setting := func(argument, variable string) string { return cmp.Or(p.Args[argument], getenv(variable)) }
	name, region := setting("cloud", "OS_CLOUD"), setting("region", "OS_REGION_NAME")
	if err := p.usable(name != ""); err != nil {
		return credentials{}, err
	}
	entry := cloud{Auth: map[string]string{}}
	missingURL := errors.New("no cloud is configured; set OS_CLOUD, OS_AUTH_URL or the provider's auth_url")
	if name != "" {
		var err error
		if entry, err = loadCloud(getenv, dir, name, region); err != nil {
			return credentials{}, err
		}
		missingURL = fmt.Errorf("clouds.yaml lacks clouds.%s.auth.auth_url; add it, or set OS_AUTH_URL", name)
	} else {
		for _, key := range authKeys {
			entry.Auth[key] = p.Args[argumentName(key)]
		}
		entry.Auth["project_id"] = setting("tenant_id", "OS_TENANT_ID")
		entry.Auth["project_name"] = setting("tenant_name", "OS_TENANT_NAME")
		entry.Auth["default_domain"] = cmp.Or(setting("default_domain", "OS_DEFAULT_DOMAIN"), "default")
	}
	fillFromEnvironment(entry.Auth, getenv)
	if entry.Auth["auth_url"] == "" {
		return credentials{}, missingURL
	}
	c := identify(entry)
	c.region = cmp.Or(region, entry.Settings["region_name"])
	c.endpoints = strings.TrimSuffix(cmp.Or(setting("endpoint_type", "OS_ENDPOINT_TYPE"),
		entry.Settings["endpoint_type"], entry.Settings["interface"], getenv("OS_INTERFACE"), "public"), "URL")
	if !slices.Contains([]string{"public", "internal", "admin"}, c.endpoints) {
		return credentials{}, fmt.Errorf("%q is not an interface; use public, internal or admin", c.endpoints)
	}
	c.insecure = slices.Contains([]string{"false", "no", "off"}, strings.ToLower(entry.Settings["verify"]))
	if insecure, err := strconv.ParseBool(setting("insecure", "OS_INSECURE")); err == nil {
		c.insecure = insecure
	}
	for i, api := range overridable {
		c.overrides[i] = p.Args["endpoint_overrides."+api]
	}
	var caErr, certErr, keyErr error
	c.caPEM, caErr = readPEM(dir, "cacert", cmp.Or(setting("cacert_file", "OS_CACERT"), entry.Settings["cacert"]))
	c.certPEM, certErr = readPEM(dir, "cert", cmp.Or(setting("cert", "OS_CERT"), entry.Settings["cert"]))
	c.keyPEM, keyErr = readPEM(dir, "key", cmp.Or(setting("key", "OS_KEY"), entry.Settings["key"]))
	return c, cmp.Or(caErr, certErr, keyErr)
}

// usable refuses a block where a guess could send the checks to another cloud or project.
func (p Provider) usable(hasCloudEntry bool) error {
	deciding := []string{"cloud", "region", "endpoint_type", "insecure", "cacert_file", "cert", "key", "endpoint_overrides"}
	if !hasCloudEntry {
		for _, key := range authKeys {
			deciding = append(deciding, argumentName(key))
		}
	}
	for _, name := range p.Unresolved {
		if argument, _, _ := strings.Cut(name, "."); slices.Contains(deciding, argument) {
			return fmt.Errorf("the provider's %s is not known before the plan; set it from a constant or a variable", name)
		}
	}
	return nil
}

// identify picks the user and the scope out of an entry whose gaps are already filled.
func identify(entry cloud) credentials {
	auth := entry.Auth
	domain := func(of string) (id, name string) {
		id, name = cmp.Or(auth[of+"_domain_id"], auth["domain_id"]), cmp.Or(auth[of+"_domain_name"], auth["domain_name"])
		if id != "" || name == "" {
			return cmp.Or(id, auth["default_domain"]), ""
		}
		return "", name
	}
	c := credentials{url: auth["auth_url"], token: auth["token"]}
	if c.token == "" {
		c.userID, c.password = auth["user_id"], auth["password"]
		c.applicationID, c.applicationName = auth["application_credential_id"], auth["application_credential_name"]
		c.applicationSecret = auth["application_credential_secret"]
		if c.userID == "" {
			c.userName = auth["username"]
			c.userDomainID, c.userDomainName = domain("user")
		}
	}
	switch {
	case c.applicationSecret != "": // carries its own project
	case auth["project_id"] != "":
		c.scope.ProjectID = auth["project_id"]
	case auth["project_name"] != "":
		c.scope.ProjectName = auth["project_name"]
		c.scope.DomainID, c.scope.DomainName = domain("project")
	}
	return c
}

func (c credentials) authOptions() gophercloud.AuthOptions {
	return gophercloud.AuthOptions{
		IdentityEndpoint: c.url, TokenID: c.token, Username: c.userName, UserID: c.userID, Password: c.password,
		DomainID: c.userDomainID, DomainName: c.userDomainName, Scope: &c.scope,
		ApplicationCredentialID: c.applicationID, ApplicationCredentialName: c.applicationName,
		ApplicationCredentialSecret: c.applicationSecret,
		// An apply can outlast a token.
		AllowReauth: c.token == "",
	}
}

// readPEM takes a path or the PEM text itself, as the provider does.
func readPEM(dir, key, value string) (string, error) {
	if value == "" || strings.Contains(value, "-----BEGIN") {
		return value, nil
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(value, "~/") {
		value = filepath.Join(home, value[2:])
	}
	data, err := text.ReadFile(inFolder(dir, value), maxFileSize)
	if err != nil {
		// The value is left out: it may be a key that has lost its first line.
		return "", fmt.Errorf("%s is neither PEM text nor a file that can be read; correct its path", key)
	}
	return string(data), nil
}

func (c credentials) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: c.insecure} // only where the provider is told the same
	if c.caPEM != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(c.caPEM)) {
			return nil, errors.New("cacert holds no certificate; give it the CA's certificate in PEM form")
		}
	}
	if c.certPEM != "" && c.keyPEM != "" {
		pair, err := tls.X509KeyPair([]byte(c.certPEM), []byte(c.keyPEM))
		if err != nil {
			return nil, fmt.Errorf("cert and key are not a pair: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
