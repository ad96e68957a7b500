package metric

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A Kind is the type of a Value.
type Kind uint8

// The kinds of value. The zero Value is Absent: it was not measured.
const (
	Absent Kind = iota
	Number
	Text
	Boolean
	List // of texts
)

const unlimitedText = "unlimited"

// A Value is one observed number, text, yes-or-no or list. Values compare with ==.
type Value struct {
	kind Kind
	num  float64
	text string
}

// Values maps observations, as checks spell them, to what was seen.
type Values map[string]Value

// Unlimited is the value of a limit that is not set. It is above every number.
var Unlimited = Num(math.Inf(1))

// Num returns a Number.
func Num[N ~int | ~int64 | ~float64](n N) Value { return Value{kind: Number, num: float64(n)} }

// Str returns a Text.
func Str[S ~string](s S) Value { return Value{kind: Text, text: string(s)} }

// Bool returns a Flag.
func Bool(b bool) Value {
	if b {
		return Value{kind: Boolean, num: 1}
	}
	return Value{kind: Boolean}
}

// Strs returns a List. No item is empty or has a newline.
func Strs(items []string) Value { return Value{kind: List, text: strings.Join(items, "\n")} }

// Items returns the texts in a List.
func (v Value) Items() []string {
	return append([]string{}, strings.FieldsFunc(v.text, func(r rune) bool { return r == '\n' })...)
}

// Kind returns the type of v.
func (v Value) Kind() Kind { return v.kind }

// IsZero reports whether v was not measured.
func (v Value) IsZero() bool { return v.kind == Absent }

// Float returns the number in v; a Flag is 0 or 1.
func (v Value) Float() float64 { return v.num }

// True reports whether v is a Flag that is set.
func (v Value) True() bool { return v == Bool(true) }

// String returns v raw: no unit, no rounding and no quotes.
func (v Value) String() string {
	switch {
	case v == Unlimited:
		return unlimitedText
	case v.kind == Number:
		return strconv.FormatFloat(v.num, 'f', -1, 64)
	case v.kind == Boolean:
		return strconv.FormatBool(v.True())
	case v.kind == List:
		return "[" + strings.Join(v.Items(), ", ") + "]"
	}
	return v.text
}

// Literal returns v as a check would spell it. Long text is cut, and says so.
func (v Value) Literal() string {
	switch v.kind {
	case Absent:
		return "not measured"
	case Text:
		const shown = 200
		if utf8.RuneCountInString(v.text) > shown {
			return fmt.Sprintf("%.*q and more", shown, v.text)
		}
		return strconv.Quote(v.text)
	}
	return v.String()
}

// ParseNumber reads a finite number or "unlimited".
func ParseNumber(text string) (Value, bool) {
	if text == unlimitedText {
		return Unlimited, true
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return Value{}, false
	}
	return Num(n), true
}

// MarshalJSON writes no limit as the string "unlimited".
func (v Value) MarshalJSON() ([]byte, error) {
	switch {
	case v.kind == Absent:
		return []byte("null"), nil
	case v.kind == List:
		return json.Marshal(v.Items())
	case v.kind == Text || v == Unlimited:
		return json.Marshal(v.String())
	}
	return []byte(v.String()), nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (v *Value) UnmarshalJSON(data []byte) error {
	switch text := string(data); {
	case text == "null":
		*v = Value{}
	case text == "true" || text == "false":
		*v = Bool(text == "true")
	case text == `"`+unlimitedText+`"`:
		*v = Unlimited
	case data[0] == '[':
		var items []string
		err := json.Unmarshal(data, &items)
		*v = Strs(items)
		return err
	case data[0] == '"':
		*v = Value{kind: Text}
		return json.Unmarshal(data, &v.text)
	default:
		var ok bool
		*v, ok = ParseNumber(text)
		if !ok {
			return fmt.Errorf("%.40s is no number, text or flag", text)
		}
	}
	return nil
}

// String lists the values by name, as in `exit_code = 0, outcome = "completed"`.
func (vs Values) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(vs)) {
		parts = append(parts, name+" = "+vs[name].Literal())
	}
	return strings.Join(parts, ", ")
}

// Round returns a Number without the noise that floating point leaves below a thousandth.
func Round(n float64) Value { return Num(math.Round(n*1000) / 1000) }

// Millis returns a duration as a Number of milliseconds.
func Millis(d time.Duration) Value { return Round(d.Seconds() * 1000) }
