package change

import (
	"fmt"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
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

// withoutKeys turns module.a["x"].b.c[0] into module.a.b.c.
func withoutKeys(address string) string {
	if !strings.Contains(address, "[") {
		return address
	}
	var out strings.Builder
	inKey, inString := false, false
	for i := 0; i < len(address); i++ {
		switch c := address[i]; {
		case inString && c == '\\':
			i++
		case inKey && c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == ']':
			inKey = c == '['
		case !inKey:
			out.WriteByte(c)
		}
	}
	return out.String()
}
