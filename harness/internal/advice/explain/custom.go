package explain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
)

// restOnDefaults holds the rules that assume what is not set, which an operator or a chart may yet set.
var restOnDefaults = []finding.Name{finding.CacheUnbounded, finding.GoMemLimitUnset, finding.SerialCollector}

// checkCustom checks the quantities of a custom resource or of a chart's values, and the settings beside them. It
// predicts nothing, as that is the operator's.
func (c *Container) checkCustom(spec *manifest.Container, node Node) {
	custom := spec.Custom
	if custom.Err != nil {
		if !custom.IsTemplate {
			c.warn(finding.Unreadable, custom.Err.Line, "correct it, if it is meant for a pod",
				"%s is not explained: %v", c.Name, custom.Err.Err)
		}
		return
	}
	for _, name := range qosResources {
		for i, list := range []corev1.ResourceList{custom.Requests, custom.Limits} {
			if q, has := list[name]; has {
				c.addOtherLimit(fmt.Sprintf("%s.%s", []string{"requests", "limits"}[i], name), q.String())
			}
		}
		c.checkSpellings(name, c.File, custom.Source, "requests", "limits")
	}
	c.checkRequests(custom.ResourceRequirements, custom.Source)
	c.memoryLimit = custom.Limits.Memory().Value()
	c.judgeProgram(spec, node)
	if c.memoryLimit == 0 && c.Budget.Parts != nil {
		c.add(finding.NotChecked.New("its memory settings are not held against a limit, because none is given here").
			WithFix("state the limit, since the default of its operator or chart may be lower"))
	}
	c.drop(func(f finding.Finding) bool { return slices.Contains(restOnDefaults, f.Rule) })
}
