package why

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// stamps are the times of day with which dmesg, journalctl and syslog begin a line.
var stamps = []struct {
	pattern *regexp.Regexp
	layouts []string
}{
	{
		regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\d:.,]+(?:Z|[+-][\d:]+)`),
		[]string{time.RFC3339, "2006-01-02T15:04:05Z0700"},
	},
	{regexp.MustCompile(`^\[\w{3} \w{3} +\d+ [\d:]+ \d{4}\]`), []string{"[" + time.ANSIC + "]"}},
	{regexp.MustCompile(`^\w{3} +\d+ \d\d:[\d:.]+`), []string{time.Stamp}},
}

// fromKernel matches what marks a line as the kernel's: the seconds since its boot, or its name in a journal.
var fromKernel = regexp.MustCompile(`^(<\d+>)?\[ *\d+\.\d+\]|^\d+,\d+,\d+,|\bkernel: |oom-kill:|^-- No entries --`)

// ParseKernelLog reads what dmesg or journalctl -k printed. A time without a zone is taken to be in that of now, and
// one without a year in the year before now.
func ParseKernelLog(name string, data []byte, now time.Time) (*KernelLog, error) {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var lines []kernelLine
	isKernels := false
	for line := range strings.Lines(text) {
		if line = strings.Join(strings.Fields(line), " "); line != "" {
			at := timeOfLine(line, now)
			lines = append(lines, kernelLine{at, line})
			isKernels = isKernels || !at.IsZero() || fromKernel.MatchString(line)
		}
	}
	if lines != nil && !isKernels {
		return nil, fmt.Errorf("%s:1: this is not a kernel's log; save one with journalctl -k -o short-iso-precise",
			name)
	}
	return newKernelLog(lines), nil
}

func timeOfLine(line string, now time.Time) time.Time {
	for _, stamp := range stamps {
		for _, layout := range stamp.layouts {
			at, err := time.ParseInLocation(layout, stamp.pattern.FindString(line), now.Location())
			if err != nil {
				continue
			}
			if at.Year() == 0 {
				if at = at.AddDate(now.Year(), 0, 0); at.After(now.AddDate(0, 0, 1)) {
					at = at.AddDate(-1, 0, 0)
				}
			}
			return at
		}
	}
	return time.Time{}
}
