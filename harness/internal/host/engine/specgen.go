package engine

import (
	"cmp"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// specgen is the part of libpod's SpecGenerator that we fill in.
type specgen struct {
	Image      string            `json:"image"`
	Entrypoint []string          `json:"entrypoint"`
	Env        map[string]string `json:"env"`
	Labels     map[string]string `json:"labels"`
	User       string            `json:"user,omitempty"`
	Workdir    string            `json:"work_dir,omitempty"`
	// CreateWorkdir creates a working directory that the image lacks, as Docker does.
	CreateWorkdir bool   `json:"create_working_dir,omitempty"`
	Hostname      string `json:"hostname,omitempty"`
	// UseImageHosts keeps podman from mounting an /etc/hosts of its own.
	UseImageHosts bool `json:"use_image_hosts,omitempty"`
	// These are sent as false, or containers.conf could let the host's variables in.
	EnvHost   bool `json:"env_host"`
	HTTPProxy bool `json:"httpproxy"`

	Stdin   bool   `json:"stdin"`
	Systemd string `json:"systemd"`
	Log     struct {
		Driver string `json:"driver"`
	} `json:"log_configuration"`
	Health          container.HealthConfig `json:"healthconfig"`
	NoNewPrivileges bool                   `json:"no_new_privileges"`
	CapAdd          []string               `json:"cap_add,omitempty"`
	AppArmor        string                 `json:"apparmor_profile,omitempty"`
	SELinux         []string               `json:"selinux_opts,omitempty"`
	PidNS           namespace              `json:"pidns"`
	NetNS           namespace              `json:"netns"`
	CgroupNS        namespace              `json:"cgroupns"`
	CgroupParent    string                 `json:"cgroup_parent,omitempty"`
	Resources       *specs.LinuxResources  `json:"resource_limits,omitempty"`
	Mounts          []specs.Mount          `json:"mounts,omitempty"`
	Volumes         []volume               `json:"volumes,omitempty"`
	CapDrop         []string               `json:"cap_drop,omitempty"`
	ShmSize         int64                  `json:"shm_size,omitempty"`
	Rlimits         []specs.POSIXRlimit    `json:"r_limits,omitempty"`

	ReadBps   deviceRates `json:"throttleReadBpsDevice,omitempty"`
	WriteBps  deviceRates `json:"throttleWriteBpsDevice,omitempty"`
	ReadIOps  deviceRates `json:"throttleReadIOPSDevice,omitempty"`
	WriteIOps deviceRates `json:"throttleWriteIOPSDevice,omitempty"`
}

// deviceRates holds a rate by the path of its device. podman looks up the device's number.
type deviceRates map[string]specs.LinuxThrottleDevice

func ratesOf(l limits.Limits, name string) deviceRates {
	rates := deviceRates{}
	for _, r := range l.DeviceRates(name) {
		rates[r.Path] = specs.LinuxThrottleDevice{Rate: r.Rate}
	}
	return rates
}

type namespace struct {
	Mode  string `json:"nsmode,omitempty"`
	Value string `json:"value,omitempty"`
}

type volume struct{ Dest string }

func newSpecgen(spec Spec, info Info) (specgen, error) {
	host := info.Host
	resources, err := podmanResources(spec.Limits, host)
	s := specgen{
		Image: spec.Image, Entrypoint: spec.Command, Env: map[string]string{}, Labels: spec.Labels,
		User: spec.User, Workdir: spec.Workdir, CreateWorkdir: spec.Workdir != "",
		Stdin: !spec.NoStdin, Systemd: "false", NoNewPrivileges: true,
		NetNS: namespace{Mode: "none"}, CgroupNS: namespace{Mode: spec.Limits.Cgroupns},
		CgroupParent: spec.Parent, Resources: resources, ShmSize: spec.Limits.ShmSize.Bytes,
		ReadBps: ratesOf(spec.Limits, "device-read-bps"), WriteBps: ratesOf(spec.Limits, "device-write-bps"),
		ReadIOps: ratesOf(spec.Limits, "device-read-iops"), WriteIOps: ratesOf(spec.Limits, "device-write-iops"),
	}
	for _, u := range spec.Limits.Ulimits() {
		s.Rlimits = append(s.Rlimits, specs.POSIXRlimit{Type: u.Name, Soft: uint64(u.Soft), Hard: uint64(u.Hard)})
	}
	s.Log.Driver = "none"
	// podman 5.8 checks the timeout at every update, even that of a health check that is off.
	s.Health = container.HealthConfig{Test: []string{"NONE"}, Timeout: defaultHealthInterval}
	// Without an interval, podman sets no systemd timer. checkHealth takes its place.
	if health := spec.Healthcheck; health != nil {
		s.Health = container.HealthConfig{Test: health.Test, Timeout: cmp.Or(health.Timeout, defaultHealthInterval)}
	}
	for _, variable := range spec.Env {
		name, value, _ := strings.Cut(variable, "=")
		s.Env[name] = value
	}
	for _, mount := range spec.Limits.Tmpfs {
		dir, options, _ := strings.Cut(mount, ":")
		s.Mounts = append(s.Mounts, specs.Mount{
			Type: "tmpfs", Source: "tmpfs", Destination: dir,
			Options: strings.FieldsFunc(options, func(r rune) bool { return r == ',' }),
		})
	}
	if spec.Helper {
		s.PidNS.Mode, s.CgroupNS.Mode, s.AppArmor, s.SELinux = "host", "host", "unconfined", []string{"disable"}
		for _, path := range helperPaths(host) {
			s.Mounts = append(s.Mounts, specs.Mount{
				Type: "bind", Source: path, Destination: path, Options: []string{"rbind", "rw"},
			})
		}
	}
	if spec.Reader {
		s.PidNS.Mode, s.CgroupNS.Mode, s.CapDrop, s.SELinux = "host", "host", []string{"ALL"}, []string{"disable"}
		for _, dir := range readerPaths(info) {
			s.Mounts = append(s.Mounts, specs.Mount{
				Type: "bind", Source: dir, Destination: readerRoot + dir, Options: []string{"rbind", "ro"},
			})
		}
	}
	if spec.NetworkOf != "" {
		s.NetNS = namespace{Mode: "container", Value: spec.NetworkOf}
	}
	if len(spec.Hosts) > 0 {
		s.Hostname, s.UseImageHosts = spec.Hosts[0], true
	}
	if spec.Builder {
		s.NetNS.Mode, s.CapAdd = "host", []string{"CAP_SYS_CHROOT"}
	}
	if spec.MayMount {
		s.CapAdd, s.AppArmor, s.SELinux = append(s.CapAdd, "CAP_SYS_ADMIN"), "unconfined", []string{"disable"}
	}
	if spec.Volume != "" {
		s.Volumes = []volume{{spec.Volume}}
	}
	return s, err
}

// podmanResources does with the limits what podman's command line does before it calls the API (see
// cmd/podman/containers/create.go and pkg/specgenutil), so that a lab shows what podman run would. It returns nil if
// there are none.
func podmanResources(l limits.Limits, host result.Host) (*specs.LinuxResources, error) {
	switch {
	case l.CPUs != "" && l.CPUPeriod != 0:
		return nil, podmanError("--cpu-period and --cpus cannot be set together")
	case l.CPUs != "" && l.CPUQuota != 0:
		return nil, podmanError("--cpu-quota and --cpus cannot be set together")
	}
	// The command line passes on only values above 0.
	given := l
	given.CPUQuota, given.MemorySwap.Bytes = max(l.CPUQuota, 0), max(l.MemorySwap.Bytes, 0)
	r := given.OCI()
	if l.BlkioWeight != 0 {
		r.BlockIO = &specs.LinuxBlockIO{Weight: new(uint16(l.BlkioWeight))}
	} else if l.HasDeviceRates() {
		r.BlockIO = &specs.LinuxBlockIO{} // podman adds the rates to this
	}
	if reflect.ValueOf(r).IsZero() {
		return nil, nil
	}
	if cpus, _ := strconv.ParseFloat(string(l.CPUs), 64); cpus > 0 {
		r.CPU.Quota = new(int64(cpus * model.Period)) // truncated, not rounded: 0.29 gives 28999
	}
	switch {
	case l.Memory.Bytes == 0:
	case l.MemorySwap.Text == "":
		r.Memory.Swap = new(2 * l.Memory.Bytes)
	// For -1 the command line sets nothing, which the API would take for twice the memory. On v1 the API refuses -1
	// itself, as less than the memory.
	case l.MemorySwap.Bytes < 0 && host.Cgroup == cgroup.V1:
		r.Memory.Swap = new(int64(math.MaxInt64))
	case l.MemorySwap.Bytes < 0:
		r.Memory.Swap = new(int64(-1))
	}
	return &r, nil
}
