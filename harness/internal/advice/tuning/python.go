package tuning

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
)

// A pythonServer says how a server is told its number of workers. Its command line wins over its variables.
type pythonServer struct {
	flags, variables []string
	// countsCPUs says that by default it starts a worker for each CPU of the machine. The others start one.
	countsCPUs bool
}

var pythonServers = map[string]pythonServer{
	"gunicorn":  {flags: []string{"--workers", "-w"}, variables: []string{"WEB_CONCURRENCY"}},
	"uvicorn":   {flags: []string{"--workers"}, variables: []string{"UVICORN_WORKERS", "WEB_CONCURRENCY"}},
	"fastapi":   {flags: []string{"--workers"}, variables: []string{"WEB_CONCURRENCY"}},
	"hypercorn": {flags: []string{"--workers", "-w"}},
	"granian":   {flags: []string{"--workers"}, variables: []string{"GRANIAN_WORKERS"}},
	"celery":    {flags: []string{"--concurrency", "-c"}, countsCPUs: true},
	"uwsgi": {
		flags: []string{"--processes", "--workers", "-p"}, variables: []string{"UWSGI_PROCESSES", "UWSGI_WORKERS"},
	},
}

var (
	interpreter = regexp.MustCompile(`^python[\d.]*t?$`)
	// attachedCount matches a short flag with its number, as in -w4.
	attachedCount = regexp.MustCompile(`^(-[wpc])(\d+)$`)
)

func pythonReader() reader {
	return reader{
		runtime: Python, image: regexp.MustCompile(`^python$`), signs: regexp.MustCompile(`^PYTHON(PATH|UNBUFFERED)$`),
		command: regexp.MustCompile(interpreter.String() + `|^(` +
			strings.Join(slices.Sorted(maps.Keys(pythonServers)), "|") + `)$`),
		variables: []string{"PYTHON_CPU_COUNT"},
		flag:      regexp.MustCompile(`^-(Xcpu_count=\w+|E|I)$`), // -E and -I have it ignore its variables
		split:     splitPython, read: readPython,
	}
}

// splitPython returns the interpreter's flags and, if it runs a known server, that server's arguments too. The first
// argument may be the name of the interpreter or the server.
func splitPython(args []Word) ([]Word, string) {
	if len(args) > 0 && interpreter.MatchString(path.Base(args[0].Text)) {
		args = args[1:]
	}
	args = joinValues(args, oneOf("-W -X"))
	if i := slices.IndexFunc(args, func(w Word) bool {
		return w.Text == "-c" || !strings.HasPrefix(w.Text, "-")
	}); i >= 0 &&
		args[i].Text == "-c" {
		args = args[:i]
	}
	flags, script := untilScript(args)
	rest := args[min(len(flags)+1, len(args)):]
	flags = slices.Clone(flags)
	for i := range flags {
		flags[i].Text = strings.Replace(flags[i].Text, "-X=", "-X", 1)
	}
	if server, isKnown := pythonServers[path.Base(script)]; isKnown {
		flags = append(flags, server.joinValues(rest)...)
	}
	return flags, script
}

func (server pythonServer) joinValues(args []Word) []Word {
	args = joinValues(args, oneOf(strings.Join(server.flags, " ")+" --pool -P --autoscale"))
	for i := range args {
		args[i].Text = attachedCount.ReplaceAllString(args[i].Text, "$1=$2")
	}
	return args
}

// workersSetting returns what gives a server its number of workers, or an empty word.
func (server pythonServer) workersSetting(p Process) Word {
	flags := p.Flags
	if path.Base(p.Script) == "gunicorn" {
		extra, _ := p.setting("GUNICORN_CMD_ARGS")
		words := Words(strings.Fields(extra.value())...)
		for i := range words {
			words[i].At = extra.At
		}
		flags = slices.Concat(server.joinValues(words), flags)
	}
	var prefixes []string
	for _, name := range server.flags {
		prefixes = append(prefixes, name+"=")
	}
	flag, _ := last(flags, prefixes...)
	for _, name := range server.variables {
		if setting, isSet := p.setting(name); isSet {
			flag = cmp.Or(flag, setting)
		}
	}
	return flag
}

func readPython(p Process, l Limits) Settings {
	s := Settings{Budget: Budget{NotCounted: []string{"Python's own memory"}}}
	if l.Memory > 0 {
		s.add(finding.NotChecked.New("its memory is not checked, because Python has no heap limit").
			WithFix("measure it with cgrouplab size"))
	}
	server, isKnown := pythonServers[path.Base(p.Script)]
	if p.Count > 0 || !isKnown {
		s.judgeWorkers(p.Workers, Word{}, l)
		return s
	}
	args := textsOf(p.Flags)
	// Celery's other commands and pools start no processes.
	if _, pool := last(p.Flags, "--pool=", "-P="); server.countsCPUs &&
		(!slices.Contains(args, "worker") || pool != "" && pool != "prefork") {
		return s
	}
	setting := server.workersSetting(p)
	if scale, value := last(p.Flags, "--autoscale="); scale.Text != "" {
		most, _, _ := strings.Cut(value, ",")
		setting = Word{Text: "--autoscale=" + most, At: scale.At}
	}
	switch workers, err := strconv.Atoi(setting.value()); {
	case err == nil:
		s.judgeWorkers(workers, setting, l)
	case l.CPUs == 0:
	case setting.Text != "":
		s.notChecked(setting)
	case server.countsCPUs:
		s.followsHost(Word{}, server.flags[0], l)
	default:
		s.add(finding.NotChecked.New("its workers are not checked, because no number is given here, and a " +
			"configuration file may give one").WithFix("run cgrouplab check-image"))
	}
	return s
}
