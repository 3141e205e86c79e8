package config

import (
	"maps"
	"os"
	"slices"
	"strings"
)

// ExpandEnv fills the job's variables into a stack's env. unset names those that it needs and that have no value.
func (s Stack) ExpandEnv(getenv func(string) string) (env map[string]string, unset []string) {
	env = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		env[name] = os.Expand(s.Env[name], func(reference string) string {
			variable, fallback, optional := strings.Cut(reference, ":-")
			switch {
			case reference == "$":
				return "$"
			case !strings.HasPrefix(variable, Prefix) && getenv(variable) != "":
				return getenv(variable)
			case !optional:
				unset = append(unset, variable)
			}
			return fallback
		})
	}
	return env, unset
}

// Over returns a look-up in which some variables beat the others.
func Over(getenv func(string) string, variables map[string]string) func(string) string {
	return func(name string) string {
		if value, set := variables[name]; set {
			return value
		}
		return getenv(name)
	}
}

// Environ returns variables as a process takes them.
func Environ(variables map[string]string) (environ []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		environ = append(environ, name+"="+variables[name])
	}
	return environ
}

// Variables is the reverse of Environ.
func Variables(environ []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range environ {
		if name, value, ok := strings.Cut(entry, "="); ok {
			variables[name] = value
		}
	}
	return variables
}
