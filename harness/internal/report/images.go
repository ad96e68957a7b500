package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A runKey identifies the repeats of one case in one invocation, which all use the same images.
type runKey struct {
	rowKey
	runID string
}

// imagesOf lists a record's images as NAME=DIGEST. They are not known for a summary, or for a run that ended
// before it had found all of them.
func imagesOf(r *result.Record) (images string, known bool) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(r.Images)) {
		pairs = append(pairs, name+"="+r.Images[name])
	}
	for _, c := range r.Containers {
		if c.ImageDigest != "" {
			pairs = append(pairs, c.Name+"="+strings.TrimPrefix(c.ImageDigest, "sha256:"))
		} else if c.Command != "" && r.Verdict == result.Error {
			return "", false
		}
	}
	ran := len(r.Containers) > 0 || len(r.Columns) > 0
	return strings.ReplaceAll(strings.Join(pairs, " "), "sha256:", ""), ran
}

// resolveImages adds each record that does not name its images to the row of its own run or, failing that, to its
// case's only row. It then labels the rows that differ in nothing but their images.
func (l *Lab) resolveImages(examples exampleKind) {
	variants := map[rowKey][]*Row{}
	for key, w := range l.rows {
		key.Images = ""
		variants[key] = append(variants[key], w)
	}
	for _, r := range l.pending {
		images, known := l.images[runKey{caseKey(r), r.RunID}]
		if rows := variants[caseKey(r)]; !known && len(rows) == 1 {
			images = rows[0].Images
		}
		l.addTo(images, r, examples)
	}
	l.pending = nil
	for key, w := range l.rows {
		key.Images = ""
		if len(variants[key]) > 1 {
			w.imageLabel = ShortDigests(w.Images)
		}
	}
}

// ShortDigests abbreviates a row's digests as docker images does.
func ShortDigests(images string) string {
	var digests []string
	for pair := range strings.FieldsSeq(images) {
		_, digest, _ := strings.Cut(pair, "=")
		digests = Insert(digests, digest[:min(len(digest), 12)], strings.Compare)
	}
	if digests == nil {
		return "unknown"
	}
	return strings.Join(digests, " ")
}
