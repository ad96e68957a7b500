package limits

import (
	"fmt"
	"slices"

	"github.com/docker/go-units"
)

// Ulimits returns the values of ulimit. Of several with one name, the last counts, as for docker run.
func (l Limits) Ulimits() []*units.Ulimit {
	var all []*units.Ulimit
	for _, text := range l.Ulimit {
		if u, err := units.ParseUlimit(text); err == nil { // Validate reports the others
			all = append(slices.DeleteFunc(all, func(other *units.Ulimit) bool { return other.Name == u.Name }), u)
		}
	}
	return all
}

func validUlimit(_, value string) error {
	if _, err := units.ParseUlimit(value); err != nil {
		return fmt.Errorf("%w; write a ulimit such as nofile=1024 or nofile=1024:4096", err)
	}
	return nil
}
