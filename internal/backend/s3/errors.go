package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"gitlab.com/tofubot/tofubot/internal/backend"
)

// ErrNotFound is the error for a missing object.
var ErrNotFound = errors.New("no such object")

// answer is the store's refusal of a request.
type answer struct {
	StatusCode    int
	Code, Message string
}

func (a answer) Error() string {
	return fmt.Sprintf("%s (HTTP %d %s)", cmp.Or(a.Message, http.StatusText(a.StatusCode)), a.StatusCode, a.Code)
}

// Is lets callers tell a refusal that will last from an outage.
func (a answer) Is(target error) bool {
	return errors.Is(target, backend.ErrDenied) && a.StatusCode == http.StatusForbidden || errors.Is(target, backend.ErrGone) && a.Code == "NoSuchBucket"
}

// lacksRight tells a missing right from the other causes of a 403. The answer to a HEAD has no code of its own.
func (a answer) lacksRight() bool {
	return a.StatusCode == http.StatusForbidden && (a.Code == "AccessDenied" || a.Code == "Forbidden")
}

// answerIn is the store's answer behind an error; it is empty if there was none.
func answerIn(err error) answer {
	if a, ok := errors.AsType[answer](err); ok {
		return a
	}
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	refusal, refused := errors.AsType[smithy.APIError](err)
	if !answered || !refused {
		return answer{}
	}
	return answer{response.HTTPStatusCode(), refusal.ErrorCode(), refusal.ErrorMessage()}
}

// Denied reports whether the store refused a request with 403.
func Denied(err error) bool { return answerIn(err).StatusCode == http.StatusForbidden }

// failed explains the error of a request, and names the right that it lacked.
func (s *Store) failed(ctx context.Context, verb, key string, err error) error {
	if !answerIn(err).lacksRight() {
		return s.explain(verb, key, err)
	}
	bucket := "arn:aws:s3:::" + s.bucket
	object, listing := " on "+bucket+"/"+key, "s3:ListBucket on "+bucket
	right := map[string]string{"list": listing, "read": "s3:GetObject" + object, "delete": "s3:DeleteObject" + object, "write": s.writeRights(object)}[verb]
	if verb == "read" {
		_, listErr := s.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &key, MaxKeys: new(int32(1))})
		if answerIn(listErr).lacksRight() {
			right = listing + ", without which an object that does not exist yet is refused too. It also needs " + right
		} else if Denied(listErr) {
			return s.explain(verb, key, listErr) // it says what is wrong with the key itself
		}
	}
	used, _ := s.client.Options().Credentials.Retrieve(ctx) // the request was signed with them
	return fmt.Errorf("%w; the S3 key whose id ends in %s lacks %s", s.explain(verb, key, err), used.AccessKeyID[max(0, len(used.AccessKeyID)-4):], right)
}

func (s *Store) writeRights(object string) string {
	rights := []string{"s3:PutObject"}
	if s.upload.Tagging != nil {
		rights = append(rights, "s3:PutObjectTagging")
	}
	if s.upload.ACL != "" {
		rights = append(rights, "s3:PutObjectAcl")
	}
	text := strings.Join(rights, " or ") + object
	switch {
	case s.upload.SSEKMSKeyId != nil:
		return text + ", or kms:GenerateDataKey on the backend's kms_key_id"
	case s.upload.ServerSideEncryption == "" && s.upload.SSECustomerKey == nil:
		return text + ", or the bucket demands encrypt = true in the backend"
	}
	return text
}

// explain names the object, and the likely fix.
func (s *Store) explain(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	a, hint := answerIn(err), ""
	if a.StatusCode != 0 {
		err = a
	} else if missing, ok := errors.AsType[credentialsError](err); ok {
		err = missing
	} else if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		err = unsent.Err
	}
	switch {
	case a.Code == "NoSuchKey", a.Code == "NotFound":
		err = ErrNotFound
	case a.StatusCode == http.StatusPreconditionFailed, a.Code == "ConditionalRequestConflict":
		err = backend.ErrConflict
	case a.Code == "NoSuchBucket":
		hint = "; create the bucket, or correct TOFUBOT_STATE_BUCKET or the backend block"
	case a.Code == "InvalidAccessKeyId", a.Code == "SignatureDoesNotMatch":
		hint = "; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION"
	case untrusted:
		hint = "; for a private CA, set AWS_CA_BUNDLE"
	}
	return fmt.Errorf("%s %s: %w%s", verb, s.Address(key), err, hint)
}
