//go:build integration && slow

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// buildHeaps makes root.tar, which holds a JVM and Node with programs that fill their heaps, and little else. It also
// installs Compose.
const buildHeaps = `micromamba create -q -y -p "$PWD/env" -c conda-forge openjdk=17 nodejs=22
micromamba create -q -y -p "$PWD/compose" -c conda-forge docker-compose
mkdir -p root/usr/bin root/usr/lib root/tmp && ln -s usr/lib root/lib && ln -s usr/lib root/lib64
env/lib/jvm/bin/jlink --add-modules java.base --output root/jre
echo 'class Fill { public static void main(String[] a) {
	for (var kept = new java.util.ArrayList<byte[]>(); ; ) kept.add(new byte[1 << 16]); } }' >Fill.java
env/bin/javac -d root Fill.java
echo 'for (const kept = []; ; ) kept.push(new Array(8192).fill(1.5))' >root/fill.js
cp -L env/bin/node root/usr/bin
cp -L $(ldd env/bin/node env/lib/jvm/lib/server/libjvm.so env/lib/jvm/lib/libjli.so | grep -o '/[^ ]*\.so[^ :]* ' |
	awk -F / '!seen[$NF]++') root/usr/lib
tar -cf root.tar -C root . && rm -r root env`

const (
	heapsImage = "example/heaps:1"
	fullJVM    = "/jre/bin/java -Xmx16m -Xint -XX:+UseSerialGC -cp / Fill"
	fullNode   = "node --max-old-space-size=16 /fill.js"
)

func heapsDir(t *testing.T) string {
	return testenv.Must(testenv.Pool.Cache.Ensure(t.Context(), cache.Images, cache.Key(buildHeaps),
		func(dir string) error {
			cmd := exec.Command("sh", "-ec", buildHeaps)
			cmd.Dir = dir
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%w\n%s", err, out)
			}
			return nil
		}))(t)
}

// heapsArchive returns the path of that image's archive.
func heapsArchive(t *testing.T) string {
	layer := testenv.Must(os.ReadFile(filepath.Join(heapsDir(t), "root.tar")))(t)
	path := filepath.Join(t.TempDir(), "heaps.tar")
	tag := testenv.Must(name.NewTag(heapsImage))(t)
	testenv.Must(0, tarball.WriteToFile(path, tag, testenv.FromTar(t, "amd64", "", []string{"node"}, layer)))(t)
	return path
}

func (e engineIncidents) stageHeaps() {
	e.cli("load", "--input", heapsArchive(e.T))
	e.run("full-jvm", "heap-exhausted", "--memory=256m "+heapsImage+" "+fullJVM)
	e.run("full-node", "heap-exhausted", "--memory=256m "+heapsImage+" "+fullNode)
	// This heap is larger than the limit, so the kernel comes first.
	e.run("large-heap", "memory-limit", "--memory=64m --memory-swap=64m "+heapsImage+" "+
		strings.Replace(fullJVM, "16m", "256m", 1))
}

// TestWhyInVMs adds what needs a machine of its own or an image of real runtimes.
func TestWhyInVMs(t *testing.T) {
	for version, host := range map[string]string{"v1": "vm:v1,driver=systemd", "v2": forky + ",driver=systemd"} {
		t.Run(version, func(t *testing.T) {
			machine := startVM(t, host)
			inVM := func(t *testing.T, script string) string {
				return testenv.Must(machine.Output(t.Context(), strings.NewReader(""), "sh", "-ec", script))(t)
			}
			// A lab needs no events, so a VM's podman keeps none.
			inVM(t, `sed -i /events_logger/d /etc/containers/containers.conf; rm /run/lab/podman.sock
systemctl restart lab-podman; until [ -S /run/lab/podman.sock ]; do sleep 0.1; done`)
			eachEngine(t, func(t *testing.T, name string) {
				slice := name + "parent.slice"
				limit := func(size string) {
					inVM(t, "systemctl start "+slice+"; systemctl set-property --runtime "+slice+" MemoryMax="+size)
				}
				limit("32M")
				e := engineIncidents{
					plainEngine{t, name, []string{exposeEngine(t, machine, name)}}, map[string]truth{},
					"--cgroup-parent=" + slice, func() { limit("256M") },
				}
				e.cgrouplab("images", "load", "memhog").Want(t, 0)
				e.stageHeaps()
				e.run("over-machine", "node-oom", "--memory=3g "+hog+"-max=3GiB -step=64MiB")
				e.stage()
				kernelLog := func(command string) []string {
					return []string{"--kernel-log", testenv.File(t, "kernel.log", inVM(t, command))}
				}
				e.ask(map[string][]string{
					"the journal": kernelLog("sleep 1; journalctl -k -o short-iso-precise && date +%FT%T%z"),
					"dmesg":       kernelLog("dmesg"),
				})
			})
		})
	}
}

const composeFile = `name: shop
services:
  api:
    image: cgrouplab/memhog
    command: [-max=8MiB, -hold=3s, -spike=64MiB]
    network_mode: none
    restart: always
    mem_limit: 32m
    memswap_limit: 32m
  cache:
    image: cgrouplab/memhog
    command: [-max=8MiB, -hold=5m]
    network_mode: none
    mem_limit: ${CACHE_LIMIT:-1g}
`

func TestWatchAndWhyOnCompose(t *testing.T) {
	e := plainEngine{T: t, name: "docker"}
	e.cgrouplab("images", "load", "memhog").Want(t, 0)
	file := testenv.File(t, "compose.yaml", composeFile)
	compose := func(variable string, args ...string) {
		program := filepath.Join(heapsDir(t), "compose", "bin", "docker-compose")
		cmd := exec.Command(program, append([]string{"--file", file}, args...)...)
		cmd.Env = append(testenv.Command(t).Env, variable)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	compose("CACHE_LIMIT=1g", "up", "--detach")
	defer compose("CACHE_LIMIT=1g", "down")

	run := e.cgrouplab("watch", file, "--for=9s").Want(t, 0, "[oom-killed]", "The kernel OOM-killed shop-api-1",
		"32 MiB, too tight", "1 GiB, far too wide", "no proof", "cgrouplab size "+file+" --service api")
	t.Log(run.Stdout)
	for _, name := range []string{"shop", "api", "shop#api", file + "#api"} {
		e.cgrouplab("why", name).Want(t, 0, "The kernel OOM-killed shop-api-1")
	}

	e.cgrouplab("why", file+"#apl").Want(t, 2, `did you mean "api"`)

	// One container is replaced, and another is added.
	run = e.watchWhile(func(cmd *exec.Cmd) {
		compose("CACHE_LIMIT=512m", "up", "--detach", "--scale=cache=2", "cache")
		_ = cmd.Process.Signal(os.Interrupt)
	}, "cache", "--for=0").Want(t, 0, "shop-cache-1 was stopped through the engine", "512 MiB")
	if t.Log(run.Stdout); len(run.Records) != 2 {
		t.Errorf("there are %d records", len(run.Records))
	}
}
