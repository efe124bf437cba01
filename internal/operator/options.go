package operator

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/klamm-io/klamm/internal/resources"
)

const (
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
	// callsPerSecond bounds the load on the API server.
	callsPerSecond = 100
	minResync      = time.Second
)

// Options are the program's flags.
type Options struct {
	Cluster, Namespace, Kubeconfig string
	Bootstrap, CommandConfig       string
	ProtectedUsers                 []string
	Issuer, IssuerKind             string
	DeleteTopics                   bool
	Resync                         time.Duration
	HealthListener                 string
}

// complete checks the options, fills in the namespace, and returns a client that has not called anybody yet.
func (o *Options) complete() (dynamic.Interface, error) {
	switch {
	case o.Cluster == "" || len(validation.IsValidLabelValue(o.Cluster)) > 0:
		return nil, fmt.Errorf("--cluster is %q; give the value of the resources' label %s: up to 63 letters, digits, '-', '_' and '.'",
			o.Cluster, resources.ClusterLabel)
	case o.Resync < minResync:
		return nil, fmt.Errorf("--resync is %s; use %s or more", o.Resync, minResync)
	case o.IssuerKind != "Issuer" && o.IssuerKind != "ClusterIssuer":
		return nil, fmt.Errorf("--issuer-kind is %q; use Issuer or ClusterIssuer", o.IssuerKind)
	}
	config, namespace, err := o.kubernetes()
	if err != nil {
		return nil, err
	}
	if o.Namespace = cmp.Or(o.Namespace, namespace); len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return nil, fmt.Errorf("--namespace is %q; name one namespace", o.Namespace)
	}
	config.QPS, config.Burst, config.UserAgent = callsPerSecond, 2*callsPerSecond, program
	return dynamic.NewForConfig(config)
}

// kubernetes has none of kubectl's fallbacks: neither the cluster that happens to be current in a home directory, nor localhost.
func (o *Options) kubernetes() (config *rest.Config, namespace string, err error) {
	rules := clientcmd.ClientConfigLoadingRules{ExplicitPath: o.Kubeconfig, Precedence: filepath.SplitList(os.Getenv("KUBECONFIG"))}
	if rules.ExplicitPath == "" && len(rules.Precedence) == 0 {
		if config, err = rest.InClusterConfig(); errors.Is(err, rest.ErrNotInCluster) {
			return nil, "", errors.New("this is no pod, so name the Kubernetes cluster with --kubeconfig or KUBECONFIG")
		}
		own, _ := os.ReadFile(podNamespaceFile) // without it, --namespace is asked for
		return config, strings.TrimSpace(string(own)), err
	}
	file, err := rules.Load()
	if err != nil {
		return nil, "", fmt.Errorf("the kubeconfig: %w", err)
	}
	loaded := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil)
	if config, err = loaded.ClientConfig(); err == nil {
		namespace, _, err = loaded.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("the kubeconfig: %w", err)
	}
	return config, namespace, nil
}
