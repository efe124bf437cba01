package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/klamm-io/klamm/internal/tier/objects"
	"github.com/klamm-io/klamm/internal/tier/objects/internal/checked"
)

const (
	// requestAttempts ride out a throttled or broken request. An outage is the caller's to wait for.
	requestAttempts = 4
	idleConnections = 64
)

// s3 is a bucket of Amazon's, of Google's, or of any other store with that API.
type s3 struct {
	client         *minio.Core
	transport      *http.Transport
	keys           *keyring
	bucket, prefix string
	encryption     encrypt.ServerSide
}

func openS3(location *url.URL, options Options, encryption encrypt.ServerSide) (objects.Store, error) {
	s := &s3{bucket: location.Host, encryption: encryption}
	if err := s3utils.CheckValidBucketName(s.bucket); err != nil || location.Port() != "" {
		return nil, fmt.Errorf("%q is not the name of a bucket; a server's address is a setting of its own", s.bucket)
	}
	if prefix := strings.Trim(location.Path, "/"); prefix != "" {
		if err := checked.Name(prefix); err != nil {
			return nil, err
		}
		s.prefix = prefix + "/"
	}
	address := cmp.Or(options.S3Endpoint, variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), "https://s3.amazonaws.com")
	region := cmp.Or(options.S3Region, variable("AWS_REGION", "AWS_DEFAULT_REGION")) // or else the bucket is asked
	source := keySource{roles: true, instanceRole: options.InstanceRole, region: region}
	if location.Scheme == "gs" {
		if options.InstanceRole {
			return nil, errors.New("gs:// takes an HMAC key, and no instance role")
		}
		address, region = cmp.Or(options.S3Endpoint, "https://storage.googleapis.com"), cmp.Or(options.S3Region, "auto")
		source = keySource{}
	}
	endpoint, err := parseEndpoint(address)
	if err != nil {
		return nil, err
	}
	if s.transport, err = minio.DefaultTransport(endpoint.Scheme == "https"); err != nil {
		return nil, err
	}
	timeout := stallTimeout
	s.transport.MaxIdleConnsPerHost, s.transport.IdleConnTimeout = idleConnections, timeout/2
	s.transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		return dialWatched(ctx, address, timeout, true)
	}
	s.keys = newKeyring(source)
	s.client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: s.keys.signing, Secure: endpoint.Scheme == "https", Transport: s.transport, Region: region,
		MaxRetries: requestAttempts,
	})
	if err != nil {
		return nil, err
	}
	s.client.SetS3EnableDualstack(false) // as in Amazon's own clients, whose host names firewalls know
	return s, nil
}

func parseEndpoint(address string) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "https://" + strings.TrimSpace(address)
	}
	endpoint, err := parseURL("the endpoint", address)
	if err == nil && (endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "") {
		err = fmt.Errorf("the endpoint %s is not of the form http://host:port or https://host:port", endpoint)
	}
	return endpoint, err
}

// parseEncryption returns nil for none.
func parseEncryption(options Options) (encrypt.ServerSide, error) {
	switch kind := strings.ToLower(strings.TrimSpace(options.Encryption)); {
	case kind == "sse-kms":
		return encrypt.NewSSEKMS(options.KMSKey, nil)
	case options.KMSKey != "":
		return nil, errors.New("a KMS key needs the encryption sse-kms")
	case kind == "sse-s3":
		return encrypt.NewSSE(), nil
	case kind == "none" || kind == "":
		return nil, nil
	}
	return nil, fmt.Errorf("the encryption is %q, and not none, sse-s3 or sse-kms", options.Encryption)
}

// call makes a request with fresh keys. Only the store's own word makes an object missing: the library would also
// take the bare 404 of a proxy, or of a server that is no store.
func (s *s3) call(ctx context.Context, request func() error) error {
	if err := s.keys.refresh(ctx); err != nil {
		return err
	}
	err := request()
	refusal, refused := errors.AsType[minio.ErrorResponse](err)
	switch host := s.client.EndpointURL().Host; {
	case !refused || refusal.StatusCode == 0:
		return err
	case refusal.XMLName.Local == "":
		return fmt.Errorf("%s answers with status %d, and not as an object store does", host, refusal.StatusCode)
	case refusal.Code == minio.NoSuchKey:
		return objects.ErrMissing
	default:
		return fmt.Errorf("%s answers %s: %w", host, refusal.Code, err)
	}
}

func (s *s3) Get(ctx context.Context, name string, offset, length int64) (body io.ReadCloser, err error) {
	// HTTP has no empty range, so one that may be empty starts a byte early.
	first, last := offset, ""
	if length <= 0 {
		first = max(offset-1, 0)
	}
	if length >= 0 {
		last = fmt.Sprint(offset + length - 1)
	}
	var options minio.GetObjectOptions
	if offset > 0 || length > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-%s", first, last))
	}
	var header http.Header
	if err := s.call(ctx, func() error {
		body, _, header, err = s.client.GetObject(ctx, s.bucket, s.prefix+name, options)
		return err
	}); err != nil {
		return nil, err
	}
	if sent := cmp.Or(header.Get("Content-Range"), "bytes 0-"); !strings.HasPrefix(sent, fmt.Sprintf("bytes %d-", first)) {
		err = fmt.Errorf("the store sends %q for a range from %d", sent, first)
	} else {
		_, err = io.CopyN(io.Discard, body, offset-first)
	}
	if err != nil {
		return nil, errors.Join(err, body.Close())
	}
	return body, nil
}

// listBucket leaves out what is no object of ours, such as the markers that consoles make for folders.
func listBucket[T any](
	ctx context.Context, s *s3, folder string, deep bool, pick func(string, minio.ObjectInfo) (T, bool),
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		options := minio.ListObjectsOptions{Prefix: s.prefix + folder, Recursive: deep, FetchOwner: new(false)}
		if err := s.call(ctx, func() error {
			for entry := range s.client.ListObjectsIter(ctx, s.bucket, options) {
				if entry.Err != nil {
					return entry.Err
				}
				if !strings.HasPrefix(entry.Key, options.Prefix) { // what is listed may be deleted
					return fmt.Errorf("the store lists %.200q, which is not below %q", entry.Key, options.Prefix)
				}
				if picked, ok := pick(strings.TrimPrefix(entry.Key, s.prefix), entry); ok && !yield(picked, nil) {
					break
				}
			}
			return nil
		}); err != nil {
			yield(*new(T), err)
		}
	}
}

func (s *s3) List(ctx context.Context, folder string) iter.Seq2[objects.Object, error] {
	return listBucket(ctx, s, folder, true, func(name string, entry minio.ObjectInfo) (objects.Object, bool) {
		return objects.Object{Name: name, Size: entry.Size, Modified: entry.LastModified}, checked.Name(name) == nil
	})
}

func (s *s3) Folders(ctx context.Context, folder string) iter.Seq2[string, error] {
	return listBucket(ctx, s, folder, false, func(name string, _ minio.ObjectInfo) (string, bool) {
		name, isFolder := strings.CutSuffix(strings.TrimPrefix(name, folder), "/")
		return name, isFolder && checked.Name(name) == nil
	})
}

func (s *s3) Delete(ctx context.Context, name string) error {
	err := s.call(ctx, func() error { return s.client.RemoveObject(ctx, s.bucket, s.prefix+name, minio.RemoveObjectOptions{}) })
	if errors.Is(err, objects.ErrMissing) { // Google says so, and Amazon does not
		return nil
	}
	return err
}

func (s *s3) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}
