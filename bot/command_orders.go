package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
	"gitlab.com/tofubot/tofubot/internal/text"
)

const (
	maxPayload     = 25 << 20 // GitLab's limit on a webhook's body
	fallbackWindow = time.Hour
)

// payload is all that is taken from the webhook's body. Whoever has the trigger token can write any.
type payload struct {
	Kind string `json:"object_kind"`
	Note struct {
		ID     int64  `json:"id"`
		Action string `json:"action"`
	} `json:"object_attributes"`
	MergeRequest numbered `json:"merge_request"`
	Issue        numbered `json:"issue"`
}

type numbered struct {
	IID int64 `json:"iid"`
}

// orders returns the commands to handle, oldest first.
func (j *job) orders(ctx context.Context) ([]order, error) {
	if j.env.Payload == "" {
		return j.unansweredOrders(ctx)
	}
	data, err := text.ReadFile(j.env.Payload, maxPayload)
	var p payload
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err != nil {
		return nil, fmt.Errorf("TRIGGER_PAYLOAD is not the file with a comment webhook's default payload; `tofubot setup` makes that webhook: %w", err)
	}
	where := state.Thread{Issue: p.MergeRequest.IID == 0, IID: cmp.Or(p.MergeRequest.IID, p.Issue.IID)}
	if p.Kind != "note" || p.Note.Action == "update" || where.IID <= 0 {
		return nil, nil
	}
	return j.ordersIn(ctx, where, func(_ *thread, note gitlab.Note) bool { return note.ID == p.Note.ID })
}

func (j *job) unansweredOrders(ctx context.Context) ([]order, error) {
	if _, err := j.gitlab.Self(ctx); err != nil { // sets GitLab's clock
		return nil, err
	}
	since := j.now().Add(-fallbackWindow)
	// GitLab moves a thread's updated_at at most once a minute.
	threads, err := j.gitlab.ActiveThreads(ctx, since.Add(-time.Minute))
	if err != nil {
		return nil, err
	}
	var orders []order
	for _, where := range threads {
		found, err := j.ordersIn(ctx, state.Thread(where), func(t *thread, note gitlab.Note) bool {
			return note.CreatedAt.After(since) && t.answer(note.ID) == nil
		})
		if err != nil {
			return nil, err
		}
		orders = append(orders, found...)
	}
	slices.SortFunc(orders, func(a, b order) int { return cmp.Compare(a.note.ID, b.note.ID) })
	return orders, nil
}

func (j *job) ordersIn(ctx context.Context, where state.Thread, wanted func(*thread, gitlab.Note) bool) ([]order, error) {
	t, err := j.thread(ctx, where)
	if errors.Is(err, gitlab.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	planUser, err := j.planBot.Self(ctx)
	var orders []order
	for _, note := range t.notes {
		// Any Developer can write as the plan token's user, whatever role that user was given.
		if !wanted(t, note) || note.System || note.Author.ID == planUser.ID {
			continue
		}
		if c, ok := command.Parse(note.Body); ok {
			orders = append(orders, order{Command: c, thread: where, note: note})
		}
	}
	return orders, err
}

// driftMarker returns the marker of the bot's own drift issue, or nil for any other thread.
func (j *job) driftMarker(ctx context.Context, where state.Thread) (*report.Marker, error) {
	if !where.Issue {
		return nil, nil
	}
	issue, err := j.gitlab.Issue(ctx, where.IID)
	if err != nil {
		return nil, err
	}
	self, err := j.gitlab.Self(ctx)
	marker, _, notOurs := report.ReadEditedMarker(issue.Description)
	if notOurs != nil || issue.Author.ID != self.ID || marker.Kind != report.DriftMarker || marker.Issue == nil {
		return nil, err
	}
	return &marker, err
}
