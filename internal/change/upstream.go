package change

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

const remoteState = "terraform_remote_state"

// Upstream names the sensitive outputs of the state that a terraform_remote_state with these arguments
// reads. The tool drops their marks on the way. It may also know where other outputs hold secrets.
type Upstream func(backend string, config map[string]any, workspace string) (sensitive []string, places secret.Places, known bool)

// collectUpstream adds the secrets in what a terraform_remote_state has read. If it cannot tell which
// those are, it adds all and returns false.
func (o Options) collectUpstream(values any) bool {
	outputs, _ := attribute(values, "outputs").(map[string]any)
	if o.Upstream == nil || len(outputs) == 0 {
		return true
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
	return told
}
