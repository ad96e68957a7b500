# Runs the labs across versions of Go, cgroup versions and engines, and publishes
# the merged tables as the job summary.
name: labs
on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        go: ["1.24", "1.25", "1.26", "1.27"]
        cgroup: [v1, v2]
        engine: [docker, podman]
    env:
      LAB_GO: ${{ matrix.go }}
      CGROUP: ${{ matrix.cgroup }}
      ENGINE: ${{ matrix.engine }}
    steps:
      - uses: actions/checkout@v7
      # This Go builds the harness; --go chooses the one for the workloads.
      - uses: actions/setup-go@v7
        with:
          go-version: "1.26"
      - run: make setup build
      # This comes after make setup, whose QEMU packages reset the device's permissions.
      - run: scripts/allow-kvm
      - name: Run the labs
        env:
          GOTOOLCHAIN: auto # lets the go command fetch the version that --go names
        # The binary is called directly, since make hides its exit code.
        run: |
          flags=(--host "vm:$CGROUP" --engine "$ENGINE" --go "$LAB_GO" --fail-on-skip --strict --out records)
          status=0
          bin/cgrouplab run limits oom throttle gomemlimit "${flags[@]}" || status=$?
          bin/cgrouplab run gomaxprocs --case "*engine=$ENGINE needs.cgroup=$CGROUP*" "${flags[@]}" || status=$?
          exit "$status"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: records-${{ matrix.go }}-${{ matrix.cgroup }}-${{ matrix.engine }}
          path: records

  report:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version: "1.26"
      - uses: actions/download-artifact@v8
        with:
          pattern: records-*
          path: parts
      - name: Merge the records
        run: |
          make build
          bin/cgrouplab report parts --format markdown >>"$GITHUB_STEP_SUMMARY"
          bin/cgrouplab report parts --format html >report.html
      - uses: actions/upload-artifact@v7
        with:
          name: report
          path: report.html
