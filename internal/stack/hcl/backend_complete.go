package hcl

import (
	"cmp"
	"path"
	"regexp"

	"github.com/hashicorp/go-version"
)

var (
	awsRegion   = regexp.MustCompile(`^(af|ap|ca|cn|eu|eusc|il|me|mx|sa|us)(-[a-z]+)+-\d+$`)
	awsEndpoint = regexp.MustCompile(`\.(amazonaws\.(com|com\.cn|eu)|api\.aws)(:\d+)?(/|$)`)

	// otherStores are what the tool needs for an S3 service that is not Amazon's.
	otherStores = map[string]any{
		"use_path_style": true, "skip_credentials_validation": true, "skip_region_validation": true,
		"skip_requesting_account_id": true, "skip_metadata_api_check": true, "skip_s3_checksum": true,
	}
	// twins are an old and a new name of one setting. The tool refuses to get both.
	twins = map[string]string{
		"use_path_style": "force_path_style", "force_path_style": "use_path_style",
		"endpoints": "endpoint", "endpoint": "endpoints",
	}
	// firstVersions are the releases that brought the settings which we add. OpenTofu began at 1.6.0 with all but the lock.
	firstVersions = map[string]struct{ openTofu, terraform string }{
		"use_lockfile":               {"1.10", "1.10"},
		"use_path_style":             {"1.6", "1.6"},
		"endpoints":                  {"1.6", "1.6"},
		"skip_requesting_account_id": {"1.6", "1.6.1"},
		"skip_s3_checksum":           {"1.6", "1.6.3"},
	}
)

// takes reports whether the tool knows a setting of the S3 backend.
func (e *environment) takes(setting string) bool {
	return e.repo.takes.get(setting+" "+e.Version, func() bool { return e.isNewEnoughFor(setting) })
}

func (e *environment) isNewEnoughFor(setting string) bool {
	first, dated := firstVersions[setting]
	have, err := version.NewVersion(e.Version)
	if !dated || err != nil {
		return true
	}
	if e.Terraform {
		return !have.LessThan(version.Must(version.NewVersion(first.terraform)))
	}
	return !have.LessThan(version.Must(version.NewVersion(first.openTofu)))
}

// known returns the settings that the tool takes, under the names that it knows them by.
func (e *environment) known(settings map[string]any) map[string]any {
	known := map[string]any{}
	for name, value := range settings {
		if e.takes(name) {
			known[name] = value
		} else if twin := twins[name]; twin != "" {
			known[twin] = value
		}
	}
	return known
}

// complete returns the S3 settings that a block lacks.
func (e *environment) complete(written map[string]any) map[string]any {
	pass := make(map[string]any, 12)
	present := func(name string) bool {
		_, isWritten := written[name]
		return isWritten || pass[name] != nil
	}
	offer := func(settings map[string]any) {
		for name, value := range settings {
			// Of two twins in one offer, the tool is to complain.
			if !present(name) && (!present(twins[name]) || settings[twins[name]] != nil && written[twins[name]] == nil) && value != nil && value != "" {
				pass[name] = value
			}
		}
	}
	key := cmp.Or(e.own.StateKey, stringAt(e.Settings.Backend, "key"), "{environment}/{stack}/terraform.tfstate")
	offer(map[string]any{
		"key":    path.Clean(e.fill(key)),
		"bucket": cmp.Or(e.fill(stringAt(e.Settings.Backend, "bucket")), e.Bucket),
	})
	offer(e.Settings.Backend)

	settings := merged(pass, written)
	if _, locksInTable := settings["dynamodb_table"]; !locksInTable {
		offer(e.known(map[string]any{"use_lockfile": true}))
	}
	endpoint := e.endpoint(settings)
	region := cmp.Or(stringAt(settings, "region"), e.Getenv("AWS_REGION"), e.Getenv("AWS_DEFAULT_REGION"))
	// With no endpoint in sight, a wrapper script may still set one.
	if endpoint == "" && !awsRegion.MatchString(region) || endpoint != "" && !awsEndpoint.MatchString(endpoint) {
		offer(e.known(otherStores))
		if endpoint != "" && cmp.Or(region, stringAt(settings, "profile"), e.Getenv("AWS_PROFILE")) == "" {
			offer(map[string]any{"region": "us-east-1"}) // the tool insists on one, and such stores take this
		}
	}
	if !e.takes("endpoints") {
		offer(map[string]any{"endpoint": endpoint}) // it does not read AWS_ENDPOINT_URL_S3
	}
	return pass
}

func (e *environment) endpoint(settings map[string]any) string {
	endpoints, _ := settings["endpoints"].(map[string]any)
	return cmp.Or(stringAt(endpoints, s3), stringAt(settings, "endpoint"),
		e.Getenv("AWS_ENDPOINT_URL_S3"), e.Getenv("AWS_S3_ENDPOINT"), e.Getenv("AWS_ENDPOINT_URL"))
}
