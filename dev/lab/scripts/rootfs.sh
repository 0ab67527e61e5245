#!/usr/bin/env bash
# Builds the Debian root file system that every node and sandbox stands on, in the folder $1.
set -euo pipefail
root=$1

packages=(
    systemd systemd-sysv dbus procps kmod ca-certificates curl openssh-server openssh-client sudo
    containerd runc containernetworking-plugins iproute2 iptables nftables conntrack
    etcd-server etcd-client busybox-static
)
debootstrap --variant=minbase --include="$(IFS=,; echo "${packages[*]}")" trixie "$root"

# These would touch the host's kernel, take etcd's ports, look for the network, or only cost time.
for unit in etcd.service systemd-{sysctl,binfmt,modules-load,pstore,remount-fs,logind}.service ldconfig.service \
    getty.target console-getty.service proc-sys-fs-binfmt_misc.automount sys-kernel-{debug,tracing}.mount \
    {apt-daily,apt-daily-upgrade,dpkg-db-backup,fstrim}.timer; do
    ln -sf /dev/null "$root/etc/systemd/system/$unit"
done
: >"$root/etc/machine-id"
echo "nameserver 192.0.2.254" >"$root/etc/resolv.conf"
echo "127.0.0.1 localhost" >"$root/etc/hosts"
mkdir -p "$root"/{lab,host,var/lib/containerd}

# Every node gets a copy of /var, so keep it small.
rm -rf "$root"/var/{cache,lib/apt/lists,log}/* "$root/var/lib/dbus/machine-id" "$root/var/lib/etcd"
mv "$root/var/lib/dpkg" "$root/usr/lib/dpkg-database"
ln -s ../../usr/lib/dpkg-database "$root/var/lib/dpkg"

# Each node has a host key that the others know. One user key opens root and the sudo user everywhere.
keygen() { chroot "$root" ssh-keygen -q -t ed25519 -N '' -C lab -f "$1"; }
rm "$root"/etc/ssh/ssh_host_*
mkdir -p "$root/etc/ssh/node-keys" "$root/root/.ssh"
for number in $(seq 9); do
    address=192.0.2.$((10 + number))
    keygen "/etc/ssh/node-keys/node$number"
    echo "node$number,$address $(cat "$root/etc/ssh/node-keys/node$number.pub")" >>"$root/etc/ssh/ssh_known_hosts"
    echo "$address node$number" >>"$root/etc/hosts"
done
keygen /root/.ssh/id_ed25519
cp "$root/root/.ssh/id_ed25519.pub" "$root/root/.ssh/authorized_keys"
chroot "$root" useradd --create-home --shell /bin/bash --password '*' ops
cp -a "$root/root/.ssh" "$root/home/ops/"
chroot "$root" chown -R ops:ops /home/ops/.ssh
echo 'ops ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/ops"
