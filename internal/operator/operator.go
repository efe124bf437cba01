// Package operator keeps a cluster matching the KafkaTopic and KafkaUser resources of one Kubernetes namespace. It is an
// ordinary client of both, and only the program klamm-operator links it.
package operator

import (
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/klamm-io/klamm/internal/logging"
	"github.com/klamm-io/klamm/internal/resources"
)

const (
	firstRetry, lastRetry = 100 * time.Millisecond, 30 * time.Second
	// reconcileTime bounds all the calls for one resource, so that none holds up the others for long.
	reconcileTime = time.Minute
	// reconnectGap is the pause between tries to reach the brokers or to find the resources' definitions.
	reconnectGap = time.Second
	// byReference indexes topics by their name in the cluster, and users by the Secrets that they depend on.
	byReference = "reference"
)

type object = unstructured.Unstructured

type operator struct {
	Options
	// logger holds back repeats, and journal, which has the changes to the cluster, does not.
	logger, journal       *slog.Logger
	brokers               *brokers
	topics, users         *kind
	secrets, certificates dynamic.ResourceInterface
	listed                atomic.Bool
	// unrecorded has, by user, the mark of a password that was set and that its Secret does not record yet. Only the
	// users' worker touches it.
	unrecorded map[string]string
}

// A kind is the topics or the users. Each has one worker, so no two resources of a kind are worked on at once.
type kind struct {
	name, plural string
	// match makes the cluster match a resource, and remove undoes that for one that has the finalizer.
	match, remove func(context.Context, *resource) error
	references    func(*object) []string

	api      dynamic.ResourceInterface
	informer cache.SharedIndexInformer
	queue    workqueue.TypedRateLimitingInterface[string]
}

// Run works until ctx ends. It fails only for bad options: it waits for brokers and an API server that are away.
func Run(ctx context.Context, options Options, log io.Writer) error {
	logger := logging.New(log, false, slog.LevelInfo)
	klog.SetSlogLogger(logger)
	api, err := options.complete()
	if err != nil {
		return err
	}
	o := &operator{Options: options, logger: logger, journal: slog.New(slog.NewTextHandler(log, nil)), unrecorded: map[string]string{}}
	if o.brokers, err = newBrokers(options, logger); err != nil {
		return err
	}
	o.secrets = api.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace(o.Namespace)
	o.certificates = api.Resource(schema.GroupVersionResource{Group: certManager, Version: "v1", Resource: "certificates"}).Namespace(o.Namespace)
	o.topics = &kind{name: resources.TopicKind, plural: "kafkatopics", match: o.matchTopic, remove: o.removeTopic, references: topicNames}
	o.users = &kind{name: resources.UserKind, plural: "kafkausers", match: o.matchUser, remove: o.removeUser, references: secretNames}
	defer o.brokers.close()
	stopServing, err := o.serveHealth()
	if err != nil {
		return err
	}
	defer stopServing()

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := o.watch(ctx, api, &running); err != nil || ctx.Err() != nil {
		return err
	}
	o.listed.Store(true)
	logger.Info("Watching resources", "cluster", o.Cluster, "namespace", o.Namespace)
	o.brokers.connect(ctx) // first, so that a start does not report an outage
	for _, k := range []*kind{o.topics, o.users} {
		running.Go(func() { o.work(ctx, k) })
	}
	o.brokers.keepConnected(ctx, func() {
		o.topics.enqueueAll()
		o.users.enqueueAll()
	})
	return nil
}

func (o *operator) work(ctx context.Context, k *kind) {
	for {
		name, stopped := k.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		if cached, found, _ := k.informer.GetStore().GetByKey(o.Namespace + "/" + name); found && o.concerns(cached.(*object)) {
			o.takeTurn(ctx, k, name)
		} else {
			k.queue.Forget(name)
		}
		k.queue.Done(name)
	}
}

// takeTurn reconciles a resource, and books its next turn.
func (o *operator) takeTurn(ctx context.Context, k *kind, name string) {
	// A stop lets the resource in hand finish, so that a password that was set is also recorded.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reconcileTime)
	defer cancel()
	if o.reconcile(ctx, k, name) != nil {
		k.queue.AddRateLimited(name)
		return
	}
	k.queue.Forget(name)
	k.queue.AddAfter(name, o.Resync-rand.N(o.Resync/2)) // spread out, so that a change does not wait behind them all
}

func text(o *object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...) // what is missing or no text is empty
	return value
}
