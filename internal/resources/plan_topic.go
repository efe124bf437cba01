package resources

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/survey"
)

var errNoAnswer = errors.New("the broker's answer leaves it out")

// Plan compares the topic with the cluster's. What the cluster would refuse is a Problem.
func (t *Topic) Plan(ctx context.Context, cluster kmsg.Requestor) (*Plan, error) {
	p := &Plan{}
	existing, err := survey.OneTopic(ctx, cluster, t.Name)
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		t.planCreation(p, cluster)
	case err != nil:
		return nil, t.blame(err)
	default:
		p.Exists, p.TopicID = true, base64.RawURLEncoding.EncodeToString(existing.TopicID[:])
		if err := t.checkReplicas(ctx, cluster, existing); err != nil {
			return nil, err
		}
		if err := t.planPartitions(p, cluster, int32(len(existing.Partitions))); err != nil {
			return nil, err
		}
		if err := t.planConfig(ctx, p, cluster); err != nil {
			return nil, err
		}
	}
	return p, p.run(ctx, true)
}

var settingName = regexp.MustCompile(`[\w.-]*[\w-]`)

// blame finds the field that a broker's refusal is about. Other errors stay as they are.
func (t *Topic) blame(err error) error {
	code, _ := errors.AsType[*kerr.Error](err)
	field := "spec"
	switch {
	case code == nil || code.Retriable:
		return err
	case errors.Is(code, kerr.InvalidPartitions), errors.Is(code, kerr.PolicyViolation) && strings.Contains(err.Error(), "partition"):
		field = "spec.partitions"
	case errors.Is(code, kerr.InvalidReplicationFactor):
		field = "spec.replicas"
	case errors.Is(code, kerr.InvalidTopicException), errors.Is(code, kerr.TopicAuthorizationFailed):
		field = t.nameField
	case errors.Is(code, kerr.InvalidConfig):
		field = "spec.config"
		words := settingName.FindAllString(err.Error(), -1)
		if i := slices.IndexFunc(words, func(word string) bool { _, given := t.config[word]; return given }); i >= 0 {
			field += "." + words[i]
		}
	}
	return t.Refuse(field, "%w", err)
}

func (t *Topic) planCreation(p *Plan, cluster kmsg.Requestor) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: t.Name, NumPartitions: cmp.Or(t.partitions, -1), ReplicationFactor: cmp.Or(t.replicas, -1)}
	if t.partitions > 0 {
		p.Changes = append(p.Changes, Change{Action: Add, Field: "partitions", To: fmt.Sprint(t.partitions)})
	}
	if t.replicas > 0 {
		p.Changes = append(p.Changes, Change{Action: Add, Field: "replicas", To: fmt.Sprint(t.replicas)})
	}
	for _, key := range slices.Sorted(maps.Keys(t.config)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: new(t.config[key])})
		p.Changes = append(p.Changes, Change{Action: Add, Field: "config." + key, To: t.config[key]})
	}
	p.steps = append(p.steps, func(ctx context.Context, validateOnly bool) error {
		request := kmsg.NewPtrCreateTopicsRequest()
		request.Topics, request.ValidateOnly = []kmsg.CreateTopicsRequestTopic{topic}, validateOnly
		response, err := request.RequestWith(ctx, cluster)
		if err != nil || len(response.Topics) == 0 {
			return cmp.Or(err, errNoAnswer)
		}
		created := response.Topics[0]
		if !validateOnly {
			p.TopicID = base64.RawURLEncoding.EncodeToString(created.TopicID[:])
		}
		return t.blame(survey.Refused(created.ErrorCode, created.ErrorMessage))
	})
}

// checkReplicas refuses a change of replicas, which copies data for as long as it takes and wants a throttle.
func (t *Topic) checkReplicas(ctx context.Context, cluster kmsg.Requestor, existing survey.Topic) error {
	counts := map[int32]int{}
	for _, partition := range existing.Partitions {
		if t.replicas > 0 && len(partition.Replicas) != int(t.replicas) {
			counts[partition.Partition] = len(partition.Replicas)
		}
	}
	if len(counts) == 0 {
		return nil
	}
	// A partition on the move lists both its old and its new replicas.
	request := kmsg.NewPtrListPartitionReassignmentsRequest()
	request.Topics = []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: t.Name, Partitions: slices.Sorted(maps.Keys(counts))}}
	moves, err := request.RequestWith(ctx, cluster)
	if err != nil {
		return err
	}
	for _, topic := range moves.Topics {
		for _, move := range topic.Partitions {
			if len(move.Replicas)-len(move.RemovingReplicas) == int(t.replicas) {
				delete(counts, move.Partition)
			}
		}
	}
	if len(counts) == 0 {
		return nil
	}
	return t.Refuse("spec.replicas", `the topic has %d, and a change moves data; first run "klamm topic alter %s --replication-factor %d"`,
		counts[slices.Min(slices.Collect(maps.Keys(counts)))], t.Name, t.replicas)
}

func (t *Topic) planPartitions(p *Plan, cluster kmsg.Requestor, count int32) error {
	if t.partitions == 0 || t.partitions == count {
		return nil
	}
	if t.partitions < count {
		return t.Refuse("spec.partitions", "the topic has %d, and partitions cannot be taken away", count)
	}
	p.Changes = append(p.Changes, Change{Alter, "partitions", fmt.Sprint(count), fmt.Sprint(t.partitions)})
	p.steps = append(p.steps, func(ctx context.Context, validateOnly bool) error {
		request := kmsg.NewPtrCreatePartitionsRequest()
		request.Topics, request.ValidateOnly = []kmsg.CreatePartitionsRequestTopic{{Topic: t.Name, Count: t.partitions}}, validateOnly
		response, err := request.RequestWith(ctx, cluster)
		if err != nil || len(response.Topics) == 0 {
			return cmp.Or(err, errNoAnswer)
		}
		return t.blame(survey.Refused(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage))
	})
	return nil
}

func (t *Topic) planConfig(ctx context.Context, p *Plan, cluster kmsg.Requestor) error {
	current, err := t.ownSettings(ctx, cluster)
	if err != nil {
		return err
	}
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.Name}
	edit := func(op kmsg.IncrementalAlterConfigOp, key string, value *string, change Change) {
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Op: op, Value: value})
		p.Changes = append(p.Changes, change)
	}
	for _, key := range slices.Sorted(maps.Keys(t.config)) {
		switch have, isSet := current[key]; {
		case !isSet:
			edit(kmsg.IncrementalAlterConfigOpSet, key, new(t.config[key]), Change{Add, "config." + key, "", t.config[key]})
		case !sameValue(*have.Value, t.config[key]):
			edit(kmsg.IncrementalAlterConfigOpSet, key, new(t.config[key]), Change{Alter, "config." + key, *have.Value, t.config[key]})
		}
	}
	var losses []error
	for _, key := range slices.Sorted(maps.Keys(current)) {
		// The lists of throttled replicas belong to a move that is under way.
		if _, wanted := t.config[key]; !wanted && !strings.HasSuffix(key, ".replication.throttled.replicas") {
			edit(kmsg.IncrementalAlterConfigOpDelete, key, nil, Change{Remove, "config." + key, *current[key].Value, ""})
			losses = append(losses, t.checkReset(current[key]))
		}
	}
	if err := errors.Join(losses...); err != nil || len(resource.Configs) == 0 {
		return err
	}
	p.steps = append(p.steps, func(ctx context.Context, validateOnly bool) error {
		request := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}, ValidateOnly: validateOnly}
		response, err := request.RequestWith(ctx, cluster)
		if err != nil || len(response.Resources) == 0 {
			return cmp.Or(err, errNoAnswer)
		}
		return t.blame(survey.Refused(response.Resources[0].ErrorCode, response.Resources[0].ErrorMessage))
	})
	return nil
}

func (t *Topic) ownSettings(ctx context.Context, cluster kmsg.Requestor) (map[string]ownSetting, error) {
	request := kmsg.DescribeConfigsRequest{
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.Name}}, IncludeSynonyms: true,
	}
	response, err := request.RequestWith(ctx, cluster)
	if err != nil || len(response.Resources) == 0 {
		return nil, cmp.Or(err, errNoAnswer)
	}
	described, settings := response.Resources[0], map[string]ownSetting{}
	for _, each := range described.Configs {
		if each.Source == kmsg.ConfigSourceDynamicTopicConfig && each.Value != nil {
			settings[each.Name] = each
		}
	}
	return settings, t.blame(survey.Refused(described.ErrorCode, described.ErrorMessage))
}

// sameValue allows for a broker's own spelling of a number, a boolean or a list.
func sameValue(have, want string) bool {
	spell := func(value string) string {
		if whole, err := strconv.ParseInt(value, 10, 64); err == nil {
			return fmt.Sprint(whole)
		}
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
		items := strings.Split(strings.ToLower(strings.ReplaceAll(value, " ", "")), ",")
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ",")
	}
	return spell(have) == spell(want)
}

// DeleteTopic deletes the topic that has a Plan's TopicID, and so never another that has since been given its name.
func DeleteTopic(ctx context.Context, cluster kmsg.Requestor, id string) error {
	raw, err := base64.RawURLEncoding.DecodeString(id)
	if err != nil || len(raw) != 16 {
		return fmt.Errorf("%q is not a topic's id", shortened(id))
	}
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: [16]byte(raw)}}
	response, err := request.RequestWith(ctx, cluster)
	if err != nil || len(response.Topics) == 0 {
		return cmp.Or(err, errNoAnswer)
	}
	if err := survey.Refused(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage); !errors.Is(err, kerr.UnknownTopicID) {
		return err
	}
	return nil
}
