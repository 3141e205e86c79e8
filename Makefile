export PATH := $(PATH):$(CURDIR)/.tools/bin

FUZZTIME ?= 30s
HISTORIES ?= 10000
SEED ?= 1

.PHONY: build tools test race parity lint demo bench test-lab simulate sweep mutants fuzz dist live-test

build:
	go build -o bin/tofubot ./cmd/tofubot

tools:
	@scripts/tools.sh

# The race detector doubles the time, so `make test` gives it only the packages that do several things at once.
# Under it, age's key derivation alone would take ten seconds each time.
RACE = go test -race -gcflags=golang.org/x/crypto/scrypt=-race=false -count 1 -timeout 30m
CONCURRENT = ./internal/backend/places ./internal/backend/s3 ./internal/git ./internal/gitlab ./internal/ledger ./internal/openstack ./internal/planner ./internal/secret ./internal/stack/hcl
# The flows wait for their jobs a part of the time, so more of them run at once than there are cores.
test: tools
	go test -count 1 -timeout 20m -parallel $$((2 * $$(getconf _NPROCESSORS_ONLN))) $$(go list ./... | grep -vxF "$$(go list $(CONCURRENT))")
	$(RACE) $(CONCURRENT)

race: tools
	$(RACE) -skip '^Test(RandomHistories|AFaultAtEachCall)' ./...

# Every entry on every tool. A failure does not stop the later tools.
parity: tools
	@tools=$$(scripts/tools.sh parity) || exit; status=0; for tool in $$tools; do \
		echo "== $$tool"; \
		TOFUBOT_TEST_TOOL=$$tool TOFUBOT_TEST_PARITY=all go test -run '^TestParity' -count 1 -timeout 30m ./cmd/tofubot || status=1; \
	done; exit $$status

lint:
	@scripts/tools.sh lint
	go vet -tags lab ./...
	.tools/bin/golangci-lint run

demo: tools
	go run ./cmd/demo

# One package at a time, so that the two sides of a ratio do not compete for cores.
bench: tools
	go test -run '^$$' -bench Ratio -benchtime 1x -p 1 -timeout 0 ./...

test-lab: tools
	scripts/lab/test.sh

simulate:
	TOFUBOT_TEST_HISTORIES=$(HISTORIES) TOFUBOT_TEST_SEED=$(SEED) go test -run '^TestRandomHistories' -count 1 -timeout 0 -v ./bot

sweep: tools
	TOFUBOT_TEST_FAULTS=all go test -run '^TestFaultSweep$$' -count 1 -timeout 0 ./cmd/tofubot

mutants: tools
	go run ./internal/testing/mutants

# Go fuzzes one target at a time.
fuzz:
	@git grep -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		echo "$$target"; \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")" || exit; \
	done

# Only the command line names the server: a variable of the environment might be meant for something else.
ifneq ($(origin SERVER),command line)
SERVER =
endif
RUNNER_ARCH ?= amd64
live-test:
	@test -n '$(SERVER)' || { echo 'usage: TOFUBOT_LIVE_TOKEN=... make live-test SERVER=https://gitlab.example.com GROUP=scratch' >&2; exit 1; }
	go build -o bin/live/ ./cmd/tofubot ./cmd/livetest
	CGO_ENABLED=0 GOOS=linux GOARCH=$(RUNNER_ARCH) go build -o bin/live/tofubot-linux-$(RUNNER_ARCH) ./cmd/tofubot
	CGO_ENABLED=0 GOOS=linux GOARCH=$(RUNNER_ARCH) go build -o bin/live/store ./cmd/livetest/store
	bin/live/livetest -server '$(SERVER)' -group '$(GROUP)' -image '$(IMAGE)' -tag '$(TAG)' -tofubot '$(CURDIR)/bin/live/tofubot' -store bin/live/store

dist:
	scripts/dist.sh
