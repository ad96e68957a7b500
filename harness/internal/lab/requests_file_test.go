package lab

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
)

func parseRequests(text string) ([]load.Endpoint, error) {
	files := fstest.MapFS{"load/r.txt": {Data: []byte(text)}, "load/order.json": {Data: []byte(`{"n": 1}`)}}
	return ParseRequests("load/r.txt", func(name string) ([]byte, error) { return fs.ReadFile(files, name) })
}

func TestAFileOfRequestsAsPeopleSaveIt(t *testing.T) {
	const clean = "# weight: 99\nGET http://app/\n\n# an order\nPOST http://app/buy\nX-Id: a:b\n@order.json\n"
	want := []load.Endpoint{
		{Method: "GET", URL: "http://app/", Weight: 99},
		{Method: "POST", URL: "http://app/buy", Header: map[string]string{"X-Id": "a:b"}, Body: `{"n": 1}`, Weight: 1},
	}
	for _, text := range []string{
		clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, " ", "\t "),
		strings.ReplaceAll(clean, "\n", " \n\n  "), strings.ToLower(clean), strings.TrimSpace(clean),
		strings.ReplaceAll(clean, "\n", "\r"),
	} {
		got, err := parseRequests(text)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%q: %v %s", text, err, diff)
		}
	}
}

func TestMistakesInAFileOfRequests(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "has no request",
		"GET /search":                           `r.txt:1: "/search" is not a URL`,
		"GET http://app/\nhttp://app/b":         "r.txt:2: ",
		"GET http://app/\n{\"n\": 1}":           "r.txt:2: ",
		"GET http://app/\n@missing":             "r.txt:2: open load/missing",
		"# weight: 0.5\nGET http://app/":        `r.txt:1: the weight is "0.5"`,
		"# weight: 9 (home)\nGET http://app/":   `r.txt:1: the weight is "9 (home)"`,
		"GET http://app/\n# weight: 9":          "above its request",
		"GET http://app/\n# weight: 9\nX-Id: 1": "r.txt:3: ",
	} {
		if _, err := parseRequests(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
