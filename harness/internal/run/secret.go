package run

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// Mask stands for a secret in whatever may be published.
const Mask = "***"

// leastSought is the length from which a secret is also sought in other text. A
// shorter one, such as "true", would mask what is none.
const leastSought = 6

var secretName = regexp.MustCompile(`(?i)secret|token|passw|passphrase|credential|authorization|cookie|apikey|(^|[_.-])(key|pass|pwd|auth|dsn|salt)([_.-]|$)`)

// Secret returns the part of a variable or header that looks like a secret: all
// of it by its name, or the password in a URL.
func Secret(name, value string) string {
	if secretName.MatchString(name) {
		return value
	}
	if u, err := url.Parse(value); err == nil && u.User != nil {
		// As it is written, which Password would decode.
		_, rest, _ := strings.Cut(value, "//")
		_, password, _ := strings.Cut(rest[:max(strings.LastIndex(rest, "@"), 0)], ":")
		return password
	}
	return ""
}

// Masked returns the value of a variable without its secret.
func Masked(name, value string) string {
	if secret := Secret(name, value); secret != "" {
		return strings.ReplaceAll(value, secret, Mask)
	}
	return value
}

// secretsOf returns the texts to mask wherever they turn up in a case's record,
// the longest first.
func secretsOf(c *lab.Case) (secrets []string) {
	add := func(pairs map[string]string) {
		for name, value := range pairs {
			if secret := Secret(name, value); len(secret) >= leastSought {
				secrets = append(secrets, secret)
			}
		}
	}
	for _, container := range c.Containers {
		add(container.Env)
	}
	for _, step := range c.Steps {
		add(step.Request.Header)
		add(map[string]string{"": step.Request.URL})
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return secrets
}
