package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// summariseHosts says in one sentence what the rows ran on, as in "Measured with Docker 28.0 on cgroup v2 (Linux 6.1)."
func summariseHosts(rows []*Row) string {
	var engines []string
	versions := map[string][]string{} // of cgroups, by kernel
	seen := map[*result.Host]bool{}
	for _, w := range rows {
		h := w.Host
		if h.Kernel == "" || seen[h] {
			continue
		}
		seen[h] = true
		engine := describeEngine(h)
		if h.Rootless {
			engine = "rootless " + engine
		}
		details := "Linux " + release(h.Kernel)
		if h.Driver == "systemd" {
			details += ", systemd"
		}
		if h.Emulated {
			details += ", emulated"
		}
		engines = Insert(engines, engine, strings.Compare)
		versions[details] = Insert(versions[details], string(h.Cgroup), strings.Compare)
	}
	engines = append(soleGoVersion(rows), engines...)
	var kernels []string
	for details, cgroups := range versions {
		kernels = Insert(kernels, fmt.Sprintf("cgroup %s (%s)", render.List(cgroups), details), strings.Compare)
	}
	if engines == nil {
		return ""
	}
	return fmt.Sprintf("Measured with %s on %s.", render.List(engines), render.List(kernels))
}

// soleGoVersion names the version of Go in a lab whose table shows it, if there is just one.
func soleGoVersion(rows []*Row) []string {
	var versions []string
	for _, w := range rows {
		for _, s := range w.Columns {
			if s.Expr == metric.GoVersion && s.Has(metric.Text) {
				text, _ := s.cellText()
				versions = Insert(versions, "Go "+text, strings.Compare)
			}
		}
	}
	if len(versions) != 1 {
		return nil
	}
	return versions
}

// describeEngine names what ran a host's containers, as in "Docker 28.5" or "Kubernetes 1.34".
func describeEngine(h *result.Host) string {
	if h.KubeVersion != "" {
		return "Kubernetes " + release(h.KubeVersion)
	}
	return engineName(h.Engine) + " " + release(h.EngineVersion)
}

var majorMinor = regexp.MustCompile(`\d+\.\d+`)

// release shortens a version such as 20.10.24+dfsg1 to 20.10.
func release(version string) string { return cmp.Or(majorMinor.FindString(version), version) }

// describeHosts describes each host that the rows ran on.
func describeHosts(rows []*Row) []string {
	versions := map[string][]string{}
	for _, w := range rows {
		if w.Host.Kernel == "" {
			continue // it never got as far as a host
		}
		host := DescribeHost(w.Host)
		known := versions[host]
		for _, version := range w.Versions {
			known = Insert(known, version, strings.Compare)
		}
		versions[host] = known
	}
	var lines []string
	for _, host := range slices.Sorted(maps.Keys(versions)) {
		if len(versions[host]) > 0 {
			host += "; Go " + strings.Join(versions[host], ", ")
		}
		lines = append(lines, host)
	}
	return lines
}

// DescribeHost says in one line what a host is.
func DescribeHost(h *result.Host) string {
	timing, engine := "native", h.Engine
	if h.Emulated {
		timing = "emulated"
	} else if h.Accelerator != "" {
		timing = "virtualised with " + h.Accelerator
	}
	if h.Rootless {
		engine = "rootless " + engine
	}
	if h.KubeVersion != "" {
		engine = "Kubernetes " + h.KubeVersion + ", " + engine
	}
	kernel := h.Kernel
	if h.MGLRU != nil && *h.MGLRU {
		kernel += " with the multi-gen LRU"
	}
	// A node of the user's own cluster tells no more.
	if h.Node != "" {
		return fmt.Sprintf("cgroup %s, Linux %s, %d %s CPUs; %s %s",
			h.Cgroup, kernel, h.CPUs, h.Arch, engine, h.EngineVersion)
	}
	return fmt.Sprintf("cgroup %s, Linux %s, %d %s CPUs, %s; %s %s, %s %s, %s driver",
		h.Cgroup, kernel, h.CPUs, h.Arch, timing, engine, h.EngineVersion, h.Runtime, h.RuntimeVersion, h.Driver)
}
