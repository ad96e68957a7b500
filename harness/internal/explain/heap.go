package explain

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// The least that each runtime needs outside its heap. The smallest servers in docs/sizing.md need more.
const (
	minOutsideJVMHeap  = 32 << 20
	minOutsideNodeHeap = 16 << 20
)

// These match a heap flag, with its value as the group. A flag may stand anywhere in a shell's script.
var (
	jvmHeapSize       = regexp.MustCompile(`(?:-Xmx|-XX:MaxHeapSize=)(\d+[kKmMgGtT]?)\b`)
	jvmHeapPercentage = regexp.MustCompile(`-XX:MaxRAMPercentage=(\d+(?:\.\d+)?)`)
	nodeHeapSize      = regexp.MustCompile(`--max[-_]old[-_]space[-_]size[= ](\d+)\b`)
)

// A heapFlag is a flag as it is written, and its value.
type heapFlag struct {
	manifest.Word
	value string
}

// heapFlags returns the flags that count of those which match. A runtime reads its own variables before its command
// line, except for _JAVA_OPTIONS. Any other variable, such as JAVA_OPTS, is for a script to put on the command line.
func heapFlags(c *manifest.Container, pattern *regexp.Regexp) []heapFlag {
	last := func(words ...manifest.Word) []heapFlag {
		var found []heapFlag
		for _, word := range words {
			for _, m := range pattern.FindAllStringSubmatch(word.Text, -1) {
				found = []heapFlag{{manifest.Word{Text: m[0], Position: word.Position}, m[1]}}
			}
		}
		return found
	}
	variable := func(name string) manifest.Word {
		return manifest.Word{Text: c.Env[name].Text, Position: c.Env[name].Position}
	}
	own := []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "NODE_OPTIONS"}
	var forScripts []heapFlag
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if !slices.Contains(own, name) {
			forScripts = append(forScripts, last(variable(name))...)
		}
	}
	for _, found := range [][]heapFlag{
		last(variable("_JAVA_OPTIONS")), last(c.Command...), forScripts,
		last(variable(own[0]), variable(own[1]), variable(own[2])),
	} {
		if found != nil {
			return found
		}
	}
	return nil
}

// checkHeap warns of each heap setting that leaves too little of the memory limit for the rest of the process.
func (c *Container) checkHeap(spec *manifest.Container) {
	if c.memoryLimit <= 0 {
		return
	}
	check := func(flag heapFlag, heap, outside int64, fix string) {
		if model.HeapFits(heap, c.memoryLimit) && heap+outside <= c.memoryLimit {
			return
		}
		c.warnAt("heap-too-large", flag.Position, "runtimes", fix+", or find a size with cgrouplab size",
			"%s lets the heap grow to %s under a memory limit of %s, so the kernel can kill the program before it "+
				"collects its garbage", flag.Text, humanSize(heap), humanSize(c.memoryLimit))
	}
	// Three quarters of the limit is the usual advice, but is too much of a very small one.
	advised := func(outside int64) int64 { return max(min(c.memoryLimit/4*3, c.memoryLimit-outside)>>20, 1) }
	jvmFix := fmt.Sprintf("set -Xmx%dm or less", advised(minOutsideJVMHeap))

	sizes := heapFlags(spec, jvmHeapSize)
	for _, flag := range sizes {
		heap, _ := units.RAMInBytes(flag.value) // the pattern has checked it
		check(flag, heap, minOutsideJVMHeap, jvmFix)
	}
	// A size overrides a percentage, wherever each is written.
	for _, flag := range heapFlags(spec, jvmHeapPercentage) {
		if percent, _ := strconv.ParseFloat(flag.value, 64); sizes == nil {
			check(flag, int64(percent/100*float64(c.memoryLimit)), minOutsideJVMHeap, jvmFix)
		}
	}
	for _, flag := range heapFlags(spec, nodeHeapSize) {
		heap, _ := units.RAMInBytes(flag.value + "m")
		check(flag, heap, minOutsideNodeHeap, fmt.Sprintf("set it to %d or less", advised(minOutsideNodeHeap)))
	}
}

// These are signs of a program that is not written in Go: the name of its image or of its command, and its variables.
var (
	otherImage = regexp.MustCompile(`^(openjdk|eclipse-temurin|amazoncorretto|tomcat|jetty|maven|gradle|` +
		`elasticsearch|opensearch|kafka|zookeeper|cassandra|keycloak|jenkins|node|python|ruby|php|wordpress|aspnet|` +
		`postgres|postgresql|mysql|mariadb|mongo|mongodb|redis|valkey|memcached|rabbitmq|` +
		`nginx|httpd|haproxy|envoy|busybox)$`)
	interpreter = regexp.MustCompile(
		`^(java|node|npm|npx|yarn|pnpm|deno|bun|python[\d.]*|gunicorn|uvicorn|celery|ruby|rails|php|php-fpm|dotnet)$`)
	otherVariable = regexp.MustCompile(`(^|_)(JAVA_OPTS|JAVA_OPTIONS|JAVA_TOOL_OPTIONS|JVM_OPTS)$|` +
		`^NODE_(OPTIONS|ENV)$|^PYTHON(PATH|UNBUFFERED)$|^(RAILS_ENV|SPRING_PROFILES_ACTIVE|ASPNETCORE_\w+)$`)
)

// isNotGo reports whether a container is plainly not a Go program. A variable of the Go runtime outweighs other signs.
func isNotGo(c *manifest.Container) bool {
	for _, name := range []string{"GOMAXPROCS", "GOMEMLIMIT", "GOGC", "GODEBUG"} {
		if _, isSet := c.Env[name]; isSet {
			return false
		}
	}
	image, _, _ := strings.Cut(c.Image, "@")
	image, _, _ = strings.Cut(path.Base(image), ":")
	variables := slices.Collect(maps.Keys(c.Env))
	if otherImage.MatchString(image) || slices.ContainsFunc(variables, otherVariable.MatchString) {
		return true
	}
	if len(c.Command) > 0 && interpreter.MatchString(path.Base(c.Command[0].Text)) {
		return true
	}
	return slices.Concat(heapFlags(c, jvmHeapSize), heapFlags(c, jvmHeapPercentage), heapFlags(c, nodeHeapSize)) != nil
}
