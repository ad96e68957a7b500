// Package kustomize builds overlays with Kustomize's own library. It downloads nothing, and runs no plugin.
package kustomize

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"go.yaml.in/yaml/v4"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// maxSize bounds a file, and maxReads the files that one build may read.
const (
	maxSize  = 64 << 20
	maxReads = 20_000
)

// IsKustomization reports whether a file has one of the names that Kustomize looks for.
func IsKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// FileIn returns the path of a directory's kustomization, or "".
func FileIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// remote matches what Kustomize would fetch with git or over HTTP.
var remote = regexp.MustCompile(`(?i)://|^git::|^github\.com[/:]|^[a-z][\w.-]*@`)

// ListsOfBases are the keys that name other directories to build.
var ListsOfBases = []string{"resources", "bases", "components"}

// WithoutRemotes returns a kustomization without the remote bases, charts and generators that it names, and says what
// those are.
func WithoutRemotes(n *yaml.Node) (local *yaml.Node, leftOut []string) {
	local = &yaml.Node{Kind: yaml.MappingNode}
	for key, value := range yamltree.Pairs(n) {
		switch {
		case slices.Contains([]string{"helmCharts", "helmChartInflationGenerator"}, key.Value):
			leftOut = append(leftOut, "its helmCharts")
		case key.Value == "generators" && len(value.Content) > 0:
			leftOut = append(leftOut, "its generators")
		case key.Value == "validators" || key.Value == "generators":
		case slices.Contains(ListsOfBases, key.Value):
			kept := &yaml.Node{Kind: yaml.SequenceNode}
			for _, item := range yamltree.Items(value) {
				if remote.MatchString(item.Value) {
					leftOut = append(leftOut, "the remote base "+withoutPassword.ReplaceAllString(item.Value, "://"))
				} else {
					kept.Content = append(kept.Content, item)
				}
			}
			local.Content = append(local.Content, key, kept)
		default:
			local.Content = append(local.Content, key, value)
		}
	}
	return local, leftOut
}

var (
	withoutPassword = regexp.MustCompile(`://[^/@]*@`)
	// pathKeys are those under which a kustomization or a built-in plugin's configuration names a file.
	pathKeys = []string{
		"path", "paths", "files", "env", "envs", "crds", "configurations", "transformers", "patchesStrategicMerge",
		"targetFilePath",
	}
	remoteFile = regexp.MustCompile(`(?i)^\s*([^\s=]*=)?(\w+://|git::|github\.com[/:]|[a-z][\w.-]*@)`)
)

// namesRemoteFile looks for one under a key of pathKeys, and in a configuration that is written inline.
func namesRemoteFile(n *yaml.Node, key string) bool {
	if n.Kind == yaml.ScalarNode {
		return slices.Contains(pathKeys, key) && remoteFile.MatchString(n.Value) ||
			key == "transformers" && namesRemoteFileIn([]byte(n.Value))
	}
	for name, value := range yamltree.Pairs(n) {
		if namesRemoteFile(value, name.Value) {
			return true
		}
	}
	return slices.ContainsFunc(yamltree.Items(n), func(item *yaml.Node) bool { return namesRemoteFile(item, key) })
}

// namesRemoteFileIn takes a text that it cannot read to name one.
func namesRemoteFileIn(text []byte) bool {
	docs, err := yamltree.Parse(text)
	return err != nil || slices.ContainsFunc(docs, func(doc *yaml.Node) bool { return namesRemoteFile(doc, "") })
}

// localFiles gives Kustomize the files on disk, without whatever would make it reach the network. The library has no
// setting for that.
type localFiles struct {
	filesys.FileSystem
	reads int
	// refusal is the first reason for which a file was withheld. Kustomize would report it as missing.
	refusal error
}

var builtinConfiguration = regexp.MustCompile(`apiVersion["']?\s*:\s*["']?builtin\b`)

func (f *localFiles) ReadFile(path string) ([]byte, error) {
	refuse := func(err error) ([]byte, error) {
		if f.refusal == nil {
			f.refusal = err
		}
		return nil, err
	}
	if f.reads++; f.reads > maxReads {
		return refuse(fmt.Errorf("it reads more than %d files", maxReads))
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(err, fmt.Errorf("%s is not a file", path))
	}
	data, err := yamltree.ReadFile(path, maxSize)
	configuresBuiltin := bytes.Contains(data, []byte("builtin")) && builtinConfiguration.Match(data)
	if err != nil || !IsKustomization(path) && !configuresBuiltin {
		return data, err
	}
	if IsKustomization(path) {
		docs, err := yamltree.Parse(data)
		if err != nil || len(docs) == 0 {
			return refuse(fmt.Errorf("%s is empty, or not valid YAML", filepath.Base(path)))
		}
		local, _ := WithoutRemotes(docs[0])
		if data, err = yamltree.JSON(local); err != nil {
			return refuse(err)
		}
	}
	if namesRemoteFileIn(data) {
		return refuse(errors.New("it names a file that would have to be downloaded"))
	}
	return data, nil
}

// building is held during a build, because the library keeps its schemas in global variables.
var building sync.Mutex

// Build returns the text of each object of an overlay, as kustomize build prints it. Of a CustomResourceDefinition it
// returns only the kind.
func Build(dir string) (objects [][]byte, err error) {
	building.Lock()
	defer building.Unlock()
	defer silence()()
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the library failed: %v", p)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // as under Flux
	files := &localFiles{FileSystem: filesys.MakeFsOnDisk()}
	absolute, err := filepath.Abs(dir) // a relative path can look like a repository
	if err != nil {
		return nil, err
	}
	built, err := krusty.MakeKustomizer(options).Run(files, absolute)
	if err != nil {
		return nil, cmp.Or(files.refusal, err)
	}
	for _, resource := range built.Resources() {
		text := []byte("kind: " + resource.GetKind())
		if resource.GetKind() != "CustomResourceDefinition" {
			if text, err = resource.AsYAML(); err != nil {
				return nil, err
			}
		}
		objects = append(objects, text)
	}
	return objects, nil
}

// silence keeps the library's warnings about deprecated keys off standard error, until its result is called.
func silence() (restore func()) {
	stderr, logged := os.Stderr, log.Writer()
	os.Stderr = nil // a write to it then fails, which the library ignores
	log.SetOutput(io.Discard)
	return func() {
		os.Stderr = stderr
		log.SetOutput(logged)
	}
}
