package explain

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// The least that each runtime needs outside its heap. The smallest servers in docs/sizing.md need more.
const (
	minOutsideJVMHeap  = 32 << 20
	minOutsideNodeHeap = 16 << 20
)

// maxFilledIn is the longest value that is filled into a command. That is enough for a size, and the flags in a longer
// variable are checked where the variable is set.
const maxFilledIn = 16

// These match a heap flag, with its value as the group. A flag may stand anywhere in a shell's script.
var (
	jvmHeapSize       = regexp.MustCompile(`(?:-Xmx|-XX:MaxHeapSize=)(\d+[kKmMgGtT]?)\b`)
	jvmHeapPercentage = regexp.MustCompile(`-XX:MaxRAMPercentage=(\d+(?:\.\d+)?)`)
	jvmInitialHeap    = regexp.MustCompile(`(?:-Xms|-XX:InitialHeapSize=)(\d+[kKmMgGtT]?)\b`)
	nodeHeapSize      = regexp.MustCompile(`--max[-_]old[-_]space[-_]size[= ](\d+)\b`)

	// anyHeapFlag matches one whatever its value is.
	anyHeapFlag = regexp.MustCompile(
		`(?:-Xmx|-XX:MaxHeapSize=|-XX:MaxRAMPercentage=|--max[-_]old[-_]space[-_]size[-_= ])[^\s"';&|]*`)
	// nextCommand separates the commands of a shell's script.
	nextCommand = regexp.MustCompile(`&&|[;|\n]`)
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
	var inCommands []heapFlag
	for _, words := range commands(c) {
		inCommands = append(inCommands, last(words...)...)
	}
	for _, found := range [][]heapFlag{
		last(variable("_JAVA_OPTIONS")), inCommands, forScripts,
		last(variable(own[0]), variable(own[1]), variable(own[2])),
	} {
		if found != nil {
			return found
		}
	}
	return nil
}

// commands splits a container's command where a shell would, with the variables that are known filled in.
func commands(c *manifest.Container) [][]manifest.Word {
	lookUp := func(name string) string {
		if v := c.Env[name]; v.Known && len(v.Value) <= maxFilledIn {
			return v.Value
		}
		return "${" + name + "}"
	}
	all := [][]manifest.Word{nil}
	for _, word := range c.Command {
		for i, part := range nextCommand.Split(strings.ReplaceAll(word.Text, "\\\n", " "), -1) {
			if i > 0 {
				all = append(all, nil)
			}
			filled := manifest.Word{Text: os.Expand(part, lookUp), Position: word.Position}
			all[len(all)-1] = append(all[len(all)-1], filled)
		}
	}
	return all
}

// findUnreadableHeapFlags records each heap flag whose value is not known, or is not one that the runtime takes.
func (c *Container) findUnreadableHeapFlags(spec *manifest.Container) {
	words := slices.Concat(commands(spec)...)
	for _, v := range spec.Env {
		words = append(words, manifest.Word{Text: v.Text, Position: v.Position})
	}
	for _, word := range words {
		for _, flag := range anyHeapFlag.FindAllString(word.Text, -1) {
			if flag != jvmHeapSize.FindString(flag)+jvmHeapPercentage.FindString(flag)+nodeHeapSize.FindString(flag) {
				c.addUnchecked(flag, word.Position)
			}
		}
	}
}

// checkHeap warns of each heap setting that leaves too little of the memory limit for the rest of the process.
func (c *Container) checkHeap(spec *manifest.Container) {
	if c.memoryLimit <= 0 {
		return
	}
	c.findUnreadableHeapFlags(spec)
	check := func(flag heapFlag, heap, outside int64, fix string) {
		if model.HeapFits(heap, c.memoryLimit) && heap+outside <= c.memoryLimit {
			return
		}
		c.warnAt("heap-too-large", flag.Position, "runtimes", fix+", or find a size with cgrouplab size",
			"%s lets the heap grow to %s under a memory limit of %s, so the kernel can kill the program before it "+
				"collects its garbage", flag.Text, render.Size(heap), render.Size(c.memoryLimit))
	}
	// Three quarters of the limit is the usual advice, but is too much of a very small one.
	advised := func(outside int64) int64 { return max(min(c.memoryLimit/4*3, c.memoryLimit-outside)>>20, 1) }
	jvmFix := fmt.Sprintf("set -Xmx%dm or less", advised(minOutsideJVMHeap))

	sizes := heapFlags(spec, jvmHeapSize)
	for _, flag := range sizes {
		heap, _ := units.RAMInBytes(flag.value) // the pattern has checked it
		check(flag, heap, minOutsideJVMHeap, jvmFix)
	}
	// Without a maximum, the JVM raises its default to the initial size.
	for _, flag := range heapFlags(spec, jvmInitialHeap) {
		if heap, _ := units.RAMInBytes(flag.value); sizes == nil {
			check(flag, heap, minOutsideJVMHeap, fmt.Sprintf("set -Xms%dm or less", advised(minOutsideJVMHeap)))
		}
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
