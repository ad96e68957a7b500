package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/size"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// sized is all that size prints.
type sized struct {
	size.Result
	Resources string   `json:"resources_yaml,omitempty"`
	Flags     []string `json:"docker_flags,omitempty"`
	Lab       string   `json:"lab_yaml,omitempty"`
	// LeftOut lists what a Compose file asked for and did not get.
	LeftOut []string `json:"left_out,omitempty"`
	Records string   `json:"records"`
}

// guardText returns a version of the case as a lab to be saved at a path, or in the working directory: without
// secrets, and with its paths from there. It also returns the variables that stand for the secrets.
func guardText(b lab.Builder, columns []string, c *lab.Case, path string) (text string, variables []string, err error) {
	from := func(name string) string {
		base, _ := filepath.Abs(filepath.Dir(path))
		name, _ = filepath.Abs(name)
		rel, _ := filepath.Rel(base, name) // both are absolute
		if filepath.IsLocal(rel) && rel != "." {
			return "./" + rel
		}
		return rel
	}
	var guard lab.Builder
	guard.SetName("proposal")
	guard.Overlay(b)
	for _, container := range c.Containers {
		if container.Package != "" {
			guard.ChangeContainer(container.Name(), func(own *lab.Builder) { own.SetPackage(from(container.Dir())) })
		}
		for to, name := range container.Files {
			name = from(filepath.Join(b.Dir, name))
			if !filepath.IsLocal(name) && path != "" {
				return "", nil, fmt.Errorf("--save: a lab reads only files beside it, and %s would not be; save it in %s",
					name, filepath.Clean(b.Dir))
			}
			guard.ChangeContainer(container.Name(), func(own *lab.Builder) { own.SetFile(to, name) })
		}
	}
	guard = guard.WithoutSecrets()
	command := "cgrouplab run --strict --fail-on-skip FILE"
	for _, name := range guard.UsedVariables() {
		command += " -e " + name
	}
	file, err := lab.TextWithTable("guard", guard, columns)
	return "# In CI, run this with: " + command + "\n" + string(file), guard.UsedVariables(), err
}

func (a *app) showSize(format render.Format, search *size.Search, out sized, save string) error {
	var err error
	if p := out.Proposal; p != nil {
		out.Resources, out.Flags = p.Resources(), p.Flags()
		var variables []string
		out.Lab, variables, err = guardText(out.Guard, out.GuardColumns, search.Case, save)
		if err == nil && save != "" {
			err = os.WriteFile(save, []byte(out.Lab), 0o666)
		}
		if len(variables) > 0 {
			a.console.printf("the lab holds no value for %s; to run it, give each with -e or --env-file",
				render.List(variables))
		}
	}
	if format == render.JSON {
		return errors.Join(err, show(a, format, []sized{out}, nil, nil))
	}

	w := bufio.NewWriter(a.stdout)
	report.CurveTable(out.Curve).WriteText(w, a.style)
	fmt.Fprintln(w)
	err = errors.Join(err, render.WriteGrid(w, a.style, sizeRows(out.Result)))
	if m := out.Margin; m != nil && m.Fatal > 0 && strings.Contains(m.Death, "\n") {
		fmt.Fprintf(w, "\n%s", render.Indent("", fmt.Sprintf("Under %s, %s", humanBytes(m.Fatal), m.Death)))
	}
	if out.Proposal != nil {
		fmt.Fprintf(w, "\nThe proposal has %.0f%% of headroom or more, and passed %d of %d fresh runs. For Kubernetes:"+
			"\n\n%s\nFor docker run:\n\n  %s\n\n", search.Headroom*100, out.Proof.K, out.Proof.N,
			render.Indent("  ", out.Resources), shellescape.QuoteCommand(out.Flags))
		if save == "" {
			fmt.Fprintf(w, "A lab that guards it in CI:\n\n%s\n", render.Indent("  ", out.Lab))
		} else {
			fmt.Fprintf(w, "A lab that guards it in CI is saved as %s.\n", save)
		}
		fmt.Fprintf(w, "To draw the curve: cgrouplab report %s --format svg > curve.svg\n",
			shellescape.Quote(out.Records))
	}
	return errors.Join(err, w.Flush())
}

func humanBytes[N int64 | float64](n N) string {
	return render.Human(metric.Num(n), metric.Bytes, false)
}

func humanMillis(n float64) string { return render.Human(metric.Num(n), metric.Milliseconds, false) }

// firstLine returns a reason without the program's output that follows it.
func firstLine(reason string) string {
	line, _, _ := strings.Cut(reason, "\n")
	if i := strings.LastIndex(line, ";"); i >= 0 && line != reason {
		return line[:i]
	}
	return line
}

func sizeRows(found size.Result) [][]string {
	u, h := found.Measured, found.Host
	measured := fmt.Sprintf("%s under %s on cgroup %s", render.Plural(found.Runs, "run"), h.Engine, h.Cgroup)
	if h.Emulated {
		measured += ", emulated, so CPU times are too high"
	}
	rows := [][]string{{"Measured", measured}}
	add := func(name, text string) {
		if text != "" {
			rows = append(rows, []string{name, text})
		}
	}
	add("Runtime", found.Runtime)
	goals := []string{"no kill", "no errors"}
	if found.Goal.AllowsErrors {
		goals = goals[:1]
	}
	add("Goal", strings.Join(append(goals, found.Goal.Checks...), ", "))
	if u.WorkingSetPeak > 0 {
		add("Unconstrained", fmt.Sprintf("%s anonymous, %s of cache, %.0fm of CPU at p99",
			humanBytes(u.Anonymous), humanBytes(u.Cache), u.MilliCPUP99))
	}
	add("Cache", report.CacheCost(found.Curve))
	if m := found.Margin; m != nil && m.Failed == 0 {
		add("Margin", fmt.Sprintf("it met the goal down to %s, and no limit was seen to fail", humanBytes(m.Met)))
	} else if m != nil {
		add("Margin", fmt.Sprintf("it met the goal at %s; the highest limit that failed is %s, where %s",
			humanBytes(m.Met), humanBytes(m.Failed), firstLine(m.Reason)))
	}
	add("CPU limit", cpuLimitEffect(found))
	for text := range strings.Lines(found.Unknown) {
		add("Not known", strings.TrimSpace(text))
	}
	return rows
}

func cpuLimitEffect(found size.Result) string {
	c := found.CPULimit
	switch {
	case c == nil:
		return ""
	case c.Failure != "":
		return fmt.Sprintf("one of %dm hurts: %s", c.MilliCPU, firstLine(c.Failure))
	}
	if c.ThrottledMS == 0 && found.Goal.MilliCPU == 0 {
		return fmt.Sprintf("one of %dm never throttled it", c.MilliCPU)
	}
	verdict := fmt.Sprintf("one of %dm did no harm", c.MilliCPU)
	if found.Goal.MilliCPU > 0 {
		verdict = fmt.Sprintf("the lowest that met the goal is %dm. Under %dm", found.Goal.LowestMilliCPU, c.MilliCPU)
	} else if c.Hurts {
		verdict = fmt.Sprintf("one of %dm hurts", c.MilliCPU)
	}
	if c.Measure == "" {
		return fmt.Sprintf("one of %dm throttled it for %s", c.MilliCPU, humanMillis(c.ThrottledMS))
	}
	return fmt.Sprintf("%s: %s went from %s to %s, with %s throttled", verdict, strings.TrimSuffix(c.Measure, "_ms"),
		humanMillis(c.WithoutMS), humanMillis(c.WithMS), humanMillis(c.ThrottledMS))
}
