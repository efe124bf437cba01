package kubernetes

import (
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/kube"
)

func TestHelmSeesWhatIsApplied(t *testing.T) {
	server := kube.Start(t)
	server.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: nobody, namespace: default}}")
	server.Helm("list").Run(t)
	refused := server.Helm("list", "--kubeconfig", server.KubeconfigOf("default", "nobody")).Start(t)
	refused.Wait()
	broker.Contains(t, refused.Stderr(), "system:serviceaccount:default:nobody", "forbidden")
}
