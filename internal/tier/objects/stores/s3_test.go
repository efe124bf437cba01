package stores

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/tier/objects"
	"github.com/klamm-io/klamm/internal/tier/objects/objectstest"
)

// These tests script what a real server does only on a bad day. test/tier holds real servers to the contract.

// isolate leaves the test no credentials, and no address but its own.
func isolate(t testing.TB) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "HADOOP_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	hadoop := t.TempDir()
	must(t, os.WriteFile(hadoop+"/core-site.xml", []byte("<configuration/>"), 0o600))
	t.Setenv("HADOOP_CONF_DIR", hadoop)
	t.Setenv("HADOOP_USER_NAME", "klamm")
	unasked := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("keys were asked for at %s", r.URL) })
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", unasked)
	t.Setenv("AWS_ENDPOINT_URL", unasked)
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func scripted(t testing.TB, options Options, handler http.HandlerFunc) objects.Store {
	isolate(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hush")
	if options.URL == "" {
		options.URL, options.S3Region = "s3://bucket/prefix", "here"
	}
	options.S3Endpoint = serve(t, handler)
	return open(t, options)
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

// acceptUpload answers each request of a Put.
func acceptUpload(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("ETag", "tag")
	if r.URL.Query().Has("uploads") {
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>")
	} else if r.Method == http.MethodPost {
		fmt.Fprint(w, "<CompleteMultipartUploadResult><Bucket>bucket</Bucket></CompleteMultipartUploadResult>")
	}
}

func TestOptionsThatCanNeverWork(t *testing.T) {
	isolate(t)
	for want, options := range map[string]Options{
		"must start with":    {URL: "ftp://host/dir"},
		"s3://, gs://":       {URL: "/var/tier"},
		"three slashes":      {URL: "file://tier/dir"},
		"no user":            {URL: "s3://id:hush@bucket"},
		"not of the form":    {URL: "s3://id:hush/x@bucket"},
		"the endpoint may":   {URL: "s3://bucket", S3Endpoint: "id:hush@127.0.0.1"},
		"http://host:port":   {URL: "s3://bucket", S3Endpoint: "http://127.0.0.1/bucket"},
		"name of a bucket":   {URL: "s3://127.0.0.1:9000/bucket"},
		"starts with a dot":  {URL: "s3://bucket/a/../b"},
		"not none":           {URL: "s3://bucket", Encryption: "aes"},
		"needs the encrypti": {URL: "s3://bucket", Encryption: "sse-s3", KMSKey: "key"},
		"only s3://":         {URL: "file:///tier", Encryption: "sse-s3"},
		"no instance role":   {URL: "gs://bucket", InstanceRole: true},
	} {
		if _, err := Open(options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%+v: got %v, want %q", options, err, want)
		}
	}
}

func TestOnlyTheStoresWordMakesAnObjectMissing(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"NoSuchBucket": func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "NoSuchBucket") },
		"AccessDenied": func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusForbidden, "AccessDenied") },
		"status 404":   http.NotFound,
	} {
		for call, err := range objectstest.EachCall(t.Context(), scripted(t, Options{}, handler), "a/") {
			if text := fmt.Sprint(err); errors.Is(err, objects.ErrMissing) || !strings.Contains(text, want) || !strings.HasPrefix(text, "s3://bucket/prefix") {
				t.Errorf("%s: got %v, want %s", call, err, want)
			}
		}
	}
}

func TestGoogleGetsOnlyWhatItTakes(t *testing.T) {
	store := scripted(t, Options{URL: "gs://bucket"}, func(w http.ResponseWriter, r *http.Request) {
		for name := range r.Header {
			if strings.HasPrefix(name, "X-Amz-") && name != "X-Amz-Date" && name != "X-Amz-Content-Sha256" || name == "Content-Encoding" {
				t.Errorf("%s %s has the header %s", r.Method, r.URL, name)
			}
		}
		if !strings.Contains(r.Header.Get("Authorization"), "/auto/s3/") {
			t.Errorf("signed as %s", r.Header.Get("Authorization"))
		}
		switch r.Method {
		case http.MethodDelete:
			refuse(w, http.StatusNotFound, "NoSuchKey")
			return
		case http.MethodPut:
			if body, _ := io.ReadAll(r.Body); r.Header.Get("Content-MD5") != contentMD5(body) {
				t.Errorf("%s has no sum of its body", r.URL)
			}
		}
		acceptUpload(w, r)
	})
	for _, size := range []int64{1, partBytes + 1} {
		must(t, store.Put(t.Context(), "x", bytes.NewReader(make([]byte, size)), size))
	}
	must(t, store.Delete(t.Context(), "y"))
}

func TestEncryptionIsAskedForWhereAnObjectBegins(t *testing.T) {
	for want, options := range map[string]Options{
		" ":           {Encryption: "none"},
		"AES256 ":     {Encryption: "SSE-S3"},
		"aws:kms ":    {Encryption: "sse-kms"},
		"aws:kms key": {Encryption: "sse-kms", KMSKey: "key"},
	} {
		store := scripted(t, options, func(w http.ResponseWriter, r *http.Request) {
			got := r.Header.Get("X-Amz-Server-Side-Encryption") + " " + r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id")
			if begins := !r.URL.Query().Has("uploadId"); begins && got != want || !begins && got != " " {
				t.Errorf("%+v: %s %s asks for %q", options, r.Method, r.URL, got)
			}
			acceptUpload(w, r)
		})
		for _, size := range []int64{1, partBytes + 1} {
			must(t, store.Put(t.Context(), "x", bytes.NewReader(make([]byte, size)), size))
		}
	}
}

func TestAThrottledRequestIsSentAgainWhole(t *testing.T) {
	var requests atomic.Int32
	store := scripted(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "abc" {
			t.Errorf("got %q", body)
		}
		if requests.Add(1) == 1 {
			refuse(w, http.StatusServiceUnavailable, "SlowDown")
		}
	})
	must(t, store.Put(t.Context(), "x", bytes.NewBufferString("abc"), 3))
	if requests.Load() != 2 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestAnErrorInsideASuccessFailsAndAbortsAnUpload(t *testing.T) {
	var aborted atomic.Bool
	store := scripted(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodDelete:
			aborted.Store(true)
			w.WriteHeader(http.StatusNoContent)
		case r.Method == http.MethodPost && r.URL.Query().Has("uploadId"):
			refuse(w, http.StatusOK, "InvalidPart")
		default:
			acceptUpload(w, r)
		}
	})
	if err := store.Put(t.Context(), "x", bytes.NewReader(make([]byte, partBytes+1)), partBytes+1); err == nil || !aborted.Load() {
		t.Errorf("got %v; aborted: %v", err, aborted.Load())
	}
}

func TestAbortPutsPagesAndSparesTheYoung(t *testing.T) {
	var aborted []string
	store := scripted(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		const upload = "<Upload><Key>prefix/a/x</Key><UploadId>%s</UploadId><Initiated>%d-01-01T00:00:00Z</Initiated></Upload>"
		switch query := r.URL.Query(); {
		case r.Method == http.MethodDelete:
			aborted = append(aborted, query.Get("uploadId"))
			refuse(w, http.StatusNotFound, "NoSuchUpload")
		case query.Get("upload-id-marker") == "":
			fmt.Fprintf(w, "<R><IsTruncated>true</IsTruncated><NextKeyMarker>prefix/a/x</NextKeyMarker>"+
				"<NextUploadIdMarker>young</NextUploadIdMarker>"+upload+upload+"</R>", "old", 2001, "young", 2003)
		default:
			fmt.Fprintf(w, "<R>"+upload+"</R>", "older", 2000)
		}
	})
	must(t, store.AbortPuts(t.Context(), "a/", time.Date(2002, 1, 1, 0, 0, 0, 0, time.UTC)))
	if !slices.Equal(aborted, []string{"old", "older"}) {
		t.Errorf("aborted %v", aborted)
	}
}

type zeros struct{ onRead func() }

func (z zeros) Read(p []byte) (int, error) {
	z.onRead()
	return len(p), nil
}

func TestALargePutHoldsAFewParts(t *testing.T) {
	const size = 16 * partBytes
	var peak uint64
	measure := zeros{func() {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		peak = max(peak, stats.HeapAlloc)
	}}
	must(t, scripted(t, Options{}, acceptUpload).Put(t.Context(), "x", io.LimitReader(measure, size), size))
	if peak > size/2 {
		t.Errorf("%d bytes were held", peak)
	}
}

func TestRangesReuseTheirConnections(t *testing.T) {
	const readers, length = 8, 1 << 20
	content := objectstest.Content(readers*length + 1)
	var mu sync.Mutex
	var together sync.WaitGroup
	connections := map[string]bool{}
	store := scripted(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		connections[r.RemoteAddr] = true
		mu.Unlock()
		together.Done()
		together.Wait()
		http.ServeContent(w, r, "", time.Now(), bytes.NewReader(content))
	})
	for range 3 {
		var group errgroup.Group
		together.Add(readers)
		for i := range int64(readers) {
			group.Go(func() error {
				_, err := objectstest.Read(t.Context(), store, "x", i*length, length)
				return err
			})
		}
		must(t, group.Wait())
	}
	if len(connections) != readers {
		t.Errorf("%d connections", len(connections))
	}
}

func TestABadDownloadIsAnError(t *testing.T) {
	defer func(usual time.Duration) { stallTimeout = usual }(stallTimeout)
	stallTimeout = 300 * time.Millisecond
	store := scripted(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Length", "9")
		fmt.Fprint(w, "half")
		if strings.HasSuffix(r.URL.Path, "stalls") {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
	for name, span := range map[string][2]int64{"breaks": {0, -1}, "ignores-ranges": {1, 2}, "stalls": {0, -1}} {
		if got, err := objectstest.Read(t.Context(), store, name, span[0], span[1]); err == nil {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestEveryCallToASilentServerEndsWithItsContext(t *testing.T) {
	isolate(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hush")
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, silent.Close()) }()
	defer func(usual time.Duration) { stallTimeout = usual }(stallTimeout)
	stallTimeout = 24 * time.Hour
	for _, options := range []Options{
		{URL: "s3://bucket", S3Endpoint: "http://" + silent.Addr().String()},
		{URL: "hdfs://" + silent.Addr().String() + "/tier"},
	} {
		store := open(t, options)
		for call, do := range objectstest.Calling(store, "") {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			if err := do(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s on %s: got %v", call, options.URL, err)
			}
			cancel()
		}
	}
	stallTimeout = 20 * time.Millisecond
	if err := open(t, Options{URL: "hdfs://" + silent.Addr().String()}).Delete(t.Context(), "x"); err == nil || !strings.Contains(err.Error(), "timeout") {
		t.Errorf("without a deadline: got %v", err)
	}
}
