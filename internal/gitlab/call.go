package gitlab

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	api "gitlab.com/gitlab-org/api/client-go/v3"
)

const (
	attempts    = 5
	longestWait = 5 * time.Minute // for all repeats of a call, with every Retry-After
)

type (
	options        = []api.RequestOptionFunc
	request[T any] func(options) (T, *api.Response, error)
)

// action describes a call for its error message.
type action struct {
	what string
	role int // the least role that may do it
}

func needs(role int, format string, args ...any) action {
	return action{fmt.Sprintf(format, args...), role}
}

// call makes a request that does no harm when it is made twice.
func call[T any](ctx context.Context, c *session, a action, r request[T]) (T, error) {
	return repeat(ctx, c, a, func() (T, error) { return send(ctx, c, r) })
}

// do is call for a request about the project whose fields the library lacks.
func (c *session) do(ctx context.Context, a action, method, path string, fields, answer any) error {
	_, err := call(ctx, c, a, func(o options) (any, *api.Response, error) {
		response, err := c.raw(method, path, fields, answer, o)
		return nil, response, err
	})
	return err
}

// raw makes one such request.
func (c *session) raw(method, path string, fields, answer any, o options) (*api.Response, error) {
	request, err := c.api.NewRequest(method, c.inProject(path), fields, o)
	if err != nil {
		return nil, err
	}
	return c.api.Do(request, answer)
}

func (c *session) inProject(path string) string {
	return "projects/" + api.PathEscape(c.project) + path
}

// list reads every page, each with its own deadline and repeats. A short page is not the last one.
func list[T any](ctx context.Context, c *session, a action, r request[[]T]) ([]T, error) {
	return api.ScanAndCollect(func(page api.PaginationOptionFunc) (items []T, response *api.Response, err error) {
		_, err = call(ctx, c, a, func(o options) ([]T, *api.Response, error) {
			items, response, err = r(append(o, api.WithKeysetPaginationParameters("?per_page=100"), page))
			return items, response, err
		})
		return items, response, err
	})
}

// create makes a POST that must take effect once. When a failure leaves open whether GitLab stored
// it, find looks for it, among what was made since the given time, before it is sent again.
func create[T any](ctx context.Context, c *session, a action, r request[T], find func(since time.Time) (T, bool, error)) (T, error) {
	started := time.Now()
	return repeat(ctx, c, a, func() (T, error) {
		made, err := send(ctx, c, r)
		if err == nil || !unclear(err) {
			return made, err
		}
		pause(ctx, c.retryWait) // GitLab may still be at work on it
		if _, lookErr := c.Self(ctx); lookErr != nil {
			return made, backoff.Permanent(err)
		}
		stored, found, lookErr := find(c.clock.earliest(started))
		switch {
		case lookErr != nil:
			return made, backoff.Permanent(err)
		case found:
			return stored, nil
		}
		return made, err
	})
}

// send makes one request, with a deadline.
func send[T any](ctx context.Context, c *session, r request[T]) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	sent := time.Now()
	result, response, err := r(options{api.WithContext(ctx)})
	if response != nil {
		c.clock.observe(response.Header, sent, time.Now())
	}
	return result, err
}

func repeat[T any](ctx context.Context, c *session, a action, attempt func() (T, error)) (T, error) {
	var last error
	result, err := backoff.Retry(ctx, func() (T, error) {
		var result T
		result, last = attempt()
		wait, limited := retryAfter(last)
		switch {
		case wait > 0:
			return result, &backoff.RetryAfterError{Duration: wait}
		case last == nil || limited || unclear(last):
			return result, last
		}
		return result, backoff.Permanent(last)
	},
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: c.retryWait, Multiplier: 2, RandomizationFactor: 0.2, MaxInterval: time.Minute}),
		backoff.WithMaxTries(attempts), backoff.WithMaxElapsedTime(longestWait))
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return result, fmt.Errorf("%s: %w", a.what, context.Cause(ctx))
	}
	return result, c.explain(a, last)
}

// unclear reports whether a failure may pass, and so may have come after GitLab did the work.
func unclear(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	status := api.StatusCode(err)
	return status == 0 || status == http.StatusRequestTimeout || status >= 500 && status != http.StatusNotImplemented
}

// retryAfter reports whether a rate limit refused the request, and how long GitLab asks us to wait.
func retryAfter(err error) (wait time.Duration, limited bool) {
	refusal, ok := errors.AsType[*api.ErrorResponse](err)
	if !ok || refusal.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	seconds, _ := strconv.ParseInt(refusal.Response.Header.Get("Retry-After"), 10, 32)
	return time.Duration(seconds) * time.Second, true
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
