// Package pipelines runs the programs of Kafka's ecosystem, unmodified, against real brokers: Kafka Connect with
// Debezium and PostgreSQL, Flink SQL, and MirrorMaker 2. Each test kills a broker while records flow, and checks the
// pipeline's output exactly. test/install-pipeline-tools installs what they need.
package pipelines
