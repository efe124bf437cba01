// Package audit keeps a node's audit trail, in a file and in a topic. A request never waits for either: what a sink
// cannot take is dropped and counted.
package audit

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"

	"github.com/VictoriaMetrics/metrics"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

// maxPublishBytes keeps a batch well under the size that consumers fetch.
const maxPublishBytes = 256 << 10

// Options is what a Trail needs.
type Options struct {
	Settings config.Audit
	NodeID   int32
	Metrics  *metrics.Set
	Logger   *slog.Logger
}

// Trail is an auth.Auditor.
type Trail struct {
	options     Options
	file, topic *queue // nil without that sink
	stopFile    func(context.Context)
	sequence    atomic.Uint64
}

// Open starts to write the file. Events for the topic wait for Publish.
func Open(options Options) (*Trail, error) {
	t, settings := &Trail{options: options}, options.Settings
	if meta.IsInternal(settings.Topic) {
		return nil, fmt.Errorf("klamm.audit.topic: %s belongs to a coordinator", settings.Topic)
	}
	if settings.File != "" {
		out := &file{settings: settings}
		if err := out.open(); err != nil {
			return nil, fmt.Errorf("klamm.audit.file: %w", err)
		}
		t.file = newQueue("file", options)
		t.stopFile = t.file.drainTo(out.write, out.close)
	}
	if settings.Topic != "" {
		t.topic = newQueue("topic", options)
	}
	return t, nil
}

// Close gives the file a short while, or until the context ends, to take what is queued.
func (t *Trail) Close(ctx context.Context) {
	if t.file != nil {
		t.stopFile(ctx)
	}
}

// Wants implements auth.Auditor.
func (t *Trail) Wants(kind auth.EventKind) bool {
	switch {
	case t.file == nil && t.topic == nil:
		return false
	case kind == auth.Allowed:
		return t.options.Settings.Allows
	case kind == auth.Fetched:
		return t.options.Settings.Fetches
	default:
		return true
	}
}

// Record implements auth.Auditor.
func (t *Trail) Record(event auth.Event) {
	e := newEntry(event, t.options.NodeID, t.sequence.Add(1))
	if t.file != nil {
		t.file.add(e)
	}
	if t.topic != nil && !t.echoes(event) {
		t.topic.add(e)
	}
}

// echoes reports whether reading the topic may have caused an event, which in the topic would cause the next. A
// commit is allowed for its group before its topics are looked at, so none can be told from a reader's.
func (t *Trail) echoes(event auth.Event) bool {
	topic := t.options.Settings.Topic
	read := auth.Action{Operation: kmsg.ACLOperationRead, Resource: kmsg.ACLResourceTypeTopic, Name: topic}
	return laneOf(event.Kind) == routine && (event.Action == read || event.API == kmsg.OffsetCommit.Name())
}

// Message is a CloudEvent in JSON, and its id.
type Message struct {
	ID, JSON string
}

// Publish starts to pass the topic's events to a function, which is given them again if it fails. It must be called
// at most once, and only if there is a topic. Stop does for the topic what Close does for the file.
func (t *Trail) Publish(clusterID string, send func(context.Context, []Message) error) (stop func(context.Context)) {
	source, run := fmt.Sprintf("/klamm/%s/%d", clusterID, t.options.NodeID), uuid.New().String()
	return t.topic.drainTo(func(ctx context.Context, entries []*entry) (int, error) {
		var messages []Message
		for size := 0; len(messages) < len(entries) && size < maxPublishBytes; {
			e := entries[len(messages)]
			id := run + "-" + strconv.FormatUint(e.sequence, 10)
			event := e.cloudEvent(source, id)
			messages, size = append(messages, Message{id, string(event)}), size+len(event)
		}
		if err := send(ctx, messages); err != nil {
			return 0, err
		}
		return len(messages), nil
	}, func() error { return nil })
}
