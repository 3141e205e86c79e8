package bot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
	"gitlab.com/tofubot/tofubot/render"
)

// CommandOptions are the options of Command.
type CommandOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
}

// Command handles the comment that TRIGGER_PAYLOAD points to or, with no payload, the unanswered commands
// of the last hour. It returns an error if a command failed or was refused.
func Command(ctx context.Context, o CommandOptions) error {
	return runJob(ctx, o.Dir, o.Stdout, o.Stderr, func(ctx context.Context, j *job) error {
		if err := j.connectTrusted(); err != nil {
			return err
		}
		orders, err := j.orders(ctx)
		if err != nil || len(orders) == 0 {
			j.logf("There is no command to handle.")
			return err
		}
		// The pipeline's own files say which environment answers. Each command then checks out others.
		file, settings, err := j.settingsHere()
		var errs []error
		for _, o := range orders {
			if j.stop.Err() != nil {
				return errors.Join(append(errs, errors.New("the job was stopped before it had handled every command"))...)
			}
			if err != nil {
				errs = append(errs, j.notBegun(ctx, o.origin(""), err))
			} else {
				errs = append(errs, j.handle(ctx, o, file, j.branch(settings)))
			}
		}
		return errors.Join(errs...)
	})
}

// order is a command, with the comment that gave it.
type order struct {
	command.Command
	thread state.Thread
	note   gitlab.Note
	// issue is the marker of the drift issue that the comment is on, if any.
	issue *report.Marker
}

func (o order) origin(commit string) state.Origin {
	return state.Origin{Commit: commit, Actor: o.note.Author.Username, Command: o.note.ID, Thread: o.thread, Discussion: o.note.Discussion}
}

// refused is an answer that fails the job.
type refused []report.Refusal

func (refused) Error() string { return "refused" }

func refuse(refusals ...report.Refusal) error {
	if len(refusals) == 0 {
		return nil
	}
	return refused(refusals)
}

// handle answers a command, if it is for this environment and has no answer yet.
func (j *job) handle(ctx context.Context, o order, file *config.File, branch string) (err error) {
	if o.issue, err = j.driftMarker(ctx, o.thread); err != nil {
		return err
	}
	fallback := file.Default(j.env.Environment)
	j.isDefault = fallback == j.env.Environment
	known := j.environments(file)
	if o.issue != nil && slices.Contains(known, o.issue.Environment) && o.Name != command.Help {
		fallback = o.issue.Environment
	}
	addressee, mistakes := o.Addressee(known, fallback)
	if addressee != j.env.Environment {
		j.logf("Comment %d is for %s.", o.note.ID, addressee)
		return nil
	}
	j.forget(o.thread)
	t, err := j.thread(ctx, o.thread)
	if err != nil {
		return err
	}
	if answer := t.answer(o.note.ID); answer != nil {
		if j.logf("Comment %d has its answer already.", o.note.ID); answer.Refused {
			return errors.New("the command was refused or failed; follow its answer, and give it again in a new comment")
		}
		return nil
	}
	j.logf("Handling /%s by %s on %s.", o.Name, o.note.Author.Username, gitlab.Thread(o.thread))
	if err := j.gitlab.React(ctx, gitlab.Thread(o.thread), o.note.ID, "eyes"); err != nil {
		j.logf("The comment got no reaction: %v", err)
	}
	if len(mistakes) > 0 {
		return j.answer(ctx, o, mistakes...)
	}
	if o.Name == command.Help {
		return j.answer(ctx, o, report.Find(report.Note, report.Help, "several", len(known) > 1).Listing(known))
	}
	return j.obey(ctx, o, branch)
}

// obey decides whether the commenter may give the command, and carries it out.
func (j *job) obey(ctx context.Context, o order, branch string) error {
	j.findToolEarly(ctx)
	r, findings, err := j.prepare(ctx, o, branch)
	if refusals, ok := errors.AsType[refused](err); ok {
		return j.answer(ctx, o, refusals...)
	}
	switch {
	case err != nil:
		return j.notBegun(ctx, o.origin(""), err)
	case r != nil:
		return r(ctx)
	}
	return j.answer(ctx, o, findings...)
}

// action is the rest of a command that posts its own answer.
type action func(context.Context) error

// prepare returns what is left to do, or else the answer.
func (j *job) prepare(ctx context.Context, o order, branch string) (action, []report.Finding, error) {
	tip, err := j.checkOutProtected(ctx, branch)
	if err != nil {
		return nil, nil, err
	}
	level, err := j.gitlab.Role(ctx, o.note.Author.ID)
	if err != nil {
		return nil, nil, err
	}
	role := tip.settings.Apply.Role
	if o.Name == command.ForceUnlock {
		role = gate.UnlockRole(role)
	}
	if err := refuse(gate.MayCommand(gate.Commenter{AccessLevel: level, Written: o.note.CreatedAt, Now: j.now()}, role)...); err != nil {
		return nil, nil, err
	}
	switch o.Name {
	case command.Release:
		findings, err := j.release(ctx, tip, o)
		return nil, findings, err
	case command.ForceUnlock:
		findings, err := j.forceUnlock(ctx, tip, o)
		return nil, findings, err
	default:
		return j.preparePlanOrApply(ctx, tip, o)
	}
}

// answer replies in the command's thread. It returns an error if the reply is a refusal.
func (j *job) answer(ctx context.Context, o order, findings ...report.Finding) error {
	marker := report.Marker{Kind: report.ReplyMarker, Command: o.note.ID}
	var refusals []error
	for _, f := range findings {
		if sentence := render.Sentence(j.byline(""), f); f.Level == report.Blocking {
			marker.Refused, refusals = true, append(refusals, errors.New(sentence))
		} else {
			j.logf("%s", sentence)
		}
	}
	return errors.Join(append(refusals, j.say(ctx, o.thread, o.note.Discussion, marker, render.Reply(j.byline(""), findings...)))...)
}

// notBegun tells of an error that came before any apply. That is no answer, so a retry still handles the command.
func (j *job) notBegun(ctx context.Context, origin state.Origin, cause error) error {
	if origin.Command == 0 {
		return errors.Join(cause, j.tellFailure(ctx, cause))
	}
	marker := report.Marker{Kind: report.ReplyMarker, ID: report.ID(j.env.Environment, "failure", fmt.Sprint(origin.Command))}
	return errors.Join(cause, j.say(ctx, origin.Thread, origin.Discussion, marker, render.Reply(j.byline(""), j.failure(cause))))
}

// answer returns the protected token's reply to a command, or nil.
func (t *thread) answer(command int64) *post {
	return t.latest(func(p post) bool { return p.trusted && p.Command == command })
}
