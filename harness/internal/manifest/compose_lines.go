package manifest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// The loader keeps no lines. This file finds them again in the files' trees. No value is taken from there.

// maxReferences bounds a chain of extends or include.
const maxReferences = 32

// A located is a node with the file that it is in.
type located struct {
	*yaml.Node
	file string
}

func (l located) position() Position { return Position{l.file, l.Line} }

// A definition is what one file says of a service.
type definition struct {
	located
	nameLine int
}

// includedBy returns the paths of the files that a document includes.
func includedBy(doc *yaml.Node, file string) []string {
	var paths []string
	for _, item := range yamltree.Items(yamltree.Get(doc, "include")) {
		for _, path := range yamltree.Items(yamltree.AsList(cmp.Or(yamltree.Get(item, "path"), item))) {
			paths = append(paths, resolve(filepath.Dir(file), path.Value))
		}
	}
	return paths
}

// extendedBy returns the file and the name of the service that a service extends. The name is "" if there is none.
func extendedBy(service located) (file, name string) {
	extends := yamltree.Get(service.Node, "extends")
	if extends == nil {
		return "", ""
	}
	file = service.file
	if path := textOf(extends, "file"); path != "" {
		file = resolve(filepath.Dir(file), path)
	}
	return file, cmp.Or(extends.Value, textOf(extends, "service"))
}

// parseReferences parses the files that are included or extended. One that does not exist is for the loader to report.
func (p *project) parseReferences() error {
	var queue []string
	for _, source := range p.sources {
		queue = append(queue, filepath.Clean(source.Name))
	}
	for ; len(queue) > 0; queue = queue[1:] {
		var paths []string
		for _, doc := range p.trees[queue[0]] {
			paths = append(paths, includedBy(doc, queue[0])...)
			for _, service := range yamltree.Pairs(yamltree.Get(doc, "services")) {
				file, _ := extendedBy(located{service, queue[0]})
				paths = append(paths, file)
			}
		}
		for _, path := range paths {
			if _, seen := p.trees[path]; seen || !isFile(path) {
				continue
			}
			source, err := ReadSource(path)
			if err == nil {
				p.trees[path], err = parse(source.Data)
			}
			if err != nil {
				return yamltree.In(path, err)
			}
			queue = append(queue, path)
		}
	}
	return nil
}

// definitions returns what the files say of a service, with what takes precedence first.
func (p *project) definitions(name string) []definition {
	var all []definition
	type place struct{ file, name string }
	seen := map[place]bool{}
	var visit func(file, name string)
	visit = func(file, name string) {
		if seen[place{file, name}] || len(all) > maxReferences {
			return
		}
		seen[place{file, name}] = true
		for _, doc := range slices.Backward(p.trees[file]) {
			for key, service := range yamltree.Pairs(yamltree.Get(doc, "services")) {
				if key.Value == name {
					all = append(all, definition{located{service, file}, key.Line})
					visit(extendedBy(located{service, file}))
				}
			}
			for _, included := range slices.Backward(includedBy(doc, file)) {
				visit(included, name)
			}
		}
	}
	for _, source := range slices.Backward(p.sources) {
		visit(filepath.Clean(source.Name), name)
	}
	return all
}

// serviceLines finds the keys of one service.
type serviceLines struct {
	definitions []definition
	// Position is that of the service's name in the first file that has it.
	Position
}

func (p *project) linesOf(name string) serviceLines {
	lines := serviceLines{definitions: p.definitions(name), Position: Position{p.sources[0].Name, 1}}
	if len(lines.definitions) > 0 {
		lines.Position = Position{lines.definitions[0].file, lines.definitions[0].nameLine}
	}
	for _, source := range p.sources {
		file := filepath.Clean(source.Name)
		if i := slices.IndexFunc(lines.definitions, func(d definition) bool { return d.file == file }); i >= 0 {
			lines.Position = Position{file, lines.definitions[i].nameLine}
			break
		}
	}
	return lines
}

// key returns the value that counts of the first of some dotted keys that is set, or else an empty one at the service.
func (s serviceLines) key(keys ...string) located {
	for _, key := range keys {
		for _, d := range s.definitions {
			n := yamltree.Get(d.Node, strings.Split(key, ".")...)
			if n != nil && n.Tag == "!reset" {
				break
			}
			if n != nil && !yamltree.IsNull(n) {
				return located{n, d.file}
			}
		}
	}
	return located{yamltree.Text("", s.Line), s.File}
}

// variable returns the text of a variable as it is written, and where. A variable without a value has the text ${NAME}.
func (s serviceLines) variable(name string) (text string, at Position, found bool) {
	for _, d := range s.definitions {
		environment := yamltree.Get(d.Node, "environment")
		for key, value := range yamltree.Pairs(environment) {
			if key.Value == name && yamltree.IsNull(value) {
				return "${" + name + "}", Position{d.file, key.Line}, true
			} else if key.Value == name {
				return value.Value, Position{d.file, key.Line}, true
			}
		}
		for _, item := range slices.Backward(yamltree.Items(environment)) {
			if item.Value == name {
				return "${" + name + "}", Position{d.file, item.Line}, true
			} else if value, ok := strings.CutPrefix(item.Value, name+"="); ok {
				return value, Position{d.file, item.Line}, true
			}
		}
	}
	return "", s.key("env_file").position(), false
}

// These find the service, the path in it, and the unknown key that a message of the loader is about.
var (
	mentionedPath = regexp.MustCompile(`services?(?:\.|\[| ")([\w.\]\[-]+)`)
	mentionedKey  = regexp.MustCompile(`additional propert\w+ '([^']+)'`)
	// This is how the schema's validator refuses an unknown key of the service itself.
	falseSchema = regexp.MustCompile(`\.([^. ]+) false schema`)
	limitKeys   = strings.Fields("mem_limit memswap_limit cpu_quota cpu_period cpu_shares deploy resources limits " +
		"memory cpus")
)

// refusal adds a line to an error of the loader, if it says where the mistake is.
func (p *project) refusal(err error) error {
	if m := unreadableEnvFile.FindStringSubmatch(err.Error()); m != nil {
		return envFileError(p.relativePath(m[1]))
	}
	message := strings.Join(strings.Fields(redact.WithoutParts(err.Error(), p.used)), " ")
	message = falseSchema.ReplaceAllString(message, " additional properties '$1' not allowed")
	for _, source := range p.sources {
		message = strings.TrimPrefix(message, "validating "+source.Name+": ")
	}
	at, advice := Position{p.sources[0].Name, 1}, "correct it, so that docker compose config accepts it"
	var lines serviceLines
	var path []string
	if m := mentionedPath.FindStringSubmatch(message); m != nil {
		words := strings.FieldsFunc(m[1], func(r rune) bool { return strings.ContainsRune(".[]", r) })
		// A service's name may have dots.
		for i := 1; i <= len(words) && lines.definitions == nil; i++ {
			lines, path = p.linesOf(strings.Join(words[:i], ".")), words[i:]
		}
		at = lines.Position
	}
	if m := mentionedKey.FindStringSubmatch(message); m != nil {
		path = append(path, m[1])
		if meant := nearestName(m[1], limitKeys...); meant != "" {
			advice = "write " + meant
		} else if len(path) == 1 && (m[1] == "resources" || m[1] == "enabled") {
			advice = "limits go under deploy.resources; for a chart's values, pipe helm template into explain -"
		}
	}
	for ; len(path) > 0 && lines.definitions != nil; path = path[:len(path)-1] {
		if found := lines.key(strings.Join(path, ".")); found.Value != "" || found.Content != nil {
			at = found.position()
			if found.Value != "" {
				message += fmt.Sprintf(" (the value is %.80q)", found.Value)
			}
			break
		}
	}
	return at.Errorf("Compose refuses it: %s; %s", message, advice)
}
