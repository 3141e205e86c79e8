package state

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// settings are the arguments of an S3 backend block.
type settings map[string]any

// text is the argument at a path such as "endpoints.s3", else the first of the variables that is set.
func (s settings) text(path string, variables ...string) string {
	var value any = map[string]any(s)
	for name := range strings.SplitSeq(path, ".") {
		object, _ := first(value).(map[string]any)
		value = object[name]
	}
	if value = first(value); value != nil && value != "" {
		return fmt.Sprint(value)
	}
	for _, name := range variables {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

func (s settings) on(path string, variables ...string) bool {
	on, _ := strconv.ParseBool(s.text(path, variables...))
	return on
}

// first unwraps a list, which is how nested blocks and lists of files arrive.
func first(value any) any {
	list, ok := value.([]any)
	if !ok {
		return value
	}
	if len(list) == 0 {
		return nil
	}
	return list[0]
}
