package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/mux"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
)

// slowDiskRate is how many bytes a slow disk writes in a second.
const slowDiskRate = 8 * mib

// A machine holds QEMU's settings. They must be the same when a snapshot is saved and restored.
type machine struct {
	spec             Spec
	accelerator      string
	rootfs, snapshot string // directories in the cache
}

// args returns QEMU's arguments. Sockets go in dir. A restored VM writes to
// overlays that QEMU has already unlinked.
func (m machine) args(dir string, restore bool) []string {
	arch := architectures[m.spec.Arch]
	accel, cpu := m.accelerator, "host"
	if accel == emulation {
		accel, cpu = "tcg,thread=multi", arch.emulatedCPU
	}
	// The console is slow enough to disturb a case, so only errors go there.
	kernel := "root=/dev/vda rw console=" + arch.console + " loglevel=4 panic=-1 no_timer_check " +
		"systemd.show_status=1 systemd.log_color=0 fsck.mode=skip"
	// An ephemeral VM needs no hardening, which is expensive under emulation: with random addresses, QEMU translates
	// every program again each time it starts.
	kernel += " norandmaps mitigations=off apparmor=0 audit=0 init_on_alloc=0"
	if m.spec.Cgroup == cgroup.V1 {
		kernel += " systemd.unified_cgroup_hierarchy=0 SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1"
	}
	args := []string{
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none", "-machine", arch.machine,
		"-accel", accel, "-cpu", cpu, "-smp", fmt.Sprint(m.spec.CPUs), "-m", fmt.Sprint(m.spec.Memory / mib),
		"-kernel", filepath.Join(m.rootfs, "vmlinuz"), "-initrd", filepath.Join(m.rootfs, "initrd"), "-append", kernel,
		"-serial", "stdio", "-device", "virtio-rng-pci", "-device", "virtio-serial-pci",
		"-qmp", "unix:" + filepath.Join(dir, "qmp") + ",server=on,wait=off",
	}
	for _, port := range []string{mux.SetupPort, mux.RunPort} {
		args = append(args, "-chardev", fmt.Sprintf("socket,id=%s,path=%s,server=on,wait=off",
			port, filepath.Join(dir, port)),
			"-device", fmt.Sprintf("virtserialport,chardev=%s,name=%[1]s", port))
	}
	// QEMU runs in the snapshot's directory.
	writable := ",format=qcow2,if=virtio,cache=unsafe"
	if restore {
		writable += ",snapshot=on"
		args = append(args, "-incoming", "exec:cat "+memoryName)
	}
	disk := "file=" + diskName + writable
	if m.spec.SlowDisk {
		disk += fmt.Sprint(",throttling.bps-write=", slowDiskRate)
	}
	return append(args, "-drive", disk,
		"-drive", "file="+payloadName+",format=raw,if=virtio,readonly=on", "-drive", "file="+swapName+writable)
}

// A monitor speaks QMP, QEMU's control protocol.
type monitor struct {
	conn    net.Conn
	replies *json.Decoder
}

func dialMonitor(ctx context.Context, dir string) (*monitor, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(dir, "qmp"))
	if err != nil {
		return nil, err
	}
	m := &monitor{conn, json.NewDecoder(conn)}
	if _, err := m.do("qmp_capabilities", "{}"); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return m, nil
}

// do runs a command, and returns the status in its reply if there is one.
func (m *monitor) do(command, arguments string) (status string, err error) {
	if err := m.conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintf(m.conn, `{"execute": %q, "arguments": %s}`, command, arguments); err != nil {
		return "", err
	}
	for {
		// The greeting and events have neither field.
		var reply struct {
			Return *struct{ Status string }
			Error  *struct{ Desc string }
		}
		switch err := m.replies.Decode(&reply); {
		case err != nil:
			return "", fmt.Errorf("QEMU's %s: %w", command, err)
		case reply.Error != nil:
			return "", fmt.Errorf("QEMU's %s: %s", command, reply.Error.Desc)
		case reply.Return != nil:
			return reply.Return.Status, nil
		}
	}
}

// waitWhile repeats a query for as long as its status is one of those in progress.
func (m *monitor) waitWhile(ctx context.Context, query string, progress ...string) (string, error) {
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if status, err := m.do(query, "{}"); err != nil || !slices.Contains(progress, status) {
			return status, err
		}
	}
	return "", ctx.Err()
}

// save stops the VM and writes its memory and devices to a file.
func (m *monitor) save(ctx context.Context) error {
	for _, step := range [][2]string{
		{"stop", "{}"},
		{"migrate-set-parameters", `{"max-bandwidth": 1099511627776}`},
		{"migrate", `{"uri": "exec:cat >` + memoryName + `"}`},
	} {
		if _, err := m.do(step[0], step[1]); err != nil {
			return err
		}
	}
	status, err := m.waitWhile(ctx, "query-migrate", "", "setup", "active", "device")
	if err == nil && status != "completed" {
		return fmt.Errorf("saving the VM %s; is the disk full?", status)
	}
	return err
}

// resume lets a VM run once its snapshot has been read.
func (m *monitor) resume(ctx context.Context) error {
	if _, err := m.waitWhile(ctx, "query-status", "inmigrate"); err != nil {
		return err
	}
	_, err := m.do("cont", "{}")
	return err
}
