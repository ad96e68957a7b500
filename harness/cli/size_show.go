package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/size"
)

// regressionLabText returns a draft of the case as a lab to be saved at a path, or in
// the working directory: without secrets, and with its paths from there.
func regressionLabText(d lab.Builder, c *lab.Case, path string) (string, error) {
	container := c.Containers[0]
	from := func(name string) string {
		base, _ := filepath.Abs(filepath.Dir(path))
		name, _ = filepath.Abs(name)
		rel, _ := filepath.Rel(base, name) // both are absolute
		if filepath.IsLocal(rel) && rel != "." {
			return "./" + rel
		}
		return rel
	}
	var regression lab.Builder
	regression.SetName("proposal")
	regression.Overlay(d)
	if container.Package != "" {
		regression.SetPackage(from(container.Dir()))
	}
	for to, name := range container.Files {
		name = from(filepath.Join(d.Dir, name))
		if !filepath.IsLocal(name) && path != "" {
			return "", fmt.Errorf("--save: a lab reads only files beside it, and %s would not be; save it in %s",
				name, filepath.Clean(d.Dir))
		}
		regression.SetFile(to, name)
	}
	text, err := lab.Text("guard", regression.Map(redact.Masker(c)))
	return "# In CI, run this with: cgrouplab run --strict --fail-on-skip FILE\n" + string(text), err
}

func (a *app) showSize(format render.Format, search *size.Search, found size.Result, save string) error {
	type sized struct {
		size.Result
		Resources string   `json:"resources_yaml,omitempty"`
		Flags     []string `json:"docker_flags,omitempty"`
		Lab       string   `json:"lab_yaml,omitempty"`
	}
	out := sized{Result: found}
	var err error
	if p := found.Proposal; p != nil {
		out.Resources, out.Flags = p.Resources(), p.Flags()
		if out.Lab, err = regressionLabText(found.RegressionLab, search.Case, save); err == nil && save != "" {
			err = os.WriteFile(save, []byte(out.Lab), 0o666)
		}
		if strings.Contains(out.Lab, redact.Mask) {
			a.console.printf("the lab has %s in place of what looks like a secret; give it a value that is "+
				"fit to commit", redact.Mask)
		}
	}
	if format == render.JSON {
		err = errors.Join(err, show(a, format, []sized{out}, nil, nil))
	} else {
		text := ""
		if found.Proposal != nil {
			saved := ""
			if save != "" {
				saved = ", saved as " + save
			}
			text = fmt.Sprintf("\nThe proposal, with %.0f%% of headroom, was run and survived. For Kubernetes:\n\n"+
				"%s\nFor docker run:\n\n  %s\n\nA lab that guards it in CI%s:\n\n%s",
				search.Headroom*100, render.Indent("  ", out.Resources), strings.Join(out.Flags, " "),
				saved, render.Indent("  ", out.Lab))
		}
		err = errors.Join(err, render.WriteGrid(a.stdout, a.style, sizeRows(found)))
		_, writeErr := fmt.Fprint(a.stdout, text)
		err = errors.Join(err, writeErr)
	}
	if err == nil && found.Warning != "" {
		err = errors.New("no proposal: " + found.Warning)
	}
	return inconclusive(err)
}

func sizeRows(found size.Result) [][]string {
	bytes := func(n float64) string { return render.Human(metric.Num(n), metric.Bytes, false) }
	ms := func(n float64) string { return render.Human(metric.Num(n), metric.Milliseconds, false) }
	u, h := found.Measured, found.Host
	measured := fmt.Sprintf("%s under %s on cgroup %s", plural(found.Runs, "run"), h.Engine, h.Cgroup)
	if h.Emulated {
		measured += ", emulated, so CPU times are too high"
	}
	rows := [][]string{
		{"Measured", measured},
		{"Working set", fmt.Sprintf("%s at p99, %s at its peak", bytes(u.WorkingSetP99), bytes(u.WorkingSetPeak))},
		{"CPU", fmt.Sprintf("%.0fm at p99", u.MilliCPUP99)},
	}
	switch m := found.Margin; {
	case m == nil:
	case m.Fatal == 0:
		rows = append(rows, []string{
			"Margin", fmt.Sprintf("it survived down to %s, and no limit that surely kills it was found",
				bytes(float64(m.Survived))),
		})
	default:
		rows = append(rows, []string{
			"Margin", fmt.Sprintf("it dies at %s and survived %s; the limit is %.1f times the first",
				bytes(float64(m.Fatal)), bytes(float64(m.Survived)),
				float64(found.Proposal.MemoryLimit)/float64(m.Fatal)),
		})
	}
	if c := found.CPULimit; c != nil {
		verdict, with := "did no harm", ms(c.WithMS)
		if c.Hurts {
			verdict = "hurts"
		}
		if c.WithMS == 0 {
			with = "a run that failed"
		}
		rows = append(rows, []string{"CPU limit", fmt.Sprintf("one of %dm %s: %s went from %s to %s, with %s throttled",
			c.MilliCPU, verdict, strings.TrimSuffix(c.Measure, "_ms"), ms(c.WithoutMS), with, ms(c.ThrottledMS))})
	}
	if found.Unknown != "" {
		rows = append(rows, []string{"Not known", strings.Join(strings.Fields(found.Unknown), " ")})
	}
	return rows
}
