package stores

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/klamm-io/klamm/internal/tier/objects/internal/checked"
)

// A profile is only read. Fetching its keys could run a program that it names.
func FuzzProfilesAreNeverQuoted(f *testing.F) {
	f.Add("[profile tier]\r\naws_access_key_id = id\naws_secret_access_key = ", "\n[default]\nrole_arn=r")
	f.Add("[tier]\nkey ", "")
	isolate(f)
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "hush hush"
		writeInHome(t, "config", before+secret+after)
		if _, err := readProfile("tier"); err != nil && strings.Contains(err.Error(), secret) {
			t.Fatal(err)
		}
	})
}

// Opening touches nothing.
func FuzzURLs(f *testing.F) {
	f.Add("s3://bucket/a/b/", "http://store.invalid:9000")
	f.Add("file:///directory", "")
	f.Add("hdfs://service/a", "store.invalid")
	isolate(f)
	f.Fuzz(func(t *testing.T, location, endpoint string) {
		store, err := Open(Options{URL: location, S3Endpoint: endpoint})
		if err != nil {
			return
		}
		if bucket, isS3 := store.(checked.Store).Inner.(*s3); isS3 && bucket.prefix != "" {
			must(t, checked.Name(strings.TrimSuffix(bucket.prefix, "/")))
		}
		must(t, store.Close())
	})
}

// answering returns a handler, and the way to choose what it says. It never redirects, and its listings have one page.
func answering() (http.HandlerFunc, func(status uint8, contentRange, body string)) {
	var answer atomic.Pointer[func(http.ResponseWriter)]
	return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("continuation-token") {
				refuse(w, http.StatusForbidden, "AccessDenied")
			} else {
				(*answer.Load())(w)
			}
		}, func(status uint8, contentRange, body string) {
			statuses := []int{http.StatusOK, http.StatusPartialContent, http.StatusForbidden, http.StatusNotFound}
			answer.Store(new(func(w http.ResponseWriter) {
				w.Header().Set("Content-Range", contentRange)
				w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
				w.WriteHeader(statuses[int(status)%len(statuses)])
				fmt.Fprint(w, body)
			}))
		}
}

func FuzzAStoresReplies(f *testing.F) {
	f.Add(uint8(1), "bytes 2-4/9", "cde")
	f.Add(uint8(3), "", "<Error><Code>NoSuchKey</Code></Error>")
	f.Add(uint8(0), "", "<ListBucketResult><Contents><Key>prefix/a/b</Key><Size>3</Size></Contents>"+
		"<CommonPrefixes><Prefix>prefix/a/c/</Prefix></CommonPrefixes></ListBucketResult>")
	f.Add(uint8(0), "", "<ListBucketResult><Contents><Key>prefix/other/b</Key></Contents></ListBucketResult>")
	handler, answer := answering()
	store := scripted(f, Options{}, handler)
	f.Fuzz(func(t *testing.T, status uint8, contentRange, body string) {
		if strings.ContainsFunc(contentRange, unicode.IsControl) { // which is no HTTP, and is retried after pauses
			return
		}
		answer(status, contentRange, body)
		if download, err := store.Get(t.Context(), "a/b", 2, 3); err == nil {
			got, err := io.ReadAll(download)
			if must(t, download.Close()); err == nil && (len(got) != 3 || !strings.Contains(contentRange, "bytes 2-")) {
				t.Fatalf("got %q", got)
			}
		}
		// A sweep deletes by these names.
		for object, err := range store.List(t.Context(), "a/") {
			if err == nil && (checked.Name(object.Name) != nil || !strings.HasPrefix(object.Name, "a/")) {
				t.Fatalf("%q is listed", object.Name)
			}
		}
		for name, err := range store.Folders(t.Context(), "a/") {
			if err == nil && checked.Name(name) != nil {
				t.Fatalf("the folder %q is listed", name)
			}
		}
	})
}

func FuzzATokenServicesReplies(f *testing.F) {
	f.Add(uint8(0), "<R><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>id</AccessKeyId>"+
		"<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></R>")
	f.Add(uint8(2), "<ErrorResponse><Error><Code>InvalidIdentityToken</Code></Error></ErrorResponse>")
	isolate(f)
	handler, answer := answering()
	f.Setenv("AWS_ENDPOINT_URL_STS", serve(f, handler))
	token := writeInHome(f, "token", "token")
	f.Fuzz(func(t *testing.T, status uint8, body string) {
		answer(status, "", body)
		if keys, err := (keySource{}).webIdentity(t.Context(), token, "role", ""); (keys.AccessKeyID == "") == (err == nil) {
			t.Fatalf("got the key %q and %v", keys.AccessKeyID, err)
		}
	})
}
