package opa

import (
	"encoding/json"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/java"
)

// question is everything that the agent is told, so an answer is never used for a question that differs.
type question struct {
	principal          auth.Principal
	address            netip.Addr
	listener, protocol string
	action             auth.Action
	pattern            kmsg.ACLResourcePatternType
}

func newQuestion(who *auth.Identity, action auth.Action) question {
	return question{who.Principal, who.Address, who.Listener, who.Protocol, action, kmsg.ACLResourcePatternTypeLiteral}
}

// owned returns the question with a name that does not lie in a frame.
func (q question) owned() question {
	q.action.Name = strings.Clone(q.action.Name)
	return q
}

// input is the document of opa-kafka-plugin, without the parts that differ from one request to the next.
func (q question) input() []byte {
	type object = map[string]any
	references := 1
	if q.pattern == kmsg.ACLResourcePatternTypePrefixed {
		references = 0
	}
	document, _ := json.Marshal(object{"input": object{ // strings, numbers and booleans cannot fail
		"action": object{
			"operation": q.action.Operation.String(),
			"resourcePattern": object{
				"resourceType": q.action.Resource.String(),
				"name":         q.action.Name,
				"patternType":  q.pattern.String(),
				"unknown":      false,
			},
			"resourceReferenceCount": references,
			"logIfAllowed":           true,
			"logIfDenied":            true,
		},
		"requestContext": object{
			"clientAddress":    "/" + java.Address(q.address), // InetAddress.toString
			"listenerName":     q.listener,
			"securityProtocol": q.protocol,
			"principal":        object{"principalType": q.principal.Type, "name": q.principal.Name},
		},
	}})
	return document
}
