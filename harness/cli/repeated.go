package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A singleValue is the value of a flag that takes only one. It remembers all that it was given, because pflag would
// keep the last and drop the others.
type singleValue struct {
	pflag.Value
	given []string
}

func (v *singleValue) Set(text string) error {
	v.given = append(v.given, text)
	return v.Value.Set(text)
}

// trackRepeatedFlags prepares a command, and all those below it, for checkRepeatedFlags.
func trackRepeatedFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, isList := flag.Value.(pflag.SliceValue); !isList {
			flag.Value = &singleValue{Value: flag.Value}
		}
	})
	for _, below := range cmd.Commands() {
		trackRepeatedFlags(below)
	}
}

// keyedFlags are the flags that can be repeated, but whose values replace an earlier one with the same key. Each has
// the function that returns a value's key.
var keyedFlags = map[string]func(value string) string{
	"env":         textBefore("="),
	"capture":     textBefore("="),
	"label":       textBefore("="),
	"cgroup-conf": textBefore("="),
	"header":      func(value string) string { return strings.ToLower(textBefore(":")(value)) },
	"file":        func(value string) string { return value[strings.Index(value, ":")+1:] },
}

func textBefore(separator string) func(string) string {
	return func(value string) string {
		key, _, _ := strings.Cut(value, separator)
		return strings.TrimSpace(key)
	}
}

// checkRepeatedFlags returns an error if one value on the command line would replace another. It shows no value, since
// one may be a secret.
func checkRepeatedFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch value := flag.Value.(type) {
		case *singleValue:
			// A switch that is set twice loses nothing.
			if len(value.given) > 1 && (value.Type() != "bool" || value.given[0] != value.given[len(value.given)-1]) {
				err = fmt.Errorf("--%s takes one value, and is given %d times; give it once", flag.Name,
					len(value.given))
			}
		case pflag.SliceValue:
			keyOf, isKeyed := keyedFlags[flag.Name]
			if !isKeyed {
				return
			}
			seen := map[string]string{}
			for _, text := range value.GetSlice() {
				key := keyOf(text)
				if earlier, twice := seen[key]; twice && earlier != text {
					err = fmt.Errorf("--%s gives %s two values; keep one", flag.Name, key)
				}
				seen[key] = text
			}
		}
	})
	return err
}
