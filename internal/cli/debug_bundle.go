package cli

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/health"
	"github.com/klamm-io/klamm/internal/inspect"
	"github.com/klamm-io/klamm/internal/phrase"
)

const (
	gapsFile         = "missing.txt"
	topicsPerRequest = 1000
)

// bundledCommands is the commands whose JSON goes into a bundle, by file. None prints a record or a credential.
func bundledCommands() map[string]string {
	return map[string]string{
		"cluster.json": "cluster describe", "settings.json": "cluster config",
		"log-dirs.json": "cluster log-dirs", "log-levels.json": "cluster log-level", "connections.json": "cluster connections",
		"partitions.json": "partition list", "moves.json": "partition moves", "groups.json": "group list",
		"open-transactions.json": "txn list --open", "acls.json": "acl list", "quotas.json": "quota list",
	}
}

// brokerParts is what each broker adds, by file.
func brokerParts() map[string]inspect.Part {
	return map[string]inspect.Part{
		"log.txt": inspect.Log, "metrics.txt": inspect.Metrics, "build.txt": inspect.Build,
		"goroutines.txt": inspect.Goroutines, "heap.pprof": inspect.Heap, "cpu.pprof": inspect.CPU,
	}
}

func debugCommand() *cobra.Command {
	cmd, flags := commandGroup("debug", "Gather what someone needs to look into a problem")
	cmd.AddCommand(&cobra.Command{
		Use:   "bundle [FILE]",
		Short: "Write the cluster's state, and each broker's settings, log, metrics and profiles, to a zip file",
		Long: "Write the cluster's state, and each broker's settings, log, metrics and profiles, to a zip file. It has no record,\n" +
			"password, key or token, but it does name hosts, users, topics and groups. What cannot be had is listed in " + gapsFile + ".",
		Example: `  klamm debug bundle
  klamm debug bundle incident.zip --profile prod`,
		Args: cobra.MaximumNArgs(1),
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			path := append(args, time.Now().UTC().Format("klamm-bundle-20060102T150405Z.zip"))[0]
			b := bundle{cmd: cmd, cluster: cluster, files: map[string][]byte{}}
			if err := b.gather(); err != nil {
				return err
			}
			archive, err := b.pack()
			if err == nil {
				err = WritePrivately(path, archive)
			}
			if err != nil {
				return fmt.Errorf("writing %s: %w", path, err)
			}
			text := fmt.Sprintf("Wrote %s: %s, %s.\n", path, counted(int64(len(b.files)), "file"), phrase.Bytes(int64(len(archive))))
			if len(b.gaps) > 0 {
				text += fmt.Sprintf("It lacks all or some of %s; %s in it says why.\n", counted(int64(len(b.gaps)), "part"), gapsFile)
			}
			return flags.print(cmd.OutOrStdout(), map[string]any{"file": path, "missing": append([]string{}, b.gaps...)}, text)
		}),
	})
	return cmd
}

// A bundle is one run of the bundle command.
type bundle struct {
	cmd     *cobra.Command
	cluster *client.Client

	mu          sync.Mutex
	files       map[string][]byte
	gaps        []string
	bar         progress
	done, total int64
}

// A gathering gets one file. With an error it may still have some of it.
type gathering = func(context.Context) ([]byte, error)

func (b *bundle) asking(question gathering) gathering {
	return func(ctx context.Context) (content []byte, err error) {
		err = b.cluster.Ask(ctx, func(ctx context.Context) (err error) {
			content, err = question(ctx)
			return err
		})
		return content, err
	}
}

func asJSON(value any) []byte {
	var out bytes.Buffer
	_ = jsonEncoder(&out).Encode(value) // plain values into memory
	return out.Bytes()
}

// gather asks for everything at once, so that a cluster in trouble costs about one timeout.
func (b *bundle) gather() error {
	var brokers []int32
	if err := b.cluster.Ask(b.cmd.Context(), func(ctx context.Context) (err error) {
		brokers, err = new(brokerChoice).resolve(ctx, b.cluster)
		return err
	}); err != nil {
		return err
	}
	tasks := map[string]gathering{"topic-settings.json": b.asking(b.topicSettings), "health.json": b.asking(b.health)}
	for file, line := range bundledCommands() {
		tasks[file] = b.output(line)
	}
	for _, id := range brokers {
		tasks[fmt.Sprintf("broker-%d/settings.json", id)] = b.asking(func(ctx context.Context) ([]byte, error) {
			settings, err := configurable{kmsg.ConfigResourceTypeBroker, fmt.Sprint(id)}.describe(ctx, b.cluster, true)
			return asJSON(settings), err
		})
		for file, part := range brokerParts() {
			tasks[fmt.Sprintf("broker-%d/%s", id, file)] = b.asking(func(ctx context.Context) ([]byte, error) {
				return inspect.Ask(ctx, b.cluster.Broker(int(id)), part)
			})
		}
	}
	b.total, b.bar = int64(len(tasks)), startProgress(b.cmd, "Gathering", int64(len(tasks)))
	defer b.bar.finish()
	var running sync.WaitGroup
	for file, task := range tasks {
		running.Go(func() {
			content, err := task(b.cmd.Context())
			b.add(file, content, err)
		})
	}
	running.Wait()
	return context.Cause(b.cmd.Context())
}

func (b *bundle) add(file string, content []byte, err error) {
	if !strings.HasSuffix(file, ".pprof") {
		content = []byte(hideURLSecrets(string(content)))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(content) > 0 {
		b.files[file] = content
	}
	if err != nil && !errors.Is(err, kerr.SecurityDisabled) {
		b.gaps = append(b.gaps, hideURLSecrets(fmt.Sprintf("%s: %v", file, err)))
	}
	b.done++
	b.bar.set(b.done, b.total)
}

// output runs a command against the same cluster.
func (b *bundle) output(line string) gathering {
	args := append(strings.Fields(line), "--json")
	for _, name := range []string{"bootstrap-server", "command-config", "profile", "timeout"} {
		if flag := b.cmd.Flags().Lookup(name); flag.Changed {
			args = append(args, "--"+name+"="+flag.Value.String())
		}
	}
	return func(ctx context.Context) ([]byte, error) {
		var out bytes.Buffer
		root := &cobra.Command{Use: "klamm", SilenceErrors: true, SilenceUsage: true}
		root.AddCommand(Commands()...)
		root.SetArgs(args)
		root.SetOut(&out)
		root.SetErr(io.Discard)
		err := root.ExecuteContext(ctx)
		return out.Bytes(), err
	}
}

func (b *bundle) health(ctx context.Context) ([]byte, error) {
	report, err := health.Check(ctx, b.cluster.Client, health.Options{})
	if report == nil {
		return nil, err
	}
	return asJSON(report), err
}

// topicSettings gives what each topic has set for itself.
func (b *bundle) topicSettings(ctx context.Context) ([]byte, error) {
	own := map[string]map[string]*string{}
	topics, err := b.cluster.Admin.ListTopicsWithInternal(ctx)
	for names := range slices.Chunk(topics.Names(), topicsPerRequest) {
		described, failure := b.cluster.Admin.DescribeTopicConfigs(ctx, names...)
		err = cmp.Or(err, failure)
		for _, topic := range described {
			own[topic.Name], err = map[string]*string{}, cmp.Or(err, topic.Err)
			for _, setting := range topic.Configs {
				if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
					own[topic.Name][setting.Key] = setting.Value
				}
			}
		}
	}
	return asJSON(own), err
}

func (b *bundle) pack() ([]byte, error) {
	if slices.Sort(b.gaps); len(b.gaps) > 0 {
		b.files[gapsFile] = []byte(strings.Join(b.gaps, "\n") + "\n")
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
		if err == nil {
			_, err = file.Write(b.files[name])
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
