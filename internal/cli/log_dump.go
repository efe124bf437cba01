package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/segstore"
)

// dumpRow has fixed widths, since a dump is too long to be aligned in memory.
const dumpRow = "%-10v %-10v %-7v %-10v %-8v %-5v %-24v %-6v %-12v %-8v %v\n"

var errDumped = errors.New("enough has been printed")

type dumpedBatch struct {
	topicPartition
	File          string `json:"file"`
	Position      int64  `json:"position"`
	Bytes         int    `json:"bytes"`
	FirstOffset   int64  `json:"first_offset"`
	LastOffset    int64  `json:"last_offset"`
	Count         int32  `json:"count"`
	LeaderEpoch   int32  `json:"leader_epoch"`
	MaxTimestamp  int64  `json:"max_timestamp"`
	Codec         string `json:"codec"`
	ProducerID    int64  `json:"producer_id"`
	ProducerEpoch int16  `json:"producer_epoch"`
	Sequence      int32  `json:"sequence"`
	// Kind is data, transactional, commit, abort, or control for a marker that compaction has emptied.
	Kind    string       `json:"kind"`
	Records []jsonRecord `json:"records,omitempty"`
}

// A dump is one run of the dump command.
type dump struct {
	*common
	from, count int64
	records     bool

	out          *bufio.Writer
	decompressor kgo.Decompressor
	printed      int64
	heading      string // the file that the last one was for
}

func dumpCommand(flags *common) *cobra.Command {
	d := dump{common: flags}
	cmd := &cobra.Command{
		Use:   "dump PATH...",
		Short: "Print the batches that are stored, and their records",
		Long:  "Print the batches that are stored, aborted ones and markers included.\n" + pathHelp,
		Example: `  klamm log dump /var/lib/klamm/orders-0
  klamm log dump /var/lib/klamm/orders-0 --from 4711 -n 1 --records`,
		Args: someArgs("name a directory or a file"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if d.from < 0 || d.count < 0 {
				return errors.New("--from and --count cannot be negative")
			}
			folders, err := findFolders(paths)
			if err != nil {
				return err
			}
			d.out, d.decompressor = bufio.NewWriter(cmd.OutOrStdout()), kgo.DefaultDecompressor()
			findings, err := d.run(cmd.Context(), folders)
			err = errors.Join(err, d.out.Flush())
			fmt.Fprint(cmd.ErrOrStderr(), findingsText(findings))
			return errors.Join(err, damageAmong(findings))
		},
	}
	cmd.Flags().Int64Var(&d.from, "from", 0, "begin each partition with the batch that holds this `OFFSET`")
	cmd.Flags().Int64VarP(&d.count, "count", "n", 0, "stop after this `COUNT` of batches")
	cmd.Flags().BoolVar(&d.records, "records", false, "print each batch's records too")
	return cmd
}

func (d *dump) run(ctx context.Context, folders []*segstore.Folder) (all []folderFinding, err error) {
	for _, folder := range folders {
		findings, err := folder.Scan(d.from, func(b segstore.StoredBatch) error {
			if ctx.Err() != nil || b.LastOffset() < d.from {
				return context.Cause(ctx)
			}
			if err := d.printBatch(folder, b); err != nil {
				return err
			}
			if d.printed++; d.printed == d.count {
				return errDumped
			}
			return nil
		})
		if all = appendFindings(all, folder, findings); errors.Is(err, errDumped) {
			break
		} else if err != nil {
			return all, err
		}
	}
	return all, nil
}

func (d *dump) printBatch(folder *segstore.Folder, b segstore.StoredBatch) error {
	described := dumpedBatch{
		topicPartition: partitionOf(folder.Topic, folder.Partition), File: b.File, Position: b.Position, Bytes: b.Size(),
		FirstOffset: b.BaseOffset(), LastOffset: b.LastOffset(), Count: b.Count(), LeaderEpoch: b.LeaderEpoch(),
		MaxTimestamp: b.MaxTimestamp(), Codec: b.Codec().String(), Kind: kindOf(b),
		ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), Sequence: b.BaseSequence(),
	}
	var records []*kgo.Record
	if d.records && !b.IsControl() {
		decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Topic: folder.Topic, Partition: folder.Partition},
			&kmsg.FetchResponseTopicPartition{Partition: folder.Partition, RecordBatches: b.View}, d.decompressor, nil)
		if records = decoded.Records; decoded.Err != nil {
			return fmt.Errorf("the records of %s at offset %d: %w", described.Name(), b.BaseOffset(), decoded.Err)
		}
	}
	if !d.json {
		return d.printText(folder.Path+"/"+b.File, described, records)
	}
	for _, record := range records {
		described.Records = append(described.Records, newJSONRecord(record))
	}
	return jsonEncoder(d.out).Encode(described)
}

func kindOf(b segstore.StoredBatch) string {
	if !b.IsControl() && b.IsTransactional() {
		return "transactional"
	} else if !b.IsControl() {
		return "data"
	}
	switch marker, ends := b.Marker(); {
	case !ends:
		return "control"
	case marker.Commit:
		return "commit"
	default:
		return "abort"
	}
}

func (d *dump) printText(path string, b dumpedBatch, records []*kgo.Record) error {
	if path != d.heading {
		d.heading = path
		fmt.Fprintf(d.out, "# %s\n"+dumpRow, printable(path, ""),
			"FIRST", "LAST", "RECORDS", "POSITION", "BYTES", "EPOCH", "MAX TIME", "CODEC", "PRODUCER", "SEQUENCE", "KIND")
	}
	var producer, sequence any = "-", "-"
	if b.ProducerID >= 0 {
		producer = fmt.Sprintf("%d/%d", b.ProducerID, b.ProducerEpoch)
	}
	if b.Sequence >= 0 {
		sequence = b.Sequence
	}
	_, err := fmt.Fprintf(d.out, dumpRow, b.FirstOffset, b.LastOffset, b.Count, b.Position, b.Bytes, b.LeaderEpoch,
		millisText(b.MaxTimestamp), strings.Replace(b.Codec, "uncompressed", "none", 1), producer, sequence, b.Kind)
	for _, r := range records {
		fmt.Fprintf(d.out, "  %d %s key=%s value=%s", r.Offset, millisText(r.Timestamp.UnixMilli()), quotedOrNull(r.Key), quotedOrNull(r.Value))
		for _, header := range r.Headers {
			fmt.Fprintf(d.out, " header %q=%s", header.Key, quotedOrNull(header.Value))
		}
		_, err = fmt.Fprintln(d.out)
	}
	return err
}

func quotedOrNull(field []byte) string {
	if field == nil {
		return "null"
	}
	return strconv.Quote(string(field))
}
