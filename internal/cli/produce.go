package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
)

const (
	// kafkaMaxMessageBytes is the default of max.message.bytes.
	kafkaMaxMessageBytes = 1048588
	anyPartition         = -1
)

type producer struct {
	common
	key, keySeparator string
	headers           []string
	partition         int32
	compression, acks string

	// template has what all records share.
	template kgo.Record
	// batchLimit is the size of the largest batch that may be sent.
	batchLimit int
}

func produceCommand() *cobra.Command {
	p := &producer{}
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Write each line of standard input to a topic",
		Long: `Write each line of standard input to a topic, as one record.

A line may be as long as the topic's max.message.bytes allows, up to 64 MiB.
The command stops at the first record that fails.`,
		Example: `  echo hello | klamm produce greetings
  klamm produce orders --key-separator : -H source=import -z zstd < orders.txt`,
		Args: oneTopic,
		RunE: func(cmd *cobra.Command, args []string) error { return p.run(cmd, args[0]) },
	}
	p.register(cmd)
	f := cmd.Flags()
	f.StringVarP(&p.key, "key", "k", "", "the `KEY` of every record")
	f.StringVar(&p.keySeparator, "key-separator", "", "end the key of each line at the first `TEXT`; \\t is a tab")
	f.StringArrayVarP(&p.headers, "header", "H", nil, "a header of every record, as `KEY=VALUE`; may be repeated")
	f.Int32VarP(&p.partition, "partition", "p", anyPartition, "the `PARTITION` to write to; -1 chooses by key")
	f.StringVarP(&p.compression, "compression", "z", "none", "`CODEC`: none, gzip, snappy, lz4 or zstd")
	f.StringVar(&p.acks, "acks", "all", "`REPLICAS` that must have a record before it counts as written: all, 1 or 0")
	cmd.MarkFlagsMutuallyExclusive("key", "key-separator")
	return cmd
}

func (p *producer) run(cmd *cobra.Command, topic string) error {
	if err := p.prepare(cmd, topic); err != nil {
		return err
	}
	if err := p.inspectTopic(cmd); err != nil {
		return err
	}
	var options []kgo.Opt
	if p.partition != anyPartition {
		options = append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	cluster, err := p.connect(cmd, client.Config{Role: client.Produces, Properties: p.properties()}, options...)
	if err != nil {
		return err
	}
	defer cluster.Close()

	written, err := p.deliver(cmd, cluster)
	result := struct {
		Topic   string `json:"topic"`
		Records int64  `json:"records"`
	}{topic, written}
	summary := fmt.Sprintf("Produced %s to %s.\n", counted(written, "record"), topic)
	return errors.Join(err, p.print(cmd.OutOrStdout(), result, summary))
}

func (p *producer) prepare(cmd *cobra.Command, topic string) error {
	p.template = kgo.Record{Topic: topic, Partition: p.partition}
	p.keySeparator = unescapeTab(p.keySeparator)
	if cmd.Flags().Changed("key") {
		p.template.Key = []byte(p.key)
	}
	for _, header := range p.headers {
		key, value, found := strings.Cut(header, "=")
		if !found {
			return fmt.Errorf("--header is %q; write it as KEY=VALUE", header)
		}
		p.template.Headers = append(p.template.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	if !slices.Contains([]string{"all", "-1", "1", "0"}, strings.ToLower(p.acks)) {
		return fmt.Errorf("--acks is %q; use all, 1 or 0", p.acks)
	}
	if !slices.Contains([]string{"none", "gzip", "snappy", "lz4", "zstd"}, strings.ToLower(p.compression)) {
		return fmt.Errorf("--compression is %q; use none, gzip, snappy, lz4 or zstd", p.compression)
	}
	return nil
}

func (p *producer) properties() client.Properties {
	properties := client.Properties{
		"acks":                p.acks,
		"compression.type":    p.compression,
		"batch.size":          strconv.Itoa(p.batchLimit),
		"buffer.memory":       strconv.Itoa(max(p.batchLimit, 32<<20)),
		"delivery.timeout.ms": strconv.FormatInt(p.timeout.Milliseconds(), 10),
	}
	if p.acks == "0" || p.acks == "1" {
		// These rule out idempotence, and then a retry could overtake a later request.
		properties["max.in.flight.requests.per.connection"] = "1"
	}
	return properties
}

// unescapeTab spares people the typing of a tab in a shell.
func unescapeTab(separator string) string { return strings.ReplaceAll(separator, `\t`, "\t") }

// inspectTopic checks the partition and learns the topic's size limit, which a producing client needs from its start.
func (p *producer) inspectTopic(cmd *cobra.Command) error {
	cluster, err := p.connect(cmd, client.Config{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	topic := p.template.Topic
	count, err := cluster.PartitionsForWriting(cmd.Context(), topic)
	if err == nil && p.partition != anyPartition {
		err = checkPartition(topic, p.partition, count)
	}
	if err != nil {
		return err
	}
	p.batchLimit = kafkaMaxMessageBytes
	return cluster.Ask(cmd.Context(), func(ctx context.Context) error {
		configs, err := configurable{kmsg.ConfigResourceTypeTopic, topic}.describe(ctx, cluster, true)
		if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, client.ErrNoTopic) {
			return nil // A writer may lack the right to ask, and a new topic may not be known everywhere yet.
		}
		for _, config := range configs {
			if config.Key == "max.message.bytes" && config.Value != nil {
				p.batchLimit, err = strconv.Atoi(*config.Value)
			}
		}
		p.batchLimit = min(p.batchLimit, maxLineBytes+kafkaMaxMessageBytes)
		return err
	})
}

// deliver sends lines until the input ends or the command is interrupted, and waits for those it has sent.
func (p *producer) deliver(cmd *cobra.Command, cluster *client.Client) (written int64, err error) {
	delivery := cluster.StartDelivery(context.WithoutCancel(cmd.Context()))
	defer delivery.Stop()
	// A read of standard input cannot be interrupted, so the reader is left behind if anything else ends first.
	read := make(chan error, 1)
	go func() {
		settle := delivery.Settle
		read <- p.readRecords(cmd.InOrStdin(), func(record *kgo.Record) error {
			if err := cmp.Or(cmd.Context().Err(), delivery.Context().Err()); err != nil {
				return err
			}
			cluster.Produce(delivery.Context(), record, settle)
			return nil
		})
	}()
	select {
	case err = <-read:
	case <-delivery.Context().Done():
	case <-cmd.Context().Done():
		err = cmd.Context().Err()
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted before the end of the input")
	}
	err = cmp.Or(delivery.Flush(), err)
	return delivery.Acknowledged(), err
}
