# Publishes the archives of a tagged commit, with their checksums.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version: "1.26"
      - run: make dist VERSION="$GITHUB_REF_NAME"
      - name: Run a lab from the archive, without Go
        run: |
          tar -xf dist/*-linux-amd64.tar.gz -C "$RUNNER_TEMP" --strip-components=1
          cd "$RUNNER_TEMP"
          PATH=/nonexistent ./cgrouplab run oom --host local --fail-on-skip
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*.tar.gz dist/SHA256SUMS
