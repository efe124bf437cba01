package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/klamm-io/klamm/internal/resources"
)

// watch returns once every resource has been listed, or ctx has ended.
func (o *operator) watch(ctx context.Context, api dynamic.Interface, running *sync.WaitGroup) error {
	for _, k := range []*kind{o.topics, o.users} {
		if k.api = o.find(ctx, api, k); k.api == nil {
			return nil
		}
		k.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, lastRetry))
		context.AfterFunc(ctx, k.queue.ShutDown)
		// There is no selector, since a resource that lost the label while no operator ran must still lose the finalizer.
		k.informer = newInformer(k.api, cache.Indexers{
			byReference: func(item any) ([]string, error) { return k.references(item.(*object)), nil },
		})
		if _, err := k.informer.AddEventHandler(onChange(func(before, after *object) { o.notice(k, before, after) })); err != nil {
			return err
		}
	}
	secrets := newInformer(o.secrets, nil)
	_, err := secrets.AddEventHandler(onChange(func(_, secret *object) { o.users.enqueueReferring(secret.GetName()) }))
	if err := errors.Join(err, secrets.SetTransform(nameOnly)); err != nil {
		return err
	}
	for _, informer := range []cache.SharedIndexInformer{o.topics.informer, o.users.informer, secrets} {
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	cache.WaitForCacheSync(ctx.Done(), o.topics.informer.HasSynced, o.users.informer.HasSynced, secrets.HasSynced)
	return nil
}

// find returns a version that the server has: the definitions may be those of an older Strimzi.
func (o *operator) find(ctx context.Context, api dynamic.Interface, k *kind) dynamic.ResourceInterface {
	for {
		var err error
		for _, version := range resources.Versions() {
			found := api.Resource(schema.GroupVersionResource{Group: resources.Group, Version: version, Resource: k.plural}).Namespace(o.Namespace)
			bounded, cancel := context.WithTimeout(ctx, reconcileTime)
			_, err = found.List(bounded, metav1.ListOptions{Limit: 1})
			if cancel(); err == nil {
				return found
			} else if !apierrors.IsNotFound(err) {
				break
			}
			err = fmt.Errorf("its CustomResourceDefinition is not installed: %w", err)
		}
		o.logger.Warn("Cannot list resources yet", "kind", k.name, "error", err)
		if !pause(ctx, reconnectGap) {
			return nil
		}
	}
}

func pause(ctx context.Context, length time.Duration) (whole bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

func newInformer(api dynamic.ResourceInterface, indexers cache.Indexers) cache.SharedIndexInformer {
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return api.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return api.Watch(ctx, options)
		},
	}, &object{}, 0, indexers)
}

// nameOnly keeps the namespace's Secrets out of the operator's memory.
func nameOnly(item any) (any, error) {
	whole, kept := item.(*object), &object{}
	kept.SetNamespace(whole.GetNamespace())
	kept.SetName(whole.GetName())
	kept.SetResourceVersion(whole.GetResourceVersion())
	return kept, nil
}

// onChange gives an object that has come or gone as both its states.
func onChange(changed func(before, after *object)) cache.ResourceEventHandler {
	either := func(item any) {
		if lost, is := item.(cache.DeletedFinalStateUnknown); is {
			item = lost.Obj
		}
		if known, is := item.(*object); is {
			changed(known, known)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc: either, DeleteFunc: either, UpdateFunc: func(before, after any) { changed(before.(*object), after.(*object)) },
	}
}

// notice passes over what the operator itself writes, or an error whose words vary would be retried without a pause.
func (o *operator) notice(k *kind, before, after *object) {
	if before.GetResourceVersion() != after.GetResourceVersion() && before.GetUID() == after.GetUID() &&
		before.GetGeneration() == after.GetGeneration() && text(before, "status", "topicName") == text(after, "status", "topicName") &&
		maps.Equal(before.GetLabels(), after.GetLabels()) && maps.Equal(before.GetAnnotations(), after.GetAnnotations()) {
		return
	}
	if o.concerns(before) || o.concerns(after) {
		k.queue.Add(after.GetName())
		if k == o.topics { // another resource may have been waiting for the topic
			k.enqueueReferring(append(topicNames(before), topicNames(after)...)...)
		}
	}
}

func (k *kind) referring(name string) (objects []*object) {
	items, _ := k.informer.GetIndexer().ByIndex(byReference, name) // it fails only for an unknown index
	for _, item := range items {
		objects = append(objects, item.(*object))
	}
	return objects
}

func (k *kind) enqueueReferring(names ...string) {
	for _, name := range names {
		for _, each := range k.referring(name) {
			k.queue.Add(each.GetName())
		}
	}
}

func (k *kind) enqueueAll() {
	for _, item := range k.informer.GetStore().List() {
		k.queue.Add(item.(*object).GetName())
	}
}
