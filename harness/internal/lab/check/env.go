package check

import (
	"errors"
	"fmt"
	"math"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// constants are the names that stand for a number.
var constants = map[string]float64{"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "unlimited": math.Inf(1)}

// An env holds the functions that rewritten expressions call. No lab can spell
// their names.
type env struct {
	Number  func(key string) (float64, error)                         `expr:"#number"`
	File    func(key, file string) (float64, error)                   `expr:"#file"`
	Text    func(key string) (string, error)                          `expr:"#text"`
	Flag    func(key string) (bool, error)                            `expr:"#flag"`
	List    func(key string) ([]string, error)                        `expr:"#list"`
	Defined func(n float64) (float64, error)                          `expr:"#defined"`
	Divisor func(n float64) (float64, error)                          `expr:"#divisor"`
	Modulo  func(a, b float64) float64                                `expr:"#modulo"`
	AtLeast func(have, want string) (bool, error)                     `expr:"#atLeast"`
	Weight  func(runtime, version string, n float64) (float64, error) `expr:"#weight"`
}

func atLeast(have, want string) (bool, error) {
	h, haveErr := model.ParseVersion(have)
	w, wantErr := model.ParseVersion(want)
	return h.AtLeast(w), errors.Join(haveErr, wantErr)
}

func weight(runtime, version string, shares float64) (float64, error) {
	v, err := model.ParseVersion(version)
	if err != nil {
		return 0, err
	}
	w, err := model.Weight(runtime, v, int64(shares))
	return float64(w), err
}

// An evaluation is one run of an expression over values.
type evaluation struct {
	values metric.Values
	// seen holds the values that the expression read.
	seen metric.Values
	// usedUnlimited is set if unlimited took part in arithmetic.
	usedUnlimited bool
}

func (ev *evaluation) env() env {
	return env{
		Number: func(key string) (float64, error) {
			v, err := ev.get(key, metric.Number)
			return v.Float(), err
		},
		Text: func(key string) (string, error) {
			v, err := ev.get(key, metric.Text)
			return v.String(), err
		},
		Flag: func(key string) (bool, error) {
			v, err := ev.get(key, metric.Boolean)
			return v.True(), err
		},
		List: func(key string) ([]string, error) {
			v, err := ev.get(key, metric.List)
			return v.Items(), err
		},
		File:    ev.fileNumber,
		Defined: ev.defined,
		Divisor: ev.divisor,
		Modulo:  math.Mod,
		AtLeast: atLeast,
		Weight:  weight,
	}
}

// get returns a value of the given kind. Any value can be read as text.
func (ev *evaluation) get(key string, kind metric.Kind) (metric.Value, error) {
	v := ev.values[key]
	ev.seen[key] = v
	switch {
	case v.IsZero():
		return v, fmt.Errorf("%s was not measured", key)
	case v.Kind() != kind && kind != metric.Text:
		return v, wrongType(key, v)
	}
	return v, nil
}

// fileNumber returns the content of a cgroup file as a number.
func (ev *evaluation) fileNumber(key, file string) (float64, error) {
	v, err := ev.get(key, metric.Text)
	if err != nil || v.Kind() == metric.Number {
		return v.Float(), err
	}
	n, err := cgroup.Number(file, v.String())
	if err != nil {
		return 0, wrongType(key, v)
	}
	return n, nil
}

func wrongType(key string, v metric.Value) error {
	return fmt.Errorf("%s is %s, which is the wrong type here", key, v.Literal())
}

// defined rejects a NaN, which would make every != true.
func (ev *evaluation) defined(n float64) (float64, error) {
	if math.IsNaN(n) {
		return 0, errors.New("the arithmetic has no result, as with unlimited - unlimited")
	}
	ev.usedUnlimited = ev.usedUnlimited || math.IsInf(n, 0)
	return n, nil
}

func (ev *evaluation) divisor(n float64) (float64, error) {
	if n == 0 {
		return 0, errors.New("division by zero")
	}
	return ev.defined(n)
}
