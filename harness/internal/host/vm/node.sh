# The rest of a boot for a Kubernetes node: containerd with a sandbox image, and a
# unit for the kubelet, which the harness configures and starts after a restore.
modprobe --all bridge veth overlay
mkdir -p /etc/containerd /etc/cni/net.d /etc/kubernetes

systemd_cgroup=false
[ "$driver" = cgroupfs ] || systemd_cgroup=true
cat >/etc/containerd/config.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "cgrouplab/pause:1"
cni.bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "$(command -v "$runtime")", SystemdCgroup = $systemd_cgroup }
TOML

# Each node has this same network, and none reaches another's.
cat >/etc/cni/net.d/10-lab.conflist <<JSON
{"cniVersion": "0.4.0", "name": "lab", "plugins": [
	{"type": "bridge", "bridge": "lab0", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}
]}
JSON
ip link add lab0 type bridge
ip link set lab0 up

cat >/etc/systemd/system/kubelet.service <<UNIT
[Service]
EnvironmentFile=/etc/kubernetes/flags
ExecStart=/cgrouplab/kubelet --config=/etc/kubernetes/kubelet.json --kubeconfig=/etc/kubernetes/kubeconfig \$FLAGS
StandardOutput=append:/var/log/kubelet.log
UNIT
systemctl daemon-reload
systemctl start containerd.service

# Debian's catatonit is static, and has a mode that only waits.
cd "$(mktemp -d)"
cp "$(command -v catatonit)" pause
tar -cf layer.tar pause
cat >config.json <<JSON
{"architecture": "amd64", "os": "linux", "config": {"Entrypoint": ["/pause", "-P"]},
	"rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <layer.tar | cut -d ' ' -f 1)"]}}
JSON
echo '[{"Config": "config.json", "RepoTags": ["cgrouplab/pause:1"], "Layers": ["layer.tar"]}]' >manifest.json
tar -c manifest.json config.json layer.tar | ctr --namespace k8s.io images import -
cd /
sync
