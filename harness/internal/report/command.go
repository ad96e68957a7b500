package report

import (
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A command repeats the records that it was gathered from.
type command struct {
	args, hosts, engines, versions []string
}

func (l *Lab) addCommand(r *result.Record) {
	key := strings.Join(r.Source.Args, separator)
	if key == "" {
		return
	}
	if l.commands[key] == nil {
		l.commands[key] = &command{args: r.Source.Args}
	}
	c := l.commands[key]
	c.hosts = Insert(c.hosts, r.Source.Host, strings.Compare)
	if r.Host.Engine != "" && r.Host.KubeVersion == "" {
		c.engines = Insert(c.engines, r.Host.Engine, strings.Compare)
	}
	for _, version := range r.Source.Go {
		c.versions = Insert(c.versions, version, strings.Compare)
	}
}

func (l *Lab) commandLines() (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(l.commands)) {
		lines = append(lines, l.commands[key].String())
	}
	return lines
}

func (c *command) String() string {
	var flags []string
	for _, host := range c.hosts {
		if len(c.hosts) > 1 || host != "auto" {
			flags = append(flags, "--host", host)
		}
	}
	if c.engines != nil {
		flags = append(flags, "--engine", strings.Join(c.engines, ","))
	}
	if c.versions != nil {
		flags = append(flags, "--go", strings.Join(c.versions, ","))
	}
	// Flags go before the arguments that try passes to its workload.
	end := slices.Index(c.args, "--")
	if end < 0 {
		end = len(c.args)
	}
	return shellescape.QuoteCommand(slices.Concat([]string{"cgrouplab"}, c.args[:end], flags, c.args[end:]))
}
