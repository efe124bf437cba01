package stores

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// signer returns a function that makes a request, and says which key signed it, or else what went wrong.
func signer(t *testing.T, instanceRole bool) func() string {
	isolate(t)
	var signedBy atomic.Value
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		id, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="), "/")
		signedBy.Store(strings.TrimSpace(id + " " + r.Header.Get("X-Amz-Security-Token")))
		w.WriteHeader(http.StatusNoContent)
	})
	store := open(t, Options{URL: "s3://bucket", S3Endpoint: endpoint, S3Region: "here", InstanceRole: instanceRole})
	return func() string {
		if err := store.Delete(t.Context(), "x"); err != nil {
			return err.Error()
		}
		return signedBy.Load().(string)
	}
}

func wantSigned(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasSuffix(got, want) || strings.Contains(got, "hush") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func writeInHome(t testing.TB, name, text string) string {
	path := filepath.Join(os.Getenv("HOME"), ".aws", name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestVariablesComeBeforeFiles(t *testing.T) {
	sign := signer(t, true)
	writeInHome(t, "credentials", "[default]\naws_access_key_id=file\naws_secret_access_key=hush")
	t.Setenv("AWS_ACCESS_KEY_ID", "variable\n")
	wantSigned(t, sign(), "AWS_SECRET_ACCESS_KEY is set")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hush")
	t.Setenv("AWS_SESSION_TOKEN", "session")
	wantSigned(t, sign(), "variable session")
}

func TestAChangedFileIsInUseAtOnce(t *testing.T) {
	sign := signer(t, true)
	t.Setenv("AWS_PROFILE", "tier")
	wantSigned(t, sign(), "no shared file has the profile tier")
	writeInHome(t, "config", "[profile tier]\naws_access_key_id=first\naws_secret_access_key=hush")
	wantSigned(t, sign(), "first")
	writeInHome(t, "credentials", "\ufeff[tier]\r\naws_access_key_id = second \r\naws_secret_access_key = hush\r\n")
	wantSigned(t, sign(), "second")
	writeInHome(t, "credentials", "[tier]\naws_access_key_id=third\naws_secret_access_key hush")
	wantSigned(t, sign(), "nor key = value")
	writeInHome(t, "credentials", "[tier]\nrole_arn=role\nsource_profile=other")
	wantSigned(t, sign(), "or credential_process")
	writeInHome(t, "config", "")
	writeInHome(t, "credentials", "[tier]\ncredential_process=cat "+writeInHome(t, "out", `{"AccessKeyId":"process","SecretAccessKey":"hush"}`))
	wantSigned(t, sign(), "process")
}

// tokenService gives keys that are named after the token, and last as long as it says.
func tokenService(t *testing.T, asked *atomic.Int32) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		token := r.PostFormValue("WebIdentityToken")
		life, err := time.ParseDuration(token)
		if err != nil || r.PostFormValue("RoleArn") != "role" || r.PostFormValue("Action") != "AssumeRoleWithWebIdentity" {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, "<ErrorResponse><Error><Code>InvalidIdentityToken</Code><Message>No.</Message></Error></ErrorResponse>")
			return
		}
		fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
			<AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>hush</SecretAccessKey>
			<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleWithWebIdentityResult>
			</AssumeRoleWithWebIdentityResponse>`, token, r.PostFormValue("RoleSessionName"), time.Now().Add(life).Format(time.RFC3339Nano))
	})
}

func TestAWebIdentityIsTradedAgainWhenItsKeysExpire(t *testing.T) {
	sign, asked := signer(t, true), new(atomic.Int32)
	t.Setenv("AWS_ENDPOINT_URL_STS", tokenService(t, asked))
	t.Setenv("AWS_ROLE_ARN", "role")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", writeInHome(t, "token", "hush"))
	wantSigned(t, sign(), "InvalidIdentityToken No.")
	writeInHome(t, "token", "0s\n")
	wantSigned(t, sign(), "0s klamm")
	writeInHome(t, "token", "1h")
	for range 3 {
		wantSigned(t, sign(), "1h klamm")
	}
	if asked.Load() != 3 {
		t.Errorf("the service was asked %d times", asked.Load())
	}
}

func TestKeysThatAreDueWorkOnWhileTheyAreReplaced(t *testing.T) {
	isolate(t)
	t.Setenv("AWS_ENDPOINT_URL_STS", tokenService(t, new(atomic.Int32)))
	writeInHome(t, "config", "[default]\nrole_arn=role\nweb_identity_token_file="+writeInHome(t, "token", "1h"))
	keys := newKeyring(keySource{roles: true})
	must(t, keys.refresh(t.Context()))
	for _, step := range [][2]string{{"refused", "1h"}, {"2h", "2h"}} {
		writeInHome(t, "token", step[0])
		due := *keys.held.Load()
		if !due.renewAt.Before(due.Expiration) {
			t.Fatalf("renewed at %v, expires at %v", due.renewAt, due.Expiration)
		}
		due.renewAt = time.Now()
		keys.held.Store(&due)
		for ; keys.held.Load() == &due; time.Sleep(time.Millisecond) {
			must(t, keys.refresh(t.Context()))
		}
		_, _, _ = keys.fetching.Do("", func() (any, error) { return nil, nil }) // waits for the last
		wantSigned(t, keys.held.Load().AccessKeyID, step[1])
	}
}

func TestMetadataServicesAreAskedOnlyIfAllowed(t *testing.T) {
	for name, want := range map[string]string{
		"AWS_EC2_METADATA_SERVICE_ENDPOINT":  "role session",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": "container session",
	} {
		for _, allowed := range []bool{false, true} {
			sign, asked := signer(t, allowed), new(atomic.Int32)
			t.Setenv(name, serve(t, func(w http.ResponseWriter, r *http.Request) {
				asked.Add(1)
				const keys = `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":"hush","Token":"session","Expiration":"2100-01-01T00:00:00Z"}`
				switch r.URL.Path {
				case "/":
					fmt.Fprintf(w, keys, "container")
				case "/latest/meta-data/iam/security-credentials/role":
					fmt.Fprintf(w, keys, "role")
				default:
					fmt.Fprint(w, "role")
				}
			}))
			if got := sign(); allowed {
				wantSigned(t, got, want)
			} else if wantSigned(t, got, "or allow the instance role"); asked.Load() > 0 {
				t.Errorf("%s was asked", name)
			}
		}
	}
}
