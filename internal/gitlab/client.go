// Package gitlab makes the calls to GitLab that the bot needs, for one project and one token.
// Every call has a deadline, is repeated only when that is safe, and fails with the cause in words.
package gitlab

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	api "gitlab.com/gitlab-org/api/client-go/v3"
)

// Options says where GitLab is and who we are there.
type Options struct {
	URL       string // the server, or its API
	Token     string
	TokenName string // the variable that holds Token, for messages
	// Username has Token sent as a password, as the tool sends it. Only the calls about states take that.
	Username string
	Project  string // an id or a path
	CAFile   string // certificates to trust besides the system's
	// Transport takes the place of the network.
	Transport http.RoundTripper

	Timeout   time.Duration // for one request; by default 30 seconds
	RetryWait time.Duration // before the first repeat, doubling; by default 250 ms
}

// Client is safe for concurrent use. Its own methods are about the project and its merge requests.
type Client struct {
	*session
	Comments  Comments
	Issues    Issues
	CI        CI
	Admin     Admin
	Files     Files
	Proposals Proposals
	States    States
}

// session is what all the parts of a client share.
type session struct {
	api       *api.Client
	project   string
	tokenName string
	timeout   time.Duration
	retryWait time.Duration
	clock     clock
	created   sync.Map // the notes and issues that this client has made, by creation

	selfMu sync.Mutex
	self   User
}

// New makes no request.
func New(o Options) (*Client, error) {
	c := &session{
		project:   strings.Trim(o.Project, "/ "),
		tokenName: cmp.Or(o.TokenName, "the token"),
		timeout:   cmp.Or(o.Timeout, 30*time.Second),
		retryWait: cmp.Or(o.RetryWait, 250*time.Millisecond),
	}
	// The library would fall back to gitlab.com, and take our token there.
	server, err := url.Parse(strings.TrimSpace(o.URL))
	switch {
	case err != nil || server.Host == "" || server.Scheme != "https" && server.Scheme != "http":
		return nil, errors.New("GitLab's address is missing or malformed; set CI_SERVER_URL to one such as https://gitlab.example.com")
	case c.project == "":
		return nil, errors.New("no GitLab project is named; set CI_PROJECT_PATH to one such as group/infrastructure")
	case o.Token == "":
		return nil, fmt.Errorf("%s is empty; set it to an access token with the scope api", c.tokenName)
	case strings.ContainsFunc(o.Token, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII }):
		return nil, fmt.Errorf("%s holds a space, a line break or another character that no token has; paste it again", c.tokenName)
	}
	server.User = nil // it would show in messages

	transport := o.Transport
	if transport == nil {
		if transport, err = trusting(o.CAFile); err != nil {
			return nil, err
		}
	}
	if o.Username != "" {
		transport = basicAuth{transport, o.Username, o.Token}
	}
	c.api, err = api.NewClient(o.Token,
		api.WithBaseURL(server.String()),
		api.WithUserAgent("tofubot"),
		api.WithDetailedNotFoundErrors(),
		// Its retries either repeat a POST or give up on a dropped GET; see call.
		api.WithoutRetries(),
		api.WithHTTPClient(&http.Client{
			Transport: transport,
			// A redirect would carry the token to any host, and turn a POST into a GET that succeeds.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}))
	client := &Client{session: c, Comments: Comments{c}, Issues: Issues{c}, CI: CI{c}, Admin: Admin{c}, Files: Files{c}, States: States{c}}
	client.Proposals = Proposals{client}
	return client, err
}

type basicAuth struct {
	next               http.RoundTripper
	username, password string
}

func (b basicAuth) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Del(api.AccessTokenHeaderName)
	r.SetBasicAuth(b.username, b.password)
	return b.next.RoundTrip(r)
}

func trusting(caFile string) (*http.Transport, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second}
	if caFile == "" {
		return transport, nil
	}
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("CI_SERVER_TLS_CA_FILE: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's certificates: %w", err)
	}
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("CI_SERVER_TLS_CA_FILE: %s holds no certificate in PEM format", caFile)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return transport, nil
}

// value reads a field that GitLab may leave out.
func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func convert[From, To any](items []From, f func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = f(item)
	}
	return converted
}
