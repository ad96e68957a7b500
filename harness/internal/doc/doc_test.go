package doc

import (
	"strings"
	"testing"
)

func echo(args string) (string, error) { return "table of" + args + "\nend\n", nil }

func TestUpdateTouchesOnlyTheBlocks(t *testing.T) {
	const (
		before = "<!-- cgrouplab a --bare -->\n"
		after  = "<!--/cgrouplab-->  \ntabs\tand  \xff bytes\n\n```\n<!-- cgrouplab shown -->\n```\n`<!-- /cgrouplab " +
			"-->`\n\n    <!-- cgrouplab indented -->\nno newline"
	)
	for name, save := range map[string]func(string) string{
		"as it is": func(s string) string { return s },
		"CRLF":     func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"a BOM":    func(s string) string { return "\ufeff" + s },
	} {
		want := save(before + "\ntable of a --bare \nend\n\n" + after)
		got, stale, err := Update("f.md", []byte(save(before+"old\n"+after)), echo)
		if string(got) != want || len(stale) != 1 || err != nil {
			t.Errorf("%s: got %q, %v, %v", name, got, stale, err)
		}
		if _, stale, _ := Update("f.md", got, echo); stale != nil {
			t.Errorf("%s: still stale after an update", name)
		}
	}
}

func TestBadMarkers(t *testing.T) {
	for text, want := range map[string]string{
		"\n<!-- cgrouplab a -->\n": "f.md:2: the block is not closed",
		"<!-- cgrouplab a -->\n<!-- cgrouplab b -->\n<!-- /cgrouplab -->\n": "f.md:1: the block is not closed",
		"<!-- /cgrouplab -->\n":                          "f.md:1: this marker closes no block",
		"see <!-- cgrouplab a -->\n":                     "f.md:1: a marker has to be a whole line",
		"<!-- cgrouplab a --><!-- /cgrouplab -->\n":      "f.md:1: a marker has to be a whole line",
		"<!-- cgrouplab a -->\n```\n<!-- /cgrouplab -->": "f.md:1: the block is not closed",
		"# no markers\n":                                 "no block to fill",
	} {
		got, _, err := Update("f.md", []byte(text), echo)
		if got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzUpdate(f *testing.F) {
	f.Add("# A\n<!-- cgrouplab a --bare -->\nold\n<!-- /cgrouplab -->\n```\n<!-- cgrouplab b -->\n```\n")
	table := func(string) (string, error) { return "| a |\n", nil }
	f.Fuzz(func(t *testing.T, page string) {
		once, _, err := Update("f.md", []byte(page), table)
		if twice, stale, againErr := Update("f.md", once, table); err == nil && (stale != nil || againErr != nil) {
			t.Errorf("%q became %q: %v", once, twice, againErr)
		}
	})
}
