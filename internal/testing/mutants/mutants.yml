# Each is a fault in a rule: old stands once in the file, and new takes its place.
- fault: a merge is never applied
  file: internal/apply/decide.go
  old: "return Step{Action: Apply, Shares: shares}"
  new: "return Step{Action: map[bool]Action{true: Wait, false: Apply}[r.Origin.Command == 0], Shares: shares}"
- fault: any plan passes for the reviewed one
  file: internal/gate/shares.go
  old: "len(shares) == len(s.plans) && rest == report.Digest{}"
  new: "len(shares) == len(s.plans)"
- fault: the plans of two merges do not add up
  file: internal/gate/compare.go
  old: "\tif r.whole {\n\t\tways"
  new: "\tif false {\n\t\tways"
- fault: a plan that holds an earlier merge is refused once that is applied
  file: internal/gate/shares.go
  old: "if apply.At.After(plan.started) {"
  new: "if false {"
- fault: a plan of an older head counts for a merge
  file: internal/gate/review.go
  old: "!record.Fresh && record.Commit == m.Head &&"
  new: "!record.Fresh &&"
- fault: a plan from after the merge counts
  file: internal/gate/review.go
  old: " && s.At.Before(m.MergedAt)"
  new: ""
- fault: a plan counts from before it was posted
  file: internal/thread/thread.go
  old: "marker.Record.NotBefore(note.CreatedAt)"
  new: ""
- fault: a plan from after the command counts
  file: internal/gate/review.go
  old: " && s.At.Before(written)"
  new: ""
- fault: a review outlasts a failed apply
  file: internal/gate/review.go
  old: " && !shown.At.Before(e.FailedAt)"
  new: ""
- fault: anyone's comment holds a record
  file: internal/thread/thread.go
  old: "note.System || note.Author.ID != bot && note.Author.ID != planBot"
  new: "note.System"
- fault: the plan token can answer a command
  file: internal/thread/thread.go
  old: "p.Trusted && p.Command == command"
  new: "p.Command == command"
- fault: another environment's plan counts
  file: internal/thread/thread.go
  old: "p.Environment == environment && p.Record != nil"
  new: "p.Record != nil"
- fault: a Developer may give commands
  file: internal/gate/command.go
  old: "c.AccessLevel < accessLevels[role]"
  new: "c.AccessLevel < 30"
- fault: a push after the command does not stop it
  file: internal/gate/command.go
  old: "mr.PushedHead != mr.Head || !mr.PushedAt.Before(written)"
  new: "mr.PushedHead != mr.Head"
- fault: the author's approval counts
  file: internal/gate/approvals.go
  old: "a.User != mr.Author && "
  new: ""
- fault: an edited comment runs
  file: internal/gate/command.go
  old: "case c.MaybeEdited:"
  new: "case false:"
- fault: the webhook of an edit is handled
  file: internal/history/comments.go
  old: " || p.Note.Action == \"update\""
  new: ""
- fault: the ledger forgets which commands have run
  file: internal/ledger/transitions.go
  old: "command != 0 && !l.Handled(command)"
  new: "command < 0"
- fault: a freeze stops nothing
  file: internal/gate/admit.go
  old: "if s.Frozen {"
  new: "if false {"
- fault: production does not wait for staging
  file: internal/gate/promotion.go
  old: "c.Touched && !c.Applied()"
  new: "false"
- fault: guardrails stop only commands
  file: internal/apply/decide.go
  old: "!r.AllowDestroy {"
  new: "!r.AllowDestroy && r.Origin.Command != 0 {"
- fault: a hold keeps nobody out
  file: internal/apply/request.go
  old: "status.Held() && holder != r.OpenMR"
  new: "false"
- fault: a hold outlasts its closed merge request
  file: internal/ledger/assess.go
  old: " && !holder.Closed"
  new: ""
- fault: a hold ends for a commit that lacks its merge
  file: internal/history/history.go
  old: "holder.Closed, err = h.IsLost(ctx, mr.Target, mr.Landed)"
  new: "holder.Closed = true"
- fault: a late pipeline applies its older commit
  file: internal/ledger/assess.go
  old: "case f.Line == Later || f.BegunLater:"
  new: "case false:"
- fault: a commit that the branch has lost is applied
  file: bot/apply.go
  old: "} else if lost {"
  new: "} else if lost && false {"
- fault: a force push makes nothing due
  file: internal/ledger/assess.go
  old: "case f.Line == Rewritten && !same:"
  new: "case f.Line == Rewritten && !same && false:"
- fault: an old copy of the ledger hides a revert
  file: internal/ledger/assess.go
  old: " || len(s.Unapplied) > 0\n"
  new: "\n"
- fault: a killed apply leaves no trace
  file: internal/ledger/ledger.go
  old: "e.Attempt.Status == report.Started || e.Rescue != \"\""
  new: "e.Rescue != \"\""
- fault: a rescued state guards nothing once it is unlocked
  file: internal/gate/admit.go
  old: "if len(again) == 0 {"
  new: "if len(again) >= 0 {"
- fault: a renamed stack loses its entry
  file: internal/ledger/transitions.go
  old: "e.Key != \"\" && users[e.State()] != \"\""
  new: "false"
- fault: a merge builds from any empty state
  file: internal/gate/orphans.go
  old: "!startsEmpty || mayStartEmpty ||"
  new: "true || mayStartEmpty ||"
- fault: a new stack is never built by its merge
  file: internal/ledger/assess.go
  old: "|| added && len(e.Applies) == 0"
  new: ""
- fault: a dependent is not planned again
  file: internal/ledger/transitions.go
  old: "e.Recheck = Recheck{Upstream: w.Stack, Outputs: outputs || e.Recheck.Outputs, Threads: thread.Join(e.Recheck.Threads, w.Threads)}"
  new: "_ = outputs"
- fault: a dependent goes ahead of an upstream that failed
  file: internal/apply/order.go
  old: "case (status == report.Failed || status"
  new: "case (status"
- fault: changes that are gone need no account
  file: internal/gate/compare.go
  old: "if !addsUp && slices"
  new: "if false && !addsUp && slices"
- fault: a result that could not be posted is dropped
  file: internal/ledger/transitions.go
  old: "\tif len(w.Threads) == 0 {"
  new: "\tif len(w.Threads) >= 0 {"
- fault: a result is posted by every retry
  file: internal/thread/thread.go
  old: "return !t.told(environment, o) && !t.expects(environment, o) })"
  new: "return true })"
- fault: a command is answered by every retry
  file: bot/command_admit.go
  old: "switch a.answered = t.AnswerTo(c.Note.ID); {"
  new: "switch _ = t; {"
- fault: drift that comes back opens a second issue
  file: internal/publish/issues.go
  old: "issue, exists := t.issues[s.stack]"
  new: "issue, exists := t.issues[s.stack]\n\texists = exists && (issue.Open || s.fingerprint == \"\")"
- fault: a refusal leaves its job green
  file: internal/publish/verdict.go
  old: "report.Waiting && !own(m),"
  new: "report.Waiting,"
- fault: a stack that waits turns every merge red
  file: internal/publish/verdict.go
  old: "report.Waiting && !own(m),"
  new: "report.Waiting && false,"
- fault: a merge undoes an outside change
  file: internal/apply/decide.go
  old: ", gate.Undoing(*plan))"
  new: ")"
- fault: a merge needs no approvals
  file: internal/apply/decide.go
  old: "len(lacking) > 0 {"
  new: "false {"
- fault: a held stack is reported as drift
  file: internal/drift/cause.go
  old: "return s.Held() || s.Running"
  new: "return s.Running"
- fault: a plan that came after auto-merge counts as reviewed
  file: internal/gate/review.go
  old: "found && !shown.Unseen &&"
  new: "found &&"
