package cli

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A recordPrinter writes one record a line.
type recordPrinter struct {
	out          *bufio.Writer
	json         *json.Encoder
	keySeparator string
	// terminal is set where bytes could act as commands. Pipes and files get them unchanged.
	terminal bool
	line     []byte
}

func newRecordPrinter(out io.Writer, asJSON bool, keySeparator string) *recordPrinter {
	p := &recordPrinter{out: bufio.NewWriterSize(out, 64<<10), keySeparator: keySeparator, terminal: isTerminal(out)}
	if asJSON {
		p.json = jsonEncoder(p.out)
	}
	return p
}

func (p *recordPrinter) print(record *kgo.Record) error {
	if p.json != nil {
		return p.json.Encode(newJSONRecord(record))
	}
	p.line = p.line[:0]
	if p.keySeparator != "" {
		p.line = append(p.appendField(p.line, record.Key), p.keySeparator...)
	}
	p.line = append(p.appendField(p.line, record.Value), '\n')
	_, err := p.out.Write(p.line)
	return err
}

func (p *recordPrinter) appendField(line, field []byte) []byte {
	if p.terminal {
		return append(line, printable(string(field), "\t\n")...)
	}
	return append(line, field...)
}

type jsonRecord struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Timestamp int64  `json:"timestamp"`
	jsonPair
	Headers []jsonPair `json:"headers"`
}

// A jsonPair is a key and a value. Each is null, text, or base64 with an encoding that says so.
type jsonPair struct {
	Key           *string `json:"key"`
	KeyEncoding   string  `json:"key_encoding,omitempty"`
	Value         *string `json:"value"`
	ValueEncoding string  `json:"value_encoding,omitempty"`
}

func newJSONRecord(record *kgo.Record) jsonRecord {
	headers := make([]jsonPair, len(record.Headers))
	for i, header := range record.Headers {
		headers[i] = newJSONPair([]byte(header.Key), header.Value)
	}
	return jsonRecord{
		Topic: record.Topic, Partition: record.Partition, Offset: record.Offset,
		Timestamp: record.Timestamp.UnixMilli(), jsonPair: newJSONPair(record.Key, record.Value), Headers: headers,
	}
}

func newJSONPair(key, value []byte) (pair jsonPair) {
	pair.Key, pair.KeyEncoding = jsonText(key)
	pair.Value, pair.ValueEncoding = jsonText(value)
	return pair
}

func jsonText(data []byte) (text *string, encoding string) {
	switch {
	case data == nil:
		return nil, ""
	case utf8.Valid(data):
		return new(string(data)), ""
	default:
		return new(base64.StdEncoding.EncodeToString(data)), "base64"
	}
}
