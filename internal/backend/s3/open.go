// Package s3 is the backend for states and ledgers in S3: the tool's locks, copies of states, and the
// upload of a state that the tool could not store.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/net/http/httpproxy"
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
	options := []func(*config.LoadOptions) error{
		config.WithRegion(s.text("region")), config.WithHTTPClient(s.httpClient()), config.WithRetryer(retryer), config.WithLogger(logging.Nop{}),
		// Only AWS knows all the newer checksums. Each upload carries Content-MD5.
		config.WithRequestChecksumCalculation(aws.RequestChecksumCalculationWhenRequired),
		config.WithResponseChecksumValidation(aws.ResponseChecksumValidationWhenRequired),
	}
	if s.on("use_dualstack_endpoint") {
		options = append(options, config.WithUseDualStackEndpoint(aws.DualStackEndpointStateEnabled))
	}
	if s.on("use_fips_endpoint") {
		options = append(options, config.WithUseFIPSEndpoint(aws.FIPSEndpointStateEnabled))
	}
	if file := s.text("custom_ca_bundle", "AWS_CA_BUNDLE"); file != "" {
		bundle, err := os.ReadFile(expand(file))
		if err != nil {
			return nil, fmt.Errorf("read the CA bundle (AWS_CA_BUNDLE, or custom_ca_bundle): %w", err)
		}
		options = append(options, config.WithCustomCABundle(bytes.NewReader(bundle)))
	}
	cfg, err := config.LoadDefaultConfig(context.Background(), append(options, s.configureChain)...)
	if err != nil {
		return nil, err
	}
	if cfg.Credentials, err = s.identity(cfg); err != nil {
		return nil, err
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		if endpoint := s.endpoint("s3", "endpoint"); endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		o.Region = cmp.Or(o.Region, "us-east-1") // what other stores take, where only a wrapper script sets one
		o.UsePathStyle = s.on("use_path_style") || s.on("force_path_style")
	})
	if err := checkAddress(cfg.Region, aws.ToString(client.Options().BaseEndpoint)); err != nil {
		return nil, err
	}
	upload, err := s.upload()
	return &Store{bucket: bucket, client: client, upload: upload, digests: s.text("dynamodb_table"), digestsAt: s.endpoint("dynamodb", "dynamodb_endpoint")}, err
}

// checkAddress keeps the requests for a private store from going to Amazon.
func checkAddress(region, endpoint string) error {
	switch address, err := url.Parse(endpoint); {
	case endpoint == "" && region == "":
		return errors.New("no region and no endpoint: set AWS_REGION, and AWS_ENDPOINT_URL_S3 unless the store is AWS")
	case endpoint == "" && !awsRegion.MatchString(region):
		return fmt.Errorf("%q is not an AWS region, so the store needs an address: set AWS_ENDPOINT_URL_S3", region)
	case endpoint != "" && (err != nil || address.Host == "" || address.User != nil):
		// The address is left out, since it may hold a password.
		return errors.New("the S3 endpoint (AWS_ENDPOINT_URL_S3, or endpoints.s3) must look like https://host:port")
	}
	return nil
}

func (s settings) httpClient() *awshttp.BuildableClient {
	proxies := httpproxy.FromEnvironment()
	// An empty text in the backend turns the variable's proxy off.
	for name, value := range map[string]*string{"http_proxy": &proxies.HTTPProxy, "https_proxy": &proxies.HTTPSProxy} {
		if s[name] != nil {
			*value = s.text(name)
		}
	}
	proxies.NoProxy = cmp.Or(s.text("no_proxy"), proxies.NoProxy)
	proxy := proxies.ProxyFunc()
	return awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
		t.ResponseHeaderTimeout, t.TLSClientConfig.InsecureSkipVerify = answerTimeout, s.on("insecure")
	})
}

func retryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return 100 * time.Millisecond << attempt, nil })
		o.Retryables = append(o.Retryables, retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusRequestTimeout: {}, http.StatusTooManyRequests: {}}})
	})
}
