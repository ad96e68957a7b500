package composecase

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

var notInName = regexp.MustCompile(`\W`)

// ContainerName returns the name of a service's container in the case. That is the service's own name if checks can
// read it. Otherwise my-db becomes my_db, and a reserved word such as node becomes service_node.
func ContainerName(service string) string {
	const prefix, maxLength = "service_", 32
	name := notInName.ReplaceAllString(service, "_")
	if !lab.IsValidName(name[:min(len(name), maxLength)]) {
		name = prefix + name
	}
	return name[:min(len(name), maxLength)]
}

func requireDistinctNames(services []types.ServiceConfig) error {
	byName := map[string]string{}
	for _, s := range services {
		name := ContainerName(s.Name)
		if other, taken := byName[name]; taken {
			return fmt.Errorf("the services %s and %s would both be the container %s; rename one", other, s.Name, name)
		}
		byName[name] = s.Name
	}
	return nil
}

// aliasesOf returns each service's host names other than that of its container. A name that several services share goes
// to just one, which is enough, because every name resolves to the same address.
func aliasesOf(services []types.ServiceConfig) map[string][]string {
	aliases := map[string][]string{}
	taken := map[string]bool{"": true}
	add := func(service string, names ...string) {
		for _, name := range names {
			if !taken[name] {
				taken[name], aliases[service] = true, append(aliases[service], name)
			}
		}
	}
	for _, s := range services {
		taken[ContainerName(s.Name)] = true
	}
	for _, s := range services {
		add(s.Name, s.Name)
	}
	for _, s := range services {
		add(s.Name, s.ContainerName, s.Hostname)
		for _, network := range slices.Sorted(maps.Keys(s.Networks)) {
			if config := s.Networks[network]; config != nil {
				add(s.Name, config.Aliases...)
			}
		}
		for _, link := range s.Links {
			service, alias, _ := strings.Cut(link, ":")
			add(service, alias)
		}
	}
	return aliases
}
