# Runs a command so that it can start programs of another architecture. This
# runs in new user and mount namespaces, so the machine's own table of binary
# formats is not changed.
#
# Arguments: QEMU's name of the architecture, and the command.
set -eu
rule=/usr/lib/binfmt.d/qemu-$1.conf
shift
if [ ! -e "$rule" ]; then
	echo "a VM of another architecture is built with QEMU's user emulation: run apt-get install qemu-user-static" >&2
	exit 1
fi
# Before Linux 6.7 a namespace cannot have a table of its own. It then uses the
# machine's, in which systemd has registered the same rule.
if mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc; then
	cat "$rule" >/proc/sys/fs/binfmt_misc/register
fi
exec "$@"
