package state

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// credentials picks one source, in the tool's order. A source that fails is an error: falling
// through to the next would write the ledger as someone else.
func (s settings) credentials(region string, profile map[string]string, client *http.Client) (*credentials.Credentials, error) {
	sts := tokenService{client: client, region: region, url: cmp.Or(s.text("endpoints.sts"),
		s.text("sts_endpoint", "AWS_ENDPOINT_URL_STS", "AWS_STS_ENDPOINT", "AWS_ENDPOINT_URL"), awsEndpoint("sts", region))}
	source, err := s.source(profile, sts)
	if err != nil {
		return nil, err
	}
	if role := cmp.Or(s.text("assume_role.role_arn"), s.text("role_arn")); role != "" {
		source = sts.assume(source, role,
			cmp.Or(s.text("assume_role.session_name"), s.text("session_name")),
			cmp.Or(s.text("assume_role.external_id"), s.text("external_id")))
	}
	return source, nil
}

func (s settings) source(profile map[string]string, sts tokenService) (*credentials.Credentials, error) {
	const web = "assume_role_with_web_identity"
	metadataOff := s.on("skip_metadata_api_check") || s.on("", "AWS_EC2_METADATA_DISABLED")
	switch {
	case s.text(web) != "":
		return sts.webIdentity(s.text(web+".role_arn", "AWS_ROLE_ARN"), s.text(web+".web_identity_token", "AWS_WEB_IDENTITY_TOKEN"),
			s.text(web+".web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE")), nil
	case s.text("access_key") != "":
		return static(s.text("access_key"), s.text("secret_key", "AWS_SECRET_ACCESS_KEY"), s.text("token"))
	case s.text("profile") != "":
		return s.fromProfile(s.text("profile"), sts)
	case s.text("", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY") != "":
		return static(s.text("", "AWS_ACCESS_KEY_ID"), s.text("", "AWS_SECRET_ACCESS_KEY"), s.text("", "AWS_SESSION_TOKEN"))
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		return credentials.New(&credentials.IAM{Client: sts.client, Endpoint: sts.url}), nil
	case os.Getenv("AWS_PROFILE") != "" || hasCredentials(profile):
		return s.fromProfile(os.Getenv("AWS_PROFILE"), sts)
	case s.text("", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "":
		return credentials.New(&credentials.IAM{Client: sts.client}), nil
	case !metadataOff:
		endpoint := s.text("ec2_metadata_service_endpoint", "AWS_EC2_METADATA_SERVICE_ENDPOINT")
		return credentials.New(&credentials.IAM{Client: sts.client, Endpoint: endpoint}), nil
	}
	return nil, errors.New("no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, " +
		"or AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE; in CI, see that the variables' scope covers this job's environment")
}

func static(id, secret, token string) (*credentials.Credentials, error) {
	if id == "" || secret == "" {
		return nil, errors.New("half a key: set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return credentials.NewStaticV4(id, secret, token), nil
}

// profile reads one profile from the shared files; minio's reader knows no roles, regions or endpoints.
func (s settings) profile(name string) (map[string]string, error) {
	name = cmp.Or(name, "default")
	home, _ := os.UserHomeDir()
	profile := map[string]string{}
	for _, file := range []string{
		cmp.Or(s.text("shared_config_files", "AWS_CONFIG_FILE"), "~/.aws/config"),
		cmp.Or(s.text("shared_credentials_files"), s.text("shared_credentials_file", "AWS_SHARED_CREDENTIALS_FILE"), "~/.aws/credentials"),
	} {
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			file = filepath.Join(home, rest)
		}
		// Lines that do not parse are skipped, because the parser's error would quote them.
		parsed, err := ini.LoadSources(ini.LoadOptions{
			Loose: true, SkipUnrecognizableLines: true, SpaceBeforeInlineComment: true, AllowNestedValues: true,
		}, file)
		if err != nil {
			return nil, fmt.Errorf("read the AWS profiles in %s: %w", file, err)
		}
		maps.Copy(profile, parsed.Section(name).KeysHash())
		maps.Copy(profile, parsed.Section("profile "+name).KeysHash())
	}
	return profile, nil
}

func hasCredentials(profile map[string]string) bool {
	return profile["aws_access_key_id"]+profile["role_arn"]+profile["credential_process"]+profile["sso_role_name"] != ""
}

// fromProfile follows source_profile; seen holds the profiles that led here.
func (s settings) fromProfile(name string, sts tokenService, seen ...string) (*credentials.Credentials, error) {
	profile, err := s.profile(name)
	if err != nil {
		return nil, err
	}
	role, parent := profile["role_arn"], profile["source_profile"]
	switch {
	case role != "" && profile["web_identity_token_file"] != "":
		return sts.webIdentity(role, "", profile["web_identity_token_file"]), nil
	case role != "" && parent != "" && !slices.Contains(seen, name):
		source, err := s.fromProfile(parent, sts, append(seen, name)...)
		if err != nil {
			return nil, err
		}
		return sts.assume(source, role, profile["role_session_name"], profile["external_id"]), nil
	case profile["aws_access_key_id"] != "":
		return static(profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"])
	case role == "" && hasCredentials(profile):
		return credentials.NewFileAWSCredentials("", name), nil
	}
	return nil, fmt.Errorf("the AWS profile %q is missing or gives no credentials: it needs a key, "+
		"or role_arn with web_identity_token_file or source_profile", name)
}
