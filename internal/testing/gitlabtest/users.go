package gitlabtest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The roles (E14).
const (
	Outsider   = 0
	Guest      = 10
	Planner    = 15
	Reporter   = 20
	Developer  = 30
	Maintainer = 40
	Owner      = 50
)

// User is an account, with its access token.
type User struct {
	ID       int64
	Username string
	Token    string
}

// Access is what a user and their token may do.
type Access struct {
	Role    int
	Blocked bool
	Scopes  []string
	Expires time.Time // zero: never
	Revoked bool
}

type account struct {
	User
	Access
}

// AddUser adds a user whose token has the scope api and lasts a year (C4).
func (s *Server) AddUser(username string, role int) User {
	defer s.lock()()
	return s.addUser(username, role)
}

// C4
func (s *Server) postAccessToken(r *request) (any, error) {
	if err := r.missing("name", "scopes"); err != nil {
		return nil, err
	}
	bot := s.addUser(fmt.Sprintf("project_%d_bot_%d", ProjectID, s.nextID()), r.level("access_level"))
	return object{"id": bot.ID, "user_id": bot.ID, "name": r.text("name"), "token": bot.Token}, nil
}

func (s *Server) addUser(username string, role int) User {
	a := &account{
		User{ID: s.nextID(), Username: username, Token: "glpat-" + rand.Text()},
		Access{Role: role, Scopes: []string{"api"}, Expires: s.now().AddDate(1, 0, 0).Truncate(24 * time.Hour)},
	}
	s.accounts = append(s.accounts, a)
	return a.User
}

// SetAccess changes a user's role or token.
func (s *Server) SetAccess(u User, change func(*Access)) {
	edit(s, func() *Access { return &s.account(u).Access }, change)
}

// account treats a user it does not know as an outsider.
func (s *Server) account(u User) *account {
	if a := s.accountByID(u.ID); a != nil {
		return a
	}
	return &account{User: u}
}

func (s *Server) accountByID(id int64) *account {
	return find(s.accounts, func(a *account) bool { return a.ID == id })
}

// require checks a role. What Reporters can read and comment on, anyone can in a public project.
func (s *Server) require(u User, role int) error {
	a := s.account(u)
	switch {
	case a.Blocked:
		return errForbidden
	case a.Role >= role || s.options.Public && role <= Reporter:
		return nil
	case a.Role < Guest && !s.options.Public:
		return notFound("Project")
	}
	return errForbidden
}

func (s *Server) authenticate(r *request, jobTokens bool) error {
	if token := r.Header.Get("Job-Token"); token != "" {
		job := s.runningJob(token)
		if job == nil || !jobTokens { // C1, C3
			return errUnauthorized
		}
		r.job, r.user = job, job.Pipeline.User
		return nil
	}

	token := r.Header.Get("Private-Token")
	a := find(s.accounts, func(a *account) bool { return a.Token == token })
	oauthError := func(status int, code, description string) error {
		return &refusal{status: status, body: object{"error": code, "error_description": description}}
	}
	switch {
	case a == nil:
		return errUnauthorized
	case a.Revoked:
		return oauthError(http.StatusUnauthorized, "invalid_token", "Token was revoked. You have to re-authorize from the user.")
	case !a.Expires.IsZero() && !s.now().Before(a.Expires):
		return oauthError(http.StatusUnauthorized, "invalid_token", "Token is expired. You can either do re-authorization or token refresh.")
	case !slices.Contains(a.Scopes, "api") && (r.Method != http.MethodGet || !slices.Contains(a.Scopes, "read_api")):
		return oauthError(http.StatusForbidden, "insufficient_scope", "The request requires higher privileges than provided by the access token.")
	case a.Blocked:
		return refuse(http.StatusForbidden, "403 Forbidden - Your account has been blocked.")
	}
	r.user = a.User
	return nil
}

func (s *Server) userJSON(u User) object {
	state := "active"
	if s.account(u).Blocked {
		state = "blocked"
	}
	return object{"id": u.ID, "username": u.Username, "name": u.Username, "state": state, "web_url": s.URL + "/" + u.Username}
}

func (s *Server) getSelf(r *request) (any, error) { return s.userJSON(r.user), nil }

func (s *Server) listUsers(r *request) (any, error) {
	return page(r, s.accounts, func(a *account) bool {
		return !r.has("username") || strings.EqualFold(a.Username, r.text("username"))
	}, func(a *account) object { return s.userJSON(a.User) }), nil
}

func (s *Server) getOwnToken(r *request) (any, error) {
	a := s.account(r.user)
	token := object{"id": a.ID, "name": a.Username, "user_id": a.ID, "active": true, "revoked": false, "scopes": a.Scopes, "expires_at": nil}
	if !a.Expires.IsZero() {
		token["expires_at"] = a.Expires.Format(time.DateOnly)
	}
	return token, nil
}

// E14
func (s *Server) getMember(r *request) (any, error) {
	a := s.accountByID(r.id("user"))
	if a == nil || a.Role == Outsider {
		return nil, errNotFound
	}
	member := s.userJSON(a.User)
	member["access_level"] = a.Role
	return member, nil
}

// throttle applies one of GitLab.com's limits per user and minute (B1.12).
func (s *Server) throttle(u User, what string, perMinute int) error {
	if !s.options.Hosted {
		return nil
	}
	if wait := s.overLimit(fmt.Sprint(what, u.ID), perMinute); wait > 0 {
		return tooManyRequests(wait)
	}
	return nil
}

// RotateToken gives a user a new token, which it returns. The user stays the same (C4).
func (s *Server) RotateToken(u User) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.account(u)
	a.Token += "-rotated"
	return a.Token
}
