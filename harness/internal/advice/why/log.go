package why

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// A logLine is a line that a container wrote.
type logLine struct {
	at   time.Time
	text string
}

// A containerLog is the end of what one start of a container wrote.
type containerLog struct {
	lines []logLine
	// isRead is not set if it is unknown what the container wrote.
	isRead bool
}

// parseLog reads lines that begin with their time, and leaves out any other.
func parseLog(text string) []logLine {
	var lines []logLine
	for line := range strings.Lines(text) {
		stamp, rest, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			lines = append(lines, logLine{at, rest})
		}
	}
	return lines
}

// linesBetween returns the lines of one start. podman gives their times only to the second.
func linesBetween(lines []logLine, from, to time.Time) []logLine {
	return slices.DeleteFunc(slices.Clone(lines), func(line logLine) bool {
		if line.at.Nanosecond() == 0 {
			return !isWithin(line.at, from.Truncate(time.Second), to)
		}
		return !isWithin(line.at, from, to)
	})
}

const (
	shownLines = 10
	shownWidth = 300
)

// tail returns the last lines that are not empty, masked.
func (l containerLog) tail(mask func(string) string) []string {
	var texts []string
	for _, line := range slices.Backward(l.lines) {
		if strings.TrimSpace(line.text) != "" && len(texts) < shownLines {
			texts = append(texts, render.Truncate(mask(line.text), shownWidth))
		}
	}
	slices.Reverse(texts)
	return texts
}

// heapError matches what the JVM, Node and .NET print when their heap is full. The JVM has the same error for other
// things, such as a thread that cannot be started.
var heapError = regexp.MustCompile(`java\.lang\.OutOfMemoryError(: (Java heap space|GC overhead limit exceeded)|` +
	` thrown from the UncaughtExceptionHandler)|FATAL ERROR: .*JavaScript heap out of memory|` +
	`^Out of memory\.$|^Unhandled exception\. System\.OutOfMemoryException`)

// lastHeapError returns the last line that says that the heap was full.
func (l containerLog) lastHeapError() (logLine, bool) {
	for _, line := range slices.Backward(l.lines) {
		if heapError.MatchString(line.text) {
			return line, true
		}
	}
	return logLine{}, false
}

// killedChild matches what shells, runtimes and process managers print when a child has got SIGKILL.
var killedChild = regexp.MustCompile(`\bKilled\b|signal: killed|SIGKILL|signal:? 9\b|(code|status):? (137|-9)\b`)

// mentionsAKill reports whether one of the last lines says that a process was killed.
func (l containerLog) mentionsAKill() bool {
	return slices.ContainsFunc(l.lines[max(len(l.lines)-shownLines, 0):], func(line logLine) bool {
		return killedChild.MatchString(line.text)
	})
}

// execError matches what runc, crun and an engine's init print if the kernel cannot run the program.
var execError = regexp.MustCompile(`^(standard_init_linux\.go:\d+: )?exec (user process caused|/\S+): |` +
	`exec container process .*: |^\[FATAL tini \(\d+\)\] exec |^ERROR \(catatonit:\d+\): failed to exec pid1`)

func (l containerLog) isExecError() bool {
	return len(l.lines) == 1 && execError.MatchString(l.lines[0].text)
}

var jvmWord = regexp.MustCompile(`(?i)\bjava(\b|_)|jdk|jre\b|jvm|temurin|corretto|tomcat|\.jar\b`)

// suggestsJVM reports whether an image, a command or the name of a variable mentions Java.
func suggestsJVM(words ...string) bool { return slices.ContainsFunc(words, jvmWord.MatchString) }
