package harness_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A slow test that is in no part would never run, and a part that names no test would pass without running one.
func TestEverySlowTestIsInAPart(t *testing.T) {
	matches := func(path, pattern string) (found []string) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
			found = append(found, m[1])
		}
		return found
	}
	var tests []string
	files, _ := filepath.Glob("internal/*/*_test.go") // the pattern is valid
	for _, file := range files {
		if matches(file, `^(//go:build .*slow)`) != nil {
			tests = append(tests, matches(file, `(?m)^func (Test\w+)`)...)
		}
	}
	left := slices.Clone(tests)
	for _, pattern := range matches("internal/e2e/parts.txt", `(?m)^[a-z]\S* +([^/\s]+)`) {
		isMatched := regexp.MustCompile(pattern).MatchString
		if !slices.ContainsFunc(tests, isMatched) {
			t.Errorf("no slow test matches %s", pattern)
		}
		left = slices.DeleteFunc(left, isMatched)
	}
	if len(left) > 0 {
		t.Errorf("add %s to internal/e2e/parts.txt", strings.Join(left, ", "))
	}
}
