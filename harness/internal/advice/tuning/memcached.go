package tuning

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
)

// This file follows memcached(1).

var memcachedItems = &partKind{tooLarge: finding.CacheTooLarge, least: 2 * mib, usual: 16 * mib, percent: 75}

func memcachedReader() reader {
	return reader{
		runtime: Memcached, command: regexp.MustCompile(`^memcached$`), image: regexp.MustCompile(`^memcached$`),
		takesArgs: true, flag: regexp.MustCompile(`^(-m[= ]?|--memory-limit=)\d+\w?$`),
		split: func(args []Word) ([]Word, string) { return joinValues(args, oneOf("-m --memory-limit")), "" },
		read:  readMemcached,
	}
}

// memcached reads the number as MiB, and ignores what follows it.
var leadingNumber = regexp.MustCompile(`^[= ]?(\d+)`)

func readMemcached(p Process, l Limits) Settings {
	flag, value := last(p.Flags, "--memory-limit=", "-m")
	flag.Text = strings.Replace(flag.Text, "-m=", "-m ", 1)
	var s Settings
	size := 64.0
	switch m := leadingNumber.FindStringSubmatch(value); {
	case m != nil:
		size, _ = strconv.ParseFloat(m[1], 64)
	case flag.Text != "":
		s.notChecked(flag)
		return s
	case p.isGuessed:
		return heapNotGiven("memcached's cache", l)
	}
	s.Parts = []Part{memcachedItems.part("cache", bytesOf(size, mib), flag, func(size int64) string {
		return replace(flag, fmt.Sprint("-m ", size), "")
	})}
	s.NotCounted = []string{"the buffers of its connections"}
	return s
}
