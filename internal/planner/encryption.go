package planner

import (
	"context"
	"crypto/sha256"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// addReencryption shows, as a change like any other, that an apply would store the state with another method.
func (p *Plan) addReencryption(ctx context.Context) []report.Diagnostic {
	needed, errs := p.session.NeedsFallback(ctx)
	if needed {
		address, method := "terraform.encryption.state", p.Stack.MigratesTo
		hash := sha256.Sum256([]byte(address + method)) // of committed code, so it needs no key
		p.Report.Changes = slices.Insert(p.Report.Changes, 0, report.Change{
			Address: address, Block: address, Action: report.Update, Compared: report.Compared{Hash: hash, Fingerprint: hash},
			Lines: []report.Line{{Op: report.Changed, Key: "method", Old: "(the fallback)", Text: printable(p.secrets, method, maxLine)}},
		})
	}
	return errs
}
