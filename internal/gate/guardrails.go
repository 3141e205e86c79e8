package gate

import (
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// Guardrails refuses what only /apply --allow-destroy may do.
func Guardrails(plan report.Stack, g config.Guardrails) []report.Refusal {
	destroyed := plan.Destructive()
	protects := protector(g.Protect)
	var protected []string
	for i := range destroyed {
		c := &destroyed[i]
		// Neither a move nor a mask over part of the address lifts the protection.
		masked := !protects.Empty() && strings.Contains(c.Address+c.MovedFrom, secret.Mask)
		if masked || protects.Match(c.Address, c.Block) || c.MovedFrom != "" && protects.Match(c.MovedFrom) {
			protected = append(protected, c.Address)
		}
	}
	var refusals []report.Refusal
	if len(protected) > 0 {
		refusals = append(refusals, report.Refuse(report.Protected).Listing(protected))
	}
	if g.MaxDestroy != nil && len(destroyed) > *g.MaxDestroy {
		refusals = append(refusals, report.Refuse(report.TooManyDestroyed, "count", len(destroyed), "limit", *g.MaxDestroy))
	}
	return refusals
}

// protector also matches what a pattern's module or resource holds, and the pattern inside any module.
func protector(patterns []string) text.Wildcards {
	var all []string
	for _, p := range patterns {
		p = strings.TrimSpace(p)
		for _, start := range []string{p, "module.*." + p} {
			all = append(all, start, start+".*", start+"[*")
		}
	}
	return text.NewWildcards(all...)
}

// Forewarn tells a reviewer that the guardrails will stop this plan.
func Forewarn(plan report.Stack, g config.Guardrails) []report.Finding {
	return report.AsWarnings(Guardrails(plan, g)...)
}
