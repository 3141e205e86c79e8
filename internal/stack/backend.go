package stack

import "strings"

// Backend says where a stack's state is.
type Backend struct {
	// Type is "s3", "local", "cloud" or any other backend's name.
	Type string
	// Add is set where the code has no backend block, and needs an override with an empty one.
	Add    bool
	Bucket string
	Key    string // of the object, with the workspace's prefix
	// State names the state of any other remote backend, where the code tells.
	State string
	// InGitLab is where the job's own GitLab keeps the state, if it does.
	InGitLab Address
	// MayBeInGitLab is set for an http backend whose address looks like GitLab's, or is not in the code.
	MayBeInGitLab bool
	// Pass holds the settings that the block lacks, and the stack's own, for -backend-config.
	Pass map[string]any
	// Settings holds the known settings of the block and of the job's -backend-config, and Pass.
	Settings map[string]any
	Locks    bool // with a lock that tofubot can see
	// CannotLock is set where the state has no lock, and the tool is too old for use_lockfile.
	CannotLock bool
}

// BackendAt is the backend of a state in S3 or in GitLab that is reached with these settings.
func BackendAt(at Address, settings map[string]any) Backend {
	switch {
	case at.Backend == GitLab:
		return Backend{Type: "http", InGitLab: at, Settings: settings}
	case at.Bucket == "":
		return Backend{Type: at.Backend}
	}
	return Backend{Type: "s3", Bucket: at.Bucket, Key: at.Key, Settings: settings}
}

// LocksElsewhere reports whether the state's lock, if it has one, is neither GitLab's nor an object beside it in S3.
func (b Backend) LocksElsewhere() bool {
	return b.Type != "s3" && b.InGitLab.Key == "" || b.Settings["dynamodb_table"] != nil
}

// Address is zero where the state is a local file, or cannot be told.
func (b Backend) Address() Address {
	if b.InGitLab.Key != "" {
		return b.InGitLab
	} else if b.State != "" {
		return Address{Backend: b.Type, Key: b.State}
	}
	return Address{Bucket: b.Bucket, Key: b.Key}
}

func (b Backend) String() string {
	if at := b.Address(); at.Visible() {
		return at.String()
	}
	return b.Type
}

// ConnectionSettings say where an S3 backend's requests go, who sends them, and how objects are stored.
var ConnectionSettings = strings.Fields(`
	region endpoint endpoints sts_endpoint sts_region use_path_style force_path_style use_dualstack_endpoint use_fips_endpoint
	http_proxy https_proxy no_proxy insecure custom_ca_bundle
	access_key secret_key token profile shared_config_files shared_credentials_file shared_credentials_files
	skip_metadata_api_check ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode
	assume_role assume_role_with_web_identity role_arn session_name external_id assume_role_duration_seconds
	assume_role_policy assume_role_policy_arns assume_role_tags assume_role_transitive_tag_keys
	encrypt kms_key_id sse_customer_key acl state_tags`)
