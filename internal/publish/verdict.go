package publish

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
)

// The exit code of every job is decided here.

// ErrDrift is the verdict of a drift check in which every check ran and a stack differs from the code.
var ErrDrift = errors.New("drift found")

// PlanVerdict logs what keeps a plan from being applied, and returns an error if anything does.
func PlanVerdict(plan render.Plan, logf func(string, ...any)) error {
	for _, s := range plan.Stacks {
		for _, f := range s.Blocking() {
			logf("%s: %s", s.Path, render.Sentence(plan.Job, f))
		}
	}
	for _, f := range plan.Findings {
		if f.Level == report.Blocking {
			return errors.New(render.Sentence(plan.Job, f))
		}
	}
	if failed := unusable(plan); len(failed) > 0 {
		return fmt.Errorf("no plan that could be applied: %s", strings.Join(failed, ", "))
	}
	return nil
}

func unusable(plan render.Plan) (names []string) {
	for _, s := range plan.Stacks {
		if !s.Usable() {
			names = append(names, s.Path)
		}
	}
	return names
}

// failedStacks names the stacks that fail a job which applies. A stack that waits fails only the jobs of
// its own change, or it would turn every later merge red.
func failedStacks(messages []ledger.Message, own func(ledger.Message) bool) (names []string) {
	for _, m := range messages {
		if o := m.Outcome; o.Fails() && (o.Status != report.Waiting || own(m)) && !slices.Contains(names, o.Plan.Path) {
			names = append(names, o.Plan.Path)
		}
	}
	return names
}

func applyVerdict(failed []string) error {
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("not applied: %s; the result says why", strings.Join(failed, ", "))
}

func driftVerdict(r DriftReport, drifted int, anyFailed bool, err error) error {
	if reasons := map[bool]string{true: "in the issue", false: "above"}[r.Confidential]; anyFailed {
		err = errors.Join(err, errors.New("not every stack could be checked; the reasons are "+reasons))
	}
	if err != nil || drifted == 0 {
		return err
	}
	return fmt.Errorf("%w in %d of %d stacks", ErrDrift, drifted, len(r.Checks))
}
