package lab

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// formatVersion is the version of the lab format that this release reads.
const formatVersion = 1

// labSpec is a lab as it is written.
type labSpec struct {
	yamltree.Position
	Version   int           `json:"version" jsonschema:"version of the lab format: 1"`
	Name      string        `json:"name" jsonschema:"short name of the lab"`
	Title     string        `json:"title,omitzero" jsonschema:"the claim, in one line"`
	About     string        `json:"about,omitzero" jsonschema:"a paragraph that reports print above the table"`
	Links     yamltree.List `json:"links,omitzero" jsonschema:"public reports, each a URL or owner/repo#123"`
	Variables yamltree.List `json:"variables,omitzero" jsonschema:"names of values that run has to be given with -e or --env-file; the lab uses each as $(NAME)"`
	Defaults  *caseSpec     `json:"defaults,omitzero" jsonschema:"keys for every case: maps merge, expect adds, other lists replace"`
	Matrix    matrix        `json:"matrix,omitzero" jsonschema:"case keys by dotted path; every case runs once for each combination"`
	Cases     []caseSpec    `json:"cases" jsonschema:"the experiments"`
	Table     []columnSpec  `json:"table,omitzero" jsonschema:"columns of the lab's table"`
	Tables    []tableSpec   `json:"tables,omitzero" jsonschema:"several tables, each for some of the cases, in place of table"`
	Chart     *chartSpec    `json:"chart,omitzero" jsonschema:"the headline chart; chosen from the table by default"`
}

// caseSpec are the keys of a case, and of defaults.
type caseSpec struct {
	Name  string `json:"name,omitzero" jsonschema:"name of the case, unique in the lab"`
	Label string `json:"label,omitzero" jsonschema:"the case in plain words, for tables and charts; its name by default"`
	Container
	Containers map[string]Container     `json:"containers,omitzero" jsonschema:"several containers by name; the case's own keys are their defaults"`
	Network    bool                     `json:"network,omitzero" jsonschema:"the containers share a network namespace and reach each other by name, with no route out"`
	Parents    map[string]limits.Limits `json:"parents,omitzero" jsonschema:"cgroups to make for the run, by name, each with its limits"`
	Cluster    *Cluster                 `json:"cluster,omitzero" jsonschema:"makes it a Kubernetes case, on a cluster of its own"`
	Manifests  map[string]Document      `json:"manifests,omitzero" jsonschema:"Kubernetes objects by name, each in place or in a file beside the lab"`
	Steps      []stepSpec               `json:"steps,omitzero" jsonschema:"what to do, in order, once the containers have started"`

	Matrix  matrix       `json:"matrix,omitzero" jsonschema:"axes for this case alone; one that the lab has too replaces it"`
	Needs   Needs        `json:"needs,omitzero" jsonschema:"what a host needs to show the effect"`
	Timeout Duration     `json:"timeout,omitzero" jsonschema:"how long the case may run; 60s by default"`
	Repeat  *int         `json:"repeat,omitzero" jsonschema:"number of runs; 1 by default"`
	Expect  expectations `json:"expect,omitzero" jsonschema:"checks, or none to record without judging"`
}

// A Container is something to run, and the limits to run it under.
type Container struct {
	yamltree.Position
	Workload    string             `json:"workload,omitzero" jsonschema:"a shipped workload"`
	Image       string             `json:"image,omitzero" jsonschema:"any image"`
	Package     string             `json:"package,omitzero" jsonschema:"a main package of yours, by its path from the lab"`
	Tags        yamltree.List      `json:"tags,omitzero" jsonschema:"build tags of the package"`
	Files       map[string]string  `json:"files,omitzero" jsonschema:"paths in the container, each with a file or directory beside the lab to copy there"`
	GoTrace     *bool              `json:"go-trace,omitzero" jsonschema:"read gomaxprocs, gc_cycles and heap_peak from the Go runtime's trace; by default where the lab reads one"`
	TrackGrowth bool               `json:"track-growth,omitzero" jsonschema:"fit a trend to the memory and to the live heap, which pauses a JVM and Node every second or two; on wherever the lab reads growth"`
	Cold        bool               `json:"cold,omitzero" jsonschema:"drop the image's files from the page cache first, so that they are charged to the container"`
	Go          GoVersion          `json:"go,omitzero" jsonschema:"version of Go to build with, such as 1.25 or 1.25.8"`
	GoMod       GoVersion          `json:"go-mod,omitzero" jsonschema:"go line of the workload's module; follows go by default"`
	Entrypoint  yamltree.List      `json:"entrypoint,omitzero" jsonschema:"what to run in place of the image's ENTRYPOINT and CMD: a list, or one word"`
	Args        []string           `json:"args,omitzero" jsonschema:"arguments, as after the image in docker run"`
	Env         map[string]string  `json:"env,omitzero" jsonschema:"environment variables"`
	User        string             `json:"user,omitzero" jsonschema:"USER or USER:GROUP to run as, each a name or a number; the image's by default"`
	Workdir     string             `json:"workdir,omitzero" jsonschema:"working directory; the image's by default"`
	Aliases     yamltree.List      `json:"aliases,omitzero" jsonschema:"further host names of the container, in a case with network: true"`
	Limits      limits.Limits      `json:"limits,omitzero" jsonschema:"flags of docker run"`
	LimitsFrom  string             `json:"limits-from,omitzero" jsonschema:"FILE#CONTAINER: the limits and variables of a container in a Kubernetes manifest, or of a service in a Compose file"`
	Init        *bool              `json:"init,omitzero" jsonschema:"false runs the program as PID 1, without the agent that reads the cgroup"`
	Healthcheck *Healthcheck       `json:"healthcheck,omitzero" jsonschema:"a command for healthy steps to run; or true to run the image's HEALTHCHECK all the time, as docker run does"`
	Capture     map[string]Pattern `json:"capture,omitzero" jsonschema:"numbers to take from the output, each by a regular expression with one group; read as reported.NAME"`

	name          string
	startedByStep bool
	files         [][]string
	dir           string
	copies        []Copy
	copyBytes     int64
	// The case sends it requests; it reads what a Go runtime can tell.
	receivesRequests, readsGoTrace bool
	// receivesCommandLoad says that a load step runs a command in its network namespace.
	receivesCommandLoad bool
}

// Dir returns the directory of the container's package.
func (c *Container) Dir() string { return c.dir }

// OwnCommand returns the container's entrypoint followed by its args, or nil if it has no entrypoint. An empty
// entrypoint leaves just the args, as in docker run.
func (c *Container) OwnCommand() []string {
	switch {
	case c.Entrypoint == nil:
		return nil
	case slices.Equal(c.Entrypoint, []string{""}):
		return c.Args
	}
	return slices.Concat([]string(c.Entrypoint), c.Args)
}

// Copies returns the files to put in the container.
func (c *Container) Copies() []Copy { return c.copies }

// ReceivesRequests reports whether a step sends requests to the container.
func (c *Container) ReceivesRequests() bool { return c.receivesRequests }

// ReceivesCommandLoad reports whether a load step runs a command against the container.
func (c *Container) ReceivesCommandLoad() bool { return c.receivesCommandLoad }

// UsesGoTrace reports whether the Go runtime's trace is to be turned on.
func (c *Container) UsesGoTrace() bool {
	if c.TrackGrowth {
		return true
	}
	if c.GoTrace != nil {
		return *c.GoTrace
	}
	return c.readsGoTrace && c.Workload == ""
}

// Name returns the container's name in its case.
func (c *Container) Name() string { return c.name }

// StartedByStep reports whether the container waits for a step to start it.
func (c *Container) StartedByStep() bool { return c.startedByStep }

// HasAgent reports whether the agent runs in the container.
func (c *Container) HasAgent() bool { return c.Init == nil || *c.Init }

// FileReads returns the arguments of each call of file() on the container.
func (c *Container) FileReads() [][]string { return c.files }

// expectations is a list of checks, or the word none.
type expectations struct {
	none bool
	list []expectationSpec
}

func (e *expectations) DecodeYAML(n *yaml.Node) error {
	if n.Kind != yaml.ScalarNode {
		return yamltree.Decode(n, &e.list)
	}
	e.none = n.Value == "none"
	if !e.none {
		return errors.New("expect takes a list of checks, or none; put this check in a list")
	}
	return nil
}

// An expectationSpec is a check with its conditions, or just the check.
type expectationSpec struct {
	yamltree.Position
	Check    expression    `json:"check" jsonschema:"an expression that has to be true"`
	When     expression    `json:"when,omitzero" jsonschema:"the check applies only where this is true"`
	Against  string        `json:"against,omitzero" jsonschema:"a case whose run the check reads as base"`
	AtLeast  *int          `json:"at_least,omitzero" jsonschema:"number of repeats in which it has to hold; all by default"`
	KnownBug *knownBugSpec `json:"known_bug,omitzero" jsonschema:"a reported way in which the check fails"`
}

func (e *expectationSpec) DecodeYAML(n *yaml.Node) error { return decodeShort(n, &e.Check, e) }

type knownBugSpec struct {
	yamltree.Position
	Issue   string     `json:"issue" jsonschema:"the report, as owner/repo#123 or a URL"`
	When    expression `json:"when,omitzero" jsonschema:"where the bug is expected; everywhere by default"`
	Instead expression `json:"instead" jsonschema:"what is true there in place of the check"`
}

// A columnSpec is a value with its label and unit, or just the value.
type columnSpec struct {
	yamltree.Position
	Label   string      `json:"label,omitzero" jsonschema:"the column in plain words"`
	Heading string      `json:"heading,omitzero" jsonschema:"another name for label"`
	Value   expression  `json:"value" jsonschema:"an expression"`
	Of      expression  `json:"of,omitzero" jsonschema:"the whole that value is a part of, shown as 19 of 20"`
	Unit    metric.Unit `json:"unit,omitzero" jsonschema:"bytes, ms, us, percent or ratio"`
	Pin     bool        `json:"pin,omitzero" jsonschema:"keep the column in the table even if it never varies"`
}

func (c *columnSpec) DecodeYAML(n *yaml.Node) error { return decodeShort(n, &c.Value, c) }

// decodeShort decodes a struct that may be written as its main expression.
func decodeShort[T any](n *yaml.Node, main *expression, whole *T) error {
	if n.Kind == yaml.ScalarNode {
		return yamltree.Decode(n, main)
	}
	return yamltree.DecodeFields(n, whole)
}

// An expression is the text of one, with its line.
type expression struct {
	text string
	line int
}

func (e *expression) DecodeYAML(n *yaml.Node) error {
	e.line = n.Line
	return yamltree.Decode(n, &e.text)
}

// expressions is a list of them, which may be written as its one entry.
type expressions []expression

func (e *expressions) DecodeYAML(n *yaml.Node) error {
	return yamltree.Decode(yamltree.AsList(n), (*[]expression)(e))
}
