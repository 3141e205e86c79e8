package state

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
)

// The errors that callers tell apart.
var (
	ErrNotFound = errors.New("no such object")
	ErrConflict = errors.New("someone else has changed it")
)

// Store is one bucket. It is safe for concurrent use.
type Store struct {
	bucket     string
	client     *minio.Core
	encryption encrypt.ServerSide
	acl        string
	hasDigests bool // DynamoDB holds each state's digest, which only the tool keeps in step

	probing sync.Mutex
	probed  *abilities
}

// Object is an object's content, and the version to pass to Swap.
type Object struct {
	Data []byte
	ETag string
}

// Address is a key as people write it.
func (s *Store) Address(key string) string { return "s3://" + s.bucket + "/" + key }

// Read gets an object. Only a missing key is ErrNotFound; a missing bucket is not.
func (s *Store) Read(ctx context.Context, key string) (Object, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, info, _, err := s.client.GetObject(ctx, s.bucket, key, minio.GetObjectOptions{ServerSideEncryption: s.encryption})
	if err != nil {
		return Object{}, s.explain("read", key, err)
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return Object{}, s.explain("read", key, err)
	}
	return Object{Data: data, ETag: info.ETag}, nil
}

// Write stores an object, whatever was there.
func (s *Store) Write(ctx context.Context, key string, data []byte) error {
	_, err := s.put(ctx, key, data, minio.PutObjectOptions{})
	return err
}

// Swap stores an object if its version is still etag, where "" means that it must not exist, and
// returns the new version. A store that cannot check this itself is read first, which leaves a
// short gap that only the CI resource group closes.
func (s *Store) Swap(ctx context.Context, key string, data []byte, etag string) (string, error) {
	can, err := s.abilities(ctx, path.Dir(key))
	if err != nil {
		return "", err
	}
	var written string
	if can.swap {
		written, err = s.put(ctx, key, data, ifVersion(etag))
	} else {
		written, err = s.compareAndPut(ctx, key, data, etag)
	}
	if err == nil {
		return written, nil
	}
	// A write may be stored and its answer lost; its retry then conflicts with it.
	if now, readErr := s.Read(ctx, key); readErr == nil && bytes.Equal(now.Data, data) {
		return now.ETag, nil
	}
	if errors.Is(err, ErrNotFound) { // AWS's answer to If-Match on a deleted object
		return "", s.explain("write", key, ErrConflict)
	}
	return "", err
}

func (s *Store) compareAndPut(ctx context.Context, key string, data []byte, etag string) (string, error) {
	current, err := s.version(ctx, key)
	if err != nil {
		return "", err
	}
	if current != etag {
		return "", s.explain("write", key, ErrConflict)
	}
	return s.put(ctx, key, data, minio.PutObjectOptions{})
}

// List gives the keys that start with prefix, in order.
func (s *Store) List(ctx context.Context, prefix string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var keys []string
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, s.explain("list", prefix, object.Err)
		}
		keys = append(keys, object.Key)
	}
	slices.Sort(keys)
	return keys, s.explain("list", prefix, ctx.Err()) // the iterator ends in silence when ctx does
}

// version is an object's ETag, or "" if there is no such object.
func (s *Store) version(ctx context.Context, key string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	info, err := s.client.StatObject(ctx, s.bucket, key, minio.StatObjectOptions{ServerSideEncryption: s.encryption})
	if err = s.explain("read", key, err); errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return info.ETag, err
}

// put sends one plain request, as every store understands: no parts, chunks or trailing checksums.
func (s *Store) put(ctx context.Context, key string, data []byte, options minio.PutObjectOptions) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	options.ContentType, options.ServerSideEncryption, options.DisableContentSha256 = "application/json", s.encryption, true
	if s.acl != "" {
		options.UserMetadata = map[string]string{"x-amz-acl": s.acl}
	}
	md5Sum, shaSum := md5.Sum(data), sha256.Sum256(data)
	info, err := s.client.PutObject(ctx, s.bucket, key, bytes.NewReader(data), int64(len(data)),
		base64.StdEncoding.EncodeToString(md5Sum[:]), hex.EncodeToString(shaSum[:]), options)
	return info.ETag, s.explain("write", key, err)
}

func (s *Store) remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.explain("delete", key, s.client.RemoveObject(ctx, s.bucket, key, minio.RemoveObjectOptions{}))
}

func ifVersion(etag string) (options minio.PutObjectOptions) {
	if etag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(etag)
	}
	return options
}

// explain names the object, and the likely fix.
func (s *Store) explain(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	answer, hint := answerIn(err), ""
	switch {
	case answer.Code == minio.NoSuchKey:
		err = ErrNotFound
	case answer.StatusCode == http.StatusPreconditionFailed, answer.Code == "ConditionalRequestConflict":
		err = ErrConflict
	case answer.Code == minio.NoSuchBucket:
		hint = "; create the bucket, or correct TOFUBOT_STATE_BUCKET or the backend block"
	case answer.Code == "InvalidAccessKeyId", answer.Code == "SignatureDoesNotMatch":
		hint = "; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION"
	case answer.StatusCode == http.StatusForbidden:
		hint = "; this job's S3 key needs the right to " + verb + " there"
	case untrusted:
		hint = "; for a private CA, set AWS_CA_BUNDLE"
	}
	if answer.StatusCode != 0 && !errors.Is(err, ErrNotFound) {
		hint = fmt.Sprintf(" (HTTP %d %s)%s", answer.StatusCode, answer.Code, hint)
	}
	return fmt.Errorf("%s %s: %w%s", verb, s.Address(key), err, hint)
}

// answerIn is the store's answer behind an error; it is empty if there was none.
func answerIn(err error) minio.ErrorResponse {
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	return answer
}
