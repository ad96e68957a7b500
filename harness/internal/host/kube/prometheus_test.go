package kube

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestQueryReplies(t *testing.T) {
	for text, want := range map[string]string{
		`{"data": {"resultType": "scalar", "result": [1.5, "2.5"]}}`:                                 "[2.5] <nil>",
		`{"data": {"resultType": "vector", "result": []}}`:                                           "[] <nil>",
		`{"data": {"resultType": "vector", "result": [{"value": [1, "1"]}, {"value": [1, "NaN"]}]}}`: "[1 NaN] <nil>",
		`{"data": {"resultType": "matrix", "result": []}}`:                                           "[] the query gives",
		`{"status": "error", "error": "parse error"}`:                                                "[] parse error",
	} {
		var reply queryReply
		if err := json.Unmarshal([]byte(text), &reply); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(reply.numbers()); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", text, got)
		}
	}
}
