package redact

import (
	"regexp"
	"strings"
	"unicode"
)

// The names that suggest a secret. A word of passwordName is so telling that even a number under it is one.
var (
	passwordName = regexp.MustCompile(`passw|passphrase|requirepass|secret|(^|_)(pass|pwd|pw|pin)(_|$)`)
	secretName   = regexp.MustCompile(`token|credential|authorization|cookie|webhook|(api|access|private)key|` +
		`masterauth|(^|_)(key|auth|dsn|salt|jwt|pat|sig|signature)(_|$)`)
	// The shell's working directory, and a setting that only says where a secret is.
	harmlessName = regexp.MustCompile(`^(old)?pwd$|_(file|path|dir)$`)
	wordStart    = regexp.MustCompile(`([a-z0-9])([A-Z])|[^a-zA-Z0-9]+`)
)

// isSecret reports whether a value is likely to be a secret, given the name of its variable, header or flag.
func isSecret(name, value string) bool {
	if name == "" || strings.HasPrefix(value, Mask) || reference.MatchString(value) {
		return false
	}
	words := strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2"))
	const shortestPIN = 4
	switch {
	case harmlessName.MatchString(words) && name != "Pwd" && name != "pwd":
		return false
	case passwordName.MatchString(words):
		isPIN := len(value) >= shortestPIN && strings.TrimFunc(value, unicode.IsDigit) == ""
		return isPIN || !IsPlain(value)
	}
	return secretName.MatchString(words) && !IsPlain(value)
}

// reference matches a value that is, or ends in, a variable of a lab.
var reference = regexp.MustCompile(`\$\([^()\s]+\)$`)

// variable matches a value that is only a variable of a lab or a shell. A password may begin with a dollar sign too.
var variable = regexp.MustCompile(`^\$(\(|\{|[A-Z_][A-Z_\d]*$)`)

// quotedOrWord matches a value within a longer text.
const quotedOrWord = `(?:"(?P<value>[^"\n]*)"|'(?P<value>[^'\n]*)'|(?P<value>[^\s&;"'\\]+))`

// shapes find a secret within a text. One with a group called name finds a secret only if that name suggests one.
var shapes = []*regexp.Regexp{
	// The password of a URL or of a Go MySQL address, and a token in place of a user.
	regexp.MustCompile(`://[^\s:/@]*:(?P<value>[^\s@/]*[^\s@/\d][^\s@]*|\d+)@`),
	regexp.MustCompile(`[^\s:/@="']*:(?P<value>[^\s@]+)@(?:tcp|unix)\(`),
	regexp.MustCompile(`^[^\s:/@]*:(?P<value>[^\s/@]+)@[\w.-]+(?::\d+)?(?:/|$)`),
	regexp.MustCompile(`https?://(?P<value>[^\s:/@]+)@`),
	// Headers.
	regexp.MustCompile(`\b(?:Bearer|(?i:authorization): *\w+) +(?P<value>[^\s"'\\]+)`),
	regexp.MustCompile(`(?i)\b(?:cookie|authorization|(?:x-)?(?:\w+-)+(?:key|token|secret)): *` +
		`(?P<value>[^\s"'\\]{8,})`),
	// NAME=VALUE, a key of JSON, and a flag with its value in the next word.
	regexp.MustCompile(`(?P<name>[\w.-]+)=` + quotedOrWord),
	regexp.MustCompile(`"(?P<name>[\w.-]+)\\?": *\\?"(?P<value>[^"\\\n]*)`),
	regexp.MustCompile(`(?:^|\s)(?P<name>--?\w[\w.-]*) +` +
		`(?:"(?P<value>[^"\n]*)"|'(?P<value>[^'\n]*)'|(?P<value>[^\s"'/-][^\s"';]*))`),
	// The short flags of curl, mysql and redis-cli.
	regexp.MustCompile(`(?:^|\s)(?:-u|--user) +['"]?[^\s:]+:(?P<value>[^\s"']*[^\s"'\d][^\s"']*)`),
	regexp.MustCompile(`\b(?:mysql|mariadb)[\w-]* (?:[^\n;|&]* )?-p(?P<value>[^\s"']+)`),
	regexp.MustCompile(`\b(?:redis|valkey)-(?:cli|benchmark) (?:[^\n;|&]* )?-a +(?P<value>[^\s"']+)`),
}

// ReplaceGuesses returns a value with each part that looks like a secret replaced. The name is that of the value's
// variable, header or flag, or "". replace gets the name that gave the secret away, or else the value's own.
func ReplaceGuesses(name, value string, replace func(name, secret string) string) string {
	if isSecret(name, value) {
		return replace(name, value)
	}
	for _, shape := range shapes {
		value = replaceShape(shape, name, value, replace)
	}
	return value
}

func replaceShape(shape *regexp.Regexp, outerName, text string, replace func(name, secret string) string) string {
	var out strings.Builder
	for {
		match := shape.FindStringSubmatchIndex(text)
		if match == nil {
			return out.String() + text
		}
		name, start, end := "", 0, 0
		for i, group := range shape.SubexpNames() {
			switch from, to := match[2*i], match[2*i+1]; {
			case from >= 0 && group == "name":
				name = text[from:to]
			case from >= 0 && group == "value":
				start, end = from, to
			}
		}
		value := text[start:end]
		isMasked := strings.HasPrefix(value, Mask) || variable.MatchString(value)
		switch {
		case name != "" && isSecret(name, value) && !isMasked:
			out.WriteString(text[:start] + replace(name, value))
		case name == "" && !isMasked:
			out.WriteString(text[:start] + replace(outerName, value))
		default:
			// The value may hold a secret itself, as that of JAVA_OPTS=-Dpassword=x does.
			end = max(start, match[0]+1)
			out.WriteString(text[:end])
		}
		text = text[end:]
	}
}

// Guess returns the parts of a value that look like secrets.
func Guess(name, value string) []Secret {
	var found []Secret
	collect := func(name, secret string) string {
		found = append(found, Secret{Name: name, Value: secret})
		return secret
	}
	ReplaceGuesses(name, value, collect)
	// A part of a secret, such as the password in a DSN or the token in a header, may turn up by itself.
	if len(found) == 1 && found[0].Value == value {
		ReplaceGuesses("", value, collect)
	}
	return found
}

// GuessInCommand returns the parts of a command that look like secrets because of the words before them.
func GuessInCommand(words []string) []Secret { return Guess("", strings.Join(words, " ")) }

// plainWord matches a number, a size, a duration, a switch, and a flag that tunes a runtime with one of those.
var plainWord = regexp.MustCompile(`(?i)^(` +
	`(-X(mx|ms|mn|ss)|-XX:\w+=|--(max|min)[\w-]*(size|percentage)=|-Xcpu_count=)?` +
	`[+-]?\d{1,12}(\.\d{1,6})?([kmgt]i?b?|b|[nuµm]?s|h|%)?|0x[\da-f]{1,12}|true|false|on|off|yes|no|-XX:[+-]\w+)$`)

// IsPlain reports whether a value holds only numbers, sizes and tuning flags. Those are what results depend on, and
// they are kept wherever they come from.
func IsPlain(value string) bool {
	for word := range strings.FieldsSeq(value) {
		if !plainWord.MatchString(word) {
			return false
		}
	}
	return true
}
