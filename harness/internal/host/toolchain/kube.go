package toolchain

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

const (
	defaultKube = "1.34"
	// The versions of etcd that conda-forge and upstream have for it.
	condaEtcd, upstreamEtcd = "3.4.16", "v3.5.21"
	kubeDirVariable         = "CGROUPLAB_KUBE_DIR"
)

// kubePatches holds the release that a minor version of Kubernetes means.
var kubePatches = map[string]string{
	"1.29": "1.29.4", "1.31": "1.31.4", "1.32": "1.32.2", "1.33": "1.33.4", "1.34": "1.34.3",
	"1.35": "1.35.4", "1.36": "1.36.3",
}

var kubePrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl"}

// A Kube holds the path of each program of a cluster, etcd too, by its name.
type Kube map[string]string

// Kube returns the programs of a version of Kubernetes for Linux on amd64. Those
// in the user's directory are taken as they are; the kubelet tells what they were.
func (f *Finder) Kube(ctx context.Context, want string) (Kube, error) {
	return f.kubes.Do(want, func() (Kube, error) {
		if dir := os.Getenv(kubeDirVariable); dir != "" {
			return kubeIn(dir)
		}
		want = cmp.Or(want, defaultKube)
		exact := cmp.Or(kubePatches[want], want)
		if strings.Count(exact, ".") == 1 {
			return nil, fmt.Errorf("cgrouplab knows no release of Kubernetes %s; name an exact one, such as %[1]s.0",
				want)
		}
		var bins []string
		var condaErr error
		for _, pkg := range [][2]string{
			{"kubernetes-server", exact}, {"kubernetes-client", exact}, {"etcd", condaEtcd},
		} {
			if condaErr == nil {
				var dir string
				dir, condaErr = f.Conda(ctx, "", pkg[0], pkg[1])
				bins = append(bins, filepath.Join(dir, "bin"))
			}
		}
		if condaErr == nil {
			return kubeIn(bins...)
		}
		dir, err := f.Cache.Ensure(ctx, cache.Tools, "kubernetes-"+exact, func(dir string) error {
			f.Cache.Log.Info(fmt.Sprintf("downloading Kubernetes %s and etcd, about 400 MB", exact))
			return downloadKube(ctx, dir, "https://dl.k8s.io/release/v"+exact+"/bin/linux/amd64/",
				"https://github.com/etcd-io/etcd/releases/download/"+upstreamEtcd+"/")
		})
		if err != nil {
			return nil, fmt.Errorf("cannot get Kubernetes %s: put etcd, %s in a directory and set %s to it\n  "+
				"conda-forge: %w\n  upstream: %w",
				exact, strings.Join(kubePrograms, ", "), kubeDirVariable, condaErr, err)
		}
		return kubeIn(dir)
	})
}

func kubeIn(dirs ...string) (Kube, error) {
	k := Kube{}
	for _, name := range append([]string{"etcd"}, kubePrograms...) {
		for _, dir := range dirs {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				k[name], _ = filepath.Abs(filepath.Join(dir, name)) // it has just been found from here
			}
		}
		if k[name] == "" {
			return nil, fmt.Errorf("%s has no %s; put it there, or change %s", dirs[0], name, kubeDirVariable)
		}
	}
	return k, nil
}

func downloadKube(ctx context.Context, dir, kubeURL, etcdURL string) error {
	for _, name := range kubePrograms {
		if err := download(ctx, filepath.Join(dir, name), kubeURL+name, kubeURL+name+".sha256"); err != nil {
			return err
		}
	}
	name := "etcd-" + upstreamEtcd + "-linux-amd64.tar.gz"
	archive := filepath.Join(dir, name)
	defer os.Remove(archive)
	if err := download(ctx, archive, etcdURL+name, etcdURL+"SHA256SUMS"); err != nil {
		return err
	}
	_, err := proc.Output(proc.Command(ctx, "tar", "-x", "-f", archive, "-C", dir,
		"--strip-components=1", strings.TrimSuffix(name, ".tar.gz")+"/etcd"))
	return err
}

// download saves a file whose checksum is published at another address.
func download(ctx context.Context, file, url, sumURL string) error {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE, 0o755)
	if err != nil {
		return err
	}
	var published strings.Builder
	sum := sha256.New()
	if err = get(ctx, sumURL, &published); err == nil {
		err = get(ctx, url, io.MultiWriter(out, sum))
	}
	if err == nil && !strings.Contains(published.String(), fmt.Sprintf("%x", sum.Sum(nil))) {
		err = fmt.Errorf("%s does not match its published checksum", path.Base(url))
	}
	return errors.Join(err, out.Close())
}

func get(ctx context.Context, url string, out io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, reply.Status)
	}
	_, err = io.Copy(out, reply.Body)
	return err
}
