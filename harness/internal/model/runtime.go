package model

import (
	"fmt"
	"regexp"
)

var runtimePattern = regexp.MustCompile(`^(runc|crun)(@\d+(\.\d+){1,2})?$`)

// ValidateRuntime checks a runtime as needs and hosts name it.
func ValidateRuntime(runtime string) error {
	if !runtimePattern.MatchString(runtime) {
		return fmt.Errorf("the runtime %q is not known; write runc, crun, or one with a version such as runc@1.4.1",
			runtime)
	}
	return nil
}
