package admin

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

// PrepareMetadata does all that a Metadata request needs of the controller, and returns what builds its reply.
//
// It serves versions 0 to 13. From v1 an empty list of topics no longer means all of them; v4 lets a client
// refuse auto-creation; v7 adds leader epochs, v8 authorized operations and v10 topic ids; v12 looks topics up by id.
func (h *Handlers) PrepareMetadata(
	ctx context.Context, caller Caller, request *kmsg.MetadataRequest,
) (build func() *kmsg.MetadataResponse) {
	response := kmsg.NewPtrMetadataResponse()
	response.Version = request.Version
	names, ids, ok := requestedTopics(request)
	if !ok {
		response.Topics = refuseTopics(request.Topics)
		return func() *kmsg.MetadataResponse { return response }
	}
	all := request.Topics == nil || request.Version == 0 && len(request.Topics) == 0
	names, hidden := split(names, func(name string) bool { return mayDescribe(ctx, caller, name) })
	if all || lacksAny(h.View.Image(), names, ids) {
		h.refresh(ctx)
	}
	var absences map[string]*kerr.Error
	if request.Version < 4 || request.AllowAutoTopicCreation {
		absences = h.autoCreate(ctx, caller, names)
	}

	return func() *kmsg.MetadataResponse {
		view := h.view(caller)
		response.Brokers, response.ClusterID, response.ControllerID = view.brokers, &view.ClusterID, view.controllerID
		if all {
			response.Topics = make([]kmsg.MetadataResponseTopic, 0, view.TopicCount())
			for topic := range view.Topics() {
				if seesTopic(ctx, caller, topic.Name) {
					response.Topics = append(response.Topics, view.topicMetadata(topic, request))
				}
			}
		}
		for _, name := range names {
			response.Topics = append(response.Topics, view.metadataByName(name, absences[name], request))
		}
		for _, id := range ids {
			response.Topics = append(response.Topics, view.metadataByID(ctx, caller, id, request))
		}
		for _, name := range hidden {
			response.Topics = append(response.Topics, unlisted(&name, uuid.UUID{}, kerr.TopicAuthorizationFailed))
		}
		addOperations(ctx, caller, request, response)
		return response
	}
}

func addOperations(ctx context.Context, caller Caller, request *kmsg.MetadataRequest, response *kmsg.MetadataResponse) {
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = operationsOnCluster(ctx, caller)
	}
	for i := 0; request.IncludeTopicAuthorizedOperations && i < len(response.Topics); i++ {
		if topic := &response.Topics[i]; topic.Topic != nil && topic.ErrorCode != kerr.TopicAuthorizationFailed.Code {
			topic.AuthorizedOperations = operationsOnTopic(ctx, caller, *topic.Topic)
		}
	}
}

// unlisted answers for a topic of which nothing is told but what the request said.
func unlisted(name *string, id uuid.UUID, code *kerr.Error) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic, topic.TopicID, topic.ErrorCode = name, id, code.Code
	return topic
}

// requestedTopics drops repeats, so that no reply is larger than the one for all topics. As in Kafka, a request
// that holds any id is taken to be by id alone.
func requestedTopics(request *kmsg.MetadataRequest) (names []string, ids []uuid.UUID, ok bool) {
	unnamed := false
	for _, topic := range request.Topics {
		switch id := uuid.UUID(topic.TopicID); {
		case !id.IsZero() && request.Version >= 12:
			ids = append(ids, id)
		case id.IsZero() && topic.Topic != nil:
			names = append(names, *topic.Topic)
		case id.IsZero():
			unnamed = true
		default:
			return nil, nil, false
		}
	}
	if len(ids) > 0 {
		ids, _ = distinct(ids, func(id uuid.UUID) uuid.UUID { return id })
		return nil, ids, true
	}
	names, _ = distinct(names, func(name string) string { return name })
	return names, nil, !unnamed
}

func lacksAny(image *meta.Image, names []string, ids []uuid.UUID) bool {
	return slices.ContainsFunc(names, func(name string) bool { return image.Topic(name) == nil }) ||
		slices.ContainsFunc(ids, func(id uuid.UUID) bool { return image.TopicByID(id) == nil })
}

func refuseTopics(topics []kmsg.MetadataRequestTopic) []kmsg.MetadataResponseTopic {
	refused := make([]kmsg.MetadataResponseTopic, len(topics))
	for i, topic := range topics {
		if refused[i] = unlisted(topic.Topic, topic.TopicID, kerr.InvalidRequest); topic.Topic == nil {
			refused[i].Topic = new("") // not nullable before v12
		}
	}
	return refused
}

func (v clusterView) metadataByName(name string, absence *kerr.Error, request *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	if topic := v.Topic(name); topic != nil {
		return v.topicMetadata(topic, request)
	}
	missing := v.topicMetadata(&meta.Topic{Name: name}, request)
	if missing.ErrorCode = whyMissing(name); absence != nil {
		missing.ErrorCode = absence.Code
	}
	return missing
}

func (v clusterView) metadataByID(
	ctx context.Context, caller Caller, id uuid.UUID, request *kmsg.MetadataRequest,
) kmsg.MetadataResponseTopic {
	switch topic := v.TopicByID(id); {
	case topic == nil:
		return unlisted(nil, id, kerr.UnknownTopicID)
	case !mayDescribe(ctx, caller, topic.Name):
		return unlisted(nil, id, kerr.TopicAuthorizationFailed)
	default:
		return v.topicMetadata(topic, request)
	}
}

func (v clusterView) topicMetadata(topic *meta.Topic, request *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	reply := kmsg.NewMetadataResponseTopic()
	reply.Topic, reply.TopicID, reply.IsInternal = &topic.Name, topic.ID, meta.IsInternal(topic.Name)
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
