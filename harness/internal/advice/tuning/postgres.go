package tuning

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
)

// This file follows "Setting Parameters" and "Resource Consumption" in PostgreSQL's manual, which advises a quarter of
// the memory for shared_buffers.

var postgresBuffers = &partKind{tooLarge: finding.CacheTooLarge, least: 4 * mib, usual: 32 * mib, percent: 25}

func postgresReader() reader {
	return reader{
		runtime: Postgres, command: regexp.MustCompile(`^(postgres|postmaster)$`), takesArgs: true,
		image: regexp.MustCompile(`^(postgres|postgresql|postgis|pgvector|timescaledb)$`),
		flag:  regexp.MustCompile(`^(?i)(shared[-_]buffers=|-B=)\d+ ?\w{0,2}$`),
		split: splitPostgres, read: readPostgres,
	}
}

// splitPostgres returns each parameter as NAME=VALUE, whether it follows -c or two dashes.
func splitPostgres(args []Word) ([]Word, string) {
	flags := joinValues(args, oneOf("-c -B"))
	for i := range flags {
		flags[i].Text = parameterPrefix.ReplaceAllString(flags[i].Text, "")
	}
	return flags, ""
}

var (
	parameterPrefix = regexp.MustCompile(`^(--|-c[= ]?)`)
	postgresSize    = regexp.MustCompile(`^'?(\d+(?:\.\d+)?) ?(|B|kB|MB|GB|TB)'?$`)
)

func readPostgres(p Process, l Limits) Settings {
	flag, value := last(p.Flags, "shared_buffers=", "shared-buffers=", "SHARED_BUFFERS=", "-B=")
	var s Settings
	m := postgresSize.FindStringSubmatch(value)
	switch {
	case flag.Text == "":
		return heapNotGiven("PostgreSQL's shared_buffers", l)
	case m == nil:
		s.notChecked(flag)
		return s
	}
	// Without a unit, it is a number of blocks.
	unit := 8192.0
	if m[2] != "" {
		unit = unitOf(strings.TrimSuffix(m[2], "B"))
	}
	n, _ := strconv.ParseFloat(m[1], 64)
	flag.Text = strings.Replace(flag.Text, "-B=", "-B ", 1)
	s.Parts = []Part{postgresBuffers.part("cache", bytesOf(n, unit), flag, func(size int64) string {
		return replace(flag, fmt.Sprint(strings.TrimSuffix(flag.Text, value), size, "MB"), "")
	})}
	s.NotCounted = []string{"each connection's work_mem"}
	return s
}
