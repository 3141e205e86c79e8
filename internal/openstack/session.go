package openstack

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

const (
	requestTimeout = 20 * time.Second
	// timeoutsPerCall bounds all the requests of one call, however many objects the plans name.
	timeoutsPerCall = 5
	// retryLoginAfter keeps many stacks with one wrong password from locking the account.
	retryLoginAfter = time.Minute
)

// Inspector runs the checks. It logs in once for each set of credentials, and is safe for concurrent use.
type Inspector struct {
	// Unmanaged is the setting openstack.unmanaged.
	Unmanaged []string

	getenv  func(string) string
	timeout time.Duration

	mu     sync.Mutex
	logins map[credentials]*login
}

type login struct {
	done    chan struct{}
	session *session
	err     error
}

// session is a token, and what Keystone said about it.
type session struct {
	credentials
	client *gophercloud.ProviderClient
	token  struct {
		Project, User struct {
			ID, Name string
			Domain   struct{ ID string }
		}
		Roles       []struct{ Name string }
		Catalog     []tokens.CatalogEntry
		Application *struct{} `json:"application_credential"`
	}
}

// NewInspector returns an inspector that takes OS_* from getenv. It calls nothing yet.
func NewInspector(getenv func(string) string) *Inspector {
	return &Inspector{getenv: getenv, timeout: requestTimeout, logins: map[credentials]*login{}}
}

// Warm starts to log in for each provider block, and returns at once. The checks report any failure.
func (in *Inspector) Warm(ctx context.Context, s Stack) {
	for _, p := range s.Providers {
		if c, err := resolve(in.envOf(s), s.Dir, p); err == nil {
			in.start(ctx, c)
		}
	}
}

func (in *Inspector) envOf(s Stack) func(string) string {
	if s.Getenv != nil {
		return s.Getenv
	}
	return in.getenv
}

func (in *Inspector) connect(ctx context.Context, s Stack, p Provider) (*session, error) {
	c, err := resolve(in.envOf(s), s.Dir, p)
	if err != nil {
		return nil, err
	}
	l := in.start(ctx, c)
	select {
	case <-l.done:
		return l.session, l.err
	case <-ctx.Done():
		return nil, explain("Keystone", ctx.Err())
	}
}

func (in *Inspector) start(ctx context.Context, c credentials) *login {
	in.mu.Lock()
	defer in.mu.Unlock()
	if l := in.logins[c]; l != nil {
		return l
	}
	l := &login{done: make(chan struct{})}
	in.logins[c] = l
	go func() {
		defer close(l.done)
		// Others will wait for this login, so it must not end with its first caller.
		if l.session, l.err = logIn(context.WithoutCancel(ctx), c, in.timeout); l.err != nil {
			time.AfterFunc(retryLoginAfter, func() {
				in.mu.Lock()
				defer in.mu.Unlock()
				delete(in.logins, c)
			})
		}
	}()
	return l
}

func logIn(ctx context.Context, c credentials, timeout time.Duration) (*session, error) {
	config, err := c.tlsConfig()
	if err != nil {
		return nil, err
	}
	if address, err := url.Parse(c.url); err != nil || address.Host == "" {
		return nil, errors.New("auth_url is not a URL; write it like https://keystone.example:5000/v3")
	}
	client, err := openstack.NewClient(c.url)
	if err != nil {
		return nil, err
	}
	client.UserAgent.Prepend("tofubot")
	client.HTTPClient = http.Client{Timeout: timeout, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: time.Minute,
	}}
	options := c.authOptions()
	if err := openstack.AuthenticateV3(ctx, client, &options, gophercloud.EndpointOpts{}); err != nil {
		return nil, explain("Keystone", err)
	}
	s := &session{credentials: c, client: client}
	result, ok := client.GetAuthResult().(interface{ ExtractIntoStructPtr(any, string) error })
	if !ok || result.ExtractIntoStructPtr(&s.token, "token") != nil || s.token.Project.ID == "" {
		return nil, errors.New("the credentials belong to no project; set project_name or project_id")
	}
	return s, nil
}

func (s *session) roles() []string {
	var names []string
	for _, role := range s.token.Roles {
		names = append(names, role.Name)
	}
	slices.Sort(names)
	return names
}

func (s *session) onlyReads() bool { return slices.Equal(s.roles(), []string{"reader"}) }

// regions lists the catalog's regions for servers and networks. With none chosen, clients take the first.
func (s *session) regions() []string {
	var regions []string
	for _, entry := range s.token.Catalog {
		for _, endpoint := range entry.Endpoints {
			if (entry.Type == "compute" || entry.Type == "network") && !slices.Contains(regions, endpoint.Region) {
				regions = append(regions, endpoint.Region)
			}
		}
	}
	return regions
}

// cloudID is the same for one cloud, whichever address it is reached by.
func (s *session) cloudID() string {
	for _, entry := range s.token.Catalog {
		if entry.Type == "identity" {
			return entry.ID
		}
	}
	return s.url
}

// cloudError is a failed request in one line. It leaves out the response's body, which may be a page of HTML.
type cloudError struct {
	line  string
	cause error
}

func (e *cloudError) Error() string { return e.line }
func (e *cloudError) Unwrap() error { return e.cause }

func explain(service string, err error) error {
	var (
		status      gophercloud.ErrUnexpectedResponseCode
		certificate *tls.CertificateVerificationError
		transport   *url.Error
	)
	line := ""
	switch {
	case err == nil:
		return nil
	case errors.As(err, &status):
		line = fmt.Sprintf("%s answered %d %s", service, status.Actual, http.StatusText(status.Actual))
	case timedOut(err):
		line = service + " did not answer in time"
	case errors.As(err, &certificate):
		line = fmt.Sprintf("%s's certificate is not trusted (%v); set OS_CACERT to its CA", service, certificate.Err)
	case errors.As(err, &transport):
		line = fmt.Sprintf("%s cannot be reached: %v", service, transport.Err)
	default:
		first, _, _ := strings.Cut(err.Error(), "\n")
		line = fmt.Sprintf("%s: %.200s", service, first)
	}
	return &cloudError{line, err}
}

func timedOut(err error) bool {
	var timeout net.Error
	return errors.As(err, &timeout) && timeout.Timeout()
}

func notFound(err error) bool  { return gophercloud.ResponseCodeIs(err, http.StatusNotFound) }
func forbidden(err error) bool { return gophercloud.ResponseCodeIs(err, http.StatusForbidden) }
