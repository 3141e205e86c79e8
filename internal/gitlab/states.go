package gitlab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/setup"
)

// States makes the calls about the states that GitLab keeps.
type States struct{ *session }

// URL is the address of a state.
func (c States) URL(name string) string { return c.api.BaseURL().String() + c.inProject(c.path(name)) }

func (c States) path(name string) string {
	return "/terraform/state/" + api.PathEscape(name)
}

// about makes one call. expected says whether a refusal is an answer, which is then returned.
func (c States) about(ctx context.Context, a action, method, path string, fields any, expected func(*api.ErrorResponse) bool, more ...api.RequestOptionFunc) ([]byte, *api.ErrorResponse, error) {
	var refusal *api.ErrorResponse
	body, err := call(ctx, c.session, a, func(o options) ([]byte, *api.Response, error) {
		var body bytes.Buffer
		response, err := c.raw(method, path, fields, &body, append(o, more...))
		if answer, refused := errors.AsType[*api.ErrorResponse](err); refused && expected(answer) {
			refusal, err = answer, nil
		}
		return body.Bytes(), response, err
	})
	switch status := api.StatusCode(err); {
	case errors.Is(err, ErrNotFound):
		err = fmt.Errorf("%s: GitLab has nothing at that address; if the name has a slash, see that no proxy decodes %%2F", a.what)
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound:
		err = &failure{err.Error(), errors.Join(err, backend.ErrDenied)}
	}
	return body, refusal, err
}

func answered(status int) func(*api.ErrorResponse) bool {
	return func(answer *api.ErrorResponse) bool { return answer.StatusCode == status }
}

// Read gives no data for a state that was never written, and known only if it has been locked or written.
// The tool takes every 404 for an empty state, that of a wrong project or a wrong route too.
func (c States) Read(ctx context.Context, name string) (data []byte, known bool, err error) {
	data, missing, err := c.about(ctx, needs(Developer, "read the state %s", name), http.MethodGet, c.path(name), nil, func(answer *api.ErrorResponse) bool {
		var said struct{ Message string }
		return answer.StatusCode == http.StatusNotFound && json.Unmarshal(answer.Body, &said) == nil && said.Message != "" && !strings.Contains(said.Message, "Project")
	})
	return data, missing == nil, err
}

// Write stores a version. lock is the id of the state's lock, if it has one. A serial that exists is backend.ErrConflict.
func (c States) Write(ctx context.Context, name, lock string, data []byte) error {
	var query options
	if lock != "" {
		query = options{api.WithKeysetPaginationParameters("?ID=" + api.PathEscape(lock))}
	}
	a := needs(Maintainer, "write the state %s", name)
	_, taken, err := c.about(ctx, a, http.MethodPost, c.path(name), json.RawMessage(data), answered(http.StatusUnprocessableEntity), query...)
	if taken != nil {
		return fmt.Errorf("%s: GitLab answered %s: %w", a.what, summary(taken), backend.ErrConflict)
	}
	return err
}

// Lock tries to take the lock, and returns the one that the state has then.
func (c States) Lock(ctx context.Context, name, id string) (lock backend.Lock, err error) {
	fields := map[string]any{"ID": id, "Operation": "look", "Info": "", "Who": "tofubot", "Version": "1", "Created": time.Now(), "Path": ""}
	body, held, err := c.about(ctx, needs(Maintainer, "lock the state %s", name), http.MethodPost, c.path(name)+"/lock", fields, answered(http.StatusConflict))
	if held != nil {
		body = held.Body
	}
	if err == nil && (json.Unmarshal(body, &lock) != nil || lock.ID == "") {
		err = fmt.Errorf("lock the state %s: GitLab's answer names no lock", name)
	}
	lock.Operation = "" // it is the asker's own
	return lock, err
}

// Unlock gives backend.ErrConflict unless the state has this lock.
func (c States) Unlock(ctx context.Context, name, id string) error {
	if id == "" { // GitLab would free any
		return backend.ErrConflict
	}
	fields := struct {
		ID string `url:"ID"`
	}{id}
	_, other, err := c.about(ctx, needs(Maintainer, "unlock the state %s", name), http.MethodDelete, c.path(name)+"/lock", fields, answered(http.StatusConflict))
	if other != nil {
		return fmt.Errorf("unlock the state %s: %w", name, backend.ErrConflict)
	}
	return err
}

// Passing reports whether a call's failure may be over when it is tried again.
func Passing(err error) bool {
	_, explained := errors.AsType[*failure](err)
	return explained && (unclear(err) || api.StatusCode(err) == http.StatusTooManyRequests)
}

const stateRules = "/terraform/state_protection_rules"

// Rules lists the protection rules, if the server has any such thing.
func (c States) Rules(ctx context.Context) (setup.StateRules, error) {
	rules, err := list(ctx, c.session, needs(Developer, "list the states' protection rules"), func(o options) (rules []setup.StateRule, _ *api.Response, _ error) {
		response, err := c.raw(http.MethodGet, stateRules, nil, &rules, o)
		return rules, response, err
	})
	// A project whose Infrastructure feature is off answers 403.
	if errors.Is(err, ErrNotFound) || api.StatusCode(err) == http.StatusForbidden {
		return setup.StateRules{}, nil
	}
	return setup.StateRules{Offered: err == nil, Rules: rules}, err
}

func (c States) protect(ctx context.Context, name string) error {
	rule := setup.NewStateRule(name)
	return add(ctx, c.session, needs(Maintainer, "protect the state %s", name), func(o options) (any, *api.Response, error) {
		response, err := c.raw(http.MethodPost, stateRules, rule, nil, o)
		return nil, response, err
	}, func(ctx context.Context) ([]setup.StateRule, error) {
		all, err := c.Rules(ctx)
		return all.Rules, err
	}, func(stored setup.StateRule) bool { return stored == rule })
}
