package node_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/cli"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/mirror"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const (
	// storedRemainder has the formats of level 4 that the other directories lack. It is what is left of a cluster of
	// two, with its bucket and a backup.
	storedRemainder = "testdata/v4-remainder"
	// storedFormatted is a node that was formatted with a first user, and never started.
	storedFormatted = "testdata/v4-formatted"

	storedSecret = "listener.name.ssl.ssl.key.password"
	// The tiered topic had enough segments to fill a page, and keeps one on each side of the page's end.
	pagedSegments, pagedStart = 257, 255
)

func layOutRemainder(t *testing.T) (_ *cluster, bucket string) {
	bucket = t.TempDir()
	return layOut(t, local.Options{Brokers: 2, Overrides: tiering(bucket, "log.retention.ms=-1", "klamm.secrets.key=the key of the stored directory!",
		"offsets.retention.minutes=2147483647", "offsets.topic.replication.factor=1")}), bucket
}

// klamm runs a client command.
func (c *cluster) klamm(line string) string {
	c.t.Helper()
	var output strings.Builder
	root := &cobra.Command{SilenceUsage: true}
	root.AddCommand(cli.Commands()...)
	root.SetArgs(append(strings.Fields(line), "-b", c.Address(1)))
	root.SetOut(&output)
	root.SetErr(c.t.Output())
	must(c.t, root.ExecuteContext(c.ctx))
	return output.String()
}

func (c *cluster) storeRemainder(bucket string) {
	c.Restart(1, 2)
	nodetest.Eventually(c.t, func() error {
		if backup, err := node.ReadBackup(disk.OS{}, c.Dir(1)); err != nil || len(backup.Image.Controllers()) < 2 {
			return errors.Join(err, errors.New("a controller has not registered"))
		}
		return nil
	})
	c.klamm("cluster remove-voter 2")
	c.Stop(2)
	c.klamm("cluster unregister 2")
	c.klamm("cluster unregister 2 --controller")
	c.klamm("topic create deleted")
	c.klamm("topic delete deleted")
	c.klamm("telemetry config producers metrics=org.apache.kafka.producer. interval.ms=5000")
	foreign := c.storeMirrors()

	client := c.via(1)
	client.create("paged", 1, append(keepNothingLocal, "segment.ms=1")...)
	for n := range int64(pagedSegments) {
		client.produce("paged", 0, batchtest.Batch{Timestamp: storedTime + n*1000, Records: batchtest.Values(fmt.Sprint(n))})
	}
	client.awaitOffset("paged", earliestLocal, pagedSegments)
	c.klamm(fmt.Sprint("topic trim paged --yes --before ", pagedStart))
	nodetest.Eventually(c.t, func() error {
		if left, err := filepath.Glob(bucket + "/*/*/*/*.log"); len(left) != pagedSegments-pagedStart {
			return errors.Join(err, fmt.Errorf("the store has %d segments", len(left)))
		}
		return nil
	})
	member := client.another(kgo.ConsumerGroup("matching"), kgo.ServerSideBalancer(), kgo.ConsumeRegex(), kgo.ConsumeTopics("pag.*"))
	must(c.t, member.PollRecords(c.ctx, 1).Err())

	c.Stop(1)
	must(c.t, os.CopyFS(filepath.Join(c.Dir(1), filepath.Base(foreign)), os.DirFS(foreign)))
	authority := certstest.NewAuthority(c.t)
	withTLS := []string{
		fmt.Sprintf("listeners=PLAINTEXT://%s,CONTROLLER://%s,SSL://localhost:0", c.Address(1), c.ControllerAddress(1)),
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL",
	}
	for key, value := range authority.Settings(certstest.PKCS12, authority.Issue("node")) {
		withTLS = append(withTLS, key+"="+value)
	}
	must(c.t, c.StartWith(c.ctx, 1, withTLS...))
	c.awaitLog("Setting aside")
	c.klamm("cluster config --broker 1 " + storedSecret + "=" + certstest.Password)
	c.Stop(1)
	backup, err := node.ReadBackup(disk.OS{}, c.Dir(1))
	must(c.t, err)
	file, err := backup.Encode()
	must(c.t, errors.Join(err, os.RemoveAll(storedRemainder), os.CopyFS(storedRemainder+"/data", os.DirFS(c.Dir(1))),
		os.CopyFS(storedRemainder+"/bucket", os.DirFS(bucket)), os.WriteFile(storedRemainder+"/cluster.backup", file, 0o644)))
}

// storeMirrors leaves two mirrors stopped, so that no later run looks for their source, and one ended. It returns the
// folder of a partition that none has copied.
func (c *cluster) storeMirrors() (foreign string) {
	dir := c.t.TempDir()
	running, source := startSecured(c.t, "log.dirs="+dir, "super.users=User:ANONYMOUS;User:copier")
	source.addUsers("copier")
	for _, topic := range []string{"open", "secret", "ended", "foreign"} {
		source.create(topic, 1, "retention.ms=-1") // the copy gets its settings
		source.produce(topic, 0, batchtest.Batch{Timestamp: storedTime, Records: batchtest.Values("of the source")})
	}
	open := &mirror.Source{Bootstrap: []string{running.Address}}
	secret := &mirror.Source{Bootstrap: []string{running.Listeners()[1].Bound}, Login: mirror.Login{
		Mechanism: config.ScramSHA256, Options: map[string]string{"username": "copier", "password": "copier-secret"},
	}}
	for name, from := range map[string]*mirror.Source{"open": open, "secret": secret, "ended": open} {
		_, err := mirror.Send(c.ctx, c.client(c.Address(1)), mirror.Command{Verb: mirror.Start, Name: name, Source: from, Include: &name})
		must(c.t, err)
		c.expect(1, name, 0, "of the source")
	}
	c.klamm("mirror promote ended --wait 1m")
	c.klamm("mirror stop open")
	c.klamm("mirror stop secret")
	must(c.t, running.Close())
	return filepath.Join(dir, "foreign-0")
}

func TestTheRemainingFormatsOfLevelFourOpenWhole(t *testing.T) {
	c, bucket := layOutRemainder(t)
	if *rewrite {
		c.storeRemainder(bucket)
		must(t, os.RemoveAll(bucket))
	}
	c.wipe(1)
	must(t, errors.Join(os.CopyFS(c.Dir(1), os.DirFS(storedRemainder+"/data")), os.CopyFS(bucket, os.DirFS(storedRemainder+"/bucket"))))
	c.Restart(1)
	client := c.via(1)
	client.equal(client.cluster().Topics.Names(), "__consumer_offsets", "ended", "open", "paged", "secret")
	c.expect(1, "paged", 0, "255", "256")
	c.produce(1, "ended", 0, "our own")
	c.expect(1, "ended", 0, "of the source", "our own")
	c.expect(1, "secret", 0, "of the source")
	contains(t, c.klamm("telemetry config producers"), "org.apache.kafka.producer.", "5000")
	groups, err := client.DescribeConsumerGroups(c.ctx, "matching")
	must(t, errors.Join(err, groups.Error()))
	contains(t, fmt.Sprint(groups.AssignedPartitions()), "paged")
	c.Stop(1)
	if aside, err := filepath.Glob(c.Dir(1) + "/*.stray/*.log"); len(aside) != 1 {
		t.Errorf("of the partition that was set aside, %q is left: %v", aside, err)
	}

	settings, err := config.Load(config.Input{Overrides: c.Properties(1)})
	must(t, err)
	replayed, err := node.ReadBackup(disk.OS{}, c.Dir(1))
	must(t, err)
	file, err := os.ReadFile(storedRemainder + "/cluster.backup")
	must(t, err)
	backup, err := node.DecodeBackup(file)
	must(t, err)
	for _, image := range []*meta.Image{replayed.Image, backup.Image} {
		password, err := settings.Unseal(storedSecret, image.BrokerConfig(1)[storedSecret])
		must(t, err)
		login, err := settings.Unseal("the login of mirror secret", strings.TrimPrefix(image.Mirror("secret").Login, "secret:1:"))
		must(t, err)
		client.equal([]string{
			fmt.Sprint(len(image.Brokers()), " broker, controllers ", image.Controllers(), ", mirrors: ", len(image.Mirrors())),
			password, login, image.Mirror("open").Login, image.Topic("open").Origin.Mirror, image.Topic("ended").Origin.Mirror,
		}, "1 broker, controllers [1], mirrors: 2", certstest.Password,
			`{"mechanism":"SCRAM-SHA-256","options":{"password":"copier-secret","username":"copier"}}`, "open:1:{}", "open", "")
	}
}

func TestAStoredFormattedNodeFoundsItsClusterWithItsFirstUser(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if *rewrite {
		users, err := meta.ParseCredentials(scramUser("first"))
		must(t, err)
		settings := load(t, []string{"CLUSTER_ID=" + storedCluster}, "log.dirs="+dir).Broker
		_, err = node.Format(node.FormatOptions{Settings: settings, Files: disk.OS{}, FirstUsers: users, FirstLevel: meta.LevelSecurity})
		must(t, errors.Join(err, os.RemoveAll(storedFormatted), os.CopyFS(storedFormatted, os.DirFS(dir)), os.RemoveAll(dir)))
	}
	must(t, os.CopyFS(dir, os.DirFS(storedFormatted)))
	running, c := startSecured(t, "log.dirs="+dir)
	id := c.as(running, scramLogin("first")).cluster().Cluster
	must(t, running.Close())
	founded, err := node.ReadBackup(disk.OS{}, dir)
	must(t, err)
	c.equal([]string{id, fmt.Sprint("level ", founded.Image.Level)}, storedCluster, "level 3")
}
