package cache

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// manifestName is the file that marks an entry as whole. It is written last, and
// lists the files at the entry's top and in its bin.
const manifestName = ".sealed"

var errNoManifest = errors.New("not made yet")

type fileSum struct {
	Size     int64
	Modified int64
	Sum      uint32
}

func writeManifest(dir string) error {
	sums := map[string]fileSum{}
	for _, pattern := range []string{"*", "bin/*"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // fails only for a bad pattern
		for _, name := range names {
			info, err := os.Stat(filepath.Join(dir, name))
			if err != nil || !info.Mode().IsRegular() {
				continue
			}
			sum, err := checksum(filepath.Join(dir, name))
			if err != nil {
				return err
			}
			sums[name] = fileSum{info.Size(), info.ModTime().UnixNano(), sum}
		}
	}
	data, err := json.Marshal(sums)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, manifestName), data, 0o666)
}

// verify checks an entry against its manifest. It reads only the files whose modification time has changed, because a
// VM's files take gigabytes.
func verify(dir string) error {
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil {
		return errNoManifest
	}
	var sums map[string]fileSum
	if json.Unmarshal(data, &sums) != nil {
		return errors.New("its list of files is unreadable")
	}
	for name, want := range sums {
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err != nil {
			return fmt.Errorf("%s is missing", name)
		}
		if info.Size() == want.Size && info.ModTime().UnixNano() == want.Modified {
			continue
		}
		if sum, err := checksum(path); err != nil || sum != want.Sum || info.Size() != want.Size {
			return fmt.Errorf("%s has changed", name)
		}
	}
	return nil
}

func checksum(path string) (uint32, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, f)
	return sum.Sum32(), err
}

// allocated returns the space that a file takes, which is less than its size
// if it has holes.
func allocated(entry fs.DirEntry) int64 {
	info, err := entry.Info()
	if err != nil {
		return 0
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Blocks * 512
	}
	return info.Size()
}
