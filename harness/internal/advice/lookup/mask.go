package lookup

import (
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
)

// setByImages are variables that an image or an engine sets. Their values are ordinary words of a log.
var setByImages = strings.Fields("PATH HOME HOSTNAME TERM LANG LC_ALL TZ container")

// shortestSecret is the length below which a value is masked only if its name suggests a secret.
const shortestSecret = 6

// Masker returns a function that masks, in any text, a container's variables and whatever looks like a secret.
func Masker(env, command []string) func(string) string {
	masker := sync.OnceValue(func() *redact.Masker {
		secrets, variables := redact.GuessInCommand(command), map[string]string{}
		for _, pair := range env {
			name, value, _ := strings.Cut(pair, "=")
			switch {
			case slices.Contains(setByImages, name):
			case len(value) < shortestSecret:
				secrets = append(secrets, redact.Guess(name, value)...)
			default:
				variables[name] = value
			}
		}
		return redact.New(append(secrets, redact.Outside(variables)...))
	})
	return func(text string) string { return masker().Text(text) }
}

// PodMasker is Masker for a container of a pod. It does not know the values that come from a Secret or a ConfigMap.
func PodMasker(c *corev1.Container) func(string) string {
	var env []string
	for _, v := range c.Env {
		env = append(env, v.Name+"="+v.Value)
	}
	return Masker(env, slices.Concat(c.Command, c.Args))
}
