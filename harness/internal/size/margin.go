package size

import "math"

const (
	// The limit at which a program dies varies a little between runs. The reported fatal limit is this far below it, so
	// that 1.25 times the fatal limit is as far above.
	fatalMargin = 1.118
	stepBytes   = 256 << 10
)

// A Margin says at which memory limit a program dies.
type Margin struct {
	// Fatal is a limit under which it was seen to die, or 0 if none was found.
	Fatal int64 `json:"fatal_limit,omitempty"`
	// Survived is the lowest under which it was seen to live.
	Survived int64 `json:"survived_limit"`
}

// findMargin searches below a limit that is survived, for as long as runs are left.
func findMargin(limit int64, left func() int, survives func(limit int64) (bool, error)) (*Margin, error) {
	var died int64
	m := &Margin{Survived: limit}
	probe := func(limit int64) error {
		lives, err := survives(limit)
		if lives {
			m.Survived = limit
		} else {
			died = limit
		}
		return err
	}
	whole := func(bytes float64) int64 { return max(int64(math.Round(bytes/stepBytes))*stepBytes, minMemoryLimit) }
	between := func() float64 { return math.Sqrt(float64(died) * float64(m.Survived)) }

	// Most programs die soon below their peak, so the first step down is short.
	for share := 0.65; left() > 1; share *= 0.65 {
		next := whole(share * float64(m.Survived))
		if died > 0 {
			next = whole(between())
		}
		if next == died || next >= m.Survived || float64(m.Survived) < 1.04*float64(died) {
			break
		}
		if err := probe(next); err != nil {
			return nil, err
		}
	}
	for fatal := whole(between() / fatalMargin); died > 0; fatal = whole(float64(fatal) / fatalMargin) {
		if died > fatal && left() > 0 {
			if err := probe(fatal); err != nil {
				return nil, err
			}
		}
		if died < m.Survived && (died <= fatal || left() == 0) {
			m.Fatal = died
		}
		if m.Fatal > 0 || left() == 0 || fatal == minMemoryLimit {
			break
		}
	}
	return m, nil
}
