# The rest of a boot for a VM with Docker and podman.
mkdir -p /etc/docker /etc/containers
# Under emulation, compiling the usual seccomp filter is much of a container's start.
echo '{"defaultAction": "SCMP_ACT_ALLOW"}' >/etc/containers/allow.json
runtimes=
[ "$runtime" = runc ] || runtimes="\"runtimes\": {\"$runtime\": {\"path\": \"$(command -v "$runtime")\"}},"
containerd_store=false
[ "$store" = classic ] || containerd_store=true
cat >/etc/docker/daemon.json <<JSON
{
	"features": {"containerd-snapshotter": $containerd_store},
	$runtimes "default-runtime": "$runtime", "exec-opts": ["native.cgroupdriver=$driver"],
	"seccomp-profile": "/etc/containers/allow.json",
	"bridge": "none", "iptables": false, "ip6tables": false, "ip-forward": false, "ip-masq": false
}
JSON
cat >/etc/containers/containers.conf <<TOML
[containers]
netns = "none"
seccomp_profile = "/etc/containers/allow.json"
[engine]
runtime = "$runtime"
cgroup_manager = "$driver"
events_logger = "none"
TOML
printf '[storage]\ndriver = "overlay"\n' >/etc/containers/storage.conf
# An old podman demands these paths, and a new one would use them even without root.
if [ "$rootless" = false ] || podman --version | grep -q 'version 4\.'; then
	printf 'runroot = "/run/containers/storage"\ngraphroot = "/var/lib/containers/storage"\n' >>/etc/containers/storage.conf
fi

serve='podman system service --time=0 unix:///run/lab/podman.sock'
install -d -o lab /run/lab
if [ "$rootless" = false ]; then
	systemd-run --unit=lab-podman --property=Delegate=yes --property=KillMode=process $serve
	systemctl start docker.service
else
	loginctl enable-linger lab
	systemctl start user@1000.service
	if [ "$driver" = systemd ]; then
		systemd-run --machine=lab@ --user --unit=lab-podman --property=Delegate=yes $serve
	else
		# As from a shell that su gave: in a cgroup that the user does not own.
		systemd-run --uid=lab --unit=lab-podman --setenv=XDG_RUNTIME_DIR=/run/lab $serve
	fi
fi

until [ -S /run/lab/podman.sock ]; do sleep 0.1; done
