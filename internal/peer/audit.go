package peer

// AppendAudit goes from any broker to the leader of a partition of the audit topic, and needs meta.LevelSecurity. It
// answers once the events are committed. A second copy repeats them, under the same ids.
const AppendAudit BrokerMethod[AuditEvents, struct{}] = "AppendAudit"

// AuditEvents is one batch for the audit topic.
type AuditEvents struct {
	PartitionID
	Events []AuditEvent
}

// AuditEvent is a CloudEvent in JSON, and its id.
type AuditEvent struct {
	ID, JSON string
}
