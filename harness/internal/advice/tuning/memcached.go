package tuning

import (
	"fmt"
	"regexp"
	"slices"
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
		split: splitMemcached, read: readMemcached,
	}
}

// groupedFlags matches switches that are written together with a flag that takes a value, as in -vm.
var groupedFlags = regexp.MustCompile(`^-([vdrkMLCFSA]+)([mI].*)$`)

func splitMemcached(args []Word) ([]Word, string) {
	var flags []Word
	for _, arg := range args {
		if m := groupedFlags.FindStringSubmatch(arg.Text); m != nil {
			flags, arg.Text = append(flags, Word{Text: "-" + m[1], At: arg.At}), "-"+m[2]
		}
		flags = append(flags, arg)
	}
	return joinValues(flags, oneOf("-m --memory-limit -I --max-item-size")), ""
}

var daemonFlag = regexp.MustCompile(`^(--daemon|-[vrkMLCFSA]*d[vrkMLCFSA]*)$`)

// memcached reads the number as MiB, and ignores what follows it.
var leadingNumber = regexp.MustCompile(`^[= ]?(\d+)`)

func readMemcached(p Process, l Limits) Settings {
	flag, value := last(p.Flags, "--memory-limit=", "-m")
	flag.Text = strings.Replace(flag.Text, "-m=", "-m ", 1)
	s := Settings{isDaemon: slices.ContainsFunc(textsOf(p.Flags), daemonFlag.MatchString)}
	size := 64.0
	switch m := leadingNumber.FindStringSubmatch(value); {
	case m != nil:
		if size, _ = strconv.ParseFloat(m[1], 64); size < 2 && strings.HasSuffix(strings.ToLower(value), "g") {
			s.refuses("memcached", flag, "it reads that as 1 MiB", "-m 1024")
		}
	case flag.Text != "":
		s.notChecked(flag)
		return s
	case p.isGuessed:
		return heapNotGiven("memcached's cache", l)
	}
	s.Parts = []Part{memcachedItems.part("cache", bytesOf(size, mib), flag, func(size int64) string {
		fix := replace(flag, fmt.Sprint("-m ", size), "")
		// An item may be at most half of the cache.
		if item, text := last(p.Flags, "--max-item-size=", "-I"); parseSize(strings.TrimLeft(text, "= ")) > size*mib/2 {
			item.Text = strings.Replace(item.Text, "-I=", "-I ", 1)
			fix += ", and " + replace(item, fmt.Sprintf("-I %dm", size/2), "")
		}
		return fix
	})}
	s.NotCounted = []string{"the buffers of its connections"}
	return s
}
