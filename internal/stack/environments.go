package stack

import (
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// tiers holds the usual names of environments, in the order that a change goes through them.
var tiers = [][]string{
	{"dev", "develop", "development"}, {"test", "testing"}, {"qa"}, {"uat"}, {"stage", "staging", "stg"}, {"preprod"}, {"prod", "production", "prd"},
}

var word = regexp.MustCompile(`[a-z0-9]+`)

// inWords leaves of a name what may stand in an environment's.
func inWords(name string) string {
	return strings.Join(word.FindAllString(strings.ToLower(name), -1), "-")
}

// Tier is a name's place among the usual ones, or -1.
func Tier(name string) int {
	for _, w := range word.FindAllString(strings.ReplaceAll(inWords(name), "pre-prod", "preprod"), -1) {
		if i := slices.IndexFunc(tiers, func(names []string) bool { return slices.Contains(names, w) }); i >= 0 {
			return i
		}
	}
	return -1
}

// TierWord returns the first word of a name that is an environment's usual one, or "".
func TierWord(name string) string {
	for _, w := range word.FindAllString(strings.ReplaceAll(inWords(name), "pre-prod", "preprod"), -1) {
		if Tier(w) >= 0 {
			return w
		}
	}
	return ""
}

// SameEnvironment reports whether two names mean one, as prod and production do, but not prod-eu and prod-us.
func SameEnvironment(a, b string) bool {
	a, b = inWords(a), inWords(b)
	return a == b || Tier(a) >= 0 && Tier(a) == Tier(b) && (!strings.Contains(a, "-") || !strings.Contains(b, "-"))
}

// NamedEnvironment is an environment that a path names, and the folder whose name does.
type NamedEnvironment struct{ Name, Folder string }

// NamedEnvironments finds those of some stacks' folders that name an environment.
func NamedEnvironments(dirs []string) map[string]NamedEnvironment {
	// A word within a name counts only if another takes its place elsewhere: app-dev beside app-prod, but not dev-tools.
	wordsAt := map[string][]string{}
	eachFolder(dirs, func(_, parent, name string) {
		if w, rest := splitTier(parent, name); w != "" && !slices.Contains(wordsAt[rest], w) {
			wordsAt[rest] = append(wordsAt[rest], w)
		}
	})
	named := map[string]NamedEnvironment{}
	eachFolder(dirs, func(dir, parent, name string) {
		w, rest := splitTier(parent, name)
		switch _, found := named[dir]; {
		case found:
		case w != "" && inWords(name) == "pre-prod", strings.Contains(strings.ToLower(parent), "env") && holdsEnvironments.MatchString(parent) && !common.MatchString(name) && inWords(name) != "":
			named[dir] = NamedEnvironment{inWords(name), parent + name}
		case w == strings.ToLower(name) || len(wordsAt[rest]) > 1:
			named[dir] = NamedEnvironment{w, parent + name}
		}
	})
	return named
}

var (
	holdsEnvironments = regexp.MustCompile(`(?i)(^|/)(envs?|environments?)/$`)
	common            = regexp.MustCompile(`(?i)^(_.*|all|base|bootstrap|common|global|modules|shared)$`)
)

func eachFolder(dirs []string, visit func(dir, parent, name string)) {
	for _, dir := range dirs {
		parent := ""
		for name := range strings.SplitSeq(dir, "/") {
			visit(dir, parent, name)
			parent += name + "/"
		}
	}
}

// splitTier takes the usual name of an environment out of a folder's.
func splitTier(parent, name string) (tier, rest string) {
	name = strings.ToLower(name)
	// Most names hold none, and a search is far quicker than the pattern.
	if !slices.ContainsFunc(tiers, func(names []string) bool {
		return slices.ContainsFunc(names, func(tier string) bool { return strings.Contains(name, tier) })
	}) {
		return "", ""
	}
	for _, at := range word.FindAllStringIndex(name, -1) {
		if Tier(name[at[0]:at[1]]) >= 0 {
			return name[at[0]:at[1]], parent + name[:at[0]] + "*" + name[at[1]:]
		}
	}
	return "", ""
}

// refuseOtherEnvironments keeps one job from applying envs/dev and envs/prod, until the settings say which stacks are meant.
func (s *Set) refuseOtherEnvironments() {
	if len(s.options.Settings.Include) > 0 {
		return
	}
	var dirs []string
	for _, stack := range s.Stacks {
		dirs = append(dirs, stack.Dir)
	}
	settings, named, names := s.options.Settings, NamedEnvironments(dirs), map[string]bool{}
	for _, e := range named {
		names[e.Name] = true
	}
	if len(settings.Exclude) > 0 && len(names) == 1 {
		return
	}
	for _, stack := range s.Stacks {
		e, found := named[stack.Dir]
		if _, listed := settings.Stacks[stack.Name]; found && !listed && !SameEnvironment(e.Name, s.options.Environment) {
			stack.Findings = append(stack.Findings, report.Refuse(report.OtherEnvironment, "environment", e.Name, "folder", e.Folder))
		}
	}
}
