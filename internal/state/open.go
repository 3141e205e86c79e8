// Package state works on the state bucket: the ledger, the tool's locks, copies of states, and the
// rescue of a state that the tool could not upload.
package state

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"golang.org/x/net/http/httpproxy"

	"gitlab.com/tofubot/tofubot/internal/text"
)

const (
	answerTimeout = 30 * time.Second // for one attempt's first byte
	callTimeout   = 3 * time.Minute  // for a call with all its attempts, and a large state
	attempts      = 4
)

var awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// Open connects to a bucket as the tool's S3 backend would, given these arguments and the AWS_*
// variables. It sends no request.
func Open(bucket string, backend map[string]any) (*Store, error) {
	store, err := open(bucket, backend)
	if err != nil {
		return nil, fmt.Errorf("state bucket %s: %w", bucket, err)
	}
	return store, nil
}

func open(bucket string, s settings) (*Store, error) {
	profile, err := s.profile(s.text("profile", "AWS_PROFILE"))
	if err != nil {
		return nil, err
	}
	region := cmp.Or(s.text("region", "AWS_REGION", "AWS_DEFAULT_REGION"), profile["region"])
	endpoint, err := s.endpoint(region, profile)
	if err != nil {
		return nil, err
	}
	transport, err := s.transport()
	if err != nil {
		return nil, err
	}
	creds, err := s.credentials(region, profile, &http.Client{Transport: transport, Timeout: answerTimeout})
	if err != nil {
		return nil, err
	}
	encryption, err := s.encryption()
	if err != nil {
		return nil, err
	}
	lookup := minio.BucketLookupDNS
	dotted := strings.Contains(bucket, ".") && endpoint.Scheme == "https" // no wildcard certificate covers it
	if s.on("use_path_style") || s.on("force_path_style") || dotted || net.ParseIP(endpoint.Hostname()) != nil {
		lookup = minio.BucketLookupPath
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: creds, Secure: endpoint.Scheme == "https", Transport: transport,
		Region: region, BucketLookup: lookup, MaxRetries: attempts,
	})
	if err != nil {
		return nil, err
	}
	client.SetS3EnableDualstack(s.on("use_dualstack_endpoint", "AWS_USE_DUALSTACK_ENDPOINT"))
	return &Store{
		bucket: bucket, client: client, encryption: encryption, acl: s.text("acl"),
		hasDigests: s.text("dynamodb_table") != "",
	}, nil
}

func (s settings) endpoint(region string, profile map[string]string) (*url.URL, error) {
	address := cmp.Or(s.text("endpoints.s3"),
		s.text("endpoint", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"), profile["endpoint_url"])
	switch {
	case address != "":
	case region == "":
		return nil, errors.New("no region and no endpoint: set AWS_REGION, and AWS_ENDPOINT_URL_S3 unless the store is AWS")
	case !awsRegion.MatchString(region):
		return nil, fmt.Errorf("%q is not an AWS region, so the store needs an address: set AWS_ENDPOINT_URL_S3", region)
	default:
		address = awsEndpoint("s3", region)
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" ||
		endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		// The address is left out, since it may hold a password.
		return nil, errors.New("the S3 endpoint (AWS_ENDPOINT_URL_S3, or endpoints.s3) must look like https://host:port, with no path")
	}
	return endpoint, nil
}

func awsEndpoint(service, region string) string {
	address := "https://" + service + "." + cmp.Or(region, "us-east-1") + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		address += ".cn"
	}
	return address
}

func (s settings) transport() (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout = answerTimeout
	proxy := (&httpproxy.Config{
		HTTPProxy:  s.text("http_proxy", "HTTP_PROXY", "http_proxy"),
		HTTPSProxy: s.text("https_proxy", "HTTPS_PROXY", "https_proxy"),
		NoProxy:    s.text("no_proxy", "NO_PROXY", "no_proxy"),
	}).ProxyFunc()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: s.on("insecure")}

	file := s.text("custom_ca_bundle", "AWS_CA_BUNDLE")
	if file == "" {
		return transport, nil
	}
	bundle, err := text.ReadFile(file, 16<<20)
	if err != nil {
		return nil, fmt.Errorf("read the CA bundle (AWS_CA_BUNDLE, or custom_ca_bundle): %w", err)
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("the CA bundle %s holds no PEM certificate", file)
	}
	return transport, nil
}

// encryption follows the backend, so that a copy is as safe as its state and a bucket policy that
// demands encryption lets our writes through.
func (s settings) encryption() (encrypt.ServerSide, error) {
	customerKey := s.text("sse_customer_key", "AWS_SSE_CUSTOMER_KEY")
	switch {
	case !s.on("encrypt"):
		return nil, nil
	case s.text("kms_key_id") != "":
		return encrypt.NewSSEKMS(s.text("kms_key_id"), nil)
	case customerKey != "":
		key, err := base64.StdEncoding.DecodeString(customerKey)
		if err != nil {
			return nil, fmt.Errorf("AWS_SSE_CUSTOMER_KEY, or sse_customer_key, must be base64: %w", err)
		}
		return encrypt.NewSSEC(key)
	}
	return encrypt.NewSSE(), nil
}
