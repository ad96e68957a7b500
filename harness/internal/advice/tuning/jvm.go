package tuning

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// This file follows Arguments::set_heap_size and os::is_server_class_machine in HotSpot, and the launcher's java.c.

var (
	// A program that only fills its heap needs 10 to 17 MiB more under JDK 8, 17 and 25.
	jvmHeap = &partKind{tooLarge: finding.HeapTooLarge, least: 8 * mib, usual: 32 * mib, percent: 75}
	// jvmBuffers is for direct memory.
	jvmBuffers = &partKind{tooLarge: finding.MemoryBudget, percent: 90}
)

func jvmReader() reader {
	return reader{
		runtime: JVM, command: regexp.MustCompile(`^java$`),
		image: regexp.MustCompile(`^(openjdk|eclipse-temurin|amazoncorretto|tomcat|jetty|maven|gradle|elasticsearch|` +
			`opensearch|kafka|zookeeper|cassandra|keycloak|jenkins)$`),
		signs:         regexp.MustCompile(`(^|_)(JAVA_OPTS|JAVA_OPTIONS|JVM_OPTS)$|^SPRING_PROFILES_ACTIVE$`),
		flagVariables: []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"},
		flag: regexp.MustCompile(`^(-X?(mx|ms|mn|ss)[\d.]+\w{0,3}` +
			`|-XX:[+-](Use\w*(GC|ContainerSupport|ForHeap|ForCPUCount|CompressedOops)|Unlock\w+|AggressiveHeap` +
			`|AlwaysPreTouch|IgnoreUnrecognizedVMOptions|(Always|Never)ActAsServerClassMachine)` +
			`|-XX:\w*(Heap|RAM|Processor|NewSize|DirectMemory)\w*=[\d.]+\w{0,3}|-XX:(VMOptionsFile|Flags)=.+|@.+)$`),
		heapFlag: regexp.MustCompile(`(?:-Xm[xsn]|-XX:(?:(?:Max|Min|Initial)(?:HeapSize|RAM\w*)|MaxDirectMemorySize|` +
			`ActiveProcessorCount)=|-XX:[+-]Use\w*(?:GC|ContainerSupport)\b)[^\s"';&|,\]\\]*`),
		split: splitJVM, read: readJVM,
	}
}

var takesJVMValue = oneOf(`-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --add-opens
	--add-exports --add-reads --patch-module --limit-modules --enable-native-access --source`)

func splitJVM(args []Word) ([]Word, string) {
	flags, script := untilScript(joinValues(args, takesJVMValue))
	for i, flag := range flags {
		switch {
		case strings.HasPrefix(flag.Text, "--module="):
			return flags[:i], flag.value()
		case flag.Text == "-jar" && i+1 < len(flags) && flags[i+1].isUnknown():
			return flags[:i], flags[i+1].Text
		}
	}
	return flags, script
}

// jvmFlags returns a JVM's flags in the order in which it reads them. The last of a kind wins.
func jvmFlags(p Process, added []Word, readsLauncherVariable bool) []Word {
	flags := p.flagsIn("JAVA_TOOL_OPTIONS")
	if readsLauncherVariable {
		flags = append(flags, p.flagsIn("JDK_JAVA_OPTIONS")...)
	}
	return slices.Concat(flags, added, p.Flags, p.flagsIn("_JAVA_OPTIONS"))
}

var maxHeapPrefixes = []string{"-Xmx", "-mx", "-XX:MaxHeapSize="}

var java8Image = regexp.MustCompile(`(?:jdk|jre|java|temurin|corretto)[-:]?(?:1\.)?8(?:$|[-u._:])`)

func readJVM(p Process, l Limits) Settings {
	isJava8 := java8Image.MatchString(p.image)
	own, _ := last(p.Flags, maxHeapPrefixes...)
	s := readWorst(p, own.Text != "", func(added []Word) Settings {
		return jvm{p, l, jvmFlags(p, added, !isJava8), isJava8}.read()
	})
	// Java 8 does not read JDK_JAVA_OPTIONS, so that cannot hide a larger heap unless the JVM has been asked.
	if _, isSet := p.Env["JDK_JAVA_OPTIONS"]; isSet && p.Heap == 0 {
		if old := (jvm{p, l, jvmFlags(p, nil, false), false}).read(); old.Total() > max(s.Total(), l.Memory) {
			old.doubt("under Java 8")
			s.Budget = old.Budget
		}
	}
	return s
}

// A jvm is one reading of a process's flags.
type jvm struct {
	Process
	limits  Limits
	flags   []Word
	isJava8 bool
}

func (j jvm) read() Settings {
	var s Settings
	j.checkFlags(&s)
	heap, setting := j.maxHeap()
	switch {
	case j.Heap > 0:
		heap = j.Heap
	case j.isGuessed && setting.Text == "":
		unknown := heapNotGiven("the JVM's heap", j.limits)
		s.Budget, s.Findings, heap = unknown.Budget, append(s.Findings, unknown.Findings...), 0
	}
	if heap > 0 {
		j.addMemory(&s, heap, setting)
	}
	j.checkLimitsAreRead(&s)
	j.chooseCollector(&s)
	return s
}

var (
	jvmSize     = regexp.MustCompile(`^(?i)(\d+|0x[\da-f]+)([kmgt]?)$`)
	jvmSizeFlag = regexp.MustCompile(`^(-X?m[xs]|-XX:(?:(?:Max|Min|Initial)HeapSize|MaxRAM|` +
		`MaxDirectMemorySize)=)(.*)$`)
	wholePercentage = regexp.MustCompile(`^-XX:\w+RAMPercentage=\d+$`)
	otherSpelling   = regexp.MustCompile(`^(?i)([\d.]+)([kmgt]?)i?b?$`)
)

func unitOf(letter string) float64 {
	if letter == "" {
		return 1
	}
	return math.Pow(1024, float64(1+strings.Index("kmgt", strings.ToLower(letter))))
}

// parseSize reads a whole number with k, m, g or t. It returns 0 for a text that is no size.
func parseSize(text string) int64 {
	m := jvmSize.FindStringSubmatch(text)
	if m == nil {
		return 0
	}
	n, _ := strconv.ParseFloat(m[1], 64)
	if digits, isHex := strings.CutPrefix(strings.ToLower(m[1]), "0x"); isHex {
		whole, _ := strconv.ParseUint(digits, 16, 64) // too many digits give the largest number
		n = float64(whole)
	}
	return bytesOf(n, unitOf(m[2]))
}

func (j jvm) size(prefixes ...string) (int64, Word) {
	flag, value := last(j.flags, prefixes...)
	return parseSize(value), flag
}

func (j jvm) initialHeap() (int64, Word) {
	return j.size(append([]string{"-XX:MinHeapSize="}, initialHeapPrefixes...)...)
}

var initialHeapPrefixes = []string{"-Xms", "-ms", "-XX:InitialHeapSize="}

// InitialHeapFlag returns the flag that gives a JVM's heap its size at the start, or "".
func (p Process) InitialHeapFlag() string {
	flag, _ := last(jvmFlags(p, nil, true), initialHeapPrefixes...)
	return flag.Text
}

// startingHeap returns the heap that a JVM's flags make it start with, and the flag that decides it. A size of 0 leaves
// the choice to the percentage.
func (j jvm) startingHeap() (int64, Word) {
	if initial, flag := j.size(initialHeapPrefixes...); initial > 0 {
		return initial, flag
	}
	flag, value := last(j.flags, "-XX:InitialRAMPercentage=")
	percent, _ := strconv.ParseFloat(value, 64) // the JVM has started, so it is a number
	return bytesOf(percent/100, float64(j.limits.Memory)), flag
}

// jvmUnder reads a process's flags as Java 9 and later do, under a memory limit.
func (p Process) jvmUnder(limit int64) jvm {
	return jvm{Process: p, limits: Limits{Memory: limit}, flags: jvmFlags(p, nil, true)}
}

// SmallerInitialHeap returns the flag that makes a JVM start with less than its whole heap under a memory limit, or "".
func (p Process) SmallerInitialHeap(limit int64) string {
	initial, flag := p.jvmUnder(limit).startingHeap()
	if initial >= min(p.MaxHeap(limit), limit) {
		return ""
	}
	return flag.Text
}

// ResidentHeap returns how much of its heap a JVM touches at its start under a memory limit.
func (p Process) ResidentHeap(limit int64) int64 {
	j := p.jvmUnder(limit)
	if _, touches := j.switched("+", "AlwaysPreTouch"); !touches {
		return 0
	}
	initial, _ := j.startingHeap()
	return min(initial, p.MaxHeap(limit))
}

// MaxHeap returns the heap limit that a JVM of Java 9 or later takes from its flags under a memory limit, or 0 if that
// depends on the machine.
func (p Process) MaxHeap(limit int64) int64 {
	heap, _ := p.jvmUnder(limit).maxHeap()
	return heap
}

// LimitsDirectMemory reports whether a JVM's direct buffers have a limit of their own, in place of its heap's size.
func (p Process) LimitsDirectMemory() bool {
	_, flag := jvm{flags: jvmFlags(p, nil, true)}.size("-XX:MaxDirectMemorySize=")
	return flag.Text != ""
}

// switched returns the last flag of a switch, and whether it has the given sign.
func (j jvm) switched(sign, name string) (Word, bool) {
	flag, _ := last(j.flags, "-XX:+"+name, "-XX:-"+name)
	return flag, flag.Text == "-XX:"+sign+name
}

// checkFlags finds the flags that cannot be read here, and those with which the JVM does not start.
func (j jvm) checkFlags(s *Settings) {
	refuses := func(flag Word, why, correct string) { s.refuses("the JVM", flag, why, correct) }
	for _, flag := range j.flags {
		m := jvmSizeFlag.FindStringSubmatch(flag.Text)
		isFile := strings.HasPrefix(flag.Text, "@") || strings.HasPrefix(flag.Text, "-XX:VMOptionsFile=") ||
			strings.HasPrefix(flag.Text, "-XX:Flags=")
		isSizing := m != nil || strings.Contains(flag.Text, "RAM") || isOnlyVariable.MatchString(flag.Text)
		switch {
		case j.Heap > 0:
		case isFile || isSizing && flag.isUnknown() || m != nil && !otherSpelling.MatchString(m[2]) &&
			!jvmSize.MatchString(m[2]):
			s.notChecked(flag)
		case m != nil && !jvmSize.MatchString(m[2]):
			parts := otherSpelling.FindStringSubmatch(m[2])
			n, _ := strconv.ParseFloat(parts[1], 64)
			refuses(flag, "it takes only a whole number with k, m or g",
				fmt.Sprintf("%s%dm", m[1], max(bytesOf(n, unitOf(parts[2]))/mib, minAdvised)))
		case m != nil && slices.Contains(maxHeapPrefixes, m[1]) && parseSize(m[2]) < mib:
			refuses(flag, "a size without a unit is bytes", m[1]+strings.TrimRight(m[2], "kK")+"m")
		case m != nil && !strings.HasPrefix(m[1], "-X") && strings.HasSuffix(flag.variable, "_OPTIONS") &&
			flag.variable != "JDK_JAVA_OPTIONS":
			refuses(flag, "only the command line takes that spelling", "-X"+flag.Text[1:])
		case strings.Contains(flag.Text, "RAMPercentage=") && strings.HasSuffix(flag.Text, "%"):
			percent, _ := strconv.ParseFloat(strings.TrimSuffix(flag.value(), "%"), 64)
			refuses(flag, "it takes no percent sign",
				fmt.Sprintf("%s%.1f", strings.TrimSuffix(flag.Text, flag.value()), percent))
		case j.isJava8 && wholePercentage.MatchString(flag.Text):
			refuses(flag, "Java 8 needs a decimal point there", flag.Text+".0")
		}
	}
	most, mostFlag := j.size(maxHeapPrefixes...)
	if initial, flag := j.initialHeap(); most >= mib && initial > most {
		refuses(flag, "that is above "+mostFlag.Text, fmt.Sprintf("-Xms%dm", most/mib))
	}
}

// defaultMaxHeap is the MaxHeapSize that the JVM's own choice starts from: 96 MiB, scaled for 64 bits.
const defaultMaxHeap = 130862280

// maxHeap returns the heap limit and the flag that decides it. The limit is 0 if it depends on the machine.
func (j jvm) maxHeap() (int64, Word) {
	if heap, flag := j.size(maxHeapPrefixes...); flag.Text != "" {
		return heap, flag
	}
	memory, setting := j.size("-XX:MaxRAM=")
	if _, ignores := j.switched("-", "UseContainerSupport"); setting.Text == "" && !ignores {
		memory = j.limits.Memory
	}
	share := func(name string, standard float64) (int64, Word) {
		flag, value := last(j.flags, "-XX:"+name+"Percentage=")
		percent, err := strconv.ParseFloat(value, 64)
		if flag.Text == "" {
			var fraction float64
			flag, value = last(j.flags, "-XX:"+name+"Fraction=")
			fraction, err = strconv.ParseFloat(value, 64)
			percent = 100 / max(fraction, 1)
		}
		if err != nil || !(percent >= 0) {
			percent = standard
		}
		return bytesOf(min(percent, 100)/100, float64(memory)), cmp.Or(flag, setting)
	}
	// Below about 250 MiB, MinRAMPercentage gives the maximum, and MaxRAMPercentage has no effect.
	heap, flag := share("MinRAM", 50)
	if heap >= defaultMaxHeap {
		heap, flag = share("MaxRAM", 25)
		heap = max(heap, defaultMaxHeap)
	} else if ignored, _ := last(j.flags, "-XX:MaxRAMPercentage="); flag.Text == "" && ignored.Text != "" {
		flag = Word{Text: "half of a small limit", At: ignored.At}
	}
	if aggressive, isOn := j.switched("+", "AggressiveHeap"); isOn && memory > 0 {
		heap, flag = max(min(memory/2, memory-160*mib), 0), aggressive
	}
	// The JVM raises its own choice to the initial size.
	if initial, initialFlag := j.initialHeap(); initial > heap {
		return initial, initialFlag
	}
	return heap, flag
}

func (j jvm) addMemory(s *Settings, bytes int64, setting Word) {
	heap := jvmHeap.part("heap", bytes, setting, func(size int64) string { return j.resizeHeap(setting, size) })
	heap.Processes = max(j.Count, 1)
	s.Parts, s.NotCounted = []Part{heap}, []string{"the classes and threads of a large program"}

	direct, flag := j.size("-XX:MaxDirectMemorySize=")
	resize := func(size int64) string {
		return replace(flag, fmt.Sprintf("-XX:MaxDirectMemorySize=%dm", size), "JAVA_TOOL_OPTIONS")
	}
	if direct > 0 {
		buffers := jvmBuffers.part("of direct memory", direct, flag, resize)
		buffers.Processes = heap.Processes
		s.Parts = append(s.Parts, buffers)
		return
	}
	s.NotCounted = append([]string{"direct buffers"}, s.NotCounted...)
	if room := (j.limits.Memory - heap.total()) / int64(heap.Processes); room >= 0 && room < bytes {
		f := finding.DirectMemory.New("direct buffers may take as much again as the heap of %s, and only %s is left "+
			"for them", render.Size(bytes), render.Size(room)).At(setting.At)
		if f.Fix = "lower the heap, and set -XX:MaxDirectMemorySize"; jvmBuffers.advised(room) > 0 {
			f.Fix = resize(jvmBuffers.advised(room))
		}
		s.add(f)
	}
}

// resizeHeap gives a size in place of any other setting, since a percentage does not apply under a small limit.
func (j jvm) resizeHeap(setting Word, size int64) string {
	text := fmt.Sprintf("-Xmx%dm", size)
	initial, initialFlag := j.initialHeap()
	if !strings.HasPrefix(setting.Text, "-") || setting == initialFlag {
		setting = Word{}
	}
	fix := replace(setting, text, "JAVA_TOOL_OPTIONS")
	if initial > size*mib {
		fix += ", and " + replace(initialFlag, fmt.Sprintf("-Xms%dm", size), "")
	}
	if young, flag := j.size("-Xmn"); young > size*mib/2 {
		fix += ", and remove " + flag.Text
	}
	return fix
}

// cpus returns the CPUs that the JVM counts, or 0 if that is not known, and the flag that overrides the limit.
func (j jvm) cpus() (int, Word) {
	flag, value := last(j.flags, "-XX:ActiveProcessorCount=")
	n, _ := strconv.Atoi(value)
	if n > 0 {
		return n, flag
	}
	if flag, ignores := j.switched("-", "UseContainerSupport"); ignores {
		return cmp.Or(j.CPUs, j.limits.NodeCPUs), flag
	}
	return cmp.Or(j.CPUs, j.limits.WholeCPUs(), j.limits.NodeCPUs), Word{}
}

func (j jvm) checkLimitsAreRead(s *Settings) {
	cpus, flag := j.cpus()
	allowed := j.limits.WholeCPUs()
	off, ignores := j.switched("-", "UseContainerSupport")
	most, _ := j.size(append([]string{"-XX:MaxRAM="}, maxHeapPrefixes...)...)
	switch {
	case ignores && j.limits.Memory > 0 && most == 0 || ignores && flag == off && allowed > 0 &&
		(cpus == 0 || cpus > allowed):
		s.add(finding.JVMIgnoresLimits.New("with %s the JVM sizes itself for the whole machine, and not for its limits",
			off.Text).At(off.At).WithFix("remove %s", off.Text))
	case allowed > 0 && cpus > allowed:
		s.add(finding.JVMIgnoresLimits.New("the JVM counts %d CPUs under a CPU limit of %v, so it starts more threads "+
			"than the limit can feed", cpus, j.limits.CPUs).At(flag.At).
			WithFix("%s", replace(flag, fmt.Sprint("-XX:ActiveProcessorCount=", allowed), "JAVA_TOOL_OPTIONS")))
	}
}

var collectorFlag = regexp.MustCompile(`^-XX:\+Use(Serial|Parallel|G1|Z|Shenandoah|ConcMarkSweep|Epsilon)GC$`)

// serverMemory is the least memory with which the JVM takes a machine for a server.
const serverMemory = 1792 * mib

func (j jvm) chooseCollector(s *Settings) {
	for _, flag := range j.flags {
		if m := collectorFlag.FindStringSubmatch(flag.Text); m != nil {
			s.Collector = m[1]
		}
	}
	cpus, _ := j.cpus()
	_, ignores := j.switched("-", "UseContainerSupport")
	_, isServer := j.switched("+", "AlwaysActAsServerClassMachine")
	isSmall := j.limits.Memory > 0 && j.limits.Memory < serverMemory && !ignores
	switch {
	case s.Collector != "":
	case !isServer && (cpus == 1 || isSmall):
		s.Collector = "Serial"
		unless := ""
		if j.isGuessed {
			unless = ", unless its image or start script names another"
		}
		s.add(finding.SerialCollector.New("with under 2 CPUs or 1792 MiB the JVM chooses the Serial collector%s",
			unless).
			WithFix("if its pauses matter, add -XX:+UseG1GC to JAVA_TOOL_OPTIONS"))
	case j.isJava8:
		s.Collector = "Parallel"
	default:
		s.Collector = "G1 (Parallel in Java 8)"
	}
}
