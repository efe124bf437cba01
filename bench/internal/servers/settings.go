package servers

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
)

const (
	clusterID = "a2xhbW0tY29tcGFyaXNvbg"
	// Ports come from below the range of outgoing connections, so that none is taken before its node listens.
	firstPort, portCount = 10000, 9000
)

// A Spec describes a cluster of nodes that are both broker and controller.
type Spec struct {
	Nodes int
	// TLS adds a listener for clients. Nodes still talk to each other in plain text.
	TLS bool
	// Settings win over the generated ones, but for ids, addresses and paths.
	Settings map[string]string
}

// Key is the same for specs that one cluster can serve, if it has the TLS listener. Plainer ones sort first.
func (s Spec) Key() string { return fmt.Sprint(s.Nodes, len(s.common()), s.common()) }

// common is the settings that all nodes share.
func (s Spec) common() map[string]string {
	values := map[string]string{
		"process.roles":                    "broker,controller",
		"controller.listener.names":        "CONTROLLER",
		"listener.security.protocol.map":   "PLAINTEXT:PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT",
		"offsets.topic.replication.factor": strconv.Itoa(min(s.Nodes, 3)),
		"group.initial.rebalance.delay.ms": "0",
		// What a round has written must be gone before the next begins.
		"log.segment.delete.delay.ms":     "100",
		"log.initial.task.delay.ms":       "0",
		"log.retention.check.interval.ms": "200",
		"klamm.http.listener":             "",
	}
	maps.Copy(values, s.Settings)
	return values
}

// serverProperties is the same text for Klamm and for Kafka, but for ports and paths.
func (s Spec) serverProperties(n *node, all []*node, keystore string) ([]byte, error) {
	var voters []string
	for _, each := range all {
		voters = append(voters, fmt.Sprintf("%d@%s", each.id, each.controller))
	}
	values := s.common()
	values["node.id"], values["log.dirs"] = strconv.Itoa(n.id), filepath.Join(n.dir, "data")
	values["controller.quorum.voters"] = strings.Join(voters, ",")
	values["listeners"] = "PLAINTEXT://" + n.plain + ",CONTROLLER://" + n.controller
	if s.TLS {
		values["listeners"] += ",SSL://" + n.secure
		values["ssl.keystore.type"], values["ssl.keystore.location"] = "PEM", keystore
	}
	file := properties.LoadMap(values)
	file.Sort()
	var text strings.Builder
	_, err := file.Write(&text, properties.ISO_8859_1)
	return []byte(text.String()), err
}

// assignPorts gives each of the addresses a loopback port that nothing listens on.
func assignPorts(addresses []*string) error {
	for _, offset := range rand.Perm(portCount) {
		if len(addresses) == 0 {
			return nil
		}
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+offset)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			*addresses[0], addresses = address, addresses[1:]
		}
	}
	return errors.New("too few loopback ports are free")
}
