package explain

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// These keep a user's text from ending a workflow command or starting another; see command.ts in actions/toolkit.
var (
	escapeMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// writeAnnotations writes each warning, and each file that could not be read, as a command for GitHub Actions.
func (e *Explanation) writeAnnotations(w io.Writer) {
	annotate := func(level, file string, line int, title, message string) {
		fmt.Fprintf(w, "::%s file=%s,line=%d,title=%s::%s\n", level,
			escapeProperty.Replace(filepath.ToSlash(filepath.Clean(file))), line, escapeProperty.Replace(title),
			escapeMessage.Replace(message))
	}
	for _, f := range e.files {
		errs := []error{f.Err}
		if joined, ok := f.Err.(interface{ Unwrap() []error }); ok {
			errs = joined.Unwrap()
		}
		for _, err := range errs {
			if placed, ok := errors.AsType[*yamltree.Error](err); ok {
				annotate("error", placed.File, placed.Line, "not read", render.Printable(placed.Err.Error()))
			} else if err != nil {
				annotate("error", f.Name, 1, "not read", render.Printable(err.Error()))
			}
		}
	}
	// Containers that share a ConfigMap or a base service have the same warning on the same line.
	written := map[Warning]bool{}
	for _, c := range e.containers() {
		for _, warning := range c.Warnings {
			if written[warning] {
				continue
			}
			written[warning] = true
			annotate("warning", warning.File, warning.Line, warning.Rule, fmt.Sprintf(
				"%s.\nFix: %s.\nSee it: cgrouplab run %s",
				render.Printable(warning.Consequence), render.Printable(warning.Fix), warning.Lab))
		}
	}
}
