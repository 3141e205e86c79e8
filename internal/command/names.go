package command

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"golang.org/x/text/unicode/norm"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Select returns the stacks that the command means: those it names, or all that are offered.
func (c Command) Select(offered []string) ([]string, []report.Refusal) {
	if len(c.Stacks) == 0 {
		return offered, nil
	}
	var chosen []string
	for _, typed := range c.Stacks {
		named := Command{Stacks: []string{typed}}.Among(offered)
		if len(named) == 0 {
			return nil, []report.Refusal{report.Refuse(report.UnknownStack, "stack", typed).Listing(offered)}
		}
		chosen = append(chosen, named...)
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

// Among returns those of the stacks that the command names, outright or by a glob.
func (c Command) Among(stacks []string) (named []string) {
	for _, typed := range c.Stacks {
		name, exact := match(path.Clean(typed), stacks)
		for _, stack := range stacks {
			if (stack == name || !exact && doublestar.MatchUnvalidated(path.Clean(typed), stack)) && !slices.Contains(named, stack) {
				named = append(named, stack)
			}
		}
	}
	return named
}

// Addressee returns the environment whose job answers the command, and the answer if it is a mistake.
func (c Command) Addressee(environments []string, fallback string) (string, []report.Refusal) {
	if c.Mistake != "" {
		return fallback, []report.Refusal{report.Refuse(report.BadCommand, "mistake", c.Mistake, "usage", c.Usage())}
	}
	if c.Environment == "" {
		return fallback, nil
	}
	if name, ok := match(c.Environment, environments); ok {
		return name, nil
	}
	return fallback, []report.Refusal{report.Refuse(report.UnknownEnv, "environment", c.Environment).Listing(environments)}
}

// match forgives letter case and the way an accent is encoded, as long as only one name fits.
func match(typed string, names []string) (string, bool) {
	if slices.Contains(names, typed) {
		return typed, true
	}
	fitting := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !strings.EqualFold(norm.NFC.String(name), norm.NFC.String(typed))
	})
	if len(fitting) != 1 {
		return "", false
	}
	return fitting[0], true
}
