package resources

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Strimzi's names.
const (
	Group     = "kafka.strimzi.io"
	TopicKind = "KafkaTopic"
	UserKind  = "KafkaUser"
	// ClusterLabel says which cluster a resource is for.
	ClusterLabel = "strimzi.io/cluster"

	managedAnnotation = "strimzi.io/managed"
	pauseAnnotation   = "strimzi.io/pause-reconciliation"
)

// Versions returns the versions of Group that are read, the newest first. Both have the same fields.
func Versions() []string { return []string{"v1", "v1beta2"} }

type manifest[Spec any] struct {
	APIVersion ignored  `field:"apiVersion"`
	Kind       ignored  `field:"kind"`
	Metadata   metadata `field:"metadata" required:""`
	Spec       Spec     `field:"spec"`
	Status     ignored  `field:"status"`
}

// metadata also takes what "kubectl get" prints.
type metadata struct {
	Name        string            `field:"name" required:""`
	Namespace   string            `field:"namespace"`
	Labels      map[string]string `field:"labels"`
	Annotations map[string]string `field:"annotations"`

	CreationTimestamp          ignored `field:"creationTimestamp"`
	DeletionGracePeriodSeconds ignored `field:"deletionGracePeriodSeconds"`
	DeletionTimestamp          ignored `field:"deletionTimestamp"`
	Finalizers                 ignored `field:"finalizers"`
	GenerateName               ignored `field:"generateName"`
	Generation                 ignored `field:"generation"`
	ManagedFields              ignored `field:"managedFields"`
	OwnerReferences            ignored `field:"ownerReferences"`
	ResourceVersion            ignored `field:"resourceVersion"`
	SelfLink                   ignored `field:"selfLink"`
	UID                        ignored `field:"uid"`
}

// A Hold is why a resource is to be left alone. The empty one is none.
type Hold string

// The holds.
const (
	Unmanaged Hold = "unmanaged"
	Paused    Hold = "paused"
)

// HoldOf reads a resource's annotations.
func HoldOf(annotations map[string]string) (Hold, error) {
	switch managed, err := Switch(annotations, managedAnnotation, true); {
	case err != nil:
		return "", err
	case !managed:
		return Unmanaged, nil
	}
	if paused, err := Switch(annotations, pauseAnnotation, false); !paused {
		return "", err
	}
	return Paused, nil
}

// Switch reads an annotation that is true or false.
func Switch(annotations map[string]string, key string, absent bool) (bool, error) {
	value, given := annotations[key]
	if !given {
		return absent, nil
	}
	i := indexFold([]string{"false", "true"}, strings.TrimSpace(value))
	if i < 0 {
		return false, &Problem{Field: "metadata.annotations." + key, Reason: fmt.Errorf("want true or false, not %q", shortened(value))}
	}
	return i == 1, nil
}

// Resource is what topics and users have in common.
type Resource struct {
	*origin
	// Cluster is the value of ClusterLabel.
	Cluster string
	Hold    Hold

	namespace string
}

// readManifest reports whether the fields had no problem, so that it makes sense to check them together.
func readManifest[Spec any](d *decoder, node *yaml.Node) (m manifest[Spec], r Resource, ok bool) {
	before := len(d.problems)
	d.decode(node, reflect.ValueOf(&m).Elem(), "")
	hold, err := HoldOf(m.Metadata.Annotations)
	if problem, is := errors.AsType[*Problem](err); is {
		d.refuse(problem.Field, "%w", problem.Reason)
	}
	r = Resource{d.origin, strings.TrimSpace(m.Metadata.Labels[ClusterLabel]), hold, m.Metadata.Namespace}
	return m, r, len(d.problems) == before && !d.exhausted()
}

// TopicOf reads a KafkaTopic as the Kubernetes API gives it.
func TopicOf(object map[string]any) (*Topic, error) { return readObject(object, (*decoder).topic) }

// UserOf reads a KafkaUser as the Kubernetes API gives it.
func UserOf(object map[string]any) (*User, error) { return readObject(object, (*decoder).user) }

func readObject[T any](object map[string]any, read func(*decoder, *yaml.Node) *T) (*T, error) {
	var node yaml.Node
	metadata, _ := object["metadata"].(map[string]any)
	if err := node.Encode(map[string]any{"metadata": map[string]any{"name": metadata["name"]}, "spec": object["spec"]}); err != nil {
		return nil, err
	}
	d := &decoder{origin: &origin{lines: map[string]int{}}}
	resource := read(d, &node)
	return resource, d.err()
}
