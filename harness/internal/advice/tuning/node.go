package tuning

import (
	"cmp"
	"fmt"
	"math/bits"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
)

// This file follows Heap::ConfigureHeap in V8, and node_options.cc in Node.

func nodeReader() reader {
	return reader{
		runtime: Node, command: regexp.MustCompile(`^(node|nodejs)$`), takesArgs: true,
		launcher: regexp.MustCompile(`^(npm|npx|yarn|pnpm|pm2|pm2-runtime)$`),
		image:    regexp.MustCompile(`^node$`), signs: regexp.MustCompile(`^NODE_ENV$`),
		flagVariables: []string{"NODE_OPTIONS"},
		flag: regexp.MustCompile(
			`^--?(max[-_](old[-_]space|semi[-_]space|heap)[-_]size([-_]percentage)?=[\d.]+\w{0,3}|` +
				`env-file(-if-exists)?=.+)$`),
		heapFlag: regexp.MustCompile(`--max[-_](?:old[-_]space|heap)[-_]size(?:[-_]percentage)?[= ][^\s"';&|,\]\\]*`),
		split:    splitNode, read: readNode,
	}
}

var takesNodeValue = oneOf(`-r --require --import --loader --experimental-loader -e --eval -p --print -C --conditions
	--title --env-file --env-file-if-exists --input-type --inspect-port --watch-path --max-http-header-size
	--unhandled-rejections --dns-result-order --disable-warning --max-old-space-size-percentage
	--cpu-prof-dir --diagnostic-dir --heap-prof-dir --heapsnapshot-near-heap-limit --heapsnapshot-signal
	--icu-data-dir --openssl-config --redirect-warnings --report-dir --report-filename --report-signal
	--secure-heap --tls-cipher-list --v8-pool-size --allow-fs-read --allow-fs-write --disable-proto`)

func splitNode(args []Word) ([]Word, string) { return untilScript(joinValues(args, takesNodeValue)) }

// instancesFlag returns pm2's flag for its number of processes. For a launcher that starts a number which is not given
// here, the flag has no value.
func instancesFlag(args []Word) []Word {
	isLauncher := oneOf("pm2 pm2-runtime concurrently npm-run-all run-p")
	if !slices.ContainsFunc(args[:min(len(args), 2)], func(w Word) bool { return isLauncher(path.Base(w.Text)) }) {
		return nil
	}
	flag, _ := last(joinValues(args, oneOf("-i --instances")), "-i=", "--instances=")
	return []Word{cmp.Or(flag, Word{Text: "-i=", At: args[0].At})}
}

// nodeHeap returns the kind of V8's old space under a memory limit. Its allowance has the young generation, which is
// three semi-spaces. Unless a flag gives their size, it takes that of Node 24, which is the largest.
func nodeHeap(limit, semiSpace int64) *partKind {
	given := semiSpace
	if given == 0 {
		semiSpace = mib
		if limit > 512*mib {
			semiSpace = min(int64(1)<<bits.Len64(uint64(limit/64-1)), 64*mib)
		}
	}
	// A program that only fills its heap needs 11 to 35 MiB more under Node 18, 22 and 24.
	return &partKind{
		tooLarge: finding.HeapTooLarge, least: 8 * mib, usual: 29*mib + 3*semiSpace, percent: 75,
		under: func(limit int64) *partKind { return nodeHeap(limit, given) },
	}
}

// defaultOldSpace returns half of the memory limit, but at least 256 MiB, and at most 2 GiB, or 4 GiB from 15 GiB on.
func defaultOldSpace(limit int64) int64 {
	if limit >= 15<<30 {
		return 4 << 30
	}
	return min(max(limit/2, 256*mib), 2<<30)
}

// nodeFlags are V8's flags, which may be written with underscores, and with one dash.
type nodeFlags []Word

// find returns the last flag of a name, and its value.
func (flags nodeFlags) find(name string) (flag Word, value string) {
	for _, flag := range slices.Backward(flags) {
		key, value, _ := strings.Cut(flag.Text, "=")
		if strings.ReplaceAll(strings.TrimLeft(key, "-"), "_", "-") == name {
			return flag, value
		}
	}
	return Word{}, ""
}

func (flags nodeFlags) mebibytes(name string) (int64, Word) {
	flag, value := flags.find(name)
	n, _ := strconv.ParseUint(value, 10, 64)
	return bytesOf(float64(n), mib), flag
}

// oldSpace returns the limit of the old space, and the flag that gives it. The percentage wins wherever it stands. The
// limit is 0 if it is not known.
func (flags nodeFlags) oldSpace(limit int64) (int64, Word) {
	if flag, value := flags.find("max-old-space-size-percentage"); flag.Text != "" {
		if percent, err := strconv.ParseFloat(value, 64); err == nil && percent > 0 && percent <= 100 {
			return bytesOf(percent/100, float64(limit)), flag
		}
		return 0, flag
	}
	old, oldFlag := flags.mebibytes("max-old-space-size")
	if whole, flag := flags.mebibytes("max-heap-size"); whole > old {
		// With both flags, the young generation gets the rest, and each of its three parts is rounded up to a power of
		// two. No machine has a heap so large that this would overflow.
		if old > 0 && whole < 1<<50 {
			whole = old + 3*max(int64(1)<<bits.Len64(uint64((whole-old)/3-1)), mib)
		}
		return whole, flag
	}
	if _, value := flags.find("max-old-space-size"); value == "0" {
		return 0, Word{}
	}
	return old, oldFlag
}

func readNode(p Process, l Limits) Settings {
	_, own := nodeFlags(p.Flags).oldSpace(l.Memory)
	return readWorst(p, own.Text != "", func(added []Word) Settings {
		return readNodeFlags(p, l, slices.Concat(p.flagsIn("NODE_OPTIONS"), added, p.Flags))
	})
}

func readNodeFlags(p Process, l Limits, flags nodeFlags) Settings {
	var s Settings
	bytes, setting := flags.oldSpace(l.Memory)
	semiSpace, _ := flags.mebibytes("max-semi-space-size")
	switch {
	case setting.Text == "" && p.isGuessed:
		s = heapNotGiven("Node's heap", l)
	case p.Heap > 0 && (setting.Text == "" || bytes == 0):
		// The limit that V8 prints has the young generation in it, which the allowance is for.
		bytes = p.Heap
		if standard := defaultOldSpace(l.Memory); p.Heap >= standard && p.Heap <= standard+192*mib {
			bytes = standard
		}
	case setting.Text == "" && l.Memory > 0:
		bytes = defaultOldSpace(l.Memory)
	}
	if p.Heap == 0 {
		checkNodeFlags(&s, flags)
	}
	workers := nodeWorkers(&s, p, l, flags)
	if bytes > 0 {
		heap := nodeHeap(l.Memory, semiSpace).part("heap", bytes, setting, func(size int64) string {
			return replace(setting, fmt.Sprint("--max-old-space-size=", size), "NODE_OPTIONS")
		})
		heap.Processes = max(p.Count, workers, 1)
		s.Parts, s.NotCounted = []Part{heap}, []string{"buffers", "worker threads"}
		if p.Count == 0 {
			s.NotCounted = append(s.NotCounted, "processes that it forks")
		}
	}
	return s
}

var nodeSizeFlag = regexp.MustCompile(`^(--?max[-_](?:old[-_]space|semi[-_]space|heap)[-_]size)(?:=(.*))?$`)

// checkNodeFlags finds the flags that cannot be read here, and those with which Node does not start.
func checkNodeFlags(s *Settings, flags nodeFlags) {
	for _, flag := range flags {
		m := nodeSizeFlag.FindStringSubmatch(flag.Text)
		isSizing := strings.Contains(flag.Text, "-max") || isOnlyVariable.MatchString(flag.Text)
		refusal := finding.RuntimeRefuses.New("Node does not start with %.60s, because it takes only a whole number "+
			"of MiB, after an equals sign", flag.Text).At(flag.At)
		switch {
		case isSizing && flag.isUnknown() || strings.HasPrefix(flag.Text, "--env-file"):
			s.notChecked(flag)
		case m == nil || m[2] != "" && strings.Trim(m[2], "0123456789") == "":
		case m[2] == "":
			s.add(refusal.WithFix("write %s= and the number, with no space between", m[1]))
		case otherSpelling.MatchString(m[2]):
			parts := otherSpelling.FindStringSubmatch(m[2])
			n, _ := strconv.ParseFloat(parts[1], 64)
			size := bytesOf(n, unitOf(cmp.Or(parts[2], "m"))) / mib
			s.add(refusal.WithFix("%s", replace(flag, fmt.Sprint(m[1], "=", size), "")))
		default:
			s.notChecked(flag)
		}
	}
}

// nodeWorkers judges the workers that were seen, or that pm2 is told to start, and returns their number.
func nodeWorkers(s *Settings, p Process, l Limits, flags nodeFlags) int {
	flag, value := last(flags, "-i=", "--instances=")
	workers, _ := strconv.Atoi(value)
	if flag.Text != "" && workers <= 0 && (value == "" || l.NodeCPUs == 0) && l.Memory > 0 {
		s.add(finding.NotChecked.New("the number of its processes is not checked, because it is not given here, and " +
			"each has a heap of its own").At(flag.At).WithFix("run cgrouplab check-image"))
	}
	if value == "max" || value == "0" {
		s.followsHost(flag, "-i", l)
		return l.NodeCPUs
	}
	s.judgeWorkers(max(workers, p.Workers), flag, l)
	return workers
}
