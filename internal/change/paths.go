package change

import (
	"fmt"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/address"
)

func forcingAttributes(r *tfjson.ResourceChange) []string {
	var names []string
	for _, path := range r.Change.ReplacePaths {
		if steps, _ := path.([]any); len(steps) > 0 {
			names = append(names, fmt.Sprint(steps[0]))
		}
	}
	return names
}

func pathText(path any) string {
	steps, _ := path.([]any)
	var out strings.Builder
	for _, step := range steps {
		if name, ok := step.(string); ok {
			out.WriteString("." + name)
		} else {
			fmt.Fprintf(&out, "[%v]", step)
		}
	}
	return strings.TrimPrefix(out.String(), ".")
}

var withoutKeys = address.Block

// trail leads to a value in a resource. The items of lists add nothing to it. The nil trail is the resource.
type trail struct {
	parent *trail
	key    string
	depth  int
}

func (p *trail) to(key string) *trail {
	if p == nil {
		return &trail{key: key, depth: 1}
	}
	return &trail{p, key, p.depth + 1}
}

// String is as in ".a.b". An output's value has the empty key, which is left out.
func (p *trail) String() string {
	var keys []string
	for ; p != nil; p = p.parent {
		if p.key != "" || p.parent != nil {
			keys = append(keys, "."+p.key)
		}
	}
	slices.Reverse(keys)
	return strings.Join(keys, "")
}
