package lookup

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// The labels that docker compose and podman-compose give a container.
const (
	projectLabel   = "com.docker.compose.project"
	filesLabel     = "com.docker.compose.project.config_files"
	directoryLabel = "com.docker.compose.project.working_dir"
	serviceLabel   = "com.docker.compose.service"
	oneOffLabel    = "com.docker.compose.oneoff"
)

// ComposeService returns the files and the service from which Compose made a container. Both are empty for any other.
func ComposeService(labels map[string]string) (files []string, service string) {
	for file := range strings.SplitSeq(labels[filesLabel], ",") {
		if file != "" && !filepath.IsAbs(file) {
			file = filepath.Join(labels[directoryLabel], file)
		}
		if file != "" {
			files = append(files, file)
		}
	}
	return files, labels[serviceLabel]
}

// A Project is a Compose project on an engine, or one of its services.
type Project struct {
	Engine        *engine.Engine
	name, service string
}

// Containers returns those that the project has now, without any whose IDs are known.
func (p Project) Containers(ctx context.Context, known []string) ([]Container, error) {
	return describeWhere(ctx, p.Engine, func(c engine.Summary) bool {
		return c.Labels[projectLabel] == p.name && (p.service == "" || c.Labels[serviceLabel] == p.service) &&
			!strings.EqualFold(c.Labels[oneOffLabel], "true") && !slices.Contains(known, c.ID)
	})
}

// findProject looks up FILE, PROJECT, FILE#SERVICE, PROJECT#SERVICE or SERVICE.
func findProject(ctx context.Context, engines []*engine.Engine, text string) (Project, error) {
	name, service, _ := strings.Cut(text, "#")
	path, _ := filepath.Abs(name) // without a working directory, no file matches
	info, err := os.Stat(name)
	isFile, inFile := err == nil && info.Mode().IsRegular(), ""
	if isFile {
		// The labels still find a project whose file lacks a variable here.
		if loaded, err := manifest.LoadCompose(ctx, name); err == nil {
			inFile = loaded.Name
		}
	}
	// These are in order of precedence.
	byFile, byName, byService := map[Project]bool{}, map[Project]bool{}, map[Project]bool{}
	var otherServices []string
	for _, e := range engines {
		listed, err := e.List(ctx)
		if err != nil {
			return Project{}, err
		}
		for _, c := range listed {
			files, itsService := ComposeService(c.Labels)
			switch project := c.Labels[projectLabel]; {
			case project == "":
			case service != "" && itsService != service:
				if slices.Contains(files, path) || project == name || project == inFile {
					otherServices = append(otherServices, itsService)
				}
			case slices.Contains(files, path):
				byFile[Project{e, project, service}] = true
			case project == name || project == inFile:
				byName[Project{e, project, service}] = true
			case itsService == text:
				byService[Project{e, project, text}] = true
			}
		}
	}
	for _, found := range []map[Project]bool{byFile, byName, byService} {
		if len(found) > 0 {
			return onlyProject(text, slices.Collect(maps.Keys(found)))
		}
	}
	searched := namesOf(engines)
	if otherServices != nil {
		return Project{}, Unknown("%s has no containers: %v", text, suggest.Unknown("service", service, otherServices))
	}
	if isFile || service != "" {
		return Project{}, Unknown("%s has no containers on %s; see %s compose ps --all", text,
			strings.Join(searched, " or "), searched[0])
	}
	return Project{}, Unknown("there is no container %q on %s; see %s ps --all", text,
		strings.Join(searched, " or "), searched[0])
}

func onlyProject(text string, found []Project) (Project, error) {
	if len(found) == 1 {
		return found[0], nil
	}
	var choices []string
	for _, p := range found {
		choices = append(choices, strings.TrimSuffix(p.name+"#"+p.service, "#")+" on "+p.Engine.Name())
	}
	slices.Sort(choices)
	return Project{}, NameError{error: fmt.Errorf("%q fits %s; give one of those names, or --engine", text,
		render.List(choices))}
}
