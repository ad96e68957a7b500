# Runs once in a VM, before its state is saved: sets it up as the
# variables in /cgrouplab/options say, and then serves the harness.
set -eu
. /cgrouplab/options

if [ "$swap" = true ]; then
	mkswap /dev/vdc
	swapon /dev/vdc
fi

# Before Linux 6.1 there is no multi-gen LRU to turn off.
case $mglru in
on) echo y >/sys/kernel/mm/lru_gen/enabled ;;
off) [ ! -d /sys/kernel/mm/lru_gen ] || echo n >/sys/kernel/mm/lru_gen/enabled ;;
esac

# The kernel rewrites its own code when the first cgroup gets a quota, a cpuset, a
# device filter or a freeze, and again when the last one loses it. An emulated
# VM has been seen to hang at its first limits, so these are held from now on.
systemd-run --unit=lab-hold --property=CPUQuota=50% --property=MemoryMax=16M --property=AllowedCPUs=0 --property=DevicePolicy=closed sleep infinity
if [ -d /sys/fs/cgroup/freezer ]; then
	mkdir /sys/fs/cgroup/cpuset/lab-hold /sys/fs/cgroup/freezer/lab-hold
	echo FROZEN >/sys/fs/cgroup/freezer/lab-hold/freezer.state
fi

# A runtime of a chosen version takes the place of the distribution's.
if [ -e /cgrouplab/runtime ]; then
	cp /cgrouplab/runtime "$(command -v "$runtime")"
	ldconfig
fi

. /cgrouplab/role.sh
exec /cgrouplab/guestagent
