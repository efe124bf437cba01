package operator

import (
	"context"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

const zoneLabel = "topology.kubernetes.io/zone"

// PrintZone writes the zone of a Kubernetes node, which before Kubernetes 1.35 a pod can learn in no other way.
func PrintZone(ctx context.Context, o Options, machine string, out io.Writer) error {
	config, _, err := o.kubernetes()
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	node, err := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "nodes"}).Get(ctx, machine, metav1.GetOptions{})
	if err != nil {
		return err
	}
	zone := node.GetLabels()[zoneLabel]
	if zone == "" {
		return fmt.Errorf("the Kubernetes node %s has no label %s", machine, zoneLabel)
	}
	_, err = fmt.Fprintln(out, zone)
	return err
}
