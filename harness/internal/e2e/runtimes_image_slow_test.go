//go:build integration && slow

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// buildRuntimes makes $1/root.tar: Debian's runtimes and servers, others from conda-forge under /opt, and the programs
// of testdata/fill.
//
//nolint:lll // A hook of mmdebstrap is one word.
const buildRuntimes = `set -eu
work=$1 fill=$2
mkdir -p "$work/files/opt" && cp -r "$fill" "$work/files/fill" && cd "$work/files"
for pair in jdk8:openjdk=8 jdk25:openjdk=25 node22:nodejs=22 node24:nodejs=24 valkey:valkey-server dotnet:dotnet-sdk; do
	micromamba create -q -y -p "$PWD/opt/${pair%%:*}" -c conda-forge "${pair#*:}"
done
opt/jdk8/bin/javac fill/Fill.java
mv opt/dotnet ../sdk && sdk=$work/sdk/lib/dotnet && mkdir opt/dotnet && cp -r $sdk/dotnet $sdk/host $sdk/shared opt/dotnet
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
$sdk/dotnet $sdk/sdk/*/Roslyn/bincore/csc.dll -nologo -out:fill/fill.dll fill/fill.cs \
	$(printf -- '-r:%s ' $sdk/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll)
echo '{"runtimeOptions": {"rollForward": "Major", "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
	"configProperties": {"System.Globalization.Invariant": true}}}' >fill/fill.runtimeconfig.json
rm -rf opt/*/include opt/*/src.zip opt/*/share opt/*/lib/jvm/jmods opt/*/lib/jvm/lib/src.zip opt/dotnet/shared/*AspNet*
unshare --mount mmdebstrap --variant=apt --dpkgopt=force-unsafe-io \
	--include=nodejs,openjdk-17-jre-headless,python3,gunicorn,redis-server,memcached,postgresql \
	--customize-hook='chroot "$1" sh -c "install -d -o postgres /db && su postgres -c \"/usr/lib/postgresql/15/bin/initdb -N -A trust /db\""' \
	bookworm "$work/new.tar"
tar --append --file "$work/new.tar" opt/* fill
cd "$work" && mv new.tar root.tar && rm -rf files sdk`

const runtimesImage = "example/all-runtimes:1"

// loadRuntimesImage loads that image into Docker. It takes minutes to build, so it is kept in the user's cache.
func loadRuntimesImage(t *testing.T) {
	docker := plainEngine{T: t, name: "docker"}
	if docker.cli("images", "--quiet", runtimesImage) != "" {
		return
	}
	fill, inputs := testenv.Must(filepath.Abs("testdata/fill"))(t), []string{buildRuntimes}
	for _, entry := range testenv.Must(os.ReadDir(fill))(t) {
		inputs = append(inputs, string(testenv.Must(os.ReadFile(filepath.Join(fill, entry.Name())))(t)))
	}
	dir := testenv.Must(testenv.Pool.Cache.Ensure(t.Context(), cache.Images, cache.Key(inputs...),
		func(dir string) error {
			if out, err := exec.Command("sh", "-c", buildRuntimes, "sh", dir, fill).CombinedOutput(); err != nil {
				return fmt.Errorf("%w\n%s", err, out)
			}
			return nil
		}))(t)
	docker.cli("import", "--change=ENV PATH=/usr/bin:/usr/sbin", filepath.Join(dir, "root.tar"), runtimesImage)
}
