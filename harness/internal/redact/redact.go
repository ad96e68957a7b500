// Package redact takes secrets and the user's own paths out of records, since records get published.
package redact

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// Mask stands for a secret in whatever may be published.
const Mask = "***"

// minSecretLength is the length from which a secret is also masked in other text. A shorter one, such as "true", would
// mask text that is no secret.
const minSecretLength = 6

var secretName = regexp.MustCompile(
	`(?i)secret|token|passw|passphrase|requirepass|credential|authorization|cookie|apikey|` +
		`(^|[_.-])(key|pass|pwd|auth|dsn|salt)([_.-]|$)`)

// These find a secret within a value: user:password@, and a pair such as token=x.
var (
	password = regexp.MustCompile(`(?:^|//)[^\s:/@]*:([^\s/]+)@`)
	pair     = regexp.MustCompile(`([\w.-]+)=([^\s&;]+)`)
)

// Secrets returns the parts of a variable or header that look like secrets.
func Secrets(name, value string) (found []string) {
	if secretName.MatchString(name) && value != "" {
		// The last word of "Bearer x" may turn up by itself.
		return []string{value, value[strings.LastIndex(strings.TrimSpace(value), " ")+1:]}
	}
	if m := password.FindStringSubmatch(value); m != nil {
		found = append(found, m[1])
	}
	for _, m := range pair.FindAllStringSubmatch(value, -1) {
		if secretName.MatchString(m[1]) {
			found = append(found, m[2])
		}
	}
	return found
}

// Value returns the value of a variable without its secrets.
func Value(name, value string) string {
	for _, secret := range Secrets(name, value) {
		value = strings.ReplaceAll(value, secret, Mask)
	}
	return value
}

// secretsOf returns the texts to mask wherever they turn up in a case's record,
// the longest first.
func secretsOf(c *lab.Case) (secrets []string) {
	for name, value := range namedValues(c) {
		secrets = append(secrets, Secrets(name, value)...)
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSecretLength })
}

// wordsByFlag returns the words of a command, each under the flag before it or else an empty name.
func wordsByFlag(command []string) []map[string]string {
	var all []map[string]string
	words := strings.Fields(strings.Join(command, " ")) // one word may be a shell's whole script
	for i, word := range words {
		name := ""
		// After a flag such as --password-file comes a path, which is no secret.
		isValue := word[0] != '-' && word[0] != '/'
		if i > 0 && strings.HasPrefix(words[i-1], "-") && !strings.Contains(words[i-1], "=") && isValue {
			name = words[i-1]
		}
		all = append(all, map[string]string{name: strings.Trim(word, `"'`)})
	}
	return all
}

// namedValues yields a case's variables, headers and flags by name, and its URLs and other words with an empty name.
func namedValues(c *lab.Case) iter.Seq2[string, string] {
	var all []map[string]string
	for _, container := range slices.Concat(c.Containers, c.LoadContainers()) {
		all = append(all, container.Env)
		all = append(all, wordsByFlag(slices.Concat(container.Entrypoint, container.Args))...)
		if container.Healthcheck != nil {
			all = append(all, wordsByFlag(container.Healthcheck.Command)...)
		}
	}
	for _, step := range c.Steps {
		all = append(all, step.Request.Header, map[string]string{"": step.Request.URL})
	}
	return func(yield func(name, value string) bool) {
		for _, pairs := range all {
			for name, value := range pairs {
				if !yield(name, value) {
					return
				}
			}
		}
	}
}

// Masker returns a function that takes a case's secrets out of the value of a key.
func Masker(c *lab.Case) func(key, value string) string {
	return func(key, text string) string {
		for name, value := range namedValues(c) {
			if name == key && value == text {
				text = Value(name, text)
			}
		}
		for _, secret := range secretsOf(c) {
			text = strings.ReplaceAll(text, secret, Mask)
		}
		return text
	}
}
