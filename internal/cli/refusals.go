package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

func refused(code int16, message *string) error { return survey.Refused(code, message) }

// refusedWithout is refused for a request that needs a right on the cluster.
func refusedWithout(right string, code int16, message *string) error {
	return needing(right, refused(code, message))
}

// needing is refusedWithout for an error that has been read already.
func needing(right string, err error) error {
	if denied := kerr.ClusterAuthorizationFailed; errors.Is(err, denied) {
		return reword(denied, "this needs %s on the cluster; log in with a --command-config that has it (%s)", right, denied.Message)
	}
	return err
}

// refusal words a broker's error about a topic. The broker's own message says more than the code's description.
func refusal(topic string, err error, message string) error {
	var code *kerr.Error
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return client.NoTopic(topic)
	case message != "" && errors.As(err, &code):
		return reword(err, "topic %q: %s (%s)", topic, printable(strings.TrimSuffix(message, "."), ""), code.Message)
	default:
		return fmt.Errorf("topic %q: %w", topic, err)
	}
}
