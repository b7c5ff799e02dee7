#!/usr/bin/env bash
# A real one-node Kubernetes cluster (API server, controllers, scheduler, kubelet, containerd, kube-proxy,
# CoreDNS) for a Debian machine with root, but with no Docker and no image registry.
# It lives in a network namespace of its own, which has no route out. It enforces no NetworkPolicy.
#
#   node.sh up | down
#   node.sh load FILE      load an image archive
#   node.sh exec CMD...    run CMD on the node's network, with KUBECONFIG set
set -euo pipefail

name=boundedrun-node
dir=/var/tmp/$name
ip=10.244.0.1
export PATH=${XDG_CACHE_HOME:-$HOME/.cache}/boundedrun-node/programs/bin:$PATH KUBECONFIG=$dir/admin.conf

on_node() { nsenter --net="/run/netns/$name" "$@"; }
containers() { ctr --address "$dir/containerd.sock" --namespace k8s.io "$@"; }

start() {
  local program=$1
  shift
  setsid nsenter --net="/run/netns/$name" "$@" >"$dir/log/$program" 2>&1 </dev/null &
  echo $! >"$dir/pid/$program"
}

until_ok() {
  for _ in $(seq 400); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.3
  done
  tail -n 20 "$dir"/log/* >&2
  echo "gave up on: $*" >&2
  exit 1
}

start_network() {
  ip netns add "$name"
  on_node sh -ec "ip link set lo up; ip link add cni0 type bridge; ip addr add $ip/24 dev cni0
    ip link set cni0 up; ip route add 10.96.0.0/24 dev cni0; echo 1 >/proc/sys/net/ipv4/ip_forward"
  cat >"$dir/cni/10.conflist" <<EOF
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "hairpinMode": true, "ipam":
  {"type": "host-local", "subnet": "10.244.0.0/24", "dataDir": "$dir/ipam", "routes": [{"dst": "10.96.0.0/24"}]}}]}
EOF
}

start_apiserver() {
  cat >"$dir/kubeadm.yaml" <<EOF
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $ip}
nodeRegistration: {name: node, criSocket: "unix://$dir/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: $name
kubernetesVersion: v1.34.0
certificatesDir: $dir/pki
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: 10.96.0.0/24}
EOF
  on_node kubeadm init phase certs all --config "$dir/kubeadm.yaml" >"$dir/log/kubeadm"
  on_node kubeadm init phase kubeconfig super-admin --config "$dir/kubeadm.yaml" --kubeconfig-dir "$dir" \
    >>"$dir/log/kubeadm"
  mv "$dir/super-admin.conf" "$KUBECONFIG"

  start etcd etcd --data-dir "$dir/etcd" --unsafe-no-fsync
  start apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $ip \
    --service-cluster-ip-range 10.96.0.0/24 --authorization-mode RBAC --client-ca-file "$dir/pki/ca.crt" \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --tls-cert-file "$dir/pki/apiserver.crt" --tls-private-key-file "$dir/pki/apiserver.key" \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file "$dir/pki/sa.pub" \
    --service-account-signing-key-file "$dir/pki/sa.key" --kubelet-preferred-address-types InternalIP \
    --proxy-client-cert-file "$dir/pki/front-proxy-client.crt" --proxy-client-key-file "$dir/pki/front-proxy-client.key" \
    --requestheader-client-ca-file "$dir/pki/front-proxy-ca.crt" --requestheader-allowed-names front-proxy-client \
    --requestheader-username-headers X-Remote-User --requestheader-group-headers X-Remote-Group \
    --requestheader-extra-headers-prefix X-Remote-Extra- \
    --kubelet-client-certificate "$dir/pki/apiserver-kubelet-client.crt" \
    --kubelet-client-key "$dir/pki/apiserver-kubelet-client.key"
}

start_containerd() {
  # restrict_oom_score_adj: a root without CAP_SYS_RESOURCE may not lower the score.
  cat >"$dir/containerd.toml" <<EOF
version = 2
root = "$dir/containerd"
state = "$dir/containerd-state"
grpc.address = "$dir/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
netns_mounts_under_state_dir = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni"}
EOF
  start containerd unshare --mount containerd --config "$dir/containerd.toml"
  until_ok containers version

  local pause=$dir/pause
  mkdir "$pause"
  tar -C /bin -cf "$pause/layer.tar" busybox
  cat >"$pause/config.json" <<EOF
{"architecture": "$(dpkg --print-architecture)", "os": "linux",
 "config": {"User": "65535", "Cmd": ["/busybox", "sleep", "2147483647"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$pause/layer.tar" | cut -d' ' -f1)"]}}
EOF
  echo '[{"Config": "config.json", "RepoTags": ["localhost/pause:1"], "Layers": ["layer.tar"]}]' >"$pause/manifest.json"
  tar -C "$pause" -c manifest.json config.json layer.tar | load -
}

start_kubelet() {
  cat >"$dir/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$dir/containerd.sock
authentication: {x509: {clientCAFile: $dir/pki/ca.crt}}
failSwapOn: false
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
podLogsDir: $dir/pods
resolvConf: ""
clusterDNS: [$ip]
clusterDomain: cluster.local
EOF
  # The kubelet rewrites machine-wide sysctls as it starts. It is shown stand-ins that hold its values.
  cat >"$dir/kubelet.sh" <<EOF
mount --make-rshared /
for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$dir/sysctl/\$(basename \${pair%=*})
  echo \${pair#*=} >\$file
  [ ! -e /proc/sys/\${pair%=*} ] || mount --bind \$file /proc/sys/\${pair%=*}
done
exec kubelet --config $dir/kubelet.yaml --kubeconfig $KUBECONFIG --root-dir $dir/kubelet \
  --cert-dir $dir/pki/kubelet --hostname-override node --node-ip $ip
EOF
  start kubelet nsenter --mount="/proc/$(<"$dir/pid/containerd")/ns/mnt" sh "$dir/kubelet.sh"
}

start_controllers() {
  on_node kubectl create clusterrolebinding kubelet-api --clusterrole system:kubelet-api-admin \
    --user kube-apiserver-kubelet-client >/dev/null
  start controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --root-ca-file "$dir/pki/ca.crt" --service-account-private-key-file "$dir/pki/sa.key"
  start scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
  start proxy kube-proxy --kubeconfig "$KUBECONFIG" --hostname-override node --masquerade-all --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  cat >"$dir/Corefile" <<EOF
.:53 {
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG kubernetes-super-admin@$name
  }
}
EOF
  start dns coredns -conf "$dir/Corefile"
}

# There is no provisioner. Like a cloud's new disk, each volume is root's until a pod's fsGroup changes that.
add_volumes() {
  for number in 1 2 3 4 5 6 history; do
    mkdir -p "$dir/volumes/$number"
    cat <<EOF
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume-$number}
spec:
  capacity: {storage: $([[ $number == history ]] && echo 10Gi || echo 1Gi)}
  accessModes: [ReadWriteOnce]
  local: {path: $dir/volumes/$number}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}
EOF
  done | on_node kubectl create --filename - >/dev/null
}

up() {
  mkdir -m 700 "$dir"
  mkdir "$dir"/{log,pid,pki,cni,sysctl}
  start_network
  start_apiserver
  start_containerd
  until_ok on_node kubectl get --raw /readyz
  start_controllers
  start_kubelet
  add_volumes
  until_ok on_node kubectl wait --for=condition=Ready node/node --timeout=1s
  until_ok on_node kubectl get serviceaccount default
}

load() { containers images import "$1" >/dev/null; }

down() {
  [[ -d $dir ]] || return 0
  # The kubelet goes first, or it would start again what is removed here.
  ip netns pids "$name" | grep -Fxf "$dir/pid/kubelet" | xargs -r kill -9 || true
  containers --connect-timeout 2s tasks list --quiet | xargs -r -n 1 -P 8 \
    ctr --address "$dir/containerd.sock" --namespace k8s.io tasks remove --force >/dev/null 2>&1 || true
  ip netns pids "$name" | xargs -r kill -9 || true
  ip netns delete "$name" || true
  until_ok rm -rf --one-file-system "$dir"
}

case ${1:-} in
  up | down | load) "$@" ;;
  exec) exec nsenter --net="/run/netns/$name" "${@:2}" ;;
  *) sed -n '2,8s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
