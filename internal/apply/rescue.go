package apply

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
)

const rescueFolder = ".tofubot/rescue"

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// secure saves a state that the tool could not upload. If it is not in the store afterwards, secure
// returns where it is.
func (r *run) secure(ctx context.Context, t Target, g guard, errored []byte, o *report.Outcome) (rescue string) {
	failure := errors.New("tofubot uploads only to S3")
	if g.watcher != nil {
		g.watcher.Stop()
	}
	if errored == nil {
		return ""
	}
	// The tool's own advice names a file that ends with the job.
	o.Diagnostics = slices.DeleteFunc(o.Diagnostics, func(d report.Diagnostic) bool { return strings.Contains(d.Detail, "state push errored.tfstate") })
	// The file comes first: the runner may kill us during the retries.
	file := path.Join(rescueFolder, r.Env.Environment+"-"+strings.Trim(unsafeInName.ReplaceAllString(t.Stack.Path, "-"), "-")+"-"+report.ID(t.Stack.Path)[:6]+".tfstate.age")
	variable, passphrase := "TOFUBOT_RESCUE_PASSPHRASE", cmp.Or(r.Env.RescuePassphrase, r.Env.Token)
	if r.Env.RescuePassphrase == "" {
		variable = "TOFUBOT_TOKEN"
	}
	sealed, sealErr := state.Seal(errored, passphrase, filepath.Join(r.Root, file))
	if g.watcher != nil {
		if failure = g.watcher.Repush(ctx, errored); failure == nil {
			o.Findings = append(o.Findings, report.Find(report.Warning, report.StateRepushed))
			_ = os.Remove(filepath.Join(r.Root, file)) // at worst it stays, encrypted
			return ""
		}
	}
	kind := report.StateRescued
	if sealErr != nil {
		kind, failure = report.StateStranded, errors.Join(failure, sealErr)
		r.Logf("The state of %s, encrypted with age, in base64:\n%s", t.Stack.Path, base64.StdEncoding.EncodeToString(sealed))
	}
	finding := report.Refuse(kind, "stack", t.Stack.Path, "file", file, "variable", variable,
		"job", r.Env.JobURL, "overwritten", errors.Is(failure, state.ErrConflict))
	o.Findings = append(o.Findings, finding.Showing(r.Secrets.Hide(failure.Error())), r.restoreSteps(t.Stack, g.store, file, errored))
	return file
}

// restoreSteps keeps the decrypted state out of the clone, where it could be committed.
func (r *run) restoreSteps(s *stack.Stack, store *state.Store, file string, errored []byte) report.Finding {
	const plain = `"$HOME/rescued.tfstate"`
	// The lock may be the one that the failed apply could not release.
	upload := fmt.Sprintf("TOFUBOT_ENVIRONMENT=%s tofubot exec -d %s -- state push -lock=false %s", r.Env.Environment, state.ShellWord(s.Path), plain)
	var content struct {
		Encrypted string `json:"encrypted_data"`
	}
	// OpenTofu's "state push" cannot read a state that OpenTofu has encrypted.
	if json.Unmarshal(errored, &content) == nil && content.Encrypted != "" && store != nil {
		upload = store.UploadByHand(plain, s.Backend.Key)
	}
	steps := fmt.Sprintf("age --decrypt --output %s %s\n%s\nrm %[1]s", plain, file, upload)
	return report.Find(report.Warning, report.RestoreSteps, "stack", s.Path).Showing(r.Secrets.Hide(steps))
}
