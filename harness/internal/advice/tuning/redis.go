package tuning

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// This file follows redis.conf, which Valkey shares.

var redisData = &partKind{tooLarge: finding.CacheTooLarge, least: 2 * mib, usual: 16 * mib, percent: 75}

func redisReader() reader {
	return reader{
		runtime: Redis, command: regexp.MustCompile(`^(redis|valkey)-server$`), takesArgs: true,
		image:    regexp.MustCompile(`^(redis|valkey|redis-stack|redis-stack-server)$`),
		flag:     regexp.MustCompile(`^--maxmemory=\d+\w{0,2}$`),
		heapFlag: regexp.MustCompile(`--maxmemory [^\s"';&|]+`),
		split:    splitRedis, read: readRedis,
	}
}

// splitRedis returns a configuration file as the script. An option and its value may be one argument.
func splitRedis(args []Word) ([]Word, string) {
	flags := slices.Clone(args)
	for i := range flags {
		// Redis does not take an equals sign, which is marked by doubling it.
		flags[i].Text = strings.NewReplacer("--maxmemory=", "--maxmemory==", "--maxmemory ",
			"--maxmemory=").Replace(flags[i].Text)
	}
	flags = joinValues(flags, oneOf("--maxmemory --daemonize"))
	if len(args) > 0 && !strings.HasPrefix(args[0].Text, "--") {
		return flags[1:], args[0].Text
	}
	return flags, ""
}

// In a size, k is 1000 and kb is 1024.
var redisSize = regexp.MustCompile(`^(?i)(\d+)([kmg]?)(b?)$`)

func readRedis(p Process, l Limits) Settings {
	if sentinel, _ := last(p.Flags, "--sentinel"); sentinel.Text != "" {
		return Settings{} // it stores no data
	}
	own, _ := last(p.Flags, "--maxmemory=")
	return readWorst(p, own.Text != "", func(added []Word) Settings {
		flag, value := last(slices.Concat(added, p.Flags), "--maxmemory=")
		flag.Text = strings.Replace(flag.Text, "=", " ", 1)
		resize := func(size int64) string { return replace(flag, fmt.Sprintf("--maxmemory %dmb", size), "") }
		included, _ := last(p.Flags, "--include", "$")
		_, daemonize := last(p.Flags, "--daemonize=")
		s := Settings{isDaemon: daemonize == "yes"}
		if included.Text != "" && flag.Text != "" {
			s.notChecked(included)
		}
		switch m, other := redisSize.FindStringSubmatch(value), otherUnits.FindStringSubmatch(value); {
		case strings.HasPrefix(value, "="):
			s.refuses("the server", Word{Text: "--maxmemory" + value, At: flag.At}, "it takes no equals sign",
				"--maxmemory "+value[1:])
		case m == nil && other != nil:
			s.refuses("the server", flag, "its units are kb, mb and gb",
				"--maxmemory "+other[1]+strings.ToLower(other[2])+"b")
		case m == nil && flag.Text != "":
			s.notChecked(flag)
		case m == nil && (p.isGuessed || p.Script != "" || included.Text != ""):
			s = heapNotGiven("the server's maxmemory", l)
		case m != nil && strings.Trim(m[1], "0") != "":
			n, _ := strconv.ParseFloat(m[1], 64)
			unit := unitOf(m[2])
			if m[3] == "" {
				unit = math.Pow(1000, math.Log2(unit)/10)
			}
			s.Parts = []Part{redisData.part("cache", bytesOf(n, unit), flag, resize)}
			s.NotCounted = []string{"fragmentation", "the copy that a background save makes"}
		case l.Memory > 0:
			s.add(finding.CacheUnbounded.New("the server has no maxmemory under a memory limit of %s, so the kernel "+
				"kills it when its data reaches that", render.Size(l.Memory)).At(flag.At).
				WithFix("%s", resize(max(redisData.advised(l.Memory), 1))))
		}
		return s
	})
}
