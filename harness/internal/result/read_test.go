package result

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

const line = `{"version":1,"lab":"oom","case":"%d","verdict":"pass","observed":{"swap_max":"unlimited","exit_code":0}}` + "\n"

func read(text string) (records []*Record, warnings string, err error) {
	r := Reader{
		Stdin: strings.NewReader(text),
		Warn:  func(format string, args ...any) { warnings += fmt.Sprintf(format, args...) },
	}
	err = r.Read([]string{"-"}, func(r *Record) error { records = append(records, r); return nil })
	return records, warnings, err
}

func TestUnlimitedAbsentAndZeroStayApart(t *testing.T) {
	records, _, err := read("\ufeff" + strings.ReplaceAll(fmt.Sprintf(line+"\n"+line+line, 1, 2, 2), "\n", "\r\n"))
	if err != nil || len(records) != 2 {
		t.Fatalf("got %d records, %v", len(records), err)
	}
	seen := records[0].Observed
	if seen["swap_max"] != metric.Unlimited || seen["exit_code"] != metric.Num(0) || !seen["memory_max"].IsZero() {
		t.Errorf("got %v", seen)
	}
}

func TestALineCutOffAnywhereIsReportedAndTheRestRead(t *testing.T) {
	last := fmt.Sprintf(line, 2)
	for n := 1; n < len(last)-1; n++ {
		records, warnings, err := read(fmt.Sprintf(line, 1) + last[:n])
		if len(records) != 1 || !strings.Contains(warnings, "-:2: the record is cut off") || err != nil {
			t.Fatalf("cut to %q: %d records, %q, %v", last[:n], len(records), warnings, err)
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "- holds no records",
		`{"version":2,"observed":[1]}`:      "-:1: the record is of version 2",
		"\nlab,case\n":                      `-:2: "lab,case" is no record`,
		`{"version":1,"lab":"a"}`:           "known verdict",
		"{\n  \"version\": 1\n}\n":          "one to a line",
		fmt.Sprintf(line, 1) + "<<<<<<< up": "-:2:",
	} {
		if _, _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// Every release has to open these files, and lose nothing of them. They never change.
func TestFrozenRecordsOfVersion1(t *testing.T) {
	wantWhole(t, "testdata/v1.jsonl")
	wantWhole(t, "testdata/v1-services.jsonl")
	wantWhole(t, "testdata/v1-charts.jsonl")
}

func wantWhole(t *testing.T, file string) {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	records, _, err := read(string(data))
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	if err != nil || len(records) != len(lines) {
		t.Fatalf("got %d records of %d, %v", len(records), len(lines), err)
	}
	for i, r := range records {
		var stored, again any
		written, _ := r.Line()
		_, _ = json.Unmarshal([]byte(lines[i]), &stored), json.Unmarshal(written, &again)
		if diff := cmp.Diff(stored, again); diff != "" || stored == nil {
			t.Errorf("line %d:\n%s", i+1, diff)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fmt.Sprintf(line, 1))
	f.Fuzz(func(t *testing.T, text string) {
		records, _, _ := read(text)
		for _, r := range records {
			written, err := r.Line()
			if again, _, readErr := read(string(written)); err != nil || readErr != nil || len(again) != 1 {
				t.Errorf("%s does not read back: %v, %v", written, err, readErr)
			}
		}
	})
}
