package peer

// FindBacklogs goes from a group coordinator to the leader of some partitions. It answers for each, in order.
const FindBacklogs BrokerMethod[[]Positions, []Backlog] = "FindBacklogs"

// What a Backlog has in place of a timestamp.
const (
	// NotKnown also stands for the end of a partition that the broker cannot answer for.
	NotKnown = -1
	// NoRecord says that nothing for a consumer lies between the offset and the end.
	NoRecord = -2
)

// Positions is the offsets that groups have committed in one partition, in rising order.
type Positions struct {
	LedPartition
	Offsets []int64
}

// Backlog is what lies past Positions.
type Backlog struct {
	// End is the high watermark.
	End int64
	// Timestamps has, for each offset, that of the next record. It is empty if End is not known.
	Timestamps []int64
}
