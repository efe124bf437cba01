package klamm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	ctx := context.Background()
	cluster, err := klamm.Start(ctx, klamm.Options{})
	check(err)
	defer func() { check(cluster.Close()) }()

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addresses()...), kgo.AllowAutoTopicCreation())
	check(err)
	defer client.Close()
	check(client.ProduceSync(ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")}).FirstErr())

	client.AddConsumeTopics("greetings")
	fmt.Println(string(client.PollFetches(ctx).Records()[0].Value))
	// Output: hello
}

// Writes go on while one of three brokers is away.
func ExampleCluster_StopBroker() {
	ctx := context.Background()
	cluster, err := klamm.Start(ctx, klamm.Options{Brokers: 3, Settings: map[string]string{"num.partitions": "1"}})
	check(err)
	defer func() { check(cluster.Close()) }()

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addresses()...), kgo.AllowAutoTopicCreation())
	check(err)
	defer client.Close()
	write := func(value string) {
		record, err := client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte(value)}).First()
		check(err)
		fmt.Println(record.Offset, value)
	}

	write("with three brokers")
	check(cluster.StopBroker(2))
	write("with two")
	check(cluster.StartBroker(ctx, 2))
	write("with three again")
	// Output:
	// 0 with three brokers
	// 1 with two
	// 2 with three again
}
