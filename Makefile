GOLANGCI_LINT ?= golangci-lint
SHELLCHECK ?= shellcheck
FUZZ_TIME ?= 30s
FUZZ_TARGETS ?= .
FUZZ_JOBS ?= 1
SEEDS ?= 200
FIRST ?= 1
CHECKS ?= 1000
DURATION ?= 20m
KGO_TEST_RECORDS ?= 500000
HISTORY_MIB ?= 5120
PGO ?= perf/default.pgo
PREFIX ?= /usr/local
ARCHES ?= amd64 arm64
WEB_TOOLS := $(CURDIR)/.cache/web-tools
# A first run is mostly compiling and linking, which is quicker without debug information. The lint target runs vet.
QUICK_FLAGS := $(GOFLAGS) -gcflags=all=-dwarf=false -ldflags=-w -vet=off
# QUICK=1 builds every target that way, so that they share what has been compiled.
ifdef QUICK
export GOFLAGS := $(QUICK_FLAGS)
endif

# One static binary, and no C compiler needed.
export CGO_ENABLED = 0
# Property tests try the same cases every time, so that a change passes or fails by itself. 0 draws new ones.
export RAPID_SEED ?= 1
# LOOPS=16 gives that many event loops to every node that a test starts, unless the test needs a number of its own.
export KLAMM_TEST_LOOPS = $(LOOPS)
# BROKER=kafka runs a suite of test/ against Apache Kafka, for a baseline.
export KLAMM_TEST_BROKER = $(BROKER)

.PHONY: build run install dist install-test test properties promises race sim mutations chaos chaos-quick soak lint lint-macos lint-web vulncheck fuzz limits bench compat compat-quick clients pipelines migration differential secure alerts scale kubernetes balance upgrade-test tier tier-bench console kgo outside compare profile pgo clean

build: ## bin/klamm and the benchmark programs
	go build -pgo=$(PGO) -o bin/ ./cmd/klamm
	go build -o bin/ ./bench/producer-perf ./bench/consumer-perf ./bench/e2e-latency ./bench/compare

run: ## a one-node cluster on 127.0.0.1:9092, with its data in ./data; without PGO, which takes minutes to build
	GOFLAGS="$(QUICK_FLAGS)" go build -o bin/ ./cmd/klamm
	bin/klamm serve

install: ## the programs, into PREFIX/bin under DESTDIR
	go build -pgo=$(PGO) -o bin/ ./cmd/...
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install $(patsubst cmd/%,bin/%,$(wildcard cmd/*)) "$(DESTDIR)$(PREFIX)/bin"

dist: ## tarballs, .deb, .rpm and the container image for ARCHES, in dist/; the image needs Debian 12, or IMAGE=off
	PGO=$(PGO) deploy/packages/make-dist $(ARCHES)

# The suites in test/ run with -count=1, since go test cannot see that the program they build has changed.
# The tag is in GOFLAGS so that the brokers which tests build reuse the packages compiled for the tests.
test: ## every test that needs only Go
	GOFLAGS="$(QUICK_FLAGS) -tags=invariants" go test ./...
	GOFLAGS="$(QUICK_FLAGS) -tags=invariants" go test -C test -count=1 ./process/...

properties: ## the packages that have property tests, with CHECKS new cases for each
	GOFLAGS="$(QUICK_FLAGS) -tags=invariants" RAPID_SEED=0 RAPID_CHECKS=$(CHECKS) go test -count=1 -timeout 0 \
		$$(go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | awk '/pgregory.net\/rapid/ {print $$1}')

promises: ## adds new commands, flags, settings, routes, metrics and API to the lists in internal/promise/testdata
	go test -tags invariants -count=1 ./internal/promise ./internal/config ./internal/node ./cmd/... -run Promised -promise

race: ## the same packages under the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -race -tags invariants ./...

sim: ## SEEDS simulated clusters under faults, from seed FIRST on; reports of failures go to .cache/sim
	mkdir -p .cache/sim
	go test -tags invariants -count=1 -timeout 0 -v ./internal/node/sim \
		-sim.first $(FIRST) -sim.seeds $(SEEDS) -sim.reports $(CURDIR)/.cache/sim

mutations: ## takes safety rules out one at a time, and passes only if the simulator's checker catches each
	go test -C test -count=1 -timeout 0 -v ./mutations

CHAOS = go test -C test -count=1 -timeout 0 -v ./chaos -chaos.duration $(DURATION)

chaos: ## real processes and clients under every fault for DURATION, a rolling restart and a deposed leader; needs root
	$(CHAOS) -skip Soak $(ARGS)

chaos-quick: ## the same without root, and so without failed disks and power cuts
	$(CHAOS) -skip Soak -chaos.devices=false $(ARGS)

soak: DURATION = 30m
soak: ## that load and much churn without faults; fails if memory, goroutines or descriptors keep rising
	$(CHAOS) -run Soak -chaos.devices=false $(ARGS)

NOT_QUICK := ^TestStreamsGroups

compat: compat-quick clients pipelines differential ## Kafka's ecosystem against real brokers; installs what is missing
	go test -C test -count=1 -timeout 15m -parallel 3 ./tools
	go test -C test -count=1 -timeout 15m -parallel 3 ./compat -run '$(NOT_QUICK)'

compat-quick: ## its part for CI: the Java client, Streams, kcat, sarama, strace, and the tools' common modes
	test/install-tools
	test/install-jars client-4.4
	mvn --quiet --batch-mode --file test/pom.xml checkstyle:check
	go test -C test -count=1 -timeout 15m -parallel 3 ./compat/... -skip '$(NOT_QUICK)'
	go test -C test -count=1 -timeout 15m ./clients -run JavaClients/4.4

clients: ## Java clients 2.8, 3.9 and 4.4, and kcat
	test/install-tools
	test/install-jars client-2.8 client-3.9 client-4.4
	go test -C test -count=1 -timeout 15m ./clients

pipelines: ## Connect with Debezium, MirrorMaker and Flink, each while brokers are killed
	test/install-tools
	test/install-pipeline-tools
	go test -C test -count=1 -timeout 30m -parallel 1 ./pipelines

migration: ## klamm mirror from Kafka 4.4, with Java clients that move midway, and from Kafka 2.8
	test/install-jars kafka kafka-2.8
	go test -C test -count=1 -timeout 20m ./migration

differential: ## the same requests to Klamm and to Kafka 4.4; ARGS goes to the test
	test/install-tools
	go test -C test -count=1 -timeout 30m ./differential $(ARGS)

secure: ## Java, kcat, Kafka's tools, MIT Kerberos and OPA against secured brokers; installs what is missing
	test/install-tools
	test/install-security-tools
	go test -C test -count=1 -timeout 15m -parallel 3 ./secure/...

balance: ## a fourth broker is added under load, takes its share, and is drained
	go test -C test -count=1 -timeout 15m -v ./balance

upgrade-test: ## rolling upgrades under load from the commit FROM, or the program FROM_BINARY, and the steps of docs/backup.md
	go test -C test -count=1 -timeout 30m -v ./upgrade -upgrade.from '$(FROM)' -upgrade.binary '$(abspath $(FROM_BINARY))' $(ARGS)

scale: ## the sizes of docs/scale.md and a tenth of them, as tables; ARGS picks cases, as in ARGS='Groups|Controller'
	go test -C test -timeout 0 ./scale -run '^$$' -bench '$(or $(ARGS),.)' -benchtime 1x
	go test -timeout 0 ./internal/controller -run '^$$' -bench '$(or $(ARGS),Controller)' -benchtime 1x

console: ## every page of the web console in a headless Chromium; SHOTS=DIR keeps screenshots
	test/install-browser
	go test -C test -count=1 -timeout 30m -v ./console -console.shots=$(abspath $(SHOTS))

tier: ## the object stores' contract and tiered clusters, on SeaweedFS and HDFS; installs what is missing
	test/install-tools
	test/install-security-tools
	test/install-tier-tools
	go test -C test -count=1 -timeout 20m ./tier $(ARGS)

alerts: ## deploy/monitoring under promtool, and real faults under a real Prometheus; installs what is missing
	test/install-prometheus
	go test -C test -count=1 -timeout 15m -parallel 8 ./alerts

kubernetes: ## the Helm chart and the operator against a real API server; installs what is missing
	test/install-kubernetes-tools
	go test -C test -count=1 -timeout 20m ./kubernetes ./operator $(ARGS)

install-test: dist ## installs each artefact, and the committed sources, and runs it; needs root, and installs what is missing
	test/install-package-tools
	go mod download
	go test -C test -count=1 -timeout 30m ./install $(ARGS)

tier-bench: ## reads HISTORY_MIB from SeaweedFS beside a plain download, and adds replicas
	test/install-tools
	test/install-tier-tools
	go build -o bin/ ./bench/consumer-perf
	go test -C test -timeout 0 ./tier -run '^$$' -bench . -benchtime 1x -v -tier.history $(HISTORY_MIB)

kgo: ## franz-go's own test suite on one node and on three; its longest tests move KGO_TEST_RECORDS records
	KGO_TEST_RECORDS=$(KGO_TEST_RECORDS) go test -C test -count=1 -timeout 0 -v ./outside -run 'Runner|Kgo'

outside: ## that, and the suites of kafka-go and sarama, which need the ports 9092, 9093, 9999 and 29091 to 29095
	KGO_TEST_RECORDS=$(KGO_TEST_RECORDS) go test -C test -count=1 -timeout 0 -v ./outside

compare: build ## Klamm beside Apache Kafka on the workloads of perf/, or those that ARGS names; needs Java and Maven
	bin/compare run $(ARGS)

profile: build ## CPU, allocation and mutex profiles of those workloads, in .cache/profile
	go build -tags profile -o .cache/profile/klamm ./cmd/klamm
	bin/compare profile $(ARGS)

pgo: profile ## makes that CPU profile the one that build optimises by
	cp .cache/profile/cpu.pprof perf/default.pgo

# The tag is that of the tests, so that no package is compiled twice.
lint: ## needs golangci-lint 2.12 and shellcheck
	go vet -tags invariants,profile ./...
	go vet ./internal/invariants
	go vet -C test -tags invariants ./...
	$(GOLANGCI_LINT) run --build-tags invariants ./...
	cd test && $(GOLANGCI_LINT) run --build-tags invariants ./...
	cd deploy/container/oci && $(GOLANGCI_LINT) run ./...
	$(SHELLCHECK) .ci/run test/fuzz test/install-* deploy/packages/*.sh deploy/*/make-* deploy/container/run deploy/helm/klamm/files/start.sh

lint-macos: ## that the programs compile for macOS, which takes a build of every library
	GOOS=darwin go vet ./cmd/... ./bench/...

lint-web: ## the console's scripts under TypeScript and ESLint; needs npm
	npm install --silent --no-package-lock --ignore-scripts --prefix $(WEB_TOOLS) typescript@7.1.2 eslint@10.17.0 @eslint/js@10.0.1 globals@17.15.1
	$(WEB_TOOLS)/node_modules/.bin/tsc --project internal/web/console
	cd internal/web/console && NODE_PATH=$(WEB_TOOLS)/node_modules $(WEB_TOOLS)/node_modules/.bin/eslint assets

vulncheck: ## known vulnerabilities in the code that the programs reach; needs Go's vulnerability database
	go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 . ./cmd/...

fuzz: ## each fuzz target that matches FUZZ_TARGETS for FUZZ_TIME, FUZZ_JOBS at once; logs go to .cache/fuzz
	test/fuzz '$(FUZZ_TIME)' '$(value FUZZ_TARGETS)' '$(FUZZ_JOBS)'

limits: ## a broker in 512 MiB is taken past its limits, and pestered, beside a client that must go on; needs Linux
	go test -C test -count=1 -timeout 60m -v ./limits $(ARGS)

bench: ## the Go benchmarks, with their allocations
	go test -run '^$$' -bench . -benchmem ./...

clean:
	rm -rf bin dist .cache
