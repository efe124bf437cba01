package admin

// byTopic gathers the replies for partitions under their topics, in order of first mention.
type byTopic[Reply any] struct {
	names   []string
	replies map[string][]Reply
}

func (t *byTopic[Reply]) add(topic string, reply Reply) {
	if t.replies == nil {
		t.replies = map[string][]Reply{}
	}
	if t.replies[topic] == nil {
		t.names = append(t.names, topic)
	}
	t.replies[topic] = append(t.replies[topic], reply)
}

func (t *byTopic[Reply]) all(yield func(topic string, replies []Reply) bool) {
	for _, name := range t.names {
		if !yield(name, t.replies[name]) {
			return
		}
	}
}
