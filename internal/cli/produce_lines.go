package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// maxLineBytes bounds a line of input, whatever its topic would take.
	maxLineBytes = 64 << 20
	// recordOverhead covers a batch's header and the framing of one record; headerOverhead that of a header.
	recordOverhead = 96
	headerOverhead = 10
	byteOrderMark  = "\uFEFF"
)

func (p *producer) readRecords(input io.Reader, send func(*kgo.Record) error) error {
	limit := p.lineLimit()
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, limit+len(byteOrderMark+"\r\n"))
	number := 1
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		}
		if len(line) > limit {
			return p.tooLong(number)
		}
		if len(line) == 0 && p.keySeparator != "" {
			continue
		}
		record, found := p.template, true
		record.Value = bytes.Clone(line)
		if p.keySeparator != "" {
			record.Key, record.Value, found = bytes.Cut(record.Value, []byte(p.keySeparator))
		}
		if !found {
			return fmt.Errorf("line %d has no %q to end its key; check --key-separator", number, p.keySeparator)
		}
		if err := send(&record); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return p.tooLong(number)
	}
	return lines.Err()
}

func (p *producer) lineLimit() int {
	room := p.batchLimit - recordOverhead - len(p.template.Key)
	for _, header := range p.template.Headers {
		room -= headerOverhead + len(header.Key) + len(header.Value)
	}
	return min(max(room, 0), maxLineBytes)
}

func (p *producer) tooLong(line int) error {
	if p.lineLimit() == maxLineBytes {
		return fmt.Errorf("line %d is longer than the limit of %d bytes", line, maxLineBytes)
	}
	return fmt.Errorf("line %d is longer than the %d bytes that topic %q takes; raise its max.message.bytes",
		line, p.lineLimit(), p.template.Topic)
}
