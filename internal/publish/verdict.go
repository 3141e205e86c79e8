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

// ErrPaused is the verdict of an apply in which all that is left undone is a planned pause.
var ErrPaused = errors.New("paused")

// OnlyPaused reports whether an error holds nothing but pauses.
func OnlyPaused(err error) bool {
	if joined, several := err.(interface{ Unwrap() []error }); several {
		return !slices.ContainsFunc(joined.Unwrap(), func(one error) bool { return !OnlyPaused(one) })
	}
	return errors.Is(err, ErrPaused)
}

// undoneStacks names the stacks that fail or pause a job which applies. A stack that waits counts only for the
// jobs of its own change, or it would mark every later merge.
func undoneStacks(messages []ledger.Message, own func(ledger.Message) bool) (failed, paused []string) {
	for _, m := range messages {
		switch o := m.Outcome; {
		case o.Status == report.Waiting && !own(m), slices.Contains(failed, o.Plan.Path):
		case o.Fails():
			failed = append(failed, o.Plan.Path)
		case o.Paused():
			paused = append(paused, o.Plan.Path)
		}
	}
	return failed, paused
}

func applyVerdict(failed, paused []string) error {
	switch {
	case len(failed) > 0:
		return fmt.Errorf("not applied: %s; the result says why", strings.Join(failed, ", "))
	case len(paused) > 0:
		return fmt.Errorf("%w: %s; the result says what comes next", ErrPaused, strings.Join(paused, ", "))
	}
	return nil
}

// RepeatedVerdict is that of a job whose command has this answer already.
func RepeatedVerdict(answer report.Marker) error {
	switch {
	case answer.Refused:
		return errors.New("the command was refused or failed; follow its answer, and give it again in a new comment")
	case answer.Paused:
		return fmt.Errorf("%w; the answer says what comes next", ErrPaused)
	}
	return nil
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
