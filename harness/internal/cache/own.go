package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// OwnDir checks that path is a real directory, not a link, and that it belongs to the current user. It returns
// the path with the links among its parents resolved. Call it before deleting or unmounting anything under path.
func OwnDir(path string) (string, error) { return dirOwnedBy(os.Geteuid(), path) }

func dirOwnedBy(uid int, path string) (string, error) {
	if !filepath.IsAbs(path) || filepath.Dir(path) == path || filepath.Clean(path) != path {
		return "", fmt.Errorf("%q is not a path that cgrouplab creates, so it was left alone", path)
	}
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, filepath.Base(path))
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is a link or a file in place of cgrouplab's directory; check it, and remove "+
			"it yourself", path)
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != uid {
		return "", fmt.Errorf("%s belongs to another user, so it was left alone; run cgrouplab clean as its owner",
			path)
	}
	return dir, nil
}

// removeOwnDir deletes a directory and its contents, if it exists and OwnDir accepts it.
func removeOwnDir(path string) error {
	dir, err := OwnDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
