package cli

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runner"
)

// maxJobs is the most cases that may run at once.
const maxJobs = 256

// runFlags are the flags of every command that runs cases.
type runFlags struct {
	hostTexts, engines, goTexts      []string
	glob, out, shardText             string
	repeat, jobs                     int
	failOnSkip, strict, dryRun, keep bool
	format                           *formatFlag

	hosts   []host.Spec
	shard   runner.Shard
	options lab.Options
}

// addHostFlags adds those flags that choose what runs where.
func addHostFlags(cmd *cobra.Command, format *formatFlag) *runFlags {
	f := &runFlags{format: format}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.hostTexts, "host", []string{host.Auto},
		"run on this `host`: auto, local, vm:v1, vm:v2 or kube:CONTEXT; can be repeated")
	complete(cmd, "host", host.Names...)
	addEngines(cmd, &f.engines)
	flags.StringSliceVar(&f.goTexts, "go", nil,
		"build the workload with these `versions` of Go, such as 1.24,1.25.8")
	flags.StringVar(&f.glob, "case", "", "run only the cases whose NAME or LAB/NAME matches this `glob`")
	f.addOut(cmd)
	return f
}

func (f *runFlags) addOut(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.out, "out", "",
		"append the records to runs.jsonl in this `directory` (default results/runs/ID)")
}

func addRunFlags(cmd *cobra.Command) *runFlags {
	f, flags := addHostFlags(cmd, addFormat(cmd, report.Formats...)), cmd.Flags()
	flags.IntVar(&f.repeat, "repeat", 0, "run each case this many times, in place of the lab's repeat")
	flags.IntVar(&f.jobs, "jobs", 0, "run this many cases at once (default: depends on the host's CPUs)")
	flags.StringVar(&f.shardText, "shard", "", "run only part `I/N` of the cases; report merges the parts")
	flags.BoolVar(&f.failOnSkip, "fail-on-skip", false, "exit with 3 if any case is skipped")
	flags.BoolVar(&f.strict, "strict", false, "exit with 3 if any run has a caution")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show where each case would run, and run none")
	flags.BoolVar(&f.keep, "keep", false, "leave containers, engines and VMs running until cgrouplab clean")
	return f
}

// parse checks the flags.
func (f *runFlags) parse(cmd *cobra.Command) (err error) {
	if cmd.Flags().Changed("repeat") && (f.repeat < 1 || f.repeat > lab.MaxRepeat) {
		return fmt.Errorf("--repeat is %d; give a number from 1 to %d", f.repeat, lab.MaxRepeat)
	}
	if cmd.Flags().Changed("jobs") && (f.jobs < 1 || f.jobs > maxJobs) {
		return fmt.Errorf("--jobs is %d; give a number from 1 to %d", f.jobs, maxJobs)
	}
	if cmd.Flags().Changed("shard") {
		if f.shard, err = runner.ParseShard(f.shardText); err != nil {
			return err
		}
	}
	if f.dryRun && f.format.Format != render.Text && f.format.Format != render.JSON {
		return fmt.Errorf("--dry-run has no records to make %s of; use --format text or json", f.format.Format)
	}
	for _, text := range f.hostTexts {
		spec, err := host.ParseSpec(text)
		if err != nil {
			return fmt.Errorf("--host: %w", err)
		}
		f.hosts = append(f.hosts, spec)
	}
	if f.engines, err = parseEngines(f.engines); err != nil {
		return err
	}
	f.options.Repeat = f.repeat
	f.options.Go, err = parseGoVersions(f.goTexts)
	return err
}

// repeatArgs returns the flags that a record needs to be made again.
func (f *runFlags) repeatArgs() []string {
	var args []string
	if f.glob != "" {
		args = append(args, "--case", f.glob)
	}
	if f.repeat > 0 {
		args = append(args, "--repeat", fmt.Sprint(f.repeat))
	}
	return args
}

// A runLog stores records, and counts what decides the exit code.
type runLog struct {
	*result.Log
	tally    result.Tally
	cautions int
}

func (f *runFlags) openLog(pool *host.Pool) (*runLog, error) {
	log, err := result.Open(cmp.Or(f.out, filepath.Join("results", "runs", pool.Session.ID)))
	return &runLog{Log: log, tally: result.Tally{}}, err
}

func (l *runLog) add(r *result.Record) error {
	if err := l.Append(r); err != nil {
		return fmt.Errorf("the records cannot be stored: %w", err)
	}
	l.tally.Add(r)
	if !r.Summary {
		l.cautions += len(r.Cautions)
	}
	return nil
}
