#!/usr/bin/env bash
# Runs in a sandbox, and boots a copy of that sandbox under qemu. $1 names one of the functions below.
set -euo pipefail
DISK=/run/disk.img

# make_disk RELEASE: the sandbox's files, with the release's programs and its images unpacked.
make_disk() {
    local release=/lab/releases/$1 root=/run/disk
    cat >/etc/systemd/system/lab-network.service <<END
[Unit]
Before=ssh.service kubelet.service

[Service]
Type=oneshot
ExecStart=modprobe --all virtio_net overlay
ExecStart=ip address add 192.0.2.11/24 dev eth0
ExecStart=ip link set eth0 up
ExecStart=ip route add default via 192.0.2.1
ExecStart=sysctl net.ipv4.ip_forward=1

[Install]
WantedBy=multi-user.target
END
    systemctl enable lab-network.service
    # Each start of a kubelet that has no config yet would cost the emulator many seconds.
    mkdir -p /etc/systemd/system/kubelet.service.d
    printf '[Unit]\nConditionPathExists=/var/lib/kubelet/config.yaml\n' >/etc/systemd/system/kubelet.service.d/lab.conf
    # The kernel drives an NVMe disk by itself, and doing without udev and an initrd halves the boot.
    systemctl mask systemd-udev{d.service,d-{control,kernel}.socket,-trigger.service} e2scrub_reap.service
    mkdir "$root"
    mount --bind / "$root"
    mkdir -p "$root$release/bin"
    cp "$release"/bin/kube{adm,let,ctl} "$root$release/bin/"
    mount --bind "$release/containerd" "$root/var/lib/containerd"
    [ ! -e /usr/local/bin/kubewright ] || mount --bind {,"$root"}/usr/local/bin/kubewright
    mke2fs -q -t ext4 -d "$root" "$DISK" 8G
}

# boot CONSOLE: starts the machine, whose sshd then answers at 127.0.0.1:2222.
boot() {
    qemu-system-x86_64 -accel tcg,thread=multi -cpu Westmere,+rdrand -smp 2 -m 3G -nodefaults -display none -daemonize \
        -kernel /boot/vmlinuz-* -serial "file:$1" \
        -append "root=/dev/nvme0n1 rootwait rw console=ttyS0 systemd.show_status=error mitigations=off" \
        -drive "file=$DISK,format=raw,if=none,id=disk,cache=unsafe" -device nvme,drive=disk,serial=lab \
        -nic user,model=virtio-net-pci,restrict=on,net=192.0.2.0/24,host=192.0.2.1,hostfwd=tcp:127.0.0.1:2222-192.0.2.11:22
}

"$@"
