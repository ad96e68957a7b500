package result

import (
	"regexp"
	"slices"
	"strings"
)

// Matcher returns the test of a value of --case, in which * stands for any text
// and ? for any one character. It may match a case's name, LAB/NAME, or its ID,
// which has the matrix values too. The empty glob matches every case.
func Matcher(glob string) func(lab, name, id string) bool {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(glob, "?"))
	pattern := regexp.MustCompile("(?s)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted) + "$")
	return func(lab, name, id string) bool {
		return glob == "" || slices.ContainsFunc([]string{name, lab + "/" + name, id}, pattern.MatchString)
	}
}
