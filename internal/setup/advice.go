package setup

import (
	"fmt"
	"io"
	"text/tabwriter"
)

// WriteVariables prints the cloud variables that the project's owner has to add.
func WriteVariables(w io.Writer, environments []string, bucket bool) error {
	fmt.Fprint(w, "\nAdd these variables under Settings > CI/CD > Variables:\n\n")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(scope, protected, names, value string) {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", scope, protected, names, value)
	}
	bucketRow := func(scope, protected, names, value string) {
		if bucket {
			row(scope, protected, names, value)
		}
	}
	const (
		s3Key     = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY"
		openStack = "OS_APPLICATION_CREDENTIAL_ID, ..._SECRET"
	)
	row("Scope", "Protected", "Variables", "Value")
	bucketRow("*", "no", "TOFUBOT_STATE_BUCKET", "the bucket, unless all stacks name the same")
	bucketRow("*", "no", "AWS_REGION, AWS_ENDPOINT_URL_S3", "the store; no endpoint for AWS")
	row("*", "no", "OS_AUTH_URL, OS_REGION_NAME", "on OpenStack: Keystone and the region")
	for _, e := range environments {
		bucketRow(PlanScope(e), "no", s3Key, "a key that can only read the bucket")
		row(PlanScope(e), "no", openStack, "role reader, of the user who applies")
		bucketRow(e, "yes", s3Key, "a key that can write it")
		row(e, "yes", openStack, "roles member and reader")
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, "\nOther providers' credentials follow the same pattern. Mask the secret ones. Any Developer can read what is not protected.")
	return err
}

// OnFree says what GitLab's free tier lacks. A project's tier cannot be read with a project's token.
const OnFree = `On GitLab Free:
  - GitLab.com has no project access tokens; use two service accounts, or two users of their own.
  - Approvals are optional and outlast a push; apply.approvals in .tofubot.yml counts them for /apply.
  - An issue has one assignee.`
