package cgroup

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

// combineDisks returns one figure from a file whose lines begin with a disk's number, or none if it is not measured.
func combineDisks(source metric.Source, text, stackedDisks string) (metric.Value, error) {
	sum, lowest, byDisk := 0.0, math.Inf(1), map[string]float64{}
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		word, ok := diskFigure(source, words)
		if !ok {
			continue
		}
		n, err := Number(source.File, word)
		if err != nil {
			return metric.Value{}, err
		}
		sum, lowest, byDisk[words[0]] = sum+n, min(lowest, n), n
	}
	switch {
	case source.Disks == metric.Lowest:
		return metric.Num(lowest), nil
	case source.Disks == metric.SumIfAny && len(byDisk) == 0:
		return metric.Value{}, nil
	}
	return metric.Num(sum - countedTwice(byDisk, stackedDisks)), nil
}

// countedTwice returns the I/O of devices such as logical volumes that the disks below them have counted again. Whether
// they do depends on the kernel and the cgroup version. If they do, they have about as much as all that is above them.
func countedTwice(byDisk map[string]float64, stackedDisks string) (total float64) {
	// While I/O is under way, the upper device is a little ahead.
	const nearlyAll = 0.9
	lowers := map[string][]string{}
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(stackedDisks))) {
		upper, lower, _ := strings.Cut(strings.TrimSpace(line), " ")
		lowers[upper] = append(lowers[upper], lower)
	}
	for upper, disks := range lowers {
		var above, below float64
		for other, itsDisks := range lowers {
			if slices.Equal(disks, itsDisks) {
				above += byDisk[other]
			}
		}
		for _, disk := range disks {
			below += byDisk[disk]
		}
		if below >= nearlyAll*above {
			total += min(byDisk[upper], below)
		}
	}
	return total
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

// OfDisk returns the files with only the lines of one disk, by its number such as 8:0.
func OfDisk(version Version, files Files, disk string) Files {
	kept := maps.Clone(files)
	delete(kept, owncgroup.StackedDisksFile)
	for _, name := range diskFiles(version) {
		text, exists := files[name]
		if !exists {
			continue
		}
		kept[name] = ""
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, disk+" ") {
				kept[name] += line
			}
		}
	}
	return kept
}

// Disks returns the numbers of the disks that the files name.
func Disks(version Version, files Files) []string {
	var disks []string
	for _, name := range diskFiles(version) {
		for line := range strings.Lines(files[name]) {
			if disk, _, _ := strings.Cut(line, " "); strings.Contains(disk, ":") && !slices.Contains(disks, disk) {
				disks = append(disks, disk)
			}
		}
	}
	return disks
}
