package hcl_test

import (
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
)

func TestAStackWhosePathNamesAnotherEnvironmentIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ dirs, settings, refused string }{
		"a folder for each":              {dirs: "envs/dev envs/prod", refused: "envs/dev envs/prod"},
		"the job's own, by another word": {dirs: "live/stage/net live/Production/net dns", refused: "live/Production/net"},
		"names of the team's own":        {dirs: "environments/blue environments/shared environments/staging", refused: "environments/blue"},
		"the last part of the path":      {dirs: "net/prod app/pre-prod", refused: "app/pre-prod net/prod"},
		"a word of the name":             {dirs: "app-staging app-prod", refused: "app-prod"},
		"words that only look so":        {dirs: "dev-tools product test-runners devices"},
		"include says which":             {dirs: "envs/dev envs/prod", settings: "include: [envs/dev]"},
		"exclude leaves one":             {dirs: "envs/dev envs/prod", settings: "exclude: [envs/prod]"},
		"exclude leaves two":             {dirs: "envs/dev envs/prod examples/a", settings: "exclude: [examples]", refused: "envs/dev envs/prod"},
		"environments with no folders":   {dirs: "envs/staging envs/prod", settings: "environments: {staging: , prod: }", refused: "envs/prod"},
		"listed by name":                 {dirs: "prod", settings: "stacks: {prod: }"},
	} {
		t.Run(name, func(t *testing.T) {
			archive := "-- .tofubot.yml --\n" + c.settings + "\n"
			for dir := range strings.FieldsSeq(c.dirs) {
				archive += "-- " + dir + "/main.tf --\nresource \"terraform_data\" \"a\" {}\n"
			}
			var refused []string
			for _, s := range discover(t, archive, "TOFUBOT_STATE_BUCKET=states").Stacks {
				if slices.ContainsFunc(s.Findings, func(f report.Finding) bool { return f.Kind == report.OtherEnvironment && f.Level == report.Blocking }) {
					refused = append(refused, s.Name)
				}
			}
			equal(t, strings.Join(refused, " "), c.refused)
		})
	}
}
