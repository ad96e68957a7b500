// Package result defines the stored form of a run: records, the values in them, and the files that hold them. Every
// report is made from records alone.
package result

import (
	"fmt"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// Version is the version of the record format that this release writes.
const Version = 1

// A Verdict is the judgement of a run or of one check.
type Verdict string

// The verdicts.
const (
	Pass     Verdict = "pass"
	Fail     Verdict = "fail"
	KnownBug Verdict = "known-bug"
	Skip     Verdict = "skip"
	Error    Verdict = "error"
	Observed Verdict = "observed"
)

// Verdicts lists the verdicts, each outweighing those before it.
var Verdicts = []Verdict{Skip, Observed, Pass, KnownBug, Error, Fail}

// A Record is one run of one case, or the summary of its repeats.
type Record struct {
	Version   int               `json:"version"`
	RunID     string            `json:"run_id" redact:"-"`
	StartedAt time.Time         `json:"started_at"`
	Lab       string            `json:"lab" redact:"-"`
	Case      string            `json:"case" redact:"-"`
	Repeat    int               `json:"repeat,omitempty"`
	Params    map[string]string `json:"params"`
	Host      Host              `json:"host" redact:"-"`
	Verdict   Verdict           `json:"verdict"`
	Reason    string            `json:"reason"`
	// Err is the error behind the Reason of a run that could not be judged. It is not stored.
	Err error `json:"-"`
	// Busy says that the only cause of an error was a host too busy for the run's timings.
	Busy bool `json:"busy,omitempty"`
	// Retries is the number of earlier attempts that were discarded, because a hypervisor had disturbed them.
	Retries int `json:"retries,omitempty"`
	// Untrusted holds the checks that were made before Err was known. They are not stored.
	Untrusted []Check `json:"-"`

	Observed metric.Values `json:"observed"`
	Checks   []Check       `json:"checks"`
	// Cautions are facts about the run that its author may not expect, but that leave the verdict sound.
	Cautions []string `json:"cautions,omitempty"`

	// Findings are what watch concludes of a container.
	Findings []Finding `json:"findings,omitempty"`

	// Progress is set if the command planned more than one run.
	Progress *Progress `json:"progress,omitempty"`
	// Point is set for a run that size made.
	Point *Point `json:"point,omitempty" redact:"-"`
	// Sizing is set for the run that completed a proof of size.
	Sizing *Sizing `json:"sizing,omitempty"`

	// A case with at_least ends with a Summary, whose verdict counts in place
	// of those of its Provisional runs. It passed in K of N.
	Summary     bool `json:"summary,omitempty"`
	Provisional bool `json:"provisional,omitempty"`
	*Score

	ElapsedMS  float64     `json:"elapsed_ms,omitempty"`
	Columns    []Column    `json:"columns,omitempty"`
	Containers []Container `json:"containers,omitempty"`
	// Images holds the digest of each image of a cluster, by its name in the manifests.
	Images   map[string]string `json:"images,omitempty" redact:"keys"`
	Timeline []Event           `json:"timeline,omitempty"`
	Settings []Setting         `json:"settings,omitempty" redact:"-"`
	// Transcript holds a cluster's manifests, and what kubectl printed at the end of the run.
	Transcript []Exchange `json:"transcript,omitempty"`
	Source     Source     `json:"source"`
}

// An Exchange is a command line and what it printed.
type Exchange struct {
	Command string `json:"command"`
	Output  string `json:"output"`
}

// A Finding is something worth knowing about a watched container.
type Finding struct {
	Rule     string `json:"rule"`
	Severity string `json:"severity,omitempty"`
	Text     string `json:"text"`
	Evidence string `json:"evidence"`
	Fix      string `json:"fix,omitempty"`
	// Lab is the shipped lab that shows the effect.
	Lab string `json:"lab,omitempty"`
}

// A Score says that something held in K of N repeats.
type Score struct {
	K int `json:"k"`
	N int `json:"n"`
}

// Source says where a record came from, and how to get it again.
type Source struct {
	Title string   `json:"title,omitempty" redact:"lab"`
	About string   `json:"about,omitempty" redact:"lab"`
	Links []string `json:"links,omitempty" redact:"lab"`
	File  string   `json:"file,omitempty" redact:"-"`
	Hash  string   `json:"hash,omitempty" redact:"-"`
	// Tables holds the titles of the lab's tables in order, if it has several.
	Tables []string `json:"tables,omitempty" redact:"-"`
	// Chart is the lab's headline chart, if it chose one.
	Chart *Chart `json:"chart,omitempty" redact:"-"`
	// Label stands for the case's name in tables and charts, and Highlight makes it stand out there.
	Label     string `json:"label,omitempty" redact:"lab"`
	Highlight bool   `json:"highlight,omitempty"`
	// Order is the case's place in its lab, and Axes the order of its Params.
	Order int      `json:"order"`
	Axes  []string `json:"axes,omitempty" redact:"-"`
	// Args are the arguments of the command that repeats the lab, less those that
	// choose among records: Host and Go are the --host and --go that led to this one.
	Args      []string `json:"args,omitempty"`
	Host      string   `json:"host,omitempty" redact:"-"`
	Go        []string `json:"go,omitempty" redact:"-"`
	Cgrouplab string   `json:"cgrouplab" redact:"-"`
}

// Host holds the facts of a host. If no host was found for a case, it has only the requested Spec and Engine.
type Host struct {
	Spec           string         `json:"spec"`
	Cgroup         cgroup.Version `json:"cgroup,omitempty"`
	Engine         string         `json:"engine,omitempty"`
	CPUs           int            `json:"cpus,omitempty"`
	Arch           string         `json:"arch,omitempty"`
	Kernel         string         `json:"kernel,omitempty"`
	EngineVersion  string         `json:"engine_version,omitempty"`
	Runtime        string         `json:"runtime,omitempty"`
	RuntimeVersion string         `json:"runtime_version,omitempty"`
	Driver         string         `json:"driver,omitempty"`
	Rootless       bool           `json:"rootless"`
	Emulated       bool           `json:"emulated"`
	// MGLRU says whether the kernel reclaims memory with the multi-gen LRU, or is nil if that is not known.
	MGLRU *bool `json:"mglru,omitempty"`
	// KubeVersion is the kubelet's, and Node names one of the user's own cluster.
	KubeVersion string `json:"kube_version,omitempty"`
	Node        string `json:"node,omitempty"`
	// Accelerator and Packages describe a VM.
	Accelerator string            `json:"accelerator,omitempty"`
	Packages    map[string]string `json:"packages,omitempty"`
}

// Key returns a text that is equal for two hosts if all of their facts are.
func (h Host) Key() string {
	mglru := h.MGLRU != nil && *h.MGLRU
	h.MGLRU = nil // or its address would be printed
	return fmt.Sprint(h, mglru)
}

// Values returns the host's facts as checks read them.
func (h Host) Values() metric.Values {
	values := metric.Values{"host.spec": metric.Str(h.Spec)}
	if h.Kernel != "" {
		values["host.cpus"] = metric.Num(h.CPUs)
		values["host.rootless"] = metric.Bool(h.Rootless)
		values["host.emulated"] = metric.Bool(h.Emulated)
	}
	if h.MGLRU != nil {
		values["host.mglru"] = metric.Bool(*h.MGLRU)
	}
	for name, text := range map[string]string{
		"cgroup": string(h.Cgroup), "arch": h.Arch, "kernel": h.Kernel, "driver": h.Driver,
		"engine": h.Engine, "engine_version": h.EngineVersion,
		"runtime": h.Runtime, "runtime_version": h.RuntimeVersion,
		"kube_version": h.KubeVersion, "node": h.Node,
	} {
		if text != "" {
			values["host."+name] = metric.Str(text)
		}
	}
	return values
}

// A Check is the result of one expectation.
type Check struct {
	Check   string        `json:"check" redact:"lab"`
	Line    int           `json:"line"`
	Verdict Verdict       `json:"verdict"`
	Reason  string        `json:"reason,omitempty"`
	Seen    metric.Values `json:"seen,omitempty"`
	Issue   string        `json:"issue,omitempty" redact:"lab"`
	// Condition marks a wait, a hold or an always. Implied marks the check, which
	// no lab writes, that a step's action succeeds.
	Condition bool `json:"condition,omitempty"`
	Implied   bool `json:"implied,omitempty"`
	AtLeast   int  `json:"at_least,omitempty"`
	*Score
}

// Held reports whether the check passed, or showed its known bug.
func (c Check) Held() bool { return c.Verdict == Pass || c.Verdict == KnownBug }

// A Column is one evaluated column of the lab's table.
type Column struct {
	Heading string       `json:"heading" redact:"-"`
	Expr    string       `json:"expr" redact:"expr"`
	Unit    metric.Unit  `json:"unit,omitempty"`
	Value   metric.Value `json:"value,omitzero"`
	// Of is the whole that Value is a part of, as in "19 of 20".
	Of metric.Value `json:"of,omitzero"`
	// Exact says that the value does not vary by chance.
	Exact bool `json:"exact,omitempty"`
	// Pin keeps the column in the table even if it never varies.
	Pin bool `json:"pin,omitempty"`
	// Table is the title of its table, in a lab that has several. Row is the pod or container that it is about, in a
	// table that has a row for each.
	Table string `json:"table,omitempty" redact:"-"`
	Row   string `json:"row,omitempty" redact:"-"`
}

// An Event is a step of a case, or something that happened meanwhile.
type Event struct {
	// AtMS is when it began, on the case's clock.
	AtMS float64 `json:"at_ms"`
	Text string  `json:"text"`

	// Subject is a pod, or a condition or taint of a node, that has come into a
	// State, or out of any if that is empty.
	Subject string `json:"subject,omitempty" redact:"-"`
	State   string `json:"state,omitempty" redact:"-"`
	// These are set for a step, the first of which is 1.
	Step      int     `json:"step,omitempty"`
	Name      string  `json:"name,omitempty" redact:"-"`
	Line      int     `json:"line,omitempty"`
	ElapsedMS float64 `json:"elapsed_ms,omitempty"`
	Verdict   Verdict `json:"verdict,omitempty"`
	Output    string  `json:"output,omitempty"`
	// Target is the container that a load went to, and Samples holds its latency
	// over time, as a Container's does its own series.
	Target  string                    `json:"target,omitempty" redact:"-"`
	Samples map[string][]metric.Value `json:"samples,omitempty" redact:"-"`
	// Endpoints is set for a load that has several.
	Endpoints []Endpoint `json:"endpoints,omitempty"`
}

// An Endpoint holds the counts and the latencies of one kind of request in a load.
type Endpoint struct {
	// Request is its method and its URL.
	Request  string        `json:"request"`
	Observed metric.Values `json:"observed" redact:"-"`
}

// A Container holds what was measured of one container, parent cgroup or node.
type Container struct {
	Name    string  `json:"name" redact:"-"`
	Parent  bool    `json:"parent,omitempty"`
	Node    bool    `json:"node,omitempty"`
	Request Request `json:"request"`
	// ImageEnv holds the image's own variables as NAME=VALUE. It is not stored.
	ImageEnv []string `json:"-"`
	// Command is the docker run or podman run line that does the same.
	Command     string            `json:"command,omitempty"`
	ImageDigest string            `json:"image_digest,omitempty" redact:"-"`
	Warnings    []string          `json:"warnings,omitempty"`
	Files       map[string]string `json:"files,omitempty" redact:"-"`
	Output      string            `json:"output,omitempty"`
	// Samples holds series of equal length: "at_ms", on the case's clock, and
	// observations. A value that was not known at the time is null.
	Samples map[string][]metric.Value `json:"samples,omitempty" redact:"-"`
	// Threads holds the times at which the workload's threads were running, if it reported them.
	Threads []ThreadSpan `json:"threads,omitempty"`
	// Programs holds what ran in the container of an image, if the case ran alone.
	Programs []Program `json:"programs,omitempty"`
	// Ends holds the ends that watch saw in its window.
	Ends []End `json:"ends,omitempty" redact:"-"`
}

// An End is one end of a watched container, with the cause that why gives.
type End struct {
	AtMS  float64 `json:"at_ms"`
	Cause string  `json:"cause"`
	// IsOOMKill is also set if it is not known whose limit was reached.
	IsOOMKill bool `json:"oom_kill,omitempty"`
}

// A Request is what the lab asked of a container.
type Request struct {
	Workload   string            `json:"workload,omitempty" redact:"-"`
	Image      string            `json:"image,omitempty"`
	Package    string            `json:"package,omitempty"`
	Tags       []string          `json:"tags,omitempty"`
	Files      map[string]string `json:"files,omitempty"`
	Go         string            `json:"go,omitempty" redact:"-"`
	GoMod      string            `json:"go-mod,omitempty" redact:"-"`
	Entrypoint []string          `json:"entrypoint,omitempty"`
	Args       []string          `json:"args,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	User       string            `json:"user,omitempty"`
	Workdir    string            `json:"workdir,omitempty"`
	// Limits are flags of docker run, such as "--memory=64m".
	Limits []string `json:"limits,omitempty" redact:"-"`
}

// A Setting is one that a cluster had in place of Kubernetes' default.
type Setting struct {
	Component string `json:"component"`
	Name      string `json:"name"`
	Value     string `json:"value"`
	// Default is empty where it is not known.
	Default string `json:"default,omitempty"`
}

// A ThreadSpan is a length of time for which a thread ran without a stop, by the workload's own clock.
type ThreadSpan struct {
	Thread int     `json:"thread"`
	FromMS float64 `json:"from_ms"`
	ToMS   float64 `json:"to_ms"`
}

// ExprOfAnyRow returns the column's expression with RowVariable in place of the name of its row.
func (c Column) ExprOfAnyRow() string {
	if c.Row == "" {
		return c.Expr
	}
	return strings.NewReplacer(`"`+c.Row+`"`, `"`+RowVariable+`"`, c.Row+".", RowVariable+".").Replace(c.Expr)
}
