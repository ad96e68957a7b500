package redact

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// Copy returns a record, or any other struct, with every string in it masked. A field that is added later is therefore
// masked unless its tag says otherwise:
//
//   - redact:"-" is for names and figures that cgrouplab itself chooses, or that identify a result.
//   - redact:"lab" is for the lab file's own text, which can hold no value from outside it.
//   - redact:"expr" is for an expression of the lab, in which only a quoted text can be a secret.
//
// Unless the tag is redact:"keys", the keys of a map are kept. Strings of a named type and fields that are not stored
// as JSON are kept as well.
func Copy[T any](m *Masker, value T) T {
	m.maskInPlace(reflect.ValueOf(&value).Elem(), m.all)
	return value
}

// maskInPlace masks a value that can be set. It first replaces pointers, slices and maps with copies.
func (m *Masker) maskInPlace(v reflect.Value, secrets replacements) {
	switch {
	case v.IsZero():
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(m.mask(secrets, v.String()))
	case v.Type() == reflect.TypeFor[metric.Value]():
		value, _ := reflect.TypeAssert[metric.Value](v)
		v.Set(reflect.ValueOf(m.maskValue(value, secrets)))
	case v.Kind() == reflect.Pointer:
		v.Set(m.maskedCopy(v.Elem(), secrets).Addr())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			m.maskInPlace(v.Index(i), secrets)
		}
	case v.Kind() == reflect.Map:
		masked := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			masked.SetMapIndex(key, m.maskedCopy(value, secrets))
		}
		v.Set(masked)
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			switch tag := field.Tag.Get("redact"); {
			case !field.IsExported() || tag == "-" || field.Tag.Get("json") == "-":
			case tag == "lab":
				m.maskInPlace(value, m.guessed)
			case tag == "expr":
				value.SetString(quotedText.ReplaceAllStringFunc(value.String(), func(text string) string {
					return m.mask(m.guessed, text)
				}))
			case tag == "keys" && !value.IsZero():
				masked := reflect.MakeMap(value.Type())
				for key, item := range value.Seq2() {
					masked.SetMapIndex(m.maskedCopy(key, secrets), item)
				}
				value.Set(masked)
			default:
				m.maskInPlace(value, secrets)
			}
		}
	}
}

var quotedText = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'` + "|`[^`]*`")

func (m *Masker) maskedCopy(v reflect.Value, secrets replacements) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	m.maskInPlace(copied, secrets)
	return copied
}

// ownWords are the values of observations such as outcome. A variable that happens to equal one does not make it a
// secret, and masking it would change a result.
var ownWords = func() (words []string) {
	for _, m := range slices.Concat(metric.ContainerMetrics, metric.PodMetrics, metric.HostMetrics) {
		words = append(words, m.OneOf...)
	}
	return words
}()

func (m *Masker) maskValue(v metric.Value, secrets replacements) metric.Value {
	switch {
	case v.Kind() == metric.Text && !slices.Contains(ownWords, v.String()):
		return metric.Str(m.mask(secrets, v.String()))
	case v.Kind() == metric.List:
		items := v.Items()
		for i, item := range items {
			items[i] = m.mask(secrets, item)
		}
		return metric.Strs(items)
	}
	return v
}
