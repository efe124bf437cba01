package peer

import "context"

var _ Controller = (*Client)(nil)

// ClusterID asks the active controller which cluster this is.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	return call(ctx, c, identify, none{})
}

// RegisterBroker implements Controller.
func (c *Client) RegisterBroker(ctx context.Context, broker Registration) (Registered, error) {
	return call(ctx, c, registerBroker, broker)
}

// Heartbeat implements Controller. It reaches only the first controller that answers: a Line reaches a chosen one.
func (c *Client) Heartbeat(ctx context.Context, beat Heartbeat) (HeartbeatReply, error) {
	return call(ctx, c, heartbeat, beat)
}

// FetchMetadata implements Controller.
func (c *Client) FetchMetadata(ctx context.Context, after uint64) (Update, error) {
	return call(ctx, c, fetchMetadata, after)
}

// FetchCommitted is FetchMetadata from the first controller that answers, active or not.
func (c *Client) FetchCommitted(ctx context.Context, after uint64) (Update, error) {
	return call(ctx, c, fetchCommitted, after)
}

// AllocateProducerIDs implements Controller.
func (c *Client) AllocateProducerIDs(ctx context.Context, broker int32, epoch int64) (ProducerIDs, error) {
	return call(ctx, c, allocateProducerIDs, Run{broker, epoch})
}

// AlterPartitions implements Controller.
func (c *Client) AlterPartitions(ctx context.Context, leader Run, changes []ISRChange) (Reply, error) {
	return call(ctx, c, alterPartitions, fromRun[ISRChange]{leader, changes})
}

// ReportLogs implements Controller.
func (c *Client) ReportLogs(ctx context.Context, broker Run, reports []LogReport) (ReportReply, error) {
	return call(ctx, c, reportLogs, fromRun[LogReport]{broker, reports})
}

// CommitTier implements Controller.
func (c *Client) CommitTier(ctx context.Context, commit TierCommit) (Reply, error) {
	return call(ctx, c, commitTier, commit)
}

// CreateTopics implements Controller.
func (c *Client) CreateTopics(ctx context.Context, topics []NewTopic, validateOnly bool) (Reply, error) {
	return call(ctx, c, createTopics, flagged[NewTopic]{topics, validateOnly})
}

// CreatePartitions implements Controller.
func (c *Client) CreatePartitions(ctx context.Context, topics []Growth, validateOnly bool) (Reply, error) {
	return call(ctx, c, createPartitions, flagged[Growth]{topics, validateOnly})
}

// DeleteTopics implements Controller.
func (c *Client) DeleteTopics(ctx context.Context, topics []TopicRef) (Reply, error) {
	return call(ctx, c, deleteTopics, topics)
}

// AlterConfigs implements Controller.
func (c *Client) AlterConfigs(ctx context.Context, resources []Alteration, validateOnly bool) (Reply, error) {
	return call(ctx, c, alterConfigs, flagged[Alteration]{resources, validateOnly})
}

// ElectLeaders implements Controller.
func (c *Client) ElectLeaders(ctx context.Context, partitions []TopicPartition, unclean bool) (Reply, error) {
	return call(ctx, c, electLeaders, flagged[TopicPartition]{partitions, unclean})
}

// Reassign implements Controller.
func (c *Client) Reassign(ctx context.Context, moves []Move, allowFactorChange bool) (Reply, error) {
	return call(ctx, c, reassign, flagged[Move]{moves, allowFactorChange})
}

// UnregisterBroker implements Controller.
func (c *Client) UnregisterBroker(ctx context.Context, id int32) (Reply, error) {
	return call(ctx, c, unregisterBroker, id)
}

// UnregisterController implements Controller.
func (c *Client) UnregisterController(ctx context.Context, id int32) (Reply, error) {
	return call(ctx, c, unregisterController, id)
}

// UpdateFeatures implements Controller.
func (c *Client) UpdateFeatures(ctx context.Context, updates []FeatureUpdate, validateOnly bool) (Reply, error) {
	return call(ctx, c, updateFeatures, flagged[FeatureUpdate]{updates, validateOnly})
}

// AddVoter implements Controller.
func (c *Client) AddVoter(ctx context.Context, voter Voter) error {
	_, err := call(ctx, c, addVoter, voter)
	return err
}

// RemoveVoter implements Controller.
func (c *Client) RemoveVoter(ctx context.Context, voter Voter) error {
	_, err := call(ctx, c, removeVoter, voter)
	return err
}

// DescribeQuorum implements Controller.
func (c *Client) DescribeQuorum(ctx context.Context) (Quorum, error) {
	return call(ctx, c, describeQuorum, none{})
}
