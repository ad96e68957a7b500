package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit gives each case on each host one test, whatever its repeats.
func (s *RecordSet) writeJUnit(out io.Writer) error {
	var all struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}
	for _, l := range s.SortedLabs() {
		rows := l.SortedRows()
		suite := junitSuite{
			Name:   l.Name,
			Tests:  len(rows),
			Output: strings.Join(append(describeHosts(rows), l.commandLines()...), "\n"),
		}
		var totalMS int64
		for _, w := range rows {
			totalMS += w.elapsedMS
			var lines []string
			for _, n := range w.notes {
				if n.kind != noteEvents {
					lines = append(lines, n.kind+": "+n.text)
				}
			}
			details := strings.Join(lines, "\n")
			first, _, _ := strings.Cut(details, "\n")
			c := junitCase{
				Name: fmt.Sprintf("%s (%s, %s)", strings.TrimSpace(w.Name+" "+w.Params), w.Host.Spec,
					cmp.Or(w.Host.Node, w.Host.Engine)),
				Class: l.Name, Time: junitSeconds(w.elapsedMS),
			}
			if w.imageLabel != "" {
				c.Name += " image " + w.imageLabel
			}
			switch problem := (&junitProblem{first, details}); w.OverallVerdict() {
			case result.Fail:
				c.Failure, suite.Failures = problem, suite.Failures+1
			case result.Error:
				c.Error, suite.Errors = problem, suite.Errors+1
			case result.Skip:
				c.Skipped, suite.Skipped = problem, suite.Skipped+1
			default:
				c.Output = strings.TrimSpace(w.verdictText() + "\n" + details)
			}
			suite.Cases = append(suite.Cases, c)
		}
		if l.StoppedEarly != "" {
			suite.Tests, suite.Errors = suite.Tests+1, suite.Errors+1
			suite.Cases = append(suite.Cases, junitCase{
				Name: "all runs finished", Class: l.Name, Time: junitSeconds(0),
				Error: &junitProblem{l.StoppedEarly, l.StoppedEarly},
			})
		}
		suite.Time = junitSeconds(totalMS)
		all.Suites = append(all.Suites, suite)
	}
	fmt.Fprint(out, xml.Header)
	defer fmt.Fprintln(out)
	enc := xml.NewEncoder(out)
	enc.Indent("", "  ")
	return enc.Encode(all)
}

func junitSeconds(ms int64) string { return fmt.Sprintf("%.3f", float64(ms)/1000) }
