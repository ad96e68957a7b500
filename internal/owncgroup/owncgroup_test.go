package owncgroup

import (
	"strings"
	"testing"
)

const v2Mount = "30 23 0:26 / /sys/fs/cgroup ro,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

func TestParse(t *testing.T) {
	for _, test := range []struct {
		name, membership, mountinfo    string
		version, namespace, file, want string
	}{
		{"v2 in a private namespace", "0::/\n", v2Mount,
			"v2", "private", "cpu.max", "/sys/fs/cgroup/cpu.max"},
		{"v2 in the host's namespace", "0::/system.slice/docker-1f.scope\n", v2Mount,
			"v2", "host", "memory.max", "/sys/fs/cgroup/system.slice/docker-1f.scope/memory.max"},
		{"v1 with only the container's subtree mounted", "3:cpu,cpuacct:/docker/1f\n",
			"41 36 0:33 /docker/1f /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n",
			"v1", "host", "cpuacct.usage", "/sys/fs/cgroup/cpu,cpuacct/cpuacct.usage"},
		{"hybrid, with cpu and cpuacct apart", "2:cpuacct:/\n1:cpu:/\n0::/\n",
			"37 36 0:33 / /c rw - cgroup cgroup rw,cpu\n38 36 0:34 / /a rw - cgroup cgroup rw,cpuacct\n46 36 0:42 / " +
				"/u rw - cgroup2 cgroup2 rw\n",
			"v1", "private", "cpuacct.usage", "/a/cpuacct.usage"},
		{"a mount whose root only looks like a parent", "1:cpu:/docker/1f0\n",
			"37 36 0:33 / /all rw - cgroup cgroup rw,cpu\n38 36 0:33 /docker/1f /other rw - cgroup cgroup rw,cpu\n",
			"v1", "host", "cpu.shares", "/all/docker/1f0/cpu.shares"},
		{"a space in the mount point", "0::/\n", `30 23 0:26 / /my\040groups rw - cgroup2 none rw`,
			"v2", "private", "cpu.max", "/my groups/cpu.max"},
		{"a controller that is not mounted", "1:cpu:/\n2:pids:/\n", "37 36 0:33 / /c rw - cgroup cgroup rw,cpu\n",
			"v1", "private", "pids.max", ""},
	} {
		g, err := Parse(test.membership, test.mountinfo)
		if err != nil || g.Version() != test.version || g.Namespace() != test.namespace ||
			g.File(test.file) != test.want {
			t.Errorf("%s: got %s, %s, %q, %v; want %s, %s, %q",
				test.name, g.Version(), g.Namespace(), g.File(test.file), err, test.version, test.namespace, test.want)
		}
	}
}

func TestParseFindsNothingOutsideTheNamespace(t *testing.T) {
	if g, err := Parse("0::/../other\n", v2Mount); err == nil {
		t.Errorf("got %q, want an error", g.File("cpu.max"))
	}
}

func FuzzParse(f *testing.F) {
	f.Add("0::/a/b\n", v2Mount)
	f.Add("3:cpu,cpuacct:/docker/1f\n", `41 36 0:33 /docker /sys/fs/cgroup/c\040pu ro - cgroup cgroup rw,cpu,cpuacct`)
	f.Fuzz(func(t *testing.T, membership, mountinfo string) {
		g, err := Parse(membership, mountinfo)
		p, found := g.Place("cpu")
		if err == nil && found && !strings.HasPrefix(p.Path+"/", strings.TrimSuffix(p.Root, "/")+"/") {
			t.Errorf("%+v lies outside its mount", p)
		}
	})
}
