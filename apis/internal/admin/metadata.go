package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	// maxAutoCreate is how many topics one request creates. The client is told to ask again for the rest.
	maxAutoCreate = 1000
	// autoCreateMillis is well within the time that clients wait for metadata.
	autoCreateMillis = 5000
)

// Metadata serves versions 0 to 13. From v1 an empty list of topics no longer means all of them; v4 lets a client
// refuse auto-creation; v7 adds leader epochs, v8 authorized operations and v10 topic ids; v12 looks topics up by id.
func (h *Handlers) Metadata(ctx context.Context, caller Caller, request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	response := kmsg.NewPtrMetadataResponse()
	response.Version = request.Version
	names, ids, ok := requestedTopics(request)
	if !ok {
		response.Topics = refuseTopics(request.Topics)
		return response
	}
	all := request.Topics == nil || request.Version == 0 && len(request.Topics) == 0
	if all || lacksAny(h.View.Image(), names, ids) {
		h.refresh(ctx)
	}
	var pending map[string]bool
	if request.Version < 4 || request.AllowAutoTopicCreation {
		pending = h.autoCreate(ctx, names)
	}

	view := h.view(caller)
	response.Brokers, response.ClusterID, response.ControllerID = view.brokers, &view.ClusterID, view.controllerID
	if all {
		response.Topics = make([]kmsg.MetadataResponseTopic, 0, view.TopicCount())
		for topic := range view.Topics() {
			response.Topics = append(response.Topics, view.topicMetadata(topic, request))
		}
	}
	for _, name := range names {
		response.Topics = append(response.Topics, view.metadataByName(name, pending[name], request))
	}
	for _, id := range ids {
		response.Topics = append(response.Topics, view.metadataByID(id, request))
	}
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = clusterOperations
	}
	return response
}

// requestedTopics drops repeats, so that no reply is larger than the one for all topics. As in Kafka, a request
// that holds any id is taken to be by id alone.
func requestedTopics(request *kmsg.MetadataRequest) (names []string, ids []uuid.UUID, ok bool) {
	for _, topic := range request.Topics {
		switch id := uuid.UUID(topic.TopicID); {
		case !id.IsZero() && request.Version >= 12:
			ids = append(ids, id)
		case id.IsZero() && topic.Topic != nil:
			names = append(names, *topic.Topic)
		default:
			return nil, nil, false
		}
	}
	if len(ids) > 0 {
		ids, _ = distinct(ids, func(id uuid.UUID) uuid.UUID { return id })
		return nil, ids, true
	}
	names, _ = distinct(names, func(name string) string { return name })
	return names, nil, true
}

func lacksAny(image *meta.Image, names []string, ids []uuid.UUID) bool {
	return slices.ContainsFunc(names, func(name string) bool { return image.Topic(name) == nil }) ||
		slices.ContainsFunc(ids, func(id uuid.UUID) bool { return image.TopicByID(id) == nil })
}

func refuseTopics(topics []kmsg.MetadataRequestTopic) []kmsg.MetadataResponseTopic {
	refused := make([]kmsg.MetadataResponseTopic, len(topics))
	for i, topic := range topics {
		refused[i].Default()
		refused[i].ErrorCode, refused[i].Topic, refused[i].TopicID = kerr.InvalidRequest.Code, topic.Topic, topic.TopicID
		if topic.Topic == nil {
			refused[i].Topic = new("") // not nullable before v12
		}
	}
	return refused
}

// autoCreate waits for the topics, since some clients give up on UNKNOWN_TOPIC_OR_PARTITION. It returns the names
// that are worth asking for again if the image does not have them yet.
func (h *Handlers) autoCreate(ctx context.Context, names []string) (pending map[string]bool) {
	if !h.View.Settings().Broker.AutoCreateTopics {
		return nil
	}
	image := h.View.Image()
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return image.Topic(name) != nil || meta.CheckTopicName(name) != nil || awaitsCoordinator(image, name)
	})
	var create change[peer.NewTopic]
	for _, name := range missing[:min(len(missing), maxAutoCreate)] {
		create.add(h.automaticTopic(name), nil)
	}
	results := h.create(ctx, &create, autoCreateMillis, false)
	pending = make(map[string]bool, len(missing))
	for i, name := range missing {
		pending[name] = i >= len(results) || mayAppear(results[i].Err)
	}
	return pending
}

// awaitsCoordinator reports whether a topic is the internal one of a coordinator that this cluster does not run.
func awaitsCoordinator(image *meta.Image, name string) bool {
	if name == meta.TransactionsTopic {
		return image.Level < meta.LevelCoordinators
	}
	return meta.IsInternal(name) && !meta.HoldsCoordinators(name)
}

// automaticTopic prefers this broker's defaults to the controller's where they are set, as Kafka does (KIP-1211).
func (h *Handlers) automaticTopic(name string) peer.NewTopic {
	settings := h.View.Settings()
	if meta.HoldsCoordinators(name) {
		return internalTopic(name, settings.Broker)
	}
	topic := peer.NewTopic{Name: name, Partitions: peer.Default, ReplicationFactor: peer.Default, Automatic: true}
	if settings.IsSet("num.partitions") {
		topic.Partitions = settings.Broker.DefaultPartitions
	}
	if settings.IsSet("default.replication.factor") {
		topic.ReplicationFactor = settings.Broker.DefaultReplicationFactor
	}
	return topic
}

func mayAppear(creation error) bool {
	return creation == nil || errors.Is(creation, kerr.TopicAlreadyExists) || kerr.IsRetriable(creation)
}

func (v clusterView) metadataByName(name string, pending bool, request *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	if topic := v.Topic(name); topic != nil {
		return v.topicMetadata(topic, request)
	}
	missing := v.topicMetadata(&meta.Topic{Name: name}, request)
	if missing.ErrorCode = whyMissing(name); pending {
		missing.ErrorCode = kerr.LeaderNotAvailable.Code
	}
	return missing
}

func (v clusterView) metadataByID(id uuid.UUID, request *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	if topic := v.TopicByID(id); topic != nil {
		return v.topicMetadata(topic, request)
	}
	missing := kmsg.NewMetadataResponseTopic()
	missing.ErrorCode, missing.TopicID = kerr.UnknownTopicID.Code, id
	return missing
}

func (v clusterView) topicMetadata(topic *meta.Topic, request *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	reply := kmsg.NewMetadataResponseTopic()
	reply.Topic, reply.TopicID, reply.IsInternal = &topic.Name, topic.ID, meta.IsInternal(topic.Name)
	if request.IncludeTopicAuthorizedOperations {
		reply.AuthorizedOperations = topicOperations
	}
	reply.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions))
	for i, p := range topic.Partitions {
		reply.Partitions[i] = kmsg.MetadataResponseTopicPartition{
			Partition: int32(i), Leader: v.leader(p), LeaderEpoch: p.LeaderEpoch,
			Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: v.offline(p),
		}
		if reply.Partitions[i].Leader == meta.NoLeader {
			reply.Partitions[i].ErrorCode = v.whyNoLeader(p, request.Version)
		}
	}
	return reply
}

// whyNoLeader tells of a leader that merely lacks the caller's listener, to clients that know the code for it.
func (v clusterView) whyNoLeader(p meta.Partition, version int16) int16 {
	if leader := v.Broker(p.Leader); leader != nil && !leader.Fenced && version >= 6 {
		return kerr.ListenerNotFound.Code
	}
	return kerr.LeaderNotAvailable.Code
}
