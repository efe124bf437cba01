package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/resources"
)

const (
	program         = "klamm-operator"
	maxMessageBytes = 4096
)

// A resource is a KafkaTopic or KafkaUser in hand.
type resource struct {
	*object
	kind      *kind
	finalizer string
	// status has the fields that are yet to be written. A nil removes one.
	status map[string]any
}

// failure is an error with the reason that a condition gives for it.
type failure struct {
	reason string
	error
}

func (f failure) Unwrap() error { return f.error }

func notReady(reason, format string, args ...any) error {
	return failure{reason, fmt.Errorf(format, args...)}
}

// The finalizer names the cluster, so that the operators of two clusters never take each other's.
func (o *operator) finalizer() string { return "operator.klamm.io/" + o.Cluster }

func (o *operator) isLabelled(item *object) bool {
	return item.GetLabels()[resources.ClusterLabel] == o.Cluster
}

func (o *operator) concerns(item *object) bool {
	return o.isLabelled(item) || slices.Contains(item.GetFinalizers(), o.finalizer())
}

// reconcile returns an error if it is to be tried again. It reads the resource from the server, since what a cache
// still holds must not undo a later change or delete a topic.
func (o *operator) reconcile(ctx context.Context, k *kind, name string) error {
	item, err := k.api.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		err = o.settle(ctx, &resource{item, k, o.finalizer(), map[string]any{}})
	}
	if _, reported := errors.AsType[failure](err); err != nil && !reported && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		o.logger.Warn("Cannot read or update a resource", "kind", k.name, "name", name, "error", err)
	}
	return err
}

func (o *operator) settle(ctx context.Context, r *resource) error {
	hold, err := resources.HoldOf(r.GetAnnotations())
	deleted := r.GetDeletionTimestamp() != nil
	switch {
	case !o.isLabelled(r.object), deleted && (hold != "" || !r.isHeld()):
		return r.hold(ctx, false)
	case err != nil:
	case hold == resources.Paused:
		return r.report(ctx, condition("ReconciliationPaused", "True"))
	case hold == resources.Unmanaged:
		r.status["topicName"], r.status["topicId"] = nil, nil
		if err := r.report(ctx, condition("Unmanaged", "True")); err != nil {
			return err
		}
		return r.hold(ctx, false)
	case deleted:
		if err = r.kind.remove(ctx, r); err == nil {
			return r.hold(ctx, false)
		}
	default:
		if err = r.kind.match(ctx, r); err == nil {
			return r.report(ctx, condition("Ready", "True"))
		}
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) { // somebody was quicker, and the next try sees it
		return err
	}
	return o.reportFailure(ctx, r, err)
}

// reportFailure writes both Strimzi's NotReady and the false Ready that other tools wait on.
func (o *operator) reportFailure(ctx context.Context, r *resource, err error) error {
	failed, known := errors.AsType[failure](err)
	switch _, invalid := errors.AsType[*resources.Problem](err); {
	case known:
	case invalid:
		failed = failure{"InvalidResource", err}
	case errors.Is(err, client.ErrUnreachable):
		failed = failure{"BrokersUnreachable", err}
	default:
		failed = failure{"Error", err}
	}
	message := strings.ReplaceAll(err.Error(), "\n", "; ")
	message = strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], "")
	conditions := []map[string]any{condition("NotReady", "True"), condition("Ready", "False")}
	for _, each := range conditions {
		each["reason"], each["message"] = failed.reason, message
	}
	if conditionOf(r.object, "NotReady")["message"] != message {
		o.logger.Warn("A resource is not ready", "kind", r.kind.name, "name", r.GetName(), "reason", failed.reason, "error", message)
	}
	if err := r.report(ctx, conditions...); err != nil {
		return err
	}
	return failed
}

func condition(kind, status string) map[string]any {
	return map[string]any{"type": kind, "status": status}
}

func conditionOf(item *object, kind string) map[string]any {
	conditions, _, _ := unstructured.NestedSlice(item.Object, "status", "conditions") // there may be none
	for _, each := range conditions {
		if found, _ := each.(map[string]any); found["type"] == kind {
			return found
		}
	}
	return nil
}

// report replaces the conditions, and writes the status.
func (r *resource) report(ctx context.Context, conditions ...map[string]any) error {
	var list []any
	for _, each := range conditions {
		each["lastTransitionTime"] = time.Now().UTC().Format(time.RFC3339)
		if old := conditionOf(r.object, each["type"].(string)); old["status"] == each["status"] && old["lastTransitionTime"] != nil {
			each["lastTransitionTime"] = old["lastTransitionTime"]
		}
		list = append(list, each)
	}
	r.status["conditions"], r.status["observedGeneration"] = list, r.GetGeneration()
	return r.writeStatus(ctx)
}

// writeStatus makes no call if nothing has changed.
func (r *resource) writeStatus(ctx context.Context) error {
	current, _ := r.Object["status"].(map[string]any)
	maps.DeleteFunc(r.status, func(key string, value any) bool { return reflect.DeepEqual(current[key], value) })
	if len(r.status) == 0 {
		return nil
	}
	return r.patch(ctx, map[string]any{"metadata": map[string]any{}, "status": r.status}, "status")
}

// isHeld reports whether the resource has the operator's finalizer.
func (r *resource) isHeld() bool { return slices.Contains(r.GetFinalizers(), r.finalizer) }

// hold adds or removes the operator's finalizer.
func (r *resource) hold(ctx context.Context, held bool) error {
	if r.isHeld() == held {
		return nil
	}
	finalizers := slices.DeleteFunc(r.GetFinalizers(), func(each string) bool { return each == r.finalizer })
	if held {
		finalizers = append(finalizers, r.finalizer)
	}
	return r.patch(ctx, map[string]any{"metadata": map[string]any{"finalizers": finalizers}})
}

// patch fails with a conflict if the resource has changed since it was read.
func (r *resource) patch(ctx context.Context, change map[string]any, part ...string) error {
	change["metadata"].(map[string]any)["resourceVersion"] = r.GetResourceVersion()
	encoded, err := json.Marshal(change)
	if err != nil {
		return err
	}
	patched, err := r.kind.api.Patch(ctx, r.GetName(), types.MergePatchType, encoded, metav1.PatchOptions{}, part...)
	if err == nil {
		r.object = patched
	}
	return err
}

// apply carries a plan out, and logs its diff.
func (o *operator) apply(ctx context.Context, c *connection, r *resource, plan *resources.Plan) error {
	if plan.IsEmpty() {
		return nil
	}
	if err := c.client.Ask(ctx, plan.Apply); err != nil {
		return err
	}
	o.journal.Info("Applied a resource", "kind", r.kind.name, "name", r.GetName(), "new", !plan.Exists, "changes", fmt.Sprint(plan.Changes))
	return nil
}
