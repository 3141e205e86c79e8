package setup

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// scpLike is git's short form for SSH: git@host:group/project.git.
var scpLike = regexp.MustCompile(`^([^/:]+):/?([^/].*)$`)

// Locate completes a server's address and a project's path from a git remote. Those given are kept.
func Locate(server, project, remote string) (string, string, error) {
	address, err := url.Parse(scpLike.ReplaceAllStringFunc(remote, func(short string) string {
		if strings.Contains(short, "://") {
			return short
		}
		return scpLike.ReplaceAllString(short, "ssh://$1/$2")
	}))
	if err != nil || address.Host == "" {
		return "", "", errors.New("the remote origin is not on a server")
	}
	// The token is about to be sent there.
	if host := strings.ToLower(address.Hostname()); slices.Contains([]string{"github.com", "bitbucket.org", "codeberg.org"}, host) {
		return "", "", fmt.Errorf("the remote origin is on %s, which is not GitLab", host)
	}

	path, origin := strings.TrimSuffix(strings.Trim(address.Path, "/"), ".git"), "https://"+address.Hostname()
	if address.Scheme == "http" || address.Scheme == "https" {
		origin = address.Scheme + "://" + address.Host
		if given, err := url.Parse(server); err == nil { // GitLab may be installed under a path
			path = strings.TrimPrefix(path, strings.Trim(strings.TrimSuffix(given.Path, "/api/v4"), "/")+"/")
		}
	}
	return cmp.Or(server, origin), cmp.Or(project, path), nil
}
