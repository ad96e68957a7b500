# Builds a guest's root. It runs as root on Debian, be that a machine or a
# container, and writes a tar of root.img, vmlinuz, initrd and packages to
# standard output.
#
# Arguments: the Debian release, the release to take the kernel from, the
# architecture, a scratch directory, and "install" if it may install its own tools.
set -eu
release=$1 kernel_release=$2 arch=$3 work=$4
export PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive LC_ALL=C
exec 3>&1 >&2 </dev/null

if [ "${5-}" = install ]; then
	echo "step: installing mmdebstrap"
	apt-get update
	apt-get install -y --no-install-recommends mmdebstrap e2fsprogs
fi
mkdir -p "$work/out"
root=$work/root

packages=systemd-sysv,dbus,dbus-user-session,libpam-systemd,udev,kmod,initramfs-tools,apparmor,e2fsprogs,procps,less,iproute2,passwd,mount
packages=$packages,docker.io,podman,runc,crun,catatonit,uidmap,iptables,containernetworking-plugins
[ "$release" = bookworm ] || packages=$packages,docker-cli

cat >"$work/customize" <<'HOOK'
set -eu
root=$1 release=$2 kernel_release=$3 arch=$4
echo "step: installing the kernel"
# Only what finds the disk goes into the initramfs.
printf 'MODULES=list\nCOMPRESS=gzip\nRESUME=none\n' >"$root/etc/initramfs-tools/conf.d/guest"
printf 'virtio_pci\nvirtio_blk\next4\n' >>"$root/etc/initramfs-tools/modules"
if [ "$kernel_release" != "$release" ]; then
	sed -n "1s/$release/$kernel_release/p" "$root/etc/apt/sources.list" >"$root/etc/apt/sources.list.d/kernel.list"
	# Only the kernel, and what it cannot do without, comes from the other release.
	printf 'Package: *\nPin: release n=%s*\nPin-Priority: 100\n' "$kernel_release" >"$root/etc/apt/preferences.d/kernel"
	chroot "$root" apt-get update
	# A newer kernel calls its hooks in a way that an older run-parts rejects. What they would do follows below.
	ln -s /bin/true "$root/usr/sbin/run-parts"
fi
chroot "$root" apt-get install -y --no-install-recommends "linux-image-cloud-$arch/$kernel_release"
if [ "$kernel_release" != "$release" ]; then
	rm "$root/usr/sbin/run-parts"
	version=$(ls "$root/lib/modules")
	for file in vmlinuz config; do
		[ -e "$root/boot/$file-$version" ] || cp "$root/lib/modules/$version/$file" "$root/boot/$file-$version"
	done
	chroot "$root" update-initramfs -c -k "$version"
fi

# What the harness brings along changes more often than the root, so it comes as
# a tar on the second disk.
cat >"$root/etc/systemd/system/cgrouplab.service" <<UNIT
[Service]
ExecStartPre=/bin/tar -xf /dev/vdb -C /
ExecStart=/bin/sh /cgrouplab/boot.sh
StandardOutput=journal+console
OOMScoreAdjust=-999
[Unit]
FailureAction=poweroff-immediate
[Install]
WantedBy=multi-user.target
UNIT
# The engines start once they are configured, and nothing runs on a timer.
rm -rf "${root:?}"/etc/systemd/system/*.wants
chroot "$root" systemctl enable cgrouplab.service apparmor.service
chroot "$root" systemctl mask getty.target timers.target systemd-journal-flush.service
chroot "$root" useradd --create-home --uid 1000 --shell /bin/bash lab
echo guest >"$root/etc/hostname"
echo "127.0.0.1 localhost guest" >"$root/etc/hosts"
HOOK

# A machine whose mirror is a snapshot has turned off apt's check of the indexes' age.
check_age=true
eval "$(apt-config shell check_age Acquire::Check-Valid-Until/b)"

echo "step: installing Debian $release with Docker and podman"
mmdebstrap --mode=root --variant=apt --skip=check/qemu --architectures="$arch" --include="$packages" \
	--aptopt="Acquire::Check-Valid-Until $check_age" \
	--dpkgopt='force-unsafe-io' --dpkgopt='path-exclude=/usr/share/doc/*' \
	--dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--customize-hook="sh '$work/customize' \"\$1\" $release $kernel_release $arch" "$release" "$root"

echo "step: making the disk"
: >"$root/etc/resolv.conf"
mv "$root"/boot/vmlinuz-* "$work/out/vmlinuz"
mv "$root"/boot/initrd.img-* "$work/out/initrd"
dpkg-query --admindir="$root/var/lib/dpkg" -W -f '${Package} ${Version}\n' >"$work/out/packages"
mke2fs -q -t ext4 -O ^has_journal -E lazy_itable_init=0 -d "$root" "$work/out/root.img" 8G
chmod a+r "$work"/out/*
tar --create --sparse --directory="$work/out" root.img vmlinuz initrd packages >&3
