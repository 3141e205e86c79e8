package stack

import (
	"path"
	"slices"
	"strings"
)

// BelowAny reports whether a part of the path has one of the names.
func BelowAny(dir string, names ...string) bool {
	return slices.ContainsFunc(strings.Split(dir, "/"), func(part string) bool { return slices.Contains(names, part) })
}

// IsHidden reports whether a folder's name, or that of one above it, starts with a dot.
func IsHidden(dir string) bool { return dir != "." && strings.Contains("/"+dir, "/.") }

// IsScratch reports whether the path is in a folder that the tool or the bot writes.
func IsScratch(name string) bool {
	return BelowAny(name, ".terraform", ".tofubot", ".terragrunt-cache")
}

// IsUnit reports whether a file makes its folder a Terragrunt unit.
func IsUnit(file string) bool {
	return slices.Contains([]string{"terragrunt.hcl", "terragrunt.hcl.json", "terragrunt.stack.hcl"}, path.Base(file))
}

// IsCode reports whether OpenTofu, or else Terraform, loads a file of this name.
func IsCode(file string, terraform bool) bool {
	name := path.Base(file)
	extension := path.Ext(strings.TrimSuffix(name, ".json"))
	return !strings.HasPrefix(name, ".") && (extension == ".tf" || extension == ".tofu" && !terraform)
}
