package access

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// OffsetCommit needs Read on the group and on each topic.
func OffsetCommit(
	c Call, r *kmsg.OffsetCommitRequest, next Next[*kmsg.OffsetCommitRequest, *kmsg.OffsetCommitResponse],
) *kmsg.OffsetCommitResponse {
	if no := c.need(read, onGroup, r.Group); no != nil {
		return unless(no, c, r, next)
	}
	refused := sift(&r.Topics, func(t kmsg.OffsetCommitRequestTopic) *refusal {
		return c.needTopic(read, t.Topic, t.TopicID, r.Version >= 10)
	}, refuseCommit)
	response := next(c, r)
	response.Topics = append(response.Topics, refused...)
	return response
}

// OffsetDelete needs Delete on the group and Read on each topic.
func OffsetDelete(
	c Call, r *kmsg.OffsetDeleteRequest, next Next[*kmsg.OffsetDeleteRequest, *kmsg.OffsetDeleteResponse],
) *kmsg.OffsetDeleteResponse {
	if no := c.need(remove, onGroup, r.Group); no != nil {
		return unless(no, c, r, next)
	}
	refused := sift(&r.Topics, func(t kmsg.OffsetDeleteRequestTopic) *refusal {
		return c.need(read, onTopic, t.Topic)
	}, refuseDeletedOffsets)
	response := next(c, r)
	if response.ErrorCode == 0 {
		response.Topics = append(response.Topics, refused...)
	}
	return response
}

// OffsetFetch needs Describe on each group and topic. Asked for all topics, it leaves out those that are hidden.
func OffsetFetch(
	c Call, r *kmsg.OffsetFetchRequest, next Next[*kmsg.OffsetFetchRequest, *kmsg.OffsetFetchResponse],
) *kmsg.OffsetFetchResponse {
	if r.Version < 8 {
		return fetchOneGroup(c, r, next)
	}
	refused := sift(&r.Groups, func(g kmsg.OffsetFetchRequestGroup) *refusal {
		return c.need(describe, onGroup, g.Group)
	}, refuseFetchedGroup)
	refusedTopics := make([][]kmsg.OffsetFetchResponseGroupTopic, len(r.Groups))
	for i := range r.Groups {
		refusedTopics[i] = sift(&r.Groups[i].Topics, func(t kmsg.OffsetFetchRequestGroupTopic) *refusal {
			return c.needTopic(describe, t.Topic, t.TopicID, r.Version >= 10)
		}, refuseFetchedTopic)
	}
	response := next(c, r)
	for i, asked := range r.Groups { // the handler keeps their order
		if group := &response.Groups[i]; asked.Topics == nil {
			group.Topics = slices.DeleteFunc(group.Topics, func(t kmsg.OffsetFetchResponseGroupTopic) bool {
				return c.hidden(onTopic, t.Topic)
			})
		} else if group.ErrorCode == 0 {
			group.Topics = append(group.Topics, refusedTopics[i]...)
		}
	}
	response.Groups = append(response.Groups, refused...)
	return response
}

// fetchOneGroup is for the versions that have one group.
func fetchOneGroup(
	c Call, r *kmsg.OffsetFetchRequest, next Next[*kmsg.OffsetFetchRequest, *kmsg.OffsetFetchResponse],
) *kmsg.OffsetFetchResponse {
	if no := c.need(describe, onGroup, r.Group); no != nil {
		return unless(no, c, r, next)
	}
	refused := sift(&r.Topics, func(t kmsg.OffsetFetchRequestTopic) *refusal {
		return c.need(describe, onTopic, t.Topic)
	}, refuseOldFetchedTopic)
	response := next(c, r)
	if r.Topics == nil {
		response.Topics = slices.DeleteFunc(response.Topics, func(t kmsg.OffsetFetchResponseTopic) bool {
			return c.hidden(onTopic, t.Topic)
		})
	} else if response.ErrorCode == 0 || r.Version < 2 {
		response.Topics = append(response.Topics, refused...)
	}
	return response
}
