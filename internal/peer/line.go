package peer

import "context"

// A Line carries a broker's heartbeats to one controller, on a connection that nothing else can hold up. It is for
// one goroutine.
type Line struct {
	client *Client
	link   link
}

// Line returns a line to one of the client's Addresses, or to one that a Beat has named.
func (c *Client) Line(address string) *Line {
	return &Line{client: c, link: link{host: c.options.Host, address: address, purpose: ForControl}}
}

// Local reports whether the controller is this node's own.
func (l *Line) Local() bool { return l.link.address == here }

// Beat sends a heartbeat. It also returns where heartbeats should go: to every voter if the active controller has
// answered, else at least to the leader. What it hears steers the client's other calls.
func (l *Line) Beat(ctx context.Context, beat Heartbeat) (reply HeartbeatReply, addresses []string, err error) {
	c := l.client
	if l.Local() {
		reply, err = c.options.Local.Heartbeat(ctx, beat)
	} else {
		err = l.send(ctx, beat, &reply)
	}
	if err != nil || !reply.Active && reply.Leader == "" {
		return reply, nil, err
	}
	if !reply.Active {
		return reply, []string{c.resolve(reply.Leader)}, nil
	}
	for _, voter := range reply.Voters {
		if c.options.Local != nil && voter.ID == c.options.Host.nodeID {
			voter.Address = here
		}
		addresses = append(addresses, voter.Address)
	}
	c.learn(l.link.address, addresses)
	return reply, addresses, nil
}

func (l *Line) send(ctx context.Context, beat Heartbeat, reply *HeartbeatReply) error {
	if err := l.link.connect(ctx); err != nil {
		return err
	}
	request, err := encodeRequest(ctx, heartbeat.name, beat)
	if err != nil {
		return err
	}
	answer, err := l.link.ask(ctx, request)
	if err != nil {
		return err
	}
	return answer.decode(reply)
}

// Close closes the connection.
func (l *Line) Close() { l.link.close() }
