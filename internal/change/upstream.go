package change

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

const remoteState = "terraform_remote_state"

// Upstream names the sensitive outputs of the state that a terraform_remote_state with these arguments
// reads. The tool drops their marks on the way. It may also know where other outputs hold secrets.
type Upstream func(backend string, config map[string]any, workspace string) (sensitive []string, places secret.Places, known bool)

func (r *Reading) readUpstream(address string, values any) {
	found, told := r.collectUpstream(values)
	if r.secretStates[withoutKeys(address)] = found || r.secretStates[withoutKeys(address)]; !told {
		r.hiddenIn[report.HiddenUpstream] = append(r.hiddenIn[report.HiddenUpstream], address)
	}
}

// collectUpstream adds the secrets in what a terraform_remote_state has read. If it is not told which
// those are, it adds all.
func (o Options) collectUpstream(values any) (found, told bool) {
	outputs, _ := attribute(values, "outputs").(map[string]any)
	if o.Upstream == nil || len(outputs) == 0 {
		return false, true
	}
	backend, _ := attribute(values, "backend").(string)
	config, _ := attribute(values, "config").(map[string]any)
	workspace, _ := attribute(values, "workspace").(string)
	sensitive, places, told := o.Upstream(backend, config, workspace)
	for name, value := range outputs {
		switch {
		case !told:
			secret.EachPart(value, func(leaf string) { o.Secrets.Add(leaf, known) })
		case slices.Contains(sensitive, name):
			secret.EachPart(value, func(leaf string) { o.Secrets.Add(leaf, given) })
		default:
			eachText("", value, func(key, text string) { o.Secrets.Recall(places[placeName("output."+name, "")], key, text) })
		}
	}
	return !told || len(sensitive) > 0, told
}
