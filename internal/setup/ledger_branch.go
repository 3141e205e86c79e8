package setup

import (
	"errors"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
)

const ledgerCheck = "Ledger branch"

// ProtectLedgerBranch lets only Maintainers write there.
type ProtectLedgerBranch struct{}

func (ProtectLedgerBranch) String() string {
	return "Let only Maintainers push to the branch " + config.LedgerBranch + ", where the ledger goes if there is no bucket"
}

// GuardsLedger refuses rules under which a Developer could write the ledger's branch, or create it.
func GuardsLedger(rules []Protection) error {
	const branch = config.LedgerBranch
	rules = Project{Protections: rules}.protections(branch)
	if len(rules) == 0 {
		return errors.New("the branch " + branch + " is not protected, so any Developer could write the ledger; run tofubot setup, or let only Maintainers push and merge there, " + inProtection)
	}
	if at := slices.IndexFunc(rules, func(rule Protection) bool { return rule.allows(developer) }); at >= 0 {
		return errors.New("the rule " + rules[at].Name + " lets Developers write the ledger on " + branch + "; narrow that rule, or let only Maintainers push and merge, " + inProtection)
	}
	return nil
}

// planLedgerBranch is for every project, so that no Developer is the first to create the branch.
func (p Project) planLedgerBranch() []Change {
	if slices.ContainsFunc(p.Protections, func(rule Protection) bool {
		return rule.Name == config.LedgerBranch && rule.Push && !rule.allows(developer)
	}) {
		return nil
	}
	return []Change{ProtectLedgerBranch{}}
}

// ledgerObstacles are what setup's own rule does not mend.
func (p Project) ledgerObstacles() (found []Check) {
	others := where(p.Protections, func(rule Protection) bool { return rule.Name != config.LedgerBranch })
	if err := GuardsLedger(append(others, Protection{Name: config.LedgerBranch})); err != nil {
		found = append(found, Warn(ledgerCheck, err.Error(), "Until then, nothing is applied without a bucket."))
	} else if p.HasLedgerBranch && GuardsLedger(p.Protections) != nil {
		found = append(found, Fail(ledgerCheck, config.LedgerBranch+" has been open to Developers",
			"See under Manage > Activity who has pushed there. If it was not the bot alone, delete the branch."))
	}
	return found
}
