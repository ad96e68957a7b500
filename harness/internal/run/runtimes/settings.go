package runtimes

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// sizingFlags match the flags that decide a runtime's heap and CPUs. Their values are numbers or the names of files of
// further flags, so they hold no secret.
var sizingFlags = map[Runtime]*regexp.Regexp{
	JVM: regexp.MustCompile(`^(-X?(mx|ms|mn|ss)\d+\w?` +
		`|-XX:[+-](Use\w*(GC|ContainerSupport|ForHeap|ForCPUCount|CompressedOops)|Unlock\w+|AggressiveHeap` +
		`|IgnoreUnrecognizedVMOptions)` +
		`|-XX:\w*(Heap|RAM|Processor|NewSize)\w*=[\d.]+\w?|-XX:(VMOptionsFile|Flags)=.+|@.+)$`),
	Node: regexp.MustCompile(
		`^--?(max[-_](old[-_]space|semi[-_]space|heap)[-_]size([-_]percentage)?=[\d.]+|env-file(-if-exists)?=.+)$`),
	Python: regexp.MustCompile(`^-(Xcpu_count=\w+|E|I)$`), // -E and -I have it ignore its variables
}

// valueFlags are the flags whose value may be the next argument.
var valueFlags = map[Runtime][]string{
	JVM: strings.Fields(`-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --add-opens
		--add-exports --add-reads --patch-module --limit-modules --enable-native-access --source`),
	Node: strings.Fields(`-r --require --import --loader --experimental-loader -e --eval -p --print -C --conditions
		--title --env-file --env-file-if-exists --input-type --inspect-port --watch-path --max-http-header-size
		--unhandled-rejections --dns-result-order --disable-warning --max-old-space-size-percentage
		--cpu-prof-dir --diagnostic-dir --heap-prof-dir --heapsnapshot-near-heap-limit --heapsnapshot-signal
		--icu-data-dir --openssl-config --redirect-warnings --report-dir --report-filename --report-signal
		--secure-heap --tls-cipher-list --v8-pool-size --allow-fs-read --allow-fs-write --disable-proto`),
	Python: {"-W", "-X"},
}

// splitArgs returns the sizing flags among a runtime's arguments, and the script or class that ends its flags.
func splitArgs(runtime Runtime, args []string) (flags []string, script string) {
	pattern := sizingFlags[runtime]
	for i := 0; pattern != nil && i < len(args); i++ {
		arg := args[i]
		switch {
		case slices.Contains(valueFlags[runtime], arg) && i+1 < len(args):
			i++
			if runtime != Python {
				arg += "="
			}
			arg += args[i]
		case runtime == JVM && strings.HasPrefix(arg, "@"):
		case arg == "--" || strings.HasPrefix(arg, "--module=") || !strings.HasPrefix(arg, "-"):
			return flags, arg
		}
		if pattern.MatchString(arg) {
			flags = append(flags, arg)
		}
	}
	return flags, ""
}

// flagVariables hold flags for a runtime, and numberVariables hold one number.
var (
	flagVariables = map[Runtime][]string{
		JVM:  {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"},
		Node: {"NODE_OPTIONS"},
	}
	numberVariables = map[Runtime][]string{Go: {"GOMAXPROCS", "GOMEMLIMIT"}, Python: {"PYTHON_CPU_COUNT"}}
)

// Variables returns the names of the variables that size a runtime.
func (r Runtime) Variables() []string { return slices.Concat(flagVariables[r], numberVariables[r]) }

// AllFlags returns a program's flags from its variables and its command line. Of two that conflict, the later counts.
func AllFlags(p result.Program) []string {
	// The JVM reads _JAVA_OPTIONS after its command line, and the other variables before it.
	before := p.Env["JAVA_TOOL_OPTIONS"] + " " + p.Env["JDK_JAVA_OPTIONS"] + " " + p.Env["NODE_OPTIONS"]
	return slices.Concat(strings.Fields(before), p.Flags, strings.Fields(p.Env["_JAVA_OPTIONS"]))
}

// sizingVariables returns those of a process's variables that size its runtime, without any other flags in them.
func sizingVariables(runtime Runtime, environ []string) map[string]string {
	env := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if slices.Contains(flagVariables[runtime], name) {
			var flags []string
			for word := range strings.FieldsSeq(value) {
				if flag := strings.Trim(word, `"'`); sizingFlags[runtime].MatchString(flag) {
					flags = append(flags, flag)
				}
			}
			value = strings.Join(flags, " ")
		}
		if value != "" && slices.Contains(runtime.Variables(), name) {
			env[name] = value
		}
	}
	if len(env) == 0 {
		return nil
	}
	return env
}

// packageManagers run on Node, and stay alive while the script that they started runs.
var packageManagers = []string{"npm", "npx", "yarn", "pnpm"}

// packageManager returns the package manager that a script's path or a process title names, or "".
func packageManager(script string) string {
	command, _, _ := strings.Cut(script, " ")
	name, _, _ := strings.Cut(path.Base(command), ".")
	if name = strings.TrimSuffix(name, "-cli"); slices.Contains(packageManagers, name) {
		return name
	}
	return ""
}
