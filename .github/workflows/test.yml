# Runs the lint and the tests.
name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version: "1.26"
      - run: make lint test-fast

  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version: "1.26"
      - run: scripts/setup engines guests tests
      - run: scripts/allow-kvm
      # The tests need root. GOTOOLCHAIN lets the go command fetch the older versions of Go that they use.
      - run: sudo env "PATH=$PATH" GOTOOLCHAIN=auto GOFLAGS=-buildvcs=false make test
