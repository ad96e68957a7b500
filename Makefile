# make setup lab-oom    install what is missing, then run a lab
# make setup test       install what is missing, then run the tests
#
# A lab takes ENGINE=docker,podman  HOST="vm:v1 vm:v2"  GO=1.24,1.25  FLAGS=...

BIN     := bin/cgrouplab
VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -X github.com/cgrouplab/cgrouplab/harness/cli.release=$(VERSION)
LABS    := $(patsubst labs/%.yaml,lab-%,$(wildcard labs/*.yaml))

PARTS      := harness/internal/e2e/parts.txt
TEST_PARTS := $(shell awk '/^[a-z]/ {print "test-" $$1}' $(PARTS))

DIST     := dist
FUZZTIME := 30s

GOLANGCI_LINT := v2.15.0
ACTIONLINT    := v1.7.12
NEWEST_GO     := go1.27.3

# Only the command line sets these: many shells export a HOST or a GO of their own.
ENGINE :=
HOST   :=
GO     :=
FLAGS  :=
RUN_FLAGS = $(addprefix --engine ,$(ENGINE)) $(addprefix --host ,$(HOST)) $(addprefix --go ,$(GO)) $(FLAGS)

# Packages are tested one at a time, so that none disturbs another's measurements.
GO_TEST := go test -p 1 -count=1

.NOTPARALLEL:
.PHONY: build setup newest-go test-fast test test-all bench fuzz lint dist results docs $(LABS) $(TEST_PARTS)

# cgrouplab loads no Go plugin. Where cgo is on and kustomize could load one, the linker keeps unused code.
build:
	@go build -trimpath -tags kustomize_disable_go_plugin_support -ldflags '$(LDFLAGS)' -o $(BIN) ./cmd/cgrouplab

setup:
	@ENGINES='$(ENGINE)' scripts/setup engines guests $(if $(filter test test-%,$(MAKECMDGOALS)),tests) \
		$(if $(filter test-all test-arm64-%,$(MAKECMDGOALS)),arm64)

# The gomaxprocs lab uses this Go, and a machine with GOTOOLCHAIN=local would not fetch it.
newest-go:
	@cd / && GOTOOLCHAIN=$(NEWEST_GO) go version >/dev/null || echo "the gomaxprocs lab needs $(NEWEST_GO); see docs/hosts.md"

$(LABS): lab-%: build
	@$(BIN) run $* --strict $(RUN_FLAGS)

# These need no root, engine, VM or network.
test-fast:
	go test -race ./...

test: newest-go
	$(GO_TEST) -timeout 35m -tags integration ./...

# make test-NAME runs one part of the slow tests.
$(TEST_PARTS): test-%: newest-go
	$(GO_TEST) -timeout 30m -v -tags integration,slow -run '$(shell awk '$$1 == "$*" {print $$2}' $(PARTS))' ./harness/internal/e2e

test-all: test $(TEST_PARTS)

bench:
	$(GO_TEST) -timeout 3h -tags integration -run '^$$' -bench . -benchtime 1x ./harness/internal/bench

fuzz:
	scripts/fuzz $(FUZZTIME)

dist:
	@scripts/dist '$(DIST)' '$(VERSION)' '$(LDFLAGS)'

# make results ONLY="oom limits" makes just those again.
results: build newest-go
	scripts/results $(ONLY)
	$(MAKE) docs

docs: build
	$(BIN) schema >docs/lab.schema.json
	$(BIN) rules --format markdown >docs/rules.md
	go test ./harness/cli -run TestReferenceOf -update
	$(BIN) doc update $$(grep -l '^<!-- cgrouplab ' README.md results/README.md docs/*.md)

lint: bin/golangci-lint-$(GOLANGCI_LINT) bin/actionlint-$(ACTIONLINT)
	go build ./...
	GOOS=darwin GOARCH=arm64 CGO_ENABLED=0 go build -trimpath -o /dev/null ./cmd/cgrouplab
	go vet -tags integration,slow ./...
	bin/golangci-lint-$(GOLANGCI_LINT) run
	bin/actionlint-$(ACTIONLINT)

bin/golangci-lint-%:
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
	mv bin/golangci-lint $@

bin/actionlint-%:
	GOBIN=$(CURDIR)/bin go install github.com/rhysd/actionlint/cmd/actionlint@$*
	mv bin/actionlint $@
