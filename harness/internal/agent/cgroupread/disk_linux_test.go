package cgroupread

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestFindDisk(t *testing.T) {
	sysfs := t.TempDir()
	create := func(name string, write func(path string) error) {
		path := filepath.Join(sysfs, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), write(path)); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range map[string]string{
		"sda/uevent": "MAJOR=8\nDEVNAME=sda\n", "sda/dev": "8:0\n", "sda/queue/scheduler": "none [bfq] kyber\n",
		"sda/sda3/partition": "3\n", "sda/sda3/uevent": "DEVNAME=sda3\n",
		"dm-1/uevent": "DEVNAME=dm-1\n", "dm-1/dev": "253:1\n", "dm-1/dm/name": "luks-root\n",
	} {
		create(name, func(path string) error { return os.WriteFile(path, []byte(text), 0o666) })
	}
	for name, target := range map[string]string{
		"dev/block/8:3": "sda/sda3", "class/block/sda3": "sda/sda3",
		"dev/block/253:1": "dm-1", "class/block/dm-1": "dm-1",
	} {
		create(name, func(path string) error { return os.Symlink(filepath.Join(sysfs, target), path) })
	}
	for mount, want := range map[string]string{
		"8:3 /v /disk rw - ext4 /dev/root rw":               "/dev/sda 8:0 bfq",
		"0:35 /v /disk rw - btrfs /dev/sda3 rw":             "/dev/sda 8:0 bfq",
		"253:1 /v /disk rw - xfs /dev/mapper/luks-root rw":  "/dev/dm-1 253:1 none",
		"0:35 /v /disk rw - btrfs /dev/mapper/luks-root rw": "/dev/dm-1 253:1 none",
		"0:40 /v /disk rw - zfs tank/docker rw":             "  ",
		"8:3 /v /other rw - ext4 /dev/sda3 rw":              "  ",
	} {
		if d := findDisk("30 20 "+mount+"\n", "/disk", sysfs); d.Path+" "+d.Number+" "+d.Scheduler != want {
			t.Errorf("%s: got %+v", mount, d)
		}
	}
}
