package gitlab

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	api "gitlab.com/gitlab-org/api/client-go/v3"
)

// ErrNotFound means that the project has no such thing. A project that cannot be seen is another error.
var ErrNotFound = errors.New("not found")

// failure is a call's error in words. It keeps the library's for its status code.
type failure struct {
	message string
	cause   error
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.cause }

func (c *session) explain(a action, err error) error {
	answer, answered := errors.AsType[*api.ErrorResponse](err)
	switch {
	case !answered:
		return &failure{a.what + ": " + c.whyUnanswered(err), err}
	case answer.StatusCode == http.StatusNotFound && !strings.Contains(answer.Message, "Project Not Found"):
		return fmt.Errorf("%s: %w", a.what, ErrNotFound)
	}
	return &failure{a.what + ": " + c.whyRefused(a, answer), err}
}

func (c *session) whyUnanswered(err error) string {
	host := c.api.BaseURL().Host
	if _, private := errors.AsType[x509.UnknownAuthorityError](err); private {
		return "the certificate of " + host + " is signed by an authority that is not trusted here; " +
			"for a private CA, set CI_SERVER_TLS_CA_FILE to a file with its certificate (a runner does so when it has tls-ca-file)"
	}
	if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
		return "the answer from " + host + " is not from GitLab's API; check the address, and any proxy or sign-in page in front of it"
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("GitLab at %s did not answer within %s; try again later", host, c.timeout)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fmt.Sprintf("GitLab at %s cannot be reached: %v", host, err)
}

func (c *session) whyRefused(a action, answer *api.ErrorResponse) string {
	status, said := answer.StatusCode, summary(answer)
	switch {
	case status == http.StatusUnauthorized && strings.Contains(said, "expired"):
		return c.tokenName + " has expired; rotate the token and put the new value in its place"
	case status == http.StatusUnauthorized && strings.Contains(said, "revoked"):
		return c.tokenName + " was revoked or rotated; put a current token in its place"
	case status == http.StatusUnauthorized:
		return "GitLab does not accept " + c.tokenName + " (401); it must be an access token of this server that has not expired, not a job or trigger token"
	case status == http.StatusForbidden && strings.Contains(said, "insufficient_scope"):
		return c.tokenName + " lacks the scope api; create a token that has it"
	case status == http.StatusForbidden:
		return fmt.Sprintf("GitLab answered %s; the user of %s needs the %s role or higher in the project", said, c.tokenName, RoleName(a.role))
	case status == http.StatusNotFound:
		return fmt.Sprintf("GitLab shows no project %s to the user of %s; check the project's name, and that the user is a member", c.project, c.tokenName)
	case status == http.StatusTooManyRequests:
		if wait, _ := retryAfter(answer); wait > 0 {
			return fmt.Sprintf("GitLab's rate limit still refuses %s (429); try again in %s", c.tokenName, wait)
		}
	case status >= 300 && status < 400:
		target, _, _ := strings.Cut(answer.Response.Header.Get("Location"), "?")
		return "GitLab redirects to " + target + "; use the server's and the project's current address"
	case status >= 500:
		return "GitLab answered " + said + "; try again later"
	}
	return "GitLab answered " + said
}

// summary is the status and GitLab's own words, but not a proxy's page of HTML.
func summary(answer *api.ErrorResponse) string {
	status := fmt.Sprintf("%d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	words := strings.NewReplacer("{message: ", "", "{", "", "}", "", "[", "", "]", "").Replace(answer.Message)
	if !json.Valid(answer.Body) || words == status {
		return status
	}
	return fmt.Sprintf("%s (%.300s)", status, words)
}
