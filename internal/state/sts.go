package state

import (
	"cmp"
	"net/http"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// tokenService is STS, which trades a key or a job's ID token for a role's temporary key.
type tokenService struct {
	client      *http.Client
	url, region string
}

func (t tokenService) webIdentity(role, token, file string) *credentials.Credentials {
	return credentials.New(&credentials.STSWebIdentity{
		Client: t.client, STSEndpoint: t.url, RoleARN: role,
		GetWebIDTokenExpiry: func() (*credentials.WebIdentityToken, error) {
			if token != "" {
				return &credentials.WebIdentityToken{Token: token}, nil
			}
			content, err := os.ReadFile(file)
			return &credentials.WebIdentityToken{Token: strings.TrimSpace(string(content))}, err
		},
	})
}

func (t tokenService) assume(source *credentials.Credentials, role, session, externalID string) *credentials.Credentials {
	return credentials.New(&assumedRole{source: source, STSAssumeRole: credentials.STSAssumeRole{
		Client: t.client, STSEndpoint: t.url,
		Options: credentials.STSAssumeRoleOptions{
			Location: t.region, RoleARN: role, RoleSessionName: cmp.Or(session, "tofubot"), ExternalID: externalID,
		},
	}})
}

// assumedRole renews the source's key along with the role's, since a long apply outlives both.
type assumedRole struct {
	credentials.STSAssumeRole
	source *credentials.Credentials
}

func (r *assumedRole) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	key, err := r.source.GetWithContext(cc)
	if err != nil {
		return credentials.Value{}, err
	}
	r.Options.AccessKey, r.Options.SecretKey, r.Options.SessionToken = key.AccessKeyID, key.SecretAccessKey, key.SessionToken
	return r.STSAssumeRole.RetrieveWithCredContext(cc)
}
