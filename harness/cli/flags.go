package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// A formatFlag is --format, with the formats that one command knows.
type formatFlag struct {
	render.Format
	known []render.Format
}

// addFormat adds --format to a command: text, json, or else those given.
func addFormat(cmd *cobra.Command, known ...render.Format) *formatFlag {
	if known == nil {
		known = []render.Format{render.Text, render.JSON}
	}
	f := &formatFlag{known[0], known}
	var names []string
	for _, format := range known {
		names = append(names, string(format))
	}
	cmd.Flags().Var(f, "format", "one of "+strings.Join(names, ", "))
	complete(cmd, "format", names...)
	return f
}

func (f *formatFlag) String() string { return string(f.Format) }
func (f *formatFlag) Type() string   { return "format" }

func (f *formatFlag) Set(text string) error {
	f.Format = render.Format(text)
	return suggest.OneOf("format", f.Format, f.known...)
}

func complete(cmd *cobra.Command, flag string, choices ...string) {
	// This fails only for a flag that was never added.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func addEngines(cmd *cobra.Command, engines *[]string) {
	cmd.Flags().StringSliceVar(engines, "engine", nil, "docker, podman or both (default: the one that you have)")
	complete(cmd, "engine", engine.Names...)
}

// parsePercent returns the value of a flag, such as 15%, as a fraction. A value between 0 and 1 is refused, since it
// was probably meant as a fraction already.
func parsePercent(flag, text string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if err != nil || !(percent == 0 || percent >= 1 && percent <= 1000) {
		return 0, fmt.Errorf("--%s is %q; give 0, or a percentage from 1 to 1000, such as 15%%", flag, text)
	}
	return percent / 100, nil
}

func parseEngines(names []string) ([]string, error) {
	for _, name := range names {
		if err := suggest.OneOf("engine", name, engine.Names...); err != nil {
			return nil, fmt.Errorf("--engine: %w", err)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

func parseGoVersions(texts []string) ([]lab.GoVersion, error) {
	var versions []lab.GoVersion
	for _, text := range texts {
		var v lab.GoVersion
		if err := v.UnmarshalText([]byte(text)); err != nil {
			return nil, fmt.Errorf("--go: %w", err)
		}
		if !slices.Contains(versions, v) {
			versions = append(versions, v)
		}
	}
	return versions, nil
}

// show prints items as JSON lines, or as a grid under the headings.
func show[T any](a *app, format render.Format, items []T, headings []string, row func(T) []string) error {
	if format == render.JSON {
		enc := json.NewEncoder(a.stdout)
		enc.SetEscapeHTML(false)
		for _, item := range items {
			if err := enc.Encode(item); err != nil {
				return inconclusive(err)
			}
		}
		return nil
	}
	rows := [][]string{headings}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return inconclusive(render.WriteGrid(a.stdout, a.style, rows))
}
