// Package kube runs a real Kubernetes API server on loopback, and calls it with Helm and plain REST.
package kube

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/test/internal/broker"
)

// InsideName is what pods call the server.
const InsideName = "kubernetes.default.svc"

// Server is kube-apiserver with RBAC on, and its etcd. No controller or kubelet runs beside it.
type Server struct {
	URL string
	// CA is the server's authority in PEM, and Kubeconfig the path of a file that logs in as an administrator.
	CA, Kubeconfig string

	t      testing.TB
	token  string
	client *http.Client
}

// Program is the path of a program that test/install-kubernetes-tools fetches.
func Program(t testing.TB, name string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	broker.Must(t, err)
	return filepath.Join(cache, "klamm", "kubernetes", "bin", name)
}

// Start returns a server that is ready, and ends with the test. The flags are added to kube-apiserver's.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	store, peers := "http://"+broker.FreeAddress(t), "http://"+broker.FreeAddress(t)
	etcd := broker.Command{Args: []string{
		Program(t, "etcd"), "--data-dir", t.TempDir(), "--logger=zap", "--log-level=error",
		"--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default=" + peers,
	}}.Start(t)

	address := broker.FreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	broker.Must(t, err)
	authority := certstest.NewAuthority(t)
	identity := authority.Issue("kube-apiserver", host, InsideName)
	key := broker.File(t, "key.pem", string(identity.KeyPEM()))
	certificate := broker.File(t, "certificate.pem", string(identity.ChainPEM()))
	s := &Server{
		URL: "https://" + address, CA: string(authority.TrustStore("PEM")), t: t, token: rand.Text(),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: authority.Config()}, Timeout: broker.Patience},
	}
	s.Kubeconfig = s.kubeconfig(s.token, "default")
	server := broker.Command{Args: append([]string{
		Program(t, "kube-apiserver"), "--etcd-servers", store, "--bind-address", host, "--advertise-address", host,
		"--secure-port", port, "--tls-cert-file", certificate, "--tls-private-key-file", key, "--cert-dir", t.TempDir(),
		"--token-auth-file", broker.File(t, "tokens.csv", s.token+",admin,admin,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-issuer", s.URL, "--service-account-key-file", certificate, "--service-account-signing-key-file", key,
		"--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}, flags...), Log: Log(t, "kube-apiserver")}.Start(t)
	broker.Await(t, "the API server", func() bool {
		if etcd.Exited() || server.Exited() {
			t.Fatal("etcd or the API server has ended")
		}
		for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
			if _, err := s.send(http.MethodGet, path, "", nil); err != nil {
				return false
			}
		}
		return true
	})
	return s
}

// InstallKinds defines the kinds of cert-manager, Gateway API and Prometheus that Klamm uses. Nothing acts on them.
func (s *Server) InstallKinds() {
	s.t.Helper()
	files, err := filepath.Glob(filepath.Join(Program(s.t, ""), "..", "crds", "*", "*.yaml"))
	if err != nil || len(files) == 0 {
		s.t.Fatal("no definitions; run test/install-kubernetes-tools", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		broker.Must(s.t, err)
		s.Apply(string(text))
	}
}

// Log takes the output of a talkative program. A test that fails shows the last lines.
func Log(t testing.TB, name string) *os.File {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	broker.Must(t, err)
	t.Cleanup(func() {
		broker.Must(t, file.Close())
		if text, err := os.ReadFile(file.Name()); err == nil && t.Failed() {
			lines := strings.Split(string(text), "\n")
			t.Logf("%s ended with:\n%s", name, strings.Join(lines[max(0, len(lines)-15):], "\n"))
		}
	})
	return file
}

// For returns the same server for a subtest, which its failures then end.
func (s *Server) For(t testing.TB) *Server {
	other := *s
	other.t = t
	return &other
}

// Token returns a token of a service account.
func (s *Server) Token(namespace, account string) string {
	s.t.Helper()
	path := Path("v1", "ServiceAccount", namespace, account) + "/token"
	answer, err := s.Do(http.MethodPost, path, Object{"spec": Object{}})
	broker.Must(s.t, err)
	return answer.Text("status", "token")
}

// KubeconfigOf is the path of a file that logs in as a service account, in its namespace.
func (s *Server) KubeconfigOf(namespace, account string) string {
	s.t.Helper()
	return s.kubeconfig(s.Token(namespace, account), namespace)
}

func (s *Server) kubeconfig(token, namespace string) string {
	return broker.File(s.t, "kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: %q}}]
`, s.URL, broker.File(s.t, "ca.pem", s.CA), token, namespace))
}

// Helm is a helm command that reaches this server.
func (s *Server) Helm(args ...string) broker.Command { return helm(s.t, s.Kubeconfig, args) }

// Helm is a helm command that knows no server.
func Helm(t testing.TB, args ...string) broker.Command { return helm(t, "", args) }

// helm gets no variable, file or cluster of the user's.
func helm(t testing.TB, kubeconfig string, args []string) broker.Command {
	return broker.Command{Args: slices.Concat([]string{
		"env", "-i", "HOME=" + t.TempDir(), "KUBECONFIG=" + cmp.Or(kubeconfig, broker.File(t, "kubeconfig", "")), Program(t, "helm"),
	}, args)}
}
