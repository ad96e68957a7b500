package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/blkiodev"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// ownNetworkLabel marks an ephemeral dockerd. Its "host" network is the empty namespace that it runs in.
const ownNetworkLabel = "cgrouplab.network=own"

type docker struct {
	engine *Engine
	api    *client.Client
}

func (d docker) info(ctx context.Context) (Info, error) {
	version, err := d.api.ServerVersion(ctx, client.ServerVersionOptions{})
	if err != nil {
		return Info{}, err
	}
	components := map[string]string{}
	for _, c := range version.Components {
		components[c.Name] = c.Version
	}
	if _, ok := components["Podman Engine"]; ok {
		return Info{}, fmt.Errorf("%w, podman; use --engine podman", errOtherEngine)
	}
	r, err := d.api.Info(ctx, client.InfoOptions{})
	if err != nil {
		return Info{}, err
	}
	system := r.Info
	info := Info{Host: result.Host{
		Engine: Docker, EngineVersion: version.Version, Arch: version.Arch,
		Cgroup: cgroup.V1, Driver: system.CgroupDriver, CPUs: system.NCPU, Kernel: system.KernelVersion,
		Runtime: path.Base(system.DefaultRuntime), RuntimeVersion: components[system.DefaultRuntime],
		Rootless: slices.Contains(system.SecurityOptions, "name=rootless"),
	}}
	info.Snap = strings.HasPrefix(system.DockerRootDir, "/var/snap/") ||
		strings.HasPrefix(system.OperatingSystem, "Ubuntu Core")
	info.OwnNetwork = slices.Contains(system.Labels, ownNetworkLabel)
	if system.CgroupVersion == "2" { // daemons from before v2 leave it empty
		info.Host.Cgroup = cgroup.V2
	}
	for name, has := range map[string]bool{
		"memory": system.MemoryLimit,
		"cpu":    system.CPUCfsQuota,
		"cpuset": system.CPUSet,
		"pids":   system.PidsLimit,
	} {
		if has {
			info.Controllers = append(info.Controllers, name)
		}
	}
	slices.Sort(info.Controllers)
	return info, nil
}

func (d docker) create(ctx context.Context, spec Spec) (string, []string, error) {
	config := &container.Config{
		Image: spec.Image, Entrypoint: spec.Command, Env: spec.Env, Labels: spec.Labels,
		User: spec.User, WorkingDir: spec.Workdir,
		OpenStdin: !spec.NoStdin, NetworkDisabled: spec.NetworkDisabled,
		Healthcheck: cmp.Or(spec.Healthcheck, &container.HealthConfig{Test: []string{"NONE"}}),
	}
	host := &container.HostConfig{
		NetworkMode: "none",
		LogConfig:   container.LogConfig{Type: "none"},
		Init:        new(false),
	}
	if !d.engine.Info.Snap {
		host.SecurityOpt = []string{"no-new-privileges"}
	}
	SetLimits(host, spec.Limits)
	host.CgroupParent = spec.Parent
	if spec.Reader {
		host.PidMode, host.CgroupnsMode, host.UsernsMode, host.CapDrop = "host", "host", "host", []string{"ALL"}
		host.SecurityOpt = append(host.SecurityOpt, "label=disable")
		for _, dir := range readerPaths(d.engine.Info) {
			// Unlike Binds, Mounts never creates a directory on the host.
			host.Mounts = append(host.Mounts,
				mount.Mount{Type: mount.TypeBind, Source: dir, Target: readerRoot + dir, ReadOnly: true})
		}
	}
	if spec.Helper {
		host.PidMode, host.CgroupnsMode, host.UsernsMode = "host", "host", "host"
		host.SecurityOpt = append(host.SecurityOpt, "apparmor=unconfined", "label=disable")
		for _, path := range helperPaths(d.engine.Info.Host) {
			host.Binds = append(host.Binds, path+":"+path)
		}
	}
	if spec.NetworkOf != "" {
		host.NetworkMode = container.NetworkMode("container:" + spec.NetworkOf)
	} else if len(spec.Hosts) > 0 {
		config.Hostname = spec.Hosts[0]
		for _, name := range spec.Hosts {
			host.ExtraHosts = append(host.ExtraHosts, name+":127.0.0.1")
		}
	}
	if spec.Builder {
		host.NetworkMode = "host"
	}
	joinsOurNetwork := spec.Builder && d.engine.Info.OwnNetwork
	if joinsOurNetwork {
		host.Binds = append(host.Binds, fmt.Sprintf("/proc/%d/ns/net:/host-network", os.Getpid()))
		config.Entrypoint = slices.Concat([]string{"nsenter", "--net=/host-network"}, config.Entrypoint)
	}
	if spec.MayMount || joinsOurNetwork {
		host.CapAdd = []string{"SYS_ADMIN"}
		host.SecurityOpt = append(host.SecurityOpt, "apparmor=unconfined", "label=disable")
	}
	if spec.Volume != "" {
		config.Volumes = map[string]struct{}{spec.Volume: {}}
	}
	created, err := d.api.ContainerCreate(ctx, client.ContainerCreateOptions{Config: config, HostConfig: host})
	// Docker takes a joined namespace for one with a route out, and warns if the host would not forward its packets.
	warnings := slices.DeleteFunc(created.Warnings, func(warning string) bool {
		return spec.NetworkOf != "" && strings.HasPrefix(warning, "IPv4 forwarding is disabled")
	})
	return created.ID, warnings, err
}

// SetLimits puts those limits that are given into Docker's form.
func SetLimits(host *container.HostConfig, l limits.Limits) {
	setResources(&host.Resources, l)
	host.CgroupnsMode = cmp.Or(container.CgroupnsMode(l.Cgroupns), host.CgroupnsMode)
	host.ShmSize = cmp.Or(l.ShmSize.Bytes, host.ShmSize)
	host.Ulimits = append(host.Ulimits, l.Ulimits()...)
	host.BlkioWeight = cmp.Or(uint16(l.BlkioWeight), host.BlkioWeight)
	for name, devices := range map[string]*[]*blkiodev.ThrottleDevice{
		"device-read-bps": &host.BlkioDeviceReadBps, "device-write-bps": &host.BlkioDeviceWriteBps,
		"device-read-iops": &host.BlkioDeviceReadIOps, "device-write-iops": &host.BlkioDeviceWriteIOps,
	} {
		for _, rate := range l.DeviceRates(name) {
			*devices = append(*devices, &blkiodev.ThrottleDevice{Path: rate.Path, Rate: rate.Rate})
		}
	}
	for _, tmpfs := range l.Tmpfs {
		if host.Tmpfs == nil {
			host.Tmpfs = map[string]string{}
		}
		dir, options, _ := strings.Cut(tmpfs, ":")
		host.Tmpfs[dir] = options
	}
}

// setResources sets the limits that an update can change too.
func setResources(r *container.Resources, l limits.Limits) {
	for field, value := range map[*int64]int64{
		&r.Memory: l.Memory.Bytes, &r.MemorySwap: l.MemorySwap.Bytes, &r.MemoryReservation: l.MemoryReservation.Bytes,
		&r.NanoCPUs: l.CPUs.Nano(), &r.CPUPeriod: l.CPUPeriod, &r.CPUQuota: l.CPUQuota, &r.CPUShares: l.CPUShares,
	} {
		*field = cmp.Or(value, *field)
	}
	r.CpusetCpus, r.PidsLimit = cmp.Or(l.CpusetCPUs, r.CpusetCpus), cmp.Or(l.PidsLimit, r.PidsLimit)
	if l.OOMKillDisable {
		r.OomKillDisable = new(true)
	}
}

func (docker) validateImage(_ context.Context, img Image) (Image, error) { return img, nil }

func (docker) prepare(context.Context, string, bool) error { return nil }

func (d docker) update(ctx context.Context, id string, limits limits.Limits) error {
	var r container.Resources
	setResources(&r, limits)
	_, err := d.api.ContainerUpdate(ctx, id, client.ContainerUpdateOptions{Resources: &r})
	return err
}

func (d docker) remove(ctx context.Context, id string) error {
	_, err := d.api.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	return err
}

func (docker) checkHealth(context.Context, string, time.Duration) {}
