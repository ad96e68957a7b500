package explain

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
)

// checkCustom shows and checks the quantities of a custom resource. It predicts nothing, as that is the operator's.
func (c *Container) checkCustom(custom *manifest.CustomResources) {
	if custom.Err != nil {
		c.warn(finding.Unreadable, custom.Err.Line, "correct it, if it is meant for a pod",
			"%s is not explained: %v", c.Name, custom.Err.Err)
		return
	}
	for _, name := range qosResources {
		for i, list := range []corev1.ResourceList{custom.Requests, custom.Limits} {
			if q, has := list[name]; has {
				c.addOtherLimit(fmt.Sprintf("%s.%s", []string{"requests", "limits"}[i], name), q.String())
			}
		}
		c.checkSpellings(name, c.File, custom.Source, "requests", "limits")
		c.checkRequest(name, custom.ResourceRequirements, custom.Source)
	}
}
