// Package redact keeps secrets out of what gets published: records, saved labs, reports and errors.
//
// A value from outside a lab file is masked because of its origin, whatever its name. As a second net, values are also
// masked if their name or their shape suggests a secret.
package redact

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Mask stands for a secret that was guessed.
const Mask = "***"

// minSubstringLength is the length from which a secret is masked even inside a word. A shorter one, such as "db", would
// be found in too many words, and is masked only where it stands alone.
const minSubstringLength = 6

// A Secret is a text that must not be published.
type Secret struct {
	// Name is that of its variable, header or flag.
	Name, Value string
	// Replacement is set for a value from outside the lab file, and stands in its place.
	Replacement string
	// InMatrix says that it tells one case of a matrix from another.
	InMatrix bool
}

// Reference returns how a lab refers to one of its variables.
func Reference(name string) string { return "$(" + name + ")" }

// Outside returns the secrets in variables whose values come from outside the lab file.
func Outside(variables map[string]string) []Secret {
	var secrets []Secret
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := variables[name]
		if !IsPlain(value) {
			secrets = append(secrets, Secret{Name: name, Value: value, Replacement: Reference(name)})
		}
		secrets = append(secrets, Guess(name, value)...)
	}
	return secrets
}

// A Masker takes a set of secrets out of texts.
type Masker struct {
	all replacements
	// guessed is for the lab file's own text, which can hold no value from outside.
	guessed replacements
	paths   *strings.Replacer
}

// New returns a Masker of some secrets. Those of a matrix are numbered, so that its cases stay apart. paths holds pairs
// of a path and the variable to put in its place.
func New(secrets []Secret, paths ...string) *Masker {
	all, guessed := map[string]string{}, map[string]string{}
	number := 0
	for _, s := range secrets {
		if s.InMatrix && guessed[s.Value] == "" {
			number++
			addSpellings(guessed, s.Value, Mask+strconv.Itoa(number))
		}
	}
	for _, s := range secrets {
		if s.Replacement == "" {
			addSpellings(guessed, s.Value, Mask)
		}
	}
	for _, s := range secrets {
		if s.Replacement != "" {
			addSpellings(all, s.Value, s.Replacement)
		}
	}
	for spelling, mask := range guessed {
		all[spelling] = cmp.Or(all[spelling], mask)
	}
	return &Masker{newReplacements(all), newReplacements(guessed), strings.NewReplacer(paths...)}
}

// addSpellings adds a secret as it is, as Go, JSON, a shell and a URL escape it, and each of its lines.
func addSpellings(masks map[string]string, secret, mask string) {
	quoted := strconv.Quote(secret)
	inJSON, _ := json.Marshal(secret) // any string can be encoded
	spellings := []string{
		secret, strings.TrimSpace(secret), quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]),
		strings.ReplaceAll(secret, "'", `'"'"'`), url.QueryEscape(secret),
	}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= minSubstringLength {
			spellings = append(spellings, line)
		}
	}
	for _, spelling := range spellings {
		if strings.TrimSpace(spelling) != "" {
			masks[spelling] = cmp.Or(masks[spelling], mask)
		}
	}
}

// replacements finds a set of texts, and replaces each with its mask.
type replacements struct {
	masks map[string]string
	// long holds the texts to find anywhere, the longest first. words matches the others, and is nil if there are none.
	long     []string
	replacer *strings.Replacer
	words    *regexp.Regexp
}

var wordCharacter = regexp.MustCompile(`\w`)

func newReplacements(masks map[string]string) replacements {
	r := replacements{masks: masks}
	boundary := func(character string) string {
		if wordCharacter.MatchString(character) {
			return `\b`
		}
		return ""
	}
	var pairs, words []string
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, text := range slices.SortedFunc(maps.Keys(masks), longestFirst) {
		if len(text) >= minSubstringLength || strings.ToValidUTF8(text, "") != text {
			r.long, pairs = append(r.long, text), append(pairs, text, masks[text])
		} else {
			words = append(words, boundary(text[:1])+regexp.QuoteMeta(text)+boundary(text[len(text)-1:]))
		}
	}
	r.replacer = strings.NewReplacer(pairs...)
	if words != nil {
		r.words = regexp.MustCompile(strings.Join(words, "|"))
	}
	return r
}

func (r replacements) replace(text string) string {
	text = r.replaceAtCuts(r.replacer.Replace(text))
	if r.words != nil {
		text = r.words.ReplaceAllStringFunc(text, func(word string) string { return r.masks[word] })
	}
	return text
}

// cut matches the place at which a long output, or a long value in a message, has been shortened.
var cut = regexp.MustCompile(`\n\[\d+ bytes left out\]\n|" and more`)

// replaceAtCuts masks the part of a secret that remains on either side of a cut.
func (r replacements) replaceAtCuts(text string) string {
	const shortestPart = 4
	for _, place := range slices.Backward(cut.FindAllStringIndex(text, -1)) {
		before, after := text[:place[0]], text[place[1]:]
		for _, secret := range r.long {
			for n := len(secret) - 1; n >= shortestPart; n-- {
				if rest, found := strings.CutSuffix(before, secret[:n]); found {
					before = rest + Mask
				}
				if rest, found := strings.CutPrefix(after, secret[len(secret)-n:]); found {
					after = Mask + rest
				}
			}
		}
		text = before + text[place[0]:place[1]] + after
	}
	return text
}

// Text returns a text without the Masker's secrets, and without anything else that looks like one.
func (m *Masker) Text(text string) string { return m.mask(m.all, text) }

func (m *Masker) mask(secrets replacements, text string) string {
	if text == "" {
		return ""
	}
	return m.paths.Replace(ReplaceGuesses("", secrets.replace(text), func(_, _ string) string { return Mask }))
}

var longWord = regexp.MustCompile(`[\pL\d]{4,}`)

// WithoutParts masks the variables in the message of a library that may quote only a part of a value.
func WithoutParts(message string, variables map[string]string) string {
	secrets := Outside(variables)
	return longWord.ReplaceAllStringFunc(New(secrets).Text(message), func(word string) string {
		if slices.ContainsFunc(secrets, func(s Secret) bool { return strings.Contains(s.Value, word) }) {
			return Mask
		}
		return word
	})
}

// Error returns an error that wraps err, and whose message is masked. It returns nil if err is nil.
func (m *Masker) Error(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{m.Text(fmt.Sprint(err)), err}
}

type maskedError struct {
	message string
	cause   error
}

func (e maskedError) Error() string { return e.message }
func (e maskedError) Unwrap() error { return e.cause }
