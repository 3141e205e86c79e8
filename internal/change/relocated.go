package change

import (
	"path"
	"reflect"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// Relocated lists the changes that come only from the repository being in another folder than at the
// last apply, as with path.cwd. If there is no other change, that includes those which follow from them.
func (p *Plan) Relocated(checkout string) (addresses []string) {
	recorded := map[string]any{}
	for i := range p.Drift {
		if r := &p.Drift[i]; r.Change != nil {
			recorded[r.Address] = r.Change.Before
		}
	}
	var following []string
	other := false
	judge := func(address string, c *tfjson.Change, plain bool) {
		r := relocation{checkout: checkout}
		was, drifted := recorded[address]
		if !drifted {
			was = c.Before
		}
		switch {
		case !plain || !c.Actions.Update() && !c.Actions.Replace() || !r.explains(was, c.Before, c.After, c.AfterUnknown):
			other = true
		case r.found:
			addresses = append(addresses, address)
		default:
			following = append(following, address)
		}
	}
	for _, r := range p.subjects() {
		if r.Mode == tfjson.ManagedResourceMode && r.changes() {
			judge(r.Address, r.Change, !r.moved() && r.Change.Importing == nil && r.ActionReason != "replace_because_tainted")
		}
	}
	for name := range p.Outputs {
		if output := p.Outputs[name]; !output.Actions.NoOp() {
			judge("output."+name, &output, true)
		}
	}
	if other || len(addresses) == 0 {
		return addresses
	}
	return append(addresses, following...)
}

type relocation struct {
	checkout string
	found    bool
}

// explains reports whether the known values differ only in the checkout's path. recorded is before as
// the state has it: a path that was changed outside the tool is drift.
func (r *relocation) explains(recorded, before, after, unknown any) bool {
	if unknown == true {
		return true
	}
	switch after := after.(type) {
	case map[string]any:
		fields, ok := before.(map[string]any)
		for _, keys := range []map[string]any{fields, after} {
			for key := range keys {
				ok = ok && r.explains(attribute(recorded, key), fields[key], after[key], attribute(unknown, key))
			}
		}
		return ok
	case []any:
		items, ok := before.([]any)
		ok = ok && len(items) == len(after)
		for i := range after {
			ok = ok && r.explains(secret.ItemMarks(recorded, i), items[i], after[i], secret.ItemMarks(unknown, i))
		}
		return ok
	case string:
		if was, ok := before.(string); ok && recorded == before && was != after && r.inAnotherFolder(was, after) {
			r.found = true
			return true
		}
	case nil:
		return isUnset(before)
	}
	return before == after
}

// inAnotherFolder reports whether before is after, with one absolute path wherever that has the checkout's.
func (r *relocation) inAnotherFolder(before, after string) bool {
	parts := strings.Split(after, r.checkout)
	if len(parts) < 2 {
		return false
	}
	from := len(parts[0])
	to := from + len(r.checkout) + (len(before)-len(after))/(len(parts)-1)
	return from < to && to <= len(before) && path.IsAbs(before[from:to]) && strings.Join(parts, before[from:to]) == before
}

// isUnset allows for the providers that store an empty value for an argument that the code leaves out.
func isUnset(v any) bool {
	switch value := reflect.ValueOf(v); value.Kind() {
	case reflect.Map, reflect.Slice:
		return value.Len() == 0
	case reflect.String:
		return value.String() == "" || value.String() == "0"
	default:
		return v == nil || v == false
	}
}
