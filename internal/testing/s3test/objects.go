package s3test

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/johannesboyne/gofakes3"
)

// These reach the objects directly: no fault applies and nothing is logged.

// CreateBucket adds a bucket. The other methods here work on the first one.
func (s *Server) CreateBucket(name string) { must(s.objects.CreateBucket(name)) }

// DeleteBucket removes one with all that it holds.
func (s *Server) DeleteBucket(name string) { must(s.objects.ForceDeleteBucket(name)) }

// Get is an object's content, or nil if there is no such object.
func (s *Server) Get(key string) []byte {
	object, err := s.objects.GetObject(s.Bucket, key, nil)
	if gofakes3.HasErrorCode(err, gofakes3.ErrNoSuchKey) {
		return nil
	}
	must(err)
	data, err := io.ReadAll(object.Contents)
	must(err)
	return data
}

// Put stores an object.
func (s *Server) Put(key string, data []byte) {
	meta := map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}
	_, err := s.objects.PutObject(s.Bucket, key, meta, bytes.NewReader(data), int64(len(data)), nil)
	must(err)
}

// Delete removes an object.
func (s *Server) Delete(key string) {
	_, err := s.objects.DeleteObject(s.Bucket, key)
	must(err)
}

// Keys lists the keys that start with prefix, in order.
func (s *Server) Keys(prefix string) []string {
	list, err := s.objects.ListBucket(s.Bucket, &gofakes3.Prefix{Prefix: prefix, HasPrefix: prefix != ""}, gofakes3.ListBucketPage{})
	must(err)
	var keys []string
	for _, object := range list.Contents {
		keys = append(keys, object.Key)
	}
	return keys
}

// must is for a store in memory, which fails only when it is misused.
func must(err error) {
	if err != nil {
		panic("s3test: " + err.Error())
	}
}
