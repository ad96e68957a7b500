package check

import (
	"errors"
	"fmt"
	"math"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// constants are the names that stand for a number.
var constants = map[string]float64{"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "unlimited": math.Inf(1)}

// An env holds the functions that rewritten expressions call. No lab can spell
// their names.
type env struct {
	Number  func(key string) (float64, error)                         `expr:"#number"`
	Text    func(key string) (string, error)                          `expr:"#text"`
	Flag    func(key string) (bool, error)                            `expr:"#flag"`
	List    func(key string) ([]string, error)                        `expr:"#list"`
	Defined func(n float64) (float64, error)                          `expr:"#defined"`
	Divisor func(n float64) (float64, error)                          `expr:"#divisor"`
	Modulo  func(a, b float64) float64                                `expr:"#modulo"`
	AtLeast func(have, want string) (bool, error)                     `expr:"#atLeast"`
	Weight  func(runtime, version string, n float64) (float64, error) `expr:"#weight"`
}

// newEnv returns an env that reads values, and notes in seen what it read.
func newEnv(values, seen result.Values) env {
	get := func(key string, kind result.Kind) (result.Value, error) {
		v := values[key]
		seen[key] = v
		switch {
		case v.IsZero():
			return v, fmt.Errorf("%s was not measured", key)
		case v.Kind() == kind || kind == result.Text:
			return v, nil
		}
		// A cgroup file is text, and may be compared with a number.
		n, err := cgroup.Number(v.String())
		if err != nil || kind != result.Number {
			return v, fmt.Errorf("%s is %s, which is the wrong type here", key, v.Literal())
		}
		return result.Num(n), nil
	}
	return env{
		Number:  func(key string) (float64, error) { v, err := get(key, result.Number); return v.Float(), err },
		Text:    func(key string) (string, error) { v, err := get(key, result.Text); return v.String(), err },
		Flag:    func(key string) (bool, error) { v, err := get(key, result.Flag); return v.True(), err },
		List:    func(key string) ([]string, error) { v, err := get(key, result.List); return v.Items(), err },
		Defined: defined,
		Divisor: divisor,
		Modulo:  math.Mod,
		AtLeast: atLeast,
		Weight:  weight,
	}
}

// defined stops a NaN, which would make every != true.
func defined(n float64) (float64, error) {
	if math.IsNaN(n) {
		return 0, errors.New("the arithmetic has no result, as with unlimited - unlimited")
	}
	return n, nil
}

func divisor(n float64) (float64, error) {
	if n == 0 {
		return 0, errors.New("division by zero")
	}
	return n, nil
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
