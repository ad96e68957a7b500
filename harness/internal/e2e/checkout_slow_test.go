//go:build integration && slow

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
)

// packCheckout writes into ./home what a user would download: Debian's $packages, Go, and a checkout with its modules.
// A VM has no network, and it is too slow to compile everything, so Go's build cache is filled too.
const packCheckout = `mkdir -p home/debs/partial home/cgrouplab home/go lists/partial
apt="apt-get -o Dir::State::status=$PWD/status -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD/cache \
	-o Dir::Cache::archives=$PWD/home/debs -o Dir::Etc::SourceList=$PWD/sources -o Dir::Etc::SourceParts=/none"
$apt update
$apt install -y --download-only --no-install-recommends $packages
(cd home/debs && dpkg-scanpackages . >Packages)
(cd "$(go env GOROOT)" && cp -R VERSION go.env bin pkg src lib "$OLDPWD/home/go")
printf '\nGOCACHE=/home/lab/.cache/go-build\nCGO_ENABLED=0\nGOFLAGS=-trimpath\n' >>home/go/go.env
git -C "$CHECKOUT" ls-files | tar -c -C "$CHECKOUT" -T - | tar -x -C home/cgrouplab
export GOCACHE=$PWD/home/.cache/go-build CGO_ENABLED=0 GOFLAGS=-trimpath
cd home/cgrouplab
go mod vendor
make build
for package in $tests; do go test -tags integration -c -o bin "$package"; done
rm -r bin`

const unpackCheckout = `tar -x -C /home/lab
mv /home/lab/debs /srv/debs
chown -R lab /home/lab
rm -f /etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
apt-get update
apt-get install -y --no-install-recommends sudo make`

// copyCheckout gives a VM's ordinary user a checkout, with Go, make and sudo. It lets apt install some more packages,
// and compiles the tests of some Go packages beforehand.
func copyCheckout(t *testing.T, machine *vm.VM, packages, tests string) {
	dir := t.TempDir()
	for name, path := range map[string]string{"status": "/var/lib/dpkg/status", "sources": "/etc/apt/sources.list"} {
		text := testenv.Must(machine.Output(t.Context(), strings.NewReader(""), "cat", path))(t)
		testenv.Must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))(t)
	}
	shell(t, dir, "packages='sudo make "+packages+"' tests='"+tests+"'\n"+packCheckout)
	pack := exec.Command("tar", "-c", "-C", filepath.Join(dir, "home"), ".")
	archive := testenv.Must(pack.StdoutPipe())(t)
	testenv.Must(0, pack.Start())(t)
	testenv.Must(machine.Output(t.Context(), archive, "sh", "-ec", unpackCheckout))(t)
	testenv.Must(0, pack.Wait())(t)
}
