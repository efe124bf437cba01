package operator

import (
	"context"
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/klamm-io/klamm/internal/resources"
)

const (
	// ownerAnnotation is CLUSTER/USER on all that the operator may change. Unlike an owner's uid, it outlives a restored backup.
	ownerAnnotation = "klamm.io/owner"
	// These list the keys that came from the template, so that they go with it and other programs' stay.
	templateLabels, templateAnnotations = "klamm.io/template-labels", "klamm.io/template-annotations"
)

func (o *operator) owner(r *resource) string { return o.Cluster + "/" + r.GetName() }

// getOwned returns an object of the user's, or one of that kind and name that has not been created. Another's is an error.
func (o *operator) getOwned(ctx context.Context, api dynamic.ResourceInterface, r *resource, version, kind, name string) (*object, error) {
	item, err := api.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return &object{Object: map[string]any{"apiVersion": version, "kind": kind, "metadata": map[string]any{"name": name}}}, nil
	case err == nil && item.GetAnnotations()[ownerAnnotation] != o.owner(r):
		return nil, notReady("NotOwned", "the %s %s exists and is not this user's; delete it, or hand it over with the annotation %s=%s",
			kind, name, ownerAnnotation, o.owner(r))
	}
	return item, err
}

func (o *operator) deleteOwned(ctx context.Context, api dynamic.ResourceInterface, r *resource, name string) error {
	item, err := api.Get(ctx, name, metav1.GetOptions{})
	if err == nil && item.GetAnnotations()[ownerAnnotation] == o.owner(r) {
		err = api.Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: new(item.GetResourceVersion())}})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// own marks an object as the user's.
func (o *operator) own(item *object, r *resource) {
	item.SetLabels(merged(item.GetLabels(), map[string]string{
		resources.ClusterLabel: o.Cluster, "strimzi.io/kind": resources.UserKind, "app.kubernetes.io/managed-by": program,
	}))
	item.SetAnnotations(merged(item.GetAnnotations(), map[string]string{ownerAnnotation: o.owner(r)}))
	item.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: r.GetAPIVersion(), Kind: r.GetKind(), Name: r.GetName(), UID: r.GetUID()}})
}

func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// save creates or updates an object, unless it is as it was. It fails if somebody else has done so since it was read.
func save(ctx context.Context, api dynamic.ResourceInterface, was, item *object) (*object, error) {
	switch {
	case item.GetResourceVersion() == "":
		return api.Create(ctx, item, metav1.CreateOptions{})
	case reflect.DeepEqual(was.Object, item.Object):
		return was, nil
	}
	return api.Update(ctx, item, metav1.UpdateOptions{})
}

// A userSecret is the Secret that has a user's name and credentials.
type userSecret struct {
	*object
	operator *operator
	user     *resource
	template resources.Template
}

func (o *operator) openSecret(ctx context.Context, r *resource, template resources.Template) (*userSecret, error) {
	item, err := o.getOwned(ctx, o.secrets, r, "v1", "Secret", r.GetName())
	return &userSecret{item, o, r, template}, err
}

func valuesOf(secret *object) map[string]string {
	values, _, _ := unstructured.NestedStringMap(secret.Object, "data") // there may be none
	for key, encoded := range values {
		decoded, _ := base64.StdEncoding.DecodeString(encoded) // the server has checked it
		values[key] = string(decoded)
	}
	return values
}

// write gives the Secret these values and no others, and a password's mark unless that is empty.
func (s *userSecret) write(ctx context.Context, values map[string]string, mark string) error {
	next, data := s.DeepCopy(), map[string]any{}
	for key, value := range values {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	next.Object["data"] = data
	labels, annotations := s.GetLabels(), s.GetAnnotations()
	for key := range strings.FieldsSeq(annotations[templateLabels]) {
		delete(labels, key)
	}
	for key := range strings.FieldsSeq(annotations[templateAnnotations]) {
		delete(annotations, key)
	}
	annotations = merged(annotations, s.template.Annotations)
	keys := func(of map[string]string) string { return strings.Join(slices.Sorted(maps.Keys(of)), " ") }
	for key, value := range map[string]string{
		markAnnotation: mark, templateLabels: keys(s.template.Labels), templateAnnotations: keys(s.template.Annotations),
	} {
		if annotations[key] = value; value == "" {
			delete(annotations, key)
		}
	}
	next.SetLabels(merged(labels, s.template.Labels))
	next.SetAnnotations(annotations)
	s.operator.own(next, s.user)
	saved, err := save(ctx, s.operator.secrets, s.object, next)
	if err == nil {
		s.object = saved
	}
	return err
}
