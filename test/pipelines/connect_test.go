package pipelines_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// The source copies the table orders to this topic, which Connect creates. The sink copies that to the table copies.
const connectTopic = "shop.public.orders"

const connectTables = `
CREATE TABLE orders (id int PRIMARY KEY, amount int NOT NULL, note text);
ALTER TABLE orders REPLICA IDENTITY FULL;
CREATE TABLE copies (LIKE orders INCLUDING ALL);
`

const connectSource = `
connector.class=io.debezium.connector.postgresql.PostgresConnector
exactly.once.support=required
transaction.boundary=interval
transaction.boundary.interval.ms=500
database.hostname=127.0.0.1
database.port=%s
database.user=postgres
database.dbname=postgres
plugin.name=pgoutput
table.include.list=public.orders
publication.autocreate.mode=filtered
tombstones.on.delete=false
poll.interval.ms=100
topic.prefix=shop
topic.creation.default.partitions=3
topic.creation.default.replication.factor=-1
`

const connectSink = `
connector.class=io.debezium.connector.jdbc.JdbcSinkConnector
tasks.max=2
topics=` + connectTopic + `
connection.url=jdbc:postgresql://127.0.0.1:%s/postgres
connection.username=postgres
connection.password=unused
connection.pool.min_size=1
collection.name.format=copies
insert.mode=upsert
primary.key.mode=record_key
delete.enabled=true
`

func TestKafkaConnectCopiesPostgresExactlyWhileBrokersAndAWorkerAreKilled(t *testing.T) {
	t.Parallel()
	database := startPostgres(t)
	f := startOrderFlow(t, connectTopic)
	workers := startWorkers(f)
	shop := openConnectShop(f, database)
	f.place, f.describe = shop.place, shop.describe
	workers.create("source", fmt.Sprintf(connectSource, database.port))
	f.await("the snapshot", func() bool { return len(f.pending) == 0 })
	workers.create("sink", fmt.Sprintf(connectSink, database.port))
	f.await("the sink to copy the snapshot", shop.isCopied)
	f.awaitProgress("the start")

	const sourceTask = workerGroup + "-source-0"
	f.killBroker(f.awaitTransaction(sourceTask), "the coordinator of the source's open transaction")

	// The other worker fences the task's producer, and resumes from the offsets of its last committed transaction.
	owner := workers.tasks("source")[0].Worker
	f.awaitTransaction(sourceTask)
	workers.kill(owner)
	f.awaitProgress("the death of the source's worker")

	coordinator := f.admin.FindGroupCoordinators(broker.Context(t), workerGroup)[workerGroup]
	broker.Must(t, coordinator.Err)
	f.awaitTransaction(sourceTask)
	f.killBroker(coordinator.NodeID, "the workers' coordinator")

	f.verify()
	f.await("the sink's table to equal the source's", shop.isCopied)
	f.await("all three tasks to run on the remaining worker", func() bool {
		tasks := append(workers.tasks("source"), workers.tasks("sink")...)
		return len(tasks) == 3 && !slices.ContainsFunc(tasks, func(task workerTask) bool {
			return task.State != "RUNNING" || task.Worker == owner
		})
	})
}

// A connectShop changes the table orders, and knows which events that must give.
type connectShop struct {
	flow     *orderFlow
	database postgresServer
	session  *os.File
	// rows are the table's, as JSON.
	rows map[int]string
}

// connectSnapshot is how many rows there are before Debezium starts.
const connectSnapshot = 100

func openConnectShop(f *orderFlow, database postgresServer) *connectShop {
	s := &connectShop{flow: f, database: database, rows: map[int]string{}}
	statements := connectTables
	for id := range connectSnapshot {
		statements += s.insert("r", id)
	}
	database.query(statements)

	psql := database.psql()
	var err error
	psql.Input, s.session, err = os.Pipe()
	broker.Must(f.t, err)
	f.t.Cleanup(func() { broker.Must(f.t, s.session.Close()) })
	f.start(psql)
	broker.Must(f.t, psql.Input.Close())
	return s
}

// place commits a new row, a change to an older one and, every other time, the removal of one that is older still.
func (s *connectShop) place(order int) {
	statements := s.insert("c", connectSnapshot+order) + s.update(connectSnapshot/2+order)
	if order%2 == 0 {
		s.change("d", order, "")
		statements += fmt.Sprintf("DELETE FROM orders WHERE id = %d;", order)
	}
	_, err := fmt.Fprintln(s.session, "BEGIN;", statements, "COMMIT;")
	broker.Must(s.flow.t, err)
}

func (s *connectShop) insert(operation string, id int) string {
	s.change(operation, id, fmt.Sprintf(`{"id":%d,"amount":%d,"note":null}`, id, 3*id))
	return fmt.Sprintf("INSERT INTO orders VALUES (%d, %d);", id, 3*id)
}

func (s *connectShop) update(id int) string {
	s.change("u", id, fmt.Sprintf(`{"id":%d,"amount":%d,"note":"für №%[1]d"}`, id, 3*id+1))
	return fmt.Sprintf("UPDATE orders SET amount = amount + 1, note = 'für №' || id WHERE id = %d;", id)
}

// change records a row's new state, which is empty if it is gone.
func (s *connectShop) change(operation string, id int, row string) {
	event := fmt.Sprintf("%s %s -> %s", operation, cmp.Or(s.rows[id], "null"), cmp.Or(row, "null"))
	s.flow.expect(connectTopic, fmt.Sprint(id), event)
	if s.rows[id] = row; row == "" {
		delete(s.rows, id)
	}
}

// describe leaves out an event's schema, times and position in the database's log.
func (s *connectShop) describe(record *kgo.Record) (key, value string) {
	var id struct{ Payload struct{ ID int } }
	var event struct {
		Payload struct {
			Op            string
			Before, After json.RawMessage
		}
	}
	broker.Must(s.flow.t, errors.Join(json.Unmarshal(record.Key, &id), json.Unmarshal(record.Value, &event)))
	change := event.Payload
	return fmt.Sprint(id.Payload.ID), fmt.Sprintf("%s %s -> %s", change.Op, change.Before, change.After)
}

// isCopied reports whether the sink's table has just the rows that the source's should.
func (s *connectShop) isCopied() bool {
	time.Sleep(200 * time.Millisecond) // each poll costs two processes
	copies := strings.Split(s.database.query("SELECT row_to_json(copies) FROM copies"), "\n")
	slices.Sort(copies)
	return slices.Equal(copies, slices.Sorted(maps.Values(s.rows)))
}
