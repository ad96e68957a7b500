package tuning

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning/tuningtest"
)

// containerOf reads a line of variables and a command, in which a tilde stands for a space within a word.
func containerOf(line string) Container {
	c := Container{Env: map[string]Variable{}}
	for word := range strings.FieldsSeq(line) {
		word = strings.ReplaceAll(word, "~", " ")
		switch name, value, _ := strings.Cut(word, "="); {
		case name == "IMAGE":
			c.Image = value
		case c.Command == nil && assignment.MatchString(word):
			c.Env[name] = Variable{Text: value, Known: !strings.Contains(value, "$")}
		default:
			c.Command = append(c.Command, Word{Text: word})
		}
	}
	return c
}

func findingsOf(c Container, l Limits) []finding.Finding {
	j := c.Judge(l)
	return append(j.Findings, j.Judge(l)...)
}

func failing(findings []finding.Finding) string {
	var rules []string
	for _, f := range findings {
		if f.Fails() {
			rules = append(rules, string(f.Rule))
		}
	}
	return strings.Join(rules, " ")
}

// The sizes are those that the runtimes themselves print, under a limit of 512 MiB unless the line gives another.
func TestHeapsAndCaches(t *testing.T) {
	for line, want := range map[string]int64{
		"java -jar a.jar":                         128,
		"300 java -jar a.jar":                     124, // the JVM rounds it up to 126
		"200 java -XX:MaxRAMPercentage=90.0 Main": 100,
		"java -XX:MaxRAMPercentage=75.0 Main":     384,
		"java -XX:MaxRAMFraction=1 Main":          512,
		"java -XX:MaxRAM=4g Main":                 1024,
		"java -mx2g Main":                         2048,
		"java -Xms400m Main":                      400,
		"java -Xmx0x10000000 Main":                256,
		"java -XX:+AggressiveHeap Main":           256,
		"java -Xmx1g -XX:MaxHeapSize=100m Main":   100,
		"java -Xmx2g -jar a.jar -Xmx128m":         2048,
		"java -cp -Xmx1m -Xmx99m Main":            99,

		"JAVA_TOOL_OPTIONS=-Xmx2g JAVA_OPTS=-Xmx256m java -jar a.jar":    2048,
		"JAVA_TOOL_OPTIONS=-Xmx2g MAVEN_OPTS=-Xmx256m ./start":           2048,
		"JAVA_TOOL_OPTIONS=-Xmx2g -Xmx256m":                              2048,
		"JAVA_TOOL_OPTIONS=-Xmx2g JDK_JAVA_OPTIONS=-Xmx256m java Main":   2048,
		"JAVA_TOOL_OPTIONS=-Xmx2g java -Xmx256m Main":                    256,
		"_JAVA_OPTIONS=-Xmx2g java -Xmx256m Main":                        2048,
		"JAVA_OPTS=-Xmx2g java -Xmx256m Main":                            256,
		"JAVA_OPTS=-Xmx64m ./start":                                      64,
		"O=-Xmx300m sh -c exec~java~-Xmx2g~$O~Main":                      300,
		"sh -c H=3;~export~JAVA_TOOL_OPTIONS=-Xmx${H}00m;~java~Main":     300,
		"sh -c java~-Xmx${H:-77m}~Main":                                  77,
		"sh -ec java~-Xmx2g~A~&&~java~-Xmx99m~B":                         2048,
		"sh -c java~-Xmx100m~A~&~java~-Xmx200m~B":                        300,
		"JAVA_TOOL_OPTIONS=-Xmx2g sh -c unset~JAVA_TOOL_OPTIONS;~java~A": 128,
		"tini -- env _JAVA_OPTIONS=-Xmx90m java Main":                    90,
		"java -Xmx200m -XX:MaxDirectMemorySize=100m Main":                300,

		`O=-Xmx2g sh -c if~[~-z~"$O"~];~then~O=-Xmx256m;~fi;~exec~java~$O~A`:    2048,
		`O=-Xmx256m sh -c [~-z~"$O"~]~&&~O=-Xmx2g;~exec~java~$O~A`:              256,
		`B=1 sh -c if~[~$B~=~1~];~then~H=4g;~else~H=256m;~fi;~java~-Xmx$H~A`:    4096,
		`O=-Xmx2g sh -c if~[~-f~x~];~then~O=-Xmx256m;~fi;~java~$O~A`:            2048,
		"sh -c for~i~in~1~2~3;~do~java~-Xmx300m~A~&~done;~wait":                 900,
		"sh -c f(){~java~-Xmx300m~$1;~};~f~A~&~f~B~&~wait":                      600,
		"sh -c java~-Xmx300m~A~|~java~-Xmx300m~B":                               600,
		"sh -c memcached~-dm~300;~exec~java~-Xmx300m~A":                         600,
		"sh -c redis-server~--maxmemory~300mb~--daemonize~yes;~java~-Xmx300m~A": 600,

		"node a.js":      256,
		"2048 node a.js": 1024,
		"node --max-old-space-size=2048 a.js --max-old-space-size=64":          2048,
		"node --max-heap-size=2048 a.js":                                       2048,
		"NODE_OPTIONS=--max-old-space-size=107 node --max-heap-size=497 a.js":  875,
		"NODE_OPTIONS=--max-old-space-size=186 node --max-heap-size=201 a.js":  210,
		"NODE_OPTIONS=--max-old-space-size=312 node --max-heap-size=480 a.js":  504,
		"node --max-old-space-size-percentage 50 --max-old-space-size=64 a.js": 256,
		"NODE_OPTIONS=--max_old_space_size=99 npm start":                       99,
		"NODE_OPTIONS=--max-old-space-size=99 gosu node node -r b.js a.js":     99,
		"NODE_OPTIONS=--max-old-space-size=100 pm2-runtime -i 4 a.js":          400,

		"DOTNET_GCHeapHardLimit=200000000 dotnet a.dll": 8192,
		"COMPlus_GCHeapHardLimit=0x4000000 ./api":       64,
		"DOTNET_GCHeapHardLimitPercent=32 dotnet a.dll": 256,
		"dotnet a.dll":                                         384,
		"redis-server a.conf --maxmemory 1gb":                  1024,
		"IMAGE=valkey/valkey:9 --maxmemory~100m":               95,
		"IMAGE=redis/redis-stack REDIS_ARGS=--maxmemory~300mb": 300,
		"memcached":                        64,
		"IMAGE=memcached -m512":            512,
		"memcached --memory-limit=300 -vv": 300,
		"docker-entrypoint.sh postgres -c max_connections=9 -c shared_buffers=1GB": 1024,
		"IMAGE=postgres:17 --shared-buffers=12800":                                 100,
		"GOMEMLIMIT=400MiB": 400,
	} {
		limit := int64(512)
		if first, rest, _ := strings.Cut(line, " "); strings.Trim(first, "0123456789") == "" {
			limit, _ = strconv.ParseInt(first, 10, 64)
			line = rest
		}
		budget, got := containerOf(line).Judge(Limits{Memory: limit * mib}).Budget, int64(0)
		for _, p := range budget.Parts {
			got += p.Bytes * int64(p.Processes) / mib
		}
		if got != want {
			t.Errorf("%s: got %s, want %d MiB", line, budget, want)
		}
	}
}

func TestVerdictsUnder256MiBAndOneCPU(t *testing.T) {
	for line, want := range map[string]string{
		"java -Xmx192m Main":                   "",
		"java -Xmx230m Main":                   "memory-budget",
		"java -Xmx256m Main":                   "heap-too-large",
		"JAVA_OPTS=-Xmx1g":                     "heap-too-large",
		"JAVA_OPTS=-Xmx1g java Main":           "memory-budget",
		"java -Xms1g -Xmx128m Main":            "runtime-refuses",
		"java -Xmx128Mi Main":                  "runtime-refuses",
		"java -Xmx128 Main":                    "runtime-refuses",
		"JAVA_TOOL_OPTIONS=-mx99m":             "runtime-refuses",
		"java -XX:-UseContainerSupport Main":   "jvm-ignores-limits",
		"java -XX:ActiveProcessorCount=4 Main": "jvm-ignores-limits",
		"IMAGE=eclipse-temurin:8-jre java -XX:MaxRAMPercentage=75 Main":  "runtime-refuses",
		"IMAGE=eclipse-temurin:18-jre java -XX:MaxRAMPercentage=75 Main": "",

		"node a.js":                         "memory-budget",
		"node --max-old-space-size=1g a.js": "runtime-refuses",
		"node --max-old-space-size 99 a.js": "runtime-refuses",
		"redis-server":                      "cache-unbounded",
		"redis-server --sentinel":           "",
		"redis-server --maxmemory=99mb":     "runtime-refuses",
		"redis-server --maxmemory 99Mi":     "runtime-refuses",
		"memcached -m 1g":                   "runtime-refuses",
		"java -XX:MaxRAMPercentage=75% A":   "runtime-refuses",
		"MAVEN_OPTS=-Xmx2g":                 "memory-budget",
		"redis-server --maxmemory 0":        "cache-unbounded",
		"redis-server --maxmemory 256mb":    "cache-too-large",
		"GOMEMLIMIT=250MiB":                 "gomemlimit-high",
		"GOMEMLIMIT=230MiB":                 "",
		"GOMEMLIMIT=200":                    "gomemlimit-low",
		"GOMEMLIMIT=200Mi":                  "gomemlimit-unreadable",

		"gunicorn -w 1 app:app":                       "",
		"gunicorn -w4 app:app":                        "too-many-workers",
		"WEB_CONCURRENCY=4 python3 -m uvicorn app":    "too-many-workers",
		"WEB_CONCURRENCY=4 gunicorn --workers=1 app":  "",
		"GUNICORN_CMD_ARGS=--workers~3 gunicorn app":  "too-many-workers",
		"celery -A app worker":                        "too-many-workers",
		"celery -A app worker --pool solo":            "",
		"celery -A app beat":                          "",
		"pm2-runtime -i max a.js":                     "too-many-workers",
		"python3 job.py -w 9":                         "",
		"kubectl get node --max-old-space-size-x=999": "",
	} {
		if got := failing(findingsOf(containerOf(line), Limits{Memory: 256 * mib, CPUs: 1})); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestWhatCannotBeReadIsNeverSilent(t *testing.T) {
	for _, line := range []string{
		"", "./start", "IMAGE=node:22", "IMAGE=redis", "redis-server a.conf", "postgres", "python3 a.py", "GOGC=50",
		"GOMEMLIMIT=$(LIMIT)", "java @flags Main", "java -Xmx$(HEAP) Main", "sh -c java~$OPTS~-jar~a.jar",
		"sh -c java~-Xmx$((M/2))m~A", "JAVA_TOOL_OPTIONS=$(SECRET) java Main", "JAVA_OPTS=-Xmx${HEAP}",
		"node --env-file=.env --max-old-space-size=99 a.js", "DOTNET_GCHeapHardLimit=200M", "sh -c java~'unclosed",
		"sh -c java~-version;~exec~./start", "sh -c .~/env;~java~A", "sh -c export~$(cat~x);~node~a.js",
		"sh -c f(){~f;~};~f;~java~A",
		"NODE_OPTIONS=--max-old-space-size=99 pm2-runtime -i max a.js", "redis-server --maxmemory 9mb --include a.conf",
		"sh -c H=9m;~if~[~-f~x~];~then~H=4g;~fi;~java~-Xmx$H~A", "DOTNET_GCHeapHardLimitSOH=0x80000000 dotnet a.dll",
	} {
		findings := findingsOf(containerOf(line), Limits{Memory: 512 * mib})
		isNotChecked := func(f finding.Finding) bool { return f.Rule == finding.NotChecked }
		if failing(findings) != "" || !slices.ContainsFunc(findings, isNotChecked) {
			t.Errorf("%s: got %+v", line, findings)
		}
	}
}

func TestTheCollector(t *testing.T) {
	for limits, want := range map[Limits]string{
		{Memory: 4096 * mib, CPUs: 1}: "Serial", {Memory: 1791 * mib, CPUs: 4}: "Serial",
		{Memory: 1792 * mib, CPUs: 1.5}: "G1 (Parallel in Java 8)",
	} {
		if got := containerOf("java Main").Judge(limits).Collector; got != want {
			t.Errorf("%+v: got %s", limits, got)
		}
		if got := containerOf("java -XX:+UseZGC Main").Judge(limits).Collector; got != "Z" {
			t.Errorf("%+v: got %s", limits, got)
		}
	}
}

func TestFollowingAFixClearsItsFinding(t *testing.T) {
	random, fixed := rand.New(rand.NewPCG(1, 2)), 0
	forms := []string{
		"java -Xmx%dm Main", "java -Xms%dm Main", "java -Xms%[1]dm -Xmx%[1]dm Main", "java -XX:MaxRAM=%dg Main",
		"JAVA_TOOL_OPTIONS=-Xmx%dm~-XX:MaxDirectMemorySize=%dm java Main", "java -XX:MaxRAMPercentage=99.%d Main",
		"node --max-old-space-size=%d a.js", "node a%d.js", "node --max-old-space-size-percentage=99.%d a.js",
		"NODE_OPTIONS=--max-old-space-size=%d pm2-runtime -i 2 a.js", "DOTNET_GCHeapHardLimit=%d000000 dotnet a.dll",
		"redis-server --maxmemory %dmb", "redis-server --port %d", "memcached -m %d", "postgres -c shared_buffers=%dMB",
		"GOMEMLIMIT=%dMiB", "gunicorn -w %d app", "WEB_CONCURRENCY=%d uvicorn app", "celery -A a%d worker",
		"java -XX:ActiveProcessorCount=%d Main", "java -Xmx%dm -XX:MaxDirectMemorySize=8g Main",
		"java -Xmx%dm -Xmn1g Main", "memcached -m %d -I 128m",
	}
	for range 5000 {
		line, _, _ := strings.Cut(fmt.Sprintf(forms[random.IntN(len(forms))], 8+random.IntN(3000), 8+random.IntN(3000)),
			"%!")
		l := Limits{Memory: int64(24+random.IntN(1<<(5+random.IntN(8)))) * mib, CPUs: 2}
		c := containerOf(line)
		findings := findingsOf(c, l)
		i := slices.IndexFunc(findings, finding.Finding.Fails)
		if i < 0 {
			continue
		}
		settings := tuningtest.Settings{Command: textsOf(c.Command), Env: map[string]string{},
			MemoryMiB: l.Memory / mib}
		for name, v := range c.Env {
			settings.Env[name] = v.Text
		}
		settings = settings.With(t, findings[i].Fix)
		l.Memory, fixed = settings.MemoryMiB*mib, fixed+1
		after := findingsOf(Container{Command: Words(settings.Command...), Env: Known(settings.Env)}, l)
		// Only a finding that was there beside it may remain.
		if left := failing(after); left != "" && left != failing(findings[i+1:]) {
			t.Fatalf("%s: %+v\nleads to %+v\n%+v", line, findings[i], settings, after)
		}
	}
	if fixed < 2000 {
		t.Errorf("only %d fixes were tried", fixed)
	}
}

func FuzzJudge(f *testing.F) {
	f.Add("A=$A$A; export JAVA_OPTS=\"-Xmx$A\"; java $JAVA_OPTS {1..9} & node ${B:-x} $((1/0))", "-Xms1e9g")
	f.Add("redis-server --maxmemory; memcached -m; postgres -c; gunicorn -w; python3 -c; ${!x[@]} ${#}", "")
	f.Fuzz(func(t *testing.T, script, value string) {
		env := Known(map[string]string{"JAVA_TOOL_OPTIONS": value, "NODE_OPTIONS": value, "GOMEMLIMIT": value})
		for _, words := range [][]string{{"sh", "-c", script}, strings.Fields(script)} {
			c, l := Container{Command: Words(words...), Env: env}, Limits{Memory: 64 * mib, CPUs: 1}
			if findingsOf(c, l); c.Judge(l).Total() < 0 {
				t.Error("the budget is negative")
			}
		}
	})
}
