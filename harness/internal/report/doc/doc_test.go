package doc

import (
	"math/rand/v2"
	"slices"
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
		want := save(before + "\ntable of a --bare \nend\n\n<!-- 2 generated lines -->\n" + after)
		got, stale, err := Update("f.md", []byte(save(before+"old\n"+after)), echo)
		if string(got) != want || len(stale) != 1 || err != nil {
			t.Errorf("%s: got %q, %v, %v", name, got, stale, err)
		}
		if _, stale, _ := Update("f.md", got, echo); stale != nil {
			t.Errorf("%s: still stale after an update", name)
		}
	}
}

// damage changes or removes one character of a line, or indents it.
func damage(random *rand.Rand, line string) string {
	i := random.IntN(len(line) - 1)
	return []string{
		line[:i] + line[i+1:], line[:i] + string("x:-` <>/"[random.IntN(8)]) + line[i:], "    " + line,
	}[random.IntN(3)]
}

func TestDamageToMarkersAndFencesLosesNoText(t *testing.T) {
	const block = "<!-- cgrouplab a -->\n\n```text\nold\n```\n\n<!-- /cgrouplab -->\n"
	page := "keep 1\n\n" + block + "\nkeep 2\n\n```sh\nkeep 3\n```\n\n" + block + "\n## keep 4\n\n" + block +
		"\n~~~\nkeep 5\n~~~\n"
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		lines := slices.Collect(strings.Lines(page))
		var marked []int
		for i, line := range lines {
			if strings.IndexAny(line, "<`~") == 0 {
				marked = append(marked, i)
			}
		}
		random.Shuffle(len(marked), func(i, j int) { marked[i], marked[j] = marked[j], marked[i] })
		deleted := random.IntN(3)
		for n, i := range marked[:deleted+random.IntN(6-2*deleted)] {
			lines[i] = damage(random, lines[i])
			if n < deleted {
				lines[i] = ""
			}
		}
		damaged := strings.Join(lines, "")
		got, _, err := Update("f.md", []byte(damaged), echo)
		if err != nil {
			refused++
		} else if n := strings.Count(string(got), "keep "); n != 5 {
			t.Fatalf("%d of 5 lines are left of\n%s", n, damaged)
		}
	}
	if refused == 0 || refused == 5000 {
		t.Errorf("%d of 5000 pages were refused", refused)
	}
}

func TestABlockThatHoldsMoreThanWasGeneratedIsRefused(t *testing.T) {
	const start, end = "<!-- cgrouplab a -->\n", "<!-- /cgrouplab -->\n"
	fill := func(page, output string) (string, error) {
		got, _, err := Update("f.md", []byte(page), func(string) (string, error) { return output, nil })
		return string(got), err
	}
	const lab = "| a |\n\n<details>\n\n</details>\n"
	filled, _ := fill(start+end, "| a |")
	for _, page := range []string{
		strings.Replace(filled, "| a |", "| a |\nprose", 1),
		start + "prose\n" + strings.TrimPrefix(filled, start),
		strings.TrimSuffix(filled, end) + "prose\n" + end,
		start + lab + "prose\n\n| b |\n" + end,
	} {
		if got, err := fill(page, lab); err == nil {
			t.Errorf("%q became %q", page, got)
		}
	}
	const earlier = "| a |\n\n<details>\n<summary>Measured here.</summary>\n\n</details>\n"
	if _, err := fill(start+earlier+earlier+end, "| a |\n\nMeasured here.\n\n| b |\n\nMeasured here."); err != nil {
		t.Errorf("two labs of an earlier release: %v", err)
	}
	twoLabs, _ := fill(start+end, lab+lab)
	if _, err := fill(twoLabs, lab); err != nil {
		t.Errorf("a block cannot lose a lab: %v", err)
	}
}

func TestBadMarkers(t *testing.T) {
	const block = "<!-- cgrouplab a -->\n<!-- /cgrouplab -->\n"
	for text, want := range map[string]string{
		"\n<!-- cgrouplab a -->\n": "f.md:2: the block is not closed",
		"<!-- cgrouplab a -->\n<!-- cgrouplab b -->\n<!-- /cgrouplab -->\n": "f.md:1: the block is not closed",

		"<!-- /cgrouplab -->\n": "f.md:1: this marker closes no block",

		"see <!-- cgrouplab a -->\n": "f.md:1: a marker has to be a whole line",

		"<!-- cgrouplab a --><!-- /cgrouplab -->\n": "f.md:1: a marker has to be a whole line",

		"<!-- cgrouplab a -->\n```\n<!-- /cgrouplab -->":                            "f.md:2: the code fence is not closed",
		block + "```sh\nmake\n" + block:                                             "f.md:3: the code fence is not closed",
		block + "```sh\nmake\n" + block + "```go\nx\n```\n":                         "f.md:3: the code fence is not closed",
		block + "```sh\nmake\n" + block + "```\nx\n```\n":                           "f.md:9: the code fence is not closed",
		"<!-- cgrouplab a -->\nprose\n<!-- cgrouplab: b -->\n<!-- /cgrouplab -->\n": "f.md:3: a marker has to be",
		"<!-- cgrouplab a -->\nprose\n<!-- cgruoplab b -->\n<!-- /cgrouplab -->\n":  "f.md:3: this looks like a marker",
		"# no markers\n": "no block to fill",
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
