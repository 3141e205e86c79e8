package s3

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"gitlab.com/tofubot/tofubot/internal/backend"
)

// Store is one bucket. It is safe for concurrent use.
type Store struct {
	bucket string
	client *s3.Client
	upload s3.PutObjectInput
	// digests is the DynamoDB table with each state's digest, which only the tool keeps in step.
	digests, digestsAt string
	// others reach the same ledger with other stacks' settings.
	others []*Store
	found  sync.Map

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

// In is a bucket that is reached in the same way.
func (s *Store) In(bucket string) *Store {
	return &Store{bucket: bucket, client: s.client, upload: s.upload}
}

// Read gets an object. Only a missing key is ErrNotFound; a missing bucket is not.
func (s *Store) Read(ctx context.Context, key string) (Object, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object, err := s.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &s.bucket, Key: &key,
		SSECustomerAlgorithm: s.upload.SSECustomerAlgorithm, SSECustomerKey: s.upload.SSECustomerKey, SSECustomerKeyMD5: s.upload.SSECustomerKeyMD5,
	})
	if err != nil {
		return Object{}, s.failed(ctx, "read", key, err)
	}
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	if err != nil {
		return Object{}, s.explain("read", key, err)
	}
	return Object{Data: data, ETag: bare(object.ETag)}, nil
}

// bare drops an ETag's quotes, with which Ceph fails every If-Match.
func bare(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

// Write stores an object, whatever was there.
func (s *Store) Write(ctx context.Context, key string, data []byte) error {
	_, err := s.put(ctx, key, data, nil)
	return err
}

// Swap stores an object if its version is still etag, where "" means that it must not exist, and
// returns the new version. A store that cannot check this itself is read first, which leaves a
// short gap that only the CI resource group closes.
func (s *Store) Swap(ctx context.Context, key string, data []byte, etag string) (string, error) {
	written, refusal := s.swap(ctx, key, data, etag)
	for _, other := range s.others {
		if !refusesSettings(refusal) {
			break
		}
		if written, err := other.swap(ctx, key, data, etag); !refusesSettings(err) {
			return written, err
		}
	}
	return written, refusal
}

func (s *Store) swap(ctx context.Context, key string, data []byte, etag string) (string, error) {
	can, err := s.abilities(ctx, path.Dir(key))
	if err != nil {
		return "", err
	}
	var written string
	if can.swap {
		written, err = s.put(ctx, key, data, &etag)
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
		return "", s.explain("write", key, backend.ErrConflict)
	}
	return "", err
}

func (s *Store) compareAndPut(ctx context.Context, key string, data []byte, etag string) (string, error) {
	current, err := s.version(ctx, key)
	if err != nil {
		return "", err
	}
	if current != etag {
		return "", s.explain("write", key, backend.ErrConflict)
	}
	return s.put(ctx, key, data, nil)
}

// List gives the keys that start with prefix, in order.
func (s *Store) List(ctx context.Context, prefix string) ([]string, error) {
	return s.list(ctx, prefix, "")
}

// list cuts each key short after a delimiter that follows the prefix, and gives what is left once.
func (s *Store) list(ctx context.Context, prefix, delimiter string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var keys []string
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &prefix, Delimiter: optional(delimiter)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, s.failed(ctx, "list", prefix, err)
		}
		for _, object := range page.Contents {
			keys = append(keys, aws.ToString(object.Key))
		}
		for _, folder := range page.CommonPrefixes {
			keys = append(keys, aws.ToString(folder.Prefix))
		}
	}
	slices.Sort(keys)
	return keys, nil
}

// version is an object's ETag, or "" if there is no such object.
func (s *Store) version(ctx context.Context, key string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{
		Bucket: &s.bucket, Key: &key,
		SSECustomerAlgorithm: s.upload.SSECustomerAlgorithm, SSECustomerKey: s.upload.SSECustomerKey, SSECustomerKeyMD5: s.upload.SSECustomerKeyMD5,
	})
	if err == nil {
		return bare(object.ETag), nil
	}
	if err = s.failed(ctx, "read", key, err); errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return "", err
}

// put sends one plain request, as every store understands: no parts, chunks or trailing checksums.
// With ifVersion, the object must have that version, or not exist if it is "".
func (s *Store) put(ctx context.Context, key string, data []byte, ifVersion *string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	in := s.upload
	in.Bucket, in.Key, in.Body, in.ContentMD5 = &s.bucket, &key, bytes.NewReader(data), md5Of(data)
	if in.IfMatch = ifVersion; ifVersion != nil && *ifVersion == "" {
		in.IfMatch, in.IfNoneMatch = nil, new("*")
	}
	stored, err := s.client.PutObject(ctx, &in)
	if err != nil {
		return "", s.failed(ctx, "write", key, err)
	}
	return bare(stored.ETag), nil
}

func (s *Store) remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: &key})
	return s.failed(ctx, "delete", key, err)
}
