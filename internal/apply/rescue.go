package apply

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/text"
)

const rescueFolder = ".tofubot/rescue"

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// rescueState saves a state that the tool could not upload. If it is not in the store afterwards, it returns where it is.
func (x *execution) rescueState(ctx context.Context, errored []byte) (file string) {
	if errored == nil {
		return ""
	}
	name := x.target.Stack.Name
	// The tool's own advice names a file that ends with the job.
	x.outcome.Diagnostics = slices.DeleteFunc(x.outcome.Diagnostics, func(d report.Diagnostic) bool { return strings.Contains(d.Detail, "state push errored.tfstate") })
	// The file comes first: the runner may kill us during the retries.
	file = path.Join(rescueFolder, x.Env.Environment+"-"+strings.Trim(unsafeInName.ReplaceAllString(name, "-"), "-")+"-"+report.ID(name)[:6]+".tfstate.age")
	variable, passphrase := "TOFUBOT_RESCUE_PASSPHRASE", cmp.Or(x.Env.RescuePassphrase, x.Env.Token)
	if x.Env.RescuePassphrase == "" {
		variable = "TOFUBOT_TOKEN"
	}
	sealed, sealErr := x.Vault.Seal(errored, passphrase, file)
	failure := x.guard.Upload(ctx, errored)
	if failure == nil {
		x.note(report.Find(report.Warning, report.StateRepushed))
		x.Vault.Remove(file)
		return ""
	}
	kind := report.StateRescued
	if sealErr != nil {
		kind, failure = report.StateStranded, errors.Join(failure, sealErr)
		x.Logf("The state of %s, encrypted with age, in base64:\n%s", name, base64.StdEncoding.EncodeToString(sealed))
	}
	x.note(report.Refuse(kind, "stack", name, "file", file, "variable", variable, "job", x.Env.JobURL,
		"overwritten", errors.Is(failure, backend.ErrConflict)).Showing(failure.Error()), x.restoreSteps(file, errored))
	return file
}

// restoreSteps keeps the decrypted state out of the clone, where it could be committed.
func (x *execution) restoreSteps(file string, errored []byte) report.Finding {
	const plain = `"$HOME/rescued.tfstate"`
	name := x.target.Stack.Name
	// The lock may be the one that the failed apply could not release.
	upload := fmt.Sprintf("TOFUBOT_ENVIRONMENT=%s tofubot exec -d %s -- state push -lock=false %s", x.Env.Environment, text.ShellWord(name), plain)
	content, _ := backend.ParseState(errored) // the upload has said what is wrong with it
	upload = cmp.Or(x.guard.UploadByHand(plain, content.Encrypted != ""), upload)
	return report.Find(report.Warning, report.RestoreSteps, "stack", name).Showing(fmt.Sprintf("age --decrypt --output %s %s\n%s\nrm %[1]s", plain, file, upload))
}
