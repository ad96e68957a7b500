version: "2"
run:
  build-tags: [integration, slow]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, lll, misspell, nilnesserr, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      # Reports go through a bufio.Writer, whose Flush returns the first error.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    rules:
      # A struct tag cannot be split.
      - linters: [lll]
        source: 'jsonschema:"'
      # Labs and manifests inside tests keep their lines, because tests assert line numbers.
      - linters: [lll]
        path: _test\.go$
        source: '^ |`'
      - linters: [errcheck]
        source: '^\s*defer '
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/cgrouplab/cgrouplab]
