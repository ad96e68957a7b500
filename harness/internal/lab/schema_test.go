package lab

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"
)

func TestSchema(t *testing.T) {
	text, err := Schema()
	var schema jsonschema.Schema
	if err != nil || json.Unmarshal(text, &schema) != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	if published, _ := os.ReadFile("../../../docs/lab.schema.json"); !bytes.Equal(published, text) {
		t.Error("docs/lab.schema.json is stale; run make docs")
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text []byte) error {
		var document any
		if err := yaml.Unmarshal(text, &document); err != nil {
			t.Fatal(err)
		}
		return resolved.Validate(document)
	}
	files, _ := filepath.Glob("../../../labs/*.yaml")
	for _, file := range append(files, frozen...) {
		if data, err := os.ReadFile(file); err != nil || validate(data) != nil {
			t.Errorf("%s: %v, %v", file, err, validate(data))
		}
	}
	for _, spec := range []string{
		"limts: {}", "limits: {memroy: 1g}", "expect: [{chek: x}]", "repeat: often", "expect: some",
	} {
		if validate([]byte(inCase(spec))) == nil {
			t.Errorf("the schema accepts %s", spec)
		}
	}
}

// The frozen labs use every key of version 1. Every release has to open them, and they never change.
var frozen = []string{"testdata/v1.yaml", "testdata/v1-services/lab.yaml", "testdata/v1-charts.yaml"}

func TestFrozenLabsOfVersion1(t *testing.T) {
	for _, file := range frozen {
		labs, err := Read([]string{file}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		want, _ := os.ReadFile(strings.Replace(file, ".yaml", ".outline", 1))
		if got := strings.Join(outline(labs[0]), "\n") + "\n"; got != string(want) {
			t.Errorf("%s now reads as\n%s", file, got)
		}
	}
}
