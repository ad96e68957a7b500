package lab

import (
	"cmp"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Files that are copied under secretsDir hold secrets, as in Compose. One of over maxSecretFile bytes is not looked
// for.
const (
	secretsDir    = "/run/secrets/"
	maxSecretFile = 64 << 10
)

// Secrets returns what has to be kept out of the lab's records: every value from outside its file, and whatever looks
// like a secret within it. They are the same whichever of its cases are run.
func (lab *Lab) Secrets() []redact.Secret {
	secrets := slices.Concat(redact.Outside(lab.variables), lab.outside)
	seen := map[[2]string]bool{} // a matrix repeats most values
	readFiles, params := map[string]bool{}, map[string]bool{}
	for _, c := range lab.Cases {
		for _, param := range c.Params {
			params[param] = true
		}
		mapValues(c.template, func(name, template string) string {
			if !seen[[2]string{name, template}] {
				seen[[2]string{name, template}] = true
				secrets = append(secrets, redact.Guess(name, lab.filler.Replace(template))...)
				secrets = append(secrets, lab.joinedWords(template)...)
			}
			return template
		})
		for _, command := range c.commands() {
			if key := [2]string{"", strings.Join(command, "\x00")}; !seen[key] {
				seen[key] = true
				secrets = append(secrets, redact.GuessInCommand(command)...)
			}
		}
		for _, container := range c.Containers {
			for _, file := range container.copies {
				if strings.HasPrefix(file.To, secretsDir) && !readFiles[file.From] {
					readFiles[file.From] = true
					secrets = append(secrets, secretInFile(file.From)...)
				}
			}
		}
	}
	allParams := strings.Join(slices.Collect(maps.Keys(params)), "\x00")
	for i, secret := range secrets {
		secrets[i].InMatrix = secret.Replacement == "" && strings.Contains(allParams, secret.Value)
	}
	return secrets
}

// joinedWords returns the words of a value in which a variable is joined to other text, as in -p$(PASSWORD). A short
// secret would not be found there by itself.
func (lab *Lab) joinedWords(template string) []redact.Secret {
	var secrets []redact.Secret
	for word := range strings.FieldsSeq(template) {
		for name, value := range lab.variables {
			if reference := redact.Reference(name); word != reference && strings.Contains(word, reference) &&
				!redact.IsPlain(value) {
				secrets = append(secrets, redact.Secret{Name: name, Value: lab.filler.Replace(word), Replacement: word})
			}
		}
	}
	return secrets
}

// commands returns the words of each command that the case runs.
func (c *Case) commands() [][]string {
	var commands [][]string
	for _, container := range slices.Concat(c.Containers, c.LoadContainers()) {
		commands = append(commands, slices.Concat([]string(container.Entrypoint), container.Args))
		if container.Healthcheck != nil {
			commands = append(commands, container.Healthcheck.Command)
		}
	}
	for _, step := range c.Steps {
		commands = append(commands, step.Args)
	}
	return commands
}

func secretInFile(file string) []redact.Secret {
	if info, err := os.Stat(file); err != nil || info.Size() > maxSecretFile {
		return nil
	}
	content, _ := os.ReadFile(file) // the run reports a file that cannot be read
	name := path.Base(file)
	return append(redact.Guess("", string(content)),
		redact.Secret{Name: name, Value: strings.TrimSpace(string(content)), Replacement: redact.Mask})
}

// AddSecretFile says that a file which the case copies in holds a secret, wherever it is copied to.
func (b *Builder) AddSecretFile(file string) {
	b.secrets = slices.Concat(b.secrets, secretInFile(file))
}

// WithoutSecrets returns a copy of the case in which each secret is a variable, so that it can be saved and still run.
func (b Builder) WithoutSecrets() Builder {
	longestFirst := func(x, y string) int { return cmp.Or(len(b.variables[y])-len(b.variables[x]), cmp.Compare(x, y)) }
	declare := func(name, secret string) string {
		for _, known := range slices.SortedFunc(maps.Keys(b.variables), longestFirst) {
			if b.variables[known] == secret {
				return redact.Reference(known)
			}
		}
		return b.declare(variableNameFor(name), secret)
	}
	b.node = mapValues(b.node, func(name, value string) string {
		// A command such as size may have added to the value of a variable.
		if outside := b.variables[name]; outside != "" && strings.HasPrefix(value, outside+" ") {
			return redact.Reference(name) + strings.TrimPrefix(value, outside)
		}
		return redact.ReplaceGuesses(name, value, declare)
	})
	b.node = mapCommands(b.node, func(words []string) []string {
		for _, secret := range redact.GuessInCommand(words) {
			for i, word := range words {
				if strings.HasSuffix(word, secret.Value) && i > 0 {
					words[i] = strings.TrimSuffix(word, secret.Value) + declare(secret.Name, secret.Value)
				}
			}
		}
		return words
	})
	// A secret that was recognised in one place may also stand where nothing gives it away.
	for _, name := range slices.SortedFunc(maps.Keys(b.variables), longestFirst) {
		if secret := b.variables[name]; !ordinaryWord.MatchString(secret) {
			b.node = mapValues(b.node, func(_, value string) string {
				return strings.ReplaceAll(value, secret, redact.Reference(name))
			})
		}
	}
	return b
}

// ordinaryWord matches a value, such as the password postgres, that is likely to mean something else in other places.
var ordinaryWord = regexp.MustCompile(`^([a-z]*|.{0,7})$`)

// variableNameFor returns the name of the variable for a secret that was found under a name, such as DB_PASSWORD for
// --db-password.
func variableNameFor(name string) string {
	name = strings.TrimLeft(strings.TrimPrefix(name, "-D"), "-")
	return cmp.Or(strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(name)), "PASSWORD")
}

// mapCommands returns a case's keys with each list that is a command changed.
func mapCommands(n *yaml.Node, change func(words []string) []string) *yaml.Node {
	out := *n
	out.Content = slices.Clone(n.Content)
	var words []string
	for i, child := range n.Content {
		isData := n.Kind != yaml.MappingNode || i%2 == 1 && !slices.Contains(keysWithoutData, n.Content[i-1].Value)
		if child.Kind == yaml.ScalarNode && n.Kind == yaml.SequenceNode {
			words = append(words, child.Value)
		} else if isData {
			out.Content[i] = mapCommands(child, change)
		}
	}
	if len(words) == len(n.Content) {
		for i, word := range change(words) {
			if word != n.Content[i].Value {
				out.Content[i] = yamltree.Text(word, n.Content[i].Line)
			}
		}
	}
	return &out
}

// maskInValue matches the mask of a secret as a whole value, or in the place of a password or a token.
var maskInValue = regexp.MustCompile(`^(\w+ )?\*\*\*\d*$|([:=] ?"?|-p|--?[\w-]+ |Bearer |Basic )\*\*\*\d*($|[@&; "'])`)

// findMaskedValues finds the values that were copied from a record, with the mask in place of a secret.
func (c *Case) findMaskedValues() {
	const marker = "\x00"
	marked := mapValues(c.template, func(_, value string) string {
		if maskInValue.MatchString(value) {
			return marker
		}
		return ""
	})
	if n := findText(marked, marker); n != nil {
		c.addMistake(n.Line, "%s stands for a secret that was masked; write $(NAME) in its place, add variables: "+
			"[NAME] to the lab, and give the value to run with -e or --env-file", redact.Mask)
	}
}
