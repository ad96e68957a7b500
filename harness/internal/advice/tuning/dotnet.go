package tuning

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
)

// This file follows "Runtime configuration options for garbage collection" in .NET's documentation.

var dotnetHeap = &partKind{tooLarge: finding.HeapTooLarge, least: 4 * mib, usual: 32 * mib, percent: 75}

func dotnetReader() reader {
	return reader{
		runtime: DotNet, command: regexp.MustCompile(`^dotnet$`), image: regexp.MustCompile(`^aspnet$`),
		signs: regexp.MustCompile(`^(ASPNETCORE_|(DOTNET|COMPlus)_GC)`),
		variables: []string{
			"DOTNET_GCHeapHardLimit", "COMPlus_GCHeapHardLimit", "DOTNET_GCHeapHardLimitPercent",
			"COMPlus_GCHeapHardLimitPercent", "DOTNET_GCHeapHardLimitSOH", "DOTNET_GCHeapHardLimitSOHPercent",
		},
		split: untilScript, read: readDotNet,
	}
}

func readDotNet(p Process, l Limits) Settings {
	// The limits of the three object heaps win over all others.
	for _, name := range DotNet.Variables() {
		if setting, isSet := p.setting(name); isSet && strings.Contains(name, "SOH") {
			var s Settings
			s.notChecked(setting)
			return s
		}
	}
	// A size wins over a percentage, and DOTNET_ over COMPlus_.
	for _, name := range DotNet.Variables() {
		setting, isSet := p.setting(name)
		// Both are hexadecimal, with or without 0x.
		n, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(setting.value()), "0x"), 16, 64)
		isPercent := strings.HasSuffix(name, "Percent")
		switch {
		case isSet && err != nil:
			var s Settings
			s.notChecked(setting)
			return s
		case n == 0 || isPercent && n >= 100: // the runtime passes over these
		case isPercent:
			return dotnetSettings(p, bytesOf(float64(n)/100, float64(l.Memory)), setting)
		default:
			return dotnetSettings(p, bytesOf(float64(n), 1), setting)
		}
	}
	if p.isGuessed || l.Memory == 0 {
		return heapNotGiven(".NET's heap", l)
	}
	s := dotnetSettings(p, max(l.Memory/4*3, 20*mib), Word{})
	s.NotCounted = append(s.NotCounted, "a heap limit in runtimeconfig.json")
	return s
}

func dotnetSettings(p Process, bytes int64, setting Word) Settings {
	if bytes == 0 {
		return Settings{}
	}
	heap := dotnetHeap.part("heap", bytes, setting, func(size int64) string {
		text := fmt.Sprintf("DOTNET_GCHeapHardLimit=0x%X", size*mib)
		if setting.Text == "" {
			return "set " + text
		}
		return replace(setting, text, "")
	})
	heap.Processes, heap.remark = max(p.Count, 1), ", which is hexadecimal"
	return Settings{Budget: Budget{Parts: []Part{heap}, NotCounted: []string{"native memory"}}}
}
