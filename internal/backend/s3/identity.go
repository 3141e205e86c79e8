package s3

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
)

// configureChain hands the backend's arguments to the SDK's credential chain, which is the tool's too.
func (s settings) configureChain(o *config.LoadOptions) error {
	o.SharedConfigProfile = s.text("profile")
	for _, file := range s.list("shared_credentials_files", s.text("shared_credentials_file", "AWS_SHARED_CREDENTIALS_FILE")) {
		o.SharedCredentialsFiles = append(o.SharedCredentialsFiles, expand(file))
	}
	for _, file := range s.list("shared_config_files", s.text("", "AWS_SHARED_CONFIG_FILE")) {
		o.SharedConfigFiles = append(o.SharedConfigFiles, expand(file))
	}
	if s.hasKey() {
		o.Credentials = credentials.NewStaticCredentialsProvider(s.text("access_key"), s.text("secret_key"), s.text("token"))
	}
	if s["skip_metadata_api_check"] != nil {
		o.EC2IMDSClientEnableState = imds.ClientEnabled
		if s.on("skip_metadata_api_check") {
			o.EC2IMDSClientEnableState = imds.ClientDisabled
		}
	}
	o.EC2IMDSEndpoint = s.text("ec2_metadata_service_endpoint", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_URL")
	if endpoint := s.endpoint("sts", "sts_endpoint"); endpoint != "" {
		o.EndpointResolverWithOptions = tokenService{endpoint, s.text("sts_region")}
	}
	return o.EC2IMDSEndpointMode.SetFromString(s.text("ec2_metadata_service_endpoint_mode"))
}

func (s settings) hasKey() bool {
	return s.text("access_key")+s.text("secret_key")+s.text("token") != ""
}

// tokenService is the address of STS.
type tokenService struct{ endpoint, region string }

//nolint:staticcheck // no newer option reaches the clients that the credential chain makes for itself
func (t tokenService) ResolveEndpoint(service, region string, _ ...any) (aws.Endpoint, error) {
	if service != sts.ServiceID {
		return aws.Endpoint{}, &aws.EndpointNotFoundError{}
	}
	return aws.Endpoint{URL: t.endpoint, Source: aws.EndpointSourceCustom, SigningRegion: cmp.Or(t.region, region)}, nil
}

// identity puts the roles that the backend names on top of what the chain found.
func (s settings) identity(cfg aws.Config) (aws.CredentialsProvider, error) {
	cfg.Region = cmp.Or(s.text("sts_region"), cfg.Region)
	if web := s.object("assume_role_with_web_identity"); web != nil && !s.hasKey() {
		duration, err := web.duration()
		if err != nil {
			return nil, err
		}
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewWebIdentityRoleProvider(sts.NewFromConfig(cfg), web.text("role_arn", "AWS_ROLE_ARN"), webToken(web),
			func(o *stscreds.WebIdentityRoleOptions) {
				o.RoleSessionName, o.Duration = web.text("session_name", "AWS_ROLE_SESSION_NAME"), duration
				o.Policy, o.PolicyARNs = web.policies()
			}))
	}
	if role := s.role(); role.text("role_arn") != "" {
		duration, err := role.duration()
		if err != nil {
			return nil, err
		}
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role.text("role_arn"), func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName, o.Duration, o.TransitiveTagKeys = role.text("session_name"), duration, role.list("transitive_tag_keys", "")
			o.ExternalID, o.SourceIdentity = optional(role.text("external_id")), optional(role.text("source_identity"))
			o.Policy, o.PolicyARNs = role.policies()
			tags := role.object("tags")
			for _, key := range slices.Sorted(maps.Keys(tags)) {
				o.Tags = append(o.Tags, types.Tag{Key: &key, Value: new(tags.text(key))})
			}
		}))
	}
	return explainedCredentials{cfg.Credentials}, nil
}

// role is assume_role, or the separate arguments that came before it.
func (s settings) role() settings {
	if role := s.object("assume_role"); role != nil {
		return role
	}
	role := settings{}
	for _, name := range []string{"role_arn", "session_name", "external_id"} {
		role[name] = s[name]
	}
	for _, name := range []string{"policy", "policy_arns", "tags", "transitive_tag_keys"} {
		role[name] = s["assume_role_"+name]
	}
	if seconds := s.text("assume_role_duration_seconds"); seconds != "" {
		role["duration"] = seconds + "s"
	}
	return role
}

func (s settings) duration() (time.Duration, error) {
	duration, err := time.ParseDuration(cmp.Or(s.text("duration"), "0"))
	if err != nil {
		return 0, fmt.Errorf("the role's duration must look like 1h30m: %w", err)
	}
	return duration, nil
}

func (s settings) policies() (inline *string, managed []types.PolicyDescriptorType) {
	for _, arn := range s.list("policy_arns", "") {
		managed = append(managed, types.PolicyDescriptorType{Arn: &arn})
	}
	return optional(strings.TrimSpace(s.text("policy"))), managed
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// webToken is assume_role_with_web_identity, as the source of its token.
type webToken settings

func (w webToken) GetIdentityToken() ([]byte, error) {
	if token := settings(w).text("web_identity_token", "AWS_WEB_IDENTITY_TOKEN"); token != "" {
		return []byte(token), nil
	}
	return stscreds.IdentityTokenFile(expand(settings(w).text("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE"))).GetIdentityToken()
}

// explainedCredentials keeps a failure to get credentials apart from an answer of the store.
type explainedCredentials struct{ chain aws.CredentialsProvider }

type credentialsError struct{ cause string }

func (e credentialsError) Error() string {
	return "no credentials (" + e.cause + "); set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, " +
		"or AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE, and in CI see that their scope covers this job's environment"
}

func (c explainedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := c.chain.Retrieve(ctx)
	if err != nil {
		return found, credentialsError{err.Error()}
	}
	return found, nil
}
