package audit

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
)

// formatVersion rises when a field of record goes, or changes its meaning.
const formatVersion = 1

type record struct {
	Version      int    `json:"version"`
	Time         string `json:"time"`
	Node         int32  `json:"node"`
	Kind         string `json:"kind"`
	Principal    string `json:"principal"`
	Address      string `json:"address"`
	Listener     string `json:"listener"`
	Protocol     string `json:"protocol"`
	Mechanism    string `json:"mechanism,omitempty"`
	ByToken      bool   `json:"byToken,omitempty"`
	ClientID     string `json:"clientId,omitempty"`
	API          string `json:"api,omitempty"`
	Operation    string `json:"operation,omitempty"`
	ResourceType string `json:"resourceType,omitempty"`
	Resource     string `json:"resource,omitempty"`
	Detail       string `json:"detail,omitempty"`
	Partition    *int32 `json:"partition,omitempty"`
	FirstOffset  *int64 `json:"firstOffset,omitempty"`
	EndOffset    *int64 `json:"endOffset,omitempty"`
}

func (e *entry) record() record {
	r := record{
		Version: formatVersion, Time: e.at.UTC().Format("2006-01-02T15:04:05.000Z"), Node: e.node, Kind: kindNames()[e.Kind],
		Principal: e.who.Principal.String(), Address: e.who.Address.String(), Listener: e.who.Listener,
		Protocol: e.who.Protocol, Mechanism: e.who.Mechanism, ByToken: e.who.ByToken,
		ClientID: e.ClientID, API: e.API, Detail: e.Reason,
	}
	if e.Kind != auth.LoginFailed {
		r.Operation, r.ResourceType, r.Resource = e.Action.Operation.String(), e.Action.Resource.String(), e.Action.Name
	}
	if e.Kind == auth.Fetched {
		r.Partition, r.FirstOffset, r.EndOffset = &e.Partition, &e.First, &e.End
	}
	return r
}

func (e *entry) cloudEvent(source, id string) []byte {
	data := e.record()
	return appendJSON(nil, struct {
		SpecVersion string `json:"specversion"`
		ID          string `json:"id"`
		Source      string `json:"source"`
		Type        string `json:"type"`
		Time        string `json:"time"`
		ContentType string `json:"datacontenttype"`
		Data        record `json:"data"`
	}{"1.0", id, source, "io.klamm.audit." + data.Kind, data.Time, "application/json", data})
}

// appendJSON also escapes what JSON allows but a terminal would obey, such as a change of the direction of writing.
func appendJSON(to []byte, value any) []byte {
	text, _ := json.Marshal(value) // strings and integers cannot fail
	for _, r := range string(text) {
		if unicode.IsPrint(r) {
			to = utf8.AppendRune(to, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			to = fmt.Appendf(to, `\u%04x`, unit)
		}
	}
	return to
}

// appendKafkaLine writes as kafka.authorizer.logger does, which has no line for a login and no detail.
func (e *entry) appendKafkaLine(to []byte) []byte {
	level, verdict, detail := "INFO", "Allowed", e.Reason
	switch e.Kind {
	case auth.Denied:
		verdict = "Denied"
	case auth.Allowed:
		level = "DEBUG"
	case auth.Fetched:
		level, detail = "DEBUG", fmt.Sprintf("partition %d from %d before %d", e.Partition, e.First, e.End)
	case auth.LoginFailed, auth.Changed:
	}
	to = fmt.Appendf(to, "[%s] %s Principal = %s ",
		e.at.UTC().Format("2006-01-02 15:04:05,000"), level, word(e.who.Principal.String()))
	if e.Kind == auth.LoginFailed {
		to = fmt.Appendf(to, "failed to log in from host = %s on listener = %s", e.who.Address, word(e.who.Listener))
	} else {
		to = fmt.Appendf(to, "is %s operation = %s from host = %s on resource = %s:LITERAL:%s for request = %s "+
			"with resourceRefCount = 1",
			verdict, e.Action.Operation, e.who.Address, kafkaName(e.Action.Resource), word(e.Action.Name), word(e.API))
	}
	if detail != "" {
		to = strconv.AppendQuote(append(to, " detail = "...), detail)
	}
	return append(to, " (kafka.authorizer.logger)"...)
}

// word quotes text that could be taken for more than one word of a line.
func word(text string) string {
	if quoted := strconv.Quote(text); text == "" || len(quoted) > len(text)+2 || strings.Contains(text, " ") {
		return quoted
	}
	return text
}

// kafkaName turns TRANSACTIONAL_ID into TransactionalId.
func kafkaName(resource kmsg.ACLResourceType) string {
	var name strings.Builder
	for part := range strings.SplitSeq(resource.String(), "_") {
		name.WriteString(part[:1] + strings.ToLower(part[1:]))
	}
	return name.String()
}
