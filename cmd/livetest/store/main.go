// Store is an S3 bucket for one job of the live test. Between jobs, its objects are a file in the project's package registry.
// It writes the job's variables to the file that its argument names, and ends with the job.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

const bucket = "states"

func check[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// registry returns nothing for a file that is not there yet.
func registry(method string, body []byte) []byte {
	request := check(http.NewRequest(method, os.ExpandEnv("$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/live/0/objects.json"), bytes.NewReader(body)))
	request.Header.Set("Job-Token", os.Getenv("CI_JOB_TOKEN"))
	response, err := http.DefaultClient.Do(request)
	check(0, err)
	answer := check(io.ReadAll(response.Body))
	check(0, response.Body.Close())
	switch {
	case response.StatusCode == http.StatusNotFound && method == http.MethodGet:
		return []byte("{}")
	case response.StatusCode >= 300:
		log.Fatal(method, " objects.json: ", response.Status)
	}
	return answer
}

func save(memory *s3mem.Backend) {
	objects := map[string][]byte{}
	for _, item := range check(memory.ListBucket(bucket, nil, gofakes3.ListBucketPage{})).Contents {
		objects[item.Key] = check(io.ReadAll(check(memory.GetObject(bucket, item.Key, nil)).Contents))
	}
	registry(http.MethodPut, check(json.Marshal(objects)))
}

func main() {
	job, memory := os.Getppid(), s3mem.New()
	var objects map[string][]byte
	check(0, errors.Join(memory.CreateBucket(bucket), json.Unmarshal(registry(http.MethodGet, nil), &objects)))
	for key, content := range objects {
		check(memory.PutObject(bucket, key, map[string]string{}, bytes.NewReader(content), int64(len(content)), nil))
	}
	var one sync.Mutex
	s3 := gofakes3.New(memory).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		one.Lock()
		defer one.Unlock()
		// The answer is short, so it is not sent before this returns.
		if s3.ServeHTTP(w, r); r.Method != http.MethodGet && r.Method != http.MethodHead {
			save(memory)
		}
	}))
	variables := fmt.Sprintf("export TOFUBOT_STATE_BUCKET=%s AWS_ENDPOINT_URL_S3=%s AWS_REGION=local AWS_ACCESS_KEY_ID=unchecked "+
		"AWS_SECRET_ACCESS_KEY=unchecked-by-the-store AWS_EC2_METADATA_DISABLED=true\n", bucket, server.URL)
	check(0, errors.Join(os.WriteFile(os.Args[1]+".new", []byte(variables), 0o600), os.Rename(os.Args[1]+".new", os.Args[1])))
	for os.Getppid() == job {
		time.Sleep(50 * time.Millisecond)
	}
}
