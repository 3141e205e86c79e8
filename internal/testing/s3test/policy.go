package s3test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/text"
)

// Grant is one right of one key on one resource, which may hold *.
type Grant struct{ AccessKey, Action, Resource string }

// Grants spells out a bucket policy of Allow statements with no conditions. keys says whose each principal is.
func Grants(policy string, keys map[string]Key) (grants []Grant) {
	var document struct {
		Version   string
		Statement []struct {
			Sid, Effect      string
			Principal        struct{ AWS []string }
			Action, Resource []string
		}
	}
	decoder := json.NewDecoder(bytes.NewReader([]byte(policy)))
	decoder.DisallowUnknownFields()
	must(decoder.Decode(&document))
	for _, statement := range document.Statement {
		if statement.Effect != "Allow" {
			panic("s3test: only Allow is understood")
		}
		for _, principal := range statement.Principal.AWS {
			for _, action := range statement.Action {
				for _, resource := range statement.Resource {
					grants = append(grants, Grant{keys[principal].ID, action, resource})
				}
			}
		}
	}
	return grants
}

// Allows reports whether the grant covers a request.
func (g Grant) Allows(r Request) bool {
	action := map[string]string{http.MethodGet: "s3:GetObject", http.MethodHead: "s3:GetObject", http.MethodPut: "s3:PutObject", http.MethodDelete: "s3:DeleteObject"}[r.Method]
	if r.Key == "" {
		action = "s3:ListBucket"
	}
	resource := strings.TrimSuffix("arn:aws:s3:::"+r.Bucket+"/"+r.Key, "/")
	return g.AccessKey == r.AccessKey && g.Action == action && text.NewWildcards(g.Resource).Match(resource)
}

// AllowOnly refuses what no grant covers. As on AWS, only a key that may list is told that an object is missing.
func (s *Server) AllowOnly(grants []Grant) (remove func()) {
	allowed := func(r Request) bool { return slices.ContainsFunc(grants, func(g Grant) bool { return g.Allows(r) }) }
	return s.Fail(Fault{Status: http.StatusForbidden, Match: func(r Request) bool {
		missing := r.Key != "" && (r.Method == http.MethodGet || r.Method == http.MethodHead) && s.Get(r.Key) == nil
		return !allowed(r) || missing && !allowed(Request{Method: http.MethodGet, Bucket: r.Bucket, AccessKey: r.AccessKey})
	}})
}
