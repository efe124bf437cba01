package operator

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/resources"
)

// deleteAnnotation says whether a topic goes with its resource, and wins over the flag.
const deleteAnnotation = "klamm.io/delete-topic"

// topicNames returns the topic that a resource manages, or else the one that it asks for.
func topicNames(item *object) []string {
	return []string{cmp.Or(text(item, "status", "topicName"), strings.TrimSpace(text(item, "spec", "topicName")), item.GetName())}
}

// rivals returns the cluster's other resources that name a topic, and are here to stay.
func (o *operator) rivals(r *resource, topic string) []*object {
	return slices.DeleteFunc(o.topics.referring(topic), func(other *object) bool {
		return other.GetName() == r.GetName() || !o.isLabelled(other) || other.GetDeletionTimestamp() != nil
	})
}

// manager chooses among the resources of one topic: the one that manages it already, and then the oldest. Every copy of
// the operator comes to the same answer.
func (o *operator) manager(r *resource, topic string) string {
	rivals := slices.DeleteFunc(o.rivals(r, topic), func(rival *object) bool {
		hold, _ := resources.HoldOf(rival.GetAnnotations()) // an annotation that makes no sense gives nothing up
		return hold == resources.Unmanaged
	})
	claim := func(item *object) string { return text(item, "status", "topicName") } // the topic, or nothing
	return slices.MinFunc(append(rivals, r.object), func(a, b *object) int {
		return cmp.Or(cmp.Compare(claim(b), claim(a)), a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	}).GetName()
}

func (o *operator) matchTopic(ctx context.Context, r *resource) error {
	topic, err := resources.TopicOf(r.Object)
	if err != nil {
		return err
	}
	deletes, err := resources.Switch(r.GetAnnotations(), deleteAnnotation, o.DeleteTopics)
	if err != nil {
		return err
	}
	if managed := text(r.object, "status", "topicName"); managed != "" && managed != topic.Name {
		return topic.Refuse("spec.topicName", "this resource manages %q, and a topic cannot be renamed", managed)
	}
	if manager := o.manager(r, topic.Name); manager != r.GetName() {
		r.status["topicName"], r.status["topicId"] = nil, nil
		return notReady("ResourceConflict", "the topic %q is managed by %s %s", topic.Name, resources.TopicKind, manager)
	}
	c, err := o.brokers.reach()
	if err != nil {
		return err
	}
	var plan *resources.Plan
	if err := c.client.Ask(ctx, func(ctx context.Context) (err error) {
		plan, err = topic.Plan(ctx, c.client)
		return err
	}); err != nil {
		return err
	}
	if err := r.hold(ctx, deletes); err != nil {
		return err
	}
	if err := o.apply(ctx, c, r, plan); err != nil {
		return err
	}
	r.status["topicName"], r.status["topicId"] = topic.Name, plan.TopicID
	return nil
}

func (o *operator) removeTopic(ctx context.Context, r *resource) error {
	name, id := text(r.object, "status", "topicName"), text(r.object, "status", "topicId")
	deletes, err := resources.Switch(r.GetAnnotations(), deleteAnnotation, o.DeleteTopics)
	if !deletes || id == "" || resources.IsInternal(name) || len(o.rivals(r, name)) > 0 {
		return err
	}
	c, err := o.brokers.reach()
	if err != nil {
		return err
	}
	if err := c.client.Ask(ctx, func(ctx context.Context) error { return resources.DeleteTopic(ctx, c.client, id) }); err != nil {
		return err
	}
	o.journal.Info("Deleted a topic", "name", r.GetName(), "topic", name)
	return nil
}
