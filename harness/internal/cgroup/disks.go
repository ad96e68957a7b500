package cgroup

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// combineDisks returns one figure from a file whose lines begin with a disk's number, or none if it is not measured.
func combineDisks(source metric.Source, text string) (metric.Value, error) {
	sum, lowest, found := 0.0, math.Inf(1), false
	for line := range strings.Lines(text) {
		word, ok := diskFigure(source, strings.Fields(line))
		if !ok {
			continue
		}
		n, err := Number(source.File, word)
		if err != nil {
			return metric.Value{}, err
		}
		sum, lowest, found = sum+n, min(lowest, n), true
	}
	switch {
	case source.Disks == metric.Lowest:
		return metric.Num(lowest), nil
	case source.Disks == metric.SumIfAny && !found:
		return metric.Value{}, nil
	}
	return metric.Num(sum), nil
}

// diskFigure returns the figure that a source points to in the words of one line.
func diskFigure(source metric.Source, words []string) (string, bool) {
	if len(words) < 2 || !strings.Contains(words[0], ":") {
		return "", false
	}
	if source.Prefix == "" {
		return words[len(words)-1], source.Key == "" || source.Key == words[1]
	}
	for _, word := range words[1:] {
		if figure, ok := strings.CutPrefix(word, source.Prefix); ok {
			return figure, true
		}
	}
	return "", false
}

// diskFiles returns the names of the files that have a line for each disk.
func diskFiles(version Version) []string {
	var names []string
	for _, m := range metric.CgroupMetrics {
		if source := version.source(m); source.Disks != 0 {
			names = append(names, source.File)
		}
	}
	return names
}

// WithDisks returns the files with only the lines of some disks, by their numbers such as 8:0.
func WithDisks(version Version, files Files, keep func(disk string) bool) Files {
	kept := maps.Clone(files)
	for _, name := range diskFiles(version) {
		text, exists := files[name]
		if !exists {
			continue
		}
		kept[name] = ""
		for line := range strings.Lines(text) {
			if disk, _, _ := strings.Cut(line, " "); keep(disk) {
				kept[name] += line
			}
		}
	}
	return kept
}

// Disks returns the numbers of the disks that the files name.
func Disks(version Version, files Files) []string {
	var disks []string
	WithDisks(version, files, func(disk string) bool {
		if strings.Contains(disk, ":") && !slices.Contains(disks, disk) {
			disks = append(disks, disk)
		}
		return false
	})
	return disks
}
