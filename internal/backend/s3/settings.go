package s3

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// settings are the arguments of an S3 backend block, or of an object in it.
type settings map[string]any

// object is a nested argument, such as assume_role. It is nil where that is not set.
func (s settings) object(name string) settings {
	object, _ := s[name].(map[string]any)
	return object
}

// text is an argument, else the first of the variables that is set.
func (s settings) text(name string, variables ...string) string {
	if value := s[name]; value != nil && value != "" {
		return fmt.Sprint(value)
	}
	for _, name := range variables {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

func (s settings) on(name string) bool {
	on, _ := strconv.ParseBool(s.text(name))
	return on
}

// list is a list of texts, else the one text that fallback gives.
func (s settings) list(name, fallback string) (texts []string) {
	items, _ := s[name].([]any)
	for _, item := range items {
		texts = append(texts, fmt.Sprint(item))
	}
	if texts == nil && fallback != "" {
		return []string{fallback}
	}
	return texts
}

// expand fills in variables and the home folder, as the tool does in the backend's paths.
func expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join("$HOME", rest)
	}
	return os.ExpandEnv(path)
}

// endpoint is a service's address where the backend, or one of the tool's own variables, gives it.
func (s settings) endpoint(service, formerName string) string {
	upper := strings.ToUpper(service)
	address := s.object("endpoints").text(service)
	if address == "" {
		address = s.text(formerName, "AWS_ENDPOINT_URL_"+upper, "AWS_"+upper+"_ENDPOINT")
	}
	if address != "" && !strings.Contains(address, "://") {
		return "https://" + address
	}
	return address
}
