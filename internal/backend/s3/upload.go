package s3

import (
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"gitlab.com/tofubot/tofubot/internal/text"
)

// upload is what the tool sends with a state. We send it with every object, so that a copy is as safe
// as its state, and a bucket policy that demands encryption or tags lets our writes through.
func (s settings) upload() (s3.PutObjectInput, error) {
	tags, query := s.object("state_tags"), url.Values{}
	for name := range tags {
		query.Set(name, tags.text(name))
	}
	in := s3.PutObjectInput{ContentType: new("application/json"), ACL: types.ObjectCannedACL(s.text("acl")), Tagging: optional(query.Encode())}
	switch customerKey := s.text("sse_customer_key", "AWS_SSE_CUSTOMER_KEY"); {
	case !s.on("encrypt"):
	case s.text("kms_key_id") != "":
		in.ServerSideEncryption, in.SSEKMSKeyId = types.ServerSideEncryptionAwsKms, new(s.text("kms_key_id"))
	case customerKey != "":
		key, err := base64.StdEncoding.DecodeString(customerKey)
		if err != nil || len(key) != 32 {
			return in, errors.New("AWS_SSE_CUSTOMER_KEY, or sse_customer_key, must be 32 bytes in base64")
		}
		in.SSECustomerAlgorithm, in.SSECustomerKey, in.SSECustomerKeyMD5 = new("AES256"), &customerKey, md5Of(key)
	default:
		in.ServerSideEncryption = types.ServerSideEncryptionAes256
	}
	return in, nil
}

func md5Of(data []byte) *string {
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}

// UploadByHand gives the shell commands that put a file in place of the state at key, without the tool.
// file is a word of the shell.
func (s *Store) UploadByHand(file, key string) string {
	upload := "aws s3 cp " + file + " " + text.ShellWord(s.Address(key)) + flags(
		"--endpoint-url", aws.ToString(s.client.Options().BaseEndpoint), "--acl", string(s.upload.ACL),
		"--sse", string(s.upload.ServerSideEncryption), "--sse-kms-key-id", aws.ToString(s.upload.SSEKMSKeyId))
	if s.upload.SSECustomerKey != nil {
		upload += ` --sse-c AES256 --sse-c-key fileb://<(echo "$AWS_SSE_CUSTOMER_KEY" | base64 --decode)`
	}
	if s.digests == "" {
		return upload
	}
	// The tool refuses a state that does not match its digest, and writes a new digest where there is none.
	item := fmt.Sprintf(`{"LockID":{"S":%q}}`, s.bucket+"/"+key+"-md5")
	return upload + "\naws dynamodb delete-item" + flags("--table-name", s.digests, "--key", item, "--region", s.client.Options().Region, "--endpoint-url", s.digestsAt)
}

// flags writes those of the pairs of a flag and its value that have a value.
func flags(pairs ...string) string {
	var line strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			line.WriteString(" " + pairs[i] + " " + text.ShellWord(pairs[i+1]))
		}
	}
	return line.String()
}
