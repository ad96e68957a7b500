package manifest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/consts"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

func (r Reader) readProject(ctx context.Context, p *project) *File {
	f := &File{Name: p.sources[0].Name, Form: Compose}
	if f.Err = yamltree.In(f.Name, r.readServices(ctx, p, f)); f.Err != nil {
		f.Workloads, f.Notes, f.Unchecked = nil, nil, nil
	}
	return f
}

func (r Reader) readServices(ctx context.Context, p *project, f *File) error {
	if err := p.parse(); err != nil {
		return err
	}
	profiles := r.Profiles
	if profiles == nil {
		profiles = strings.Fields(strings.ReplaceAll(p.variables[consts.ComposeProfiles], ",", " "))
	}
	loaded, err := p.loadWhatCanBe(ctx, profiles, f)
	if err != nil {
		return err
	}
	if len(loaded.Services)+len(loaded.DisabledServices) == 0 {
		return yamltree.Errorf(1, "it has no services; is this a Compose file?")
	}
	if note := NotMerged(f.Name); note != "" && len(p.sources) == 1 {
		f.Notes = append(f.Notes, note+" To merge it, give the directory.")
	}
	if names := loaded.DisabledServiceNames(); len(names) > 0 {
		f.Notes = append(f.Notes, fmt.Sprintf("These services are in profiles that are not enabled: %s. "+
			"To see them, add --profile '*'.", strings.Join(names, ", ")))
	}
	lacksEnvFile := allowMissingEnvFiles(loaded)
	if loaded, err = loaded.WithServicesEnvironmentResolved(false); err != nil {
		return p.refusal(err)
	}
	for _, name := range loaded.ServiceNames() {
		c, err := p.container(loaded.Services[name])
		if err != nil {
			return err
		}
		if path := lacksEnvFile[name]; path != "" {
			c.EnvFrom = true
			note(&f.Unchecked, "Compose would refuse it until the env file %s of %s exists.", path, name)
		}
		f.Workloads = append(f.Workloads,
			&Workload{Name: name, Kind: "service", Position: c.Position, Containers: []*Container{c}})
	}
	slices.SortStableFunc(f.Workloads, func(a, b *Workload) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line)
	})
	for _, source := range p.sources {
		err = cmp.Or(err, addCommentedIgnores(source, f.Workloads))
	}
	return err
}

// loadWhatCanBe loads a project as Compose does. Two things that Compose refuses have no bearing on limits, and are
// usual in a checkout: variables that are set only on deployment, and a file that is meant to be merged into another.
// Such a project is explained as far as it goes, and counts as not checked.
func (p *project) loadWhatCanBe(ctx context.Context, profiles []string, f *File) (*types.Project, error) {
	options := loadOptions{profiles: profiles}
	loaded, firstErr := p.load(ctx, options)
	if firstErr == nil {
		return loaded, nil
	}
	options.fillUnset, options.isFragment = true, true
	loaded, err := p.load(ctx, options)
	if err != nil {
		return nil, p.refusal(err)
	}
	for _, service := range loaded.AllServices() {
		if service.Image == "" && service.Build == nil {
			note(&f.Unchecked, "Compose would refuse it by itself, because a service has no image. If it is "+
				"merged into another file, give both with -f.")
			return loaded, nil
		}
	}
	// An unset variable may be what made the project inconsistent, as by naming a volume.
	options.fillUnset = false
	if _, err := p.load(ctx, options); err == nil || len(p.unset) == 0 {
		return nil, p.refusal(firstErr)
	}
	note(&f.Unchecked, "Compose would refuse it until variables are set. These are not: %s.",
		strings.Join(slices.Sorted(maps.Keys(p.unset)), ", "))
	return loaded, nil
}

// allowMissingEnvFiles returns, by service, an env file that is required and does not exist. It is then not required.
func allowMissingEnvFiles(loaded *types.Project) map[string]string {
	missing := map[string]string{}
	for name, service := range loaded.Services {
		for i, file := range service.EnvFiles {
			if bool(file.Required) && !isFile(file.Path) {
				missing[name] = strings.TrimPrefix(file.Path, loaded.WorkingDir+"/")
				service.EnvFiles[i].Required = false
			}
		}
	}
	return missing
}

func (p *project) container(s types.ServiceConfig) (*Container, error) {
	lines := p.linesOf(s.Name)
	l := &EngineLimits{
		Flags: ServiceFlags(s),
		At:    func(flag string) Position { return lines.key(composeKeys(flag)...).position() },
	}
	for _, limit := range limits.All() {
		written := lines.key(limit.ComposeKeys...)
		if unset := p.unsetIn(written.Value); unset != nil && (limit.Range != nil || limit.Controller != "") {
			return nil, written.position().Errorf("%s is %.80q, and %s is not set; set it, or give it a default",
				limit.Name, written.Value, unset[0])
		}
	}
	if err := l.validate(); err != nil {
		return nil, err
	}

	c := &Container{Name: s.Name, Position: lines.Position, Image: s.Image, Env: map[string]Variable{}, Engine: l}
	for i, words := range []types.ShellCommand{s.Entrypoint, s.Command} {
		at := lines.key([]string{"entrypoint", "command"}[i]).position()
		for _, word := range words {
			c.Command = append(c.Command, Word{word, at})
		}
	}
	for name, value := range s.Environment {
		written, at, isWritten := lines.variable(name)
		v := newVariable(written, false, at)
		if value != nil && p.unsetIn(written) == nil {
			v = newVariable(*value, true, at)
		}
		v.Local = !isWritten || strings.Contains(strings.ReplaceAll(written, "$$", ""), "$")
		c.Env[name] = v
	}
	return c, nil
}

// unsetIn returns the variables of a text that the loader found not to be set.
func (p *project) unsetIn(text string) []string {
	return unsetIn(text, func(name string) (string, bool) { return "", !p.unset[name] })
}
