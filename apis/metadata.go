package apis

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
)

// widePartitions is how many partitions make a Metadata reply wide.
const widePartitions = 10_000

// metadata takes its turn to build the reply only once it has done with the controller.
func (s *session) metadata(request *kmsg.MetadataRequest) kmsg.Response {
	build := s.server.admin.PrepareMetadata(s.server.stopping, s.caller, request)
	s.call.await(s.server.replies.toBuildMetadata(request, namedPartitions(request, s.server.view.Image())))
	return build()
}

func (t *replyTurns) toBuildMetadata(request *kmsg.MetadataRequest, partitions int) turn {
	switch {
	case request.Topics == nil, request.Version == 0 && len(request.Topics) == 0:
		return t.listing
	case partitions <= widePartitions:
		return turn{}
	case request.IncludeTopicAuthorizedOperations: // a tool's, which may wait for the authorizer
		return t.listing
	default:
		return t.refresh
	}
}

func namedPartitions(request *kmsg.MetadataRequest, image *meta.Image) int {
	partitions := 0
	for _, asked := range request.Topics {
		topic := image.TopicByID(asked.TopicID)
		if topic == nil && asked.Topic != nil {
			topic = image.Topic(*asked.Topic)
		}
		if topic != nil {
			partitions += len(topic.Partitions)
		}
	}
	return partitions
}
