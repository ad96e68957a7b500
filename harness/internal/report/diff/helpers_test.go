package diff

import "github.com/cgrouplab/cgrouplab/harness/internal/report/reporttest"

var (
	record        = reporttest.Record
	noisy         = reporttest.Noisy
	wantLines     = reporttest.WantLines
	wantNone      = reporttest.WantNone
	frozenRecords = reporttest.FrozenRecords
	svgTexts      = reporttest.SVGTexts
	repeats       = reporttest.Repeats
	memory        = reporttest.Memory
	outcome       = reporttest.Outcome
	matrixRecords = reporttest.MatrixRecords
)
