#!/usr/bin/env bash
# The namespaces, mounts and cgroups behind nodes and sandboxes. $1 names one of the functions below.
# The caller sets LAB (the cache), ROOTFS and SWITCH (the name of the bridge's network namespace).
set -euo pipefail
: "${LAB:?}" "${ROOTFS:?}" "${SWITCH:?}"
NET=192.0.2

# Runs another function of this script in a new process image, behind a prefix such as `unshare`.
AGAIN=(bash -c "$BASH_EXECUTION_STRING" machines)

create_switch() {
    ip netns add "$SWITCH"
    ip -n "$SWITCH" -batch - <<END
link add br0 type bridge
addr add $NET.1/24 dev br0
addr add 2001:db8::1/64 dev br0 nodad
link set br0 up
link set lo up
END
}

# create_disk NUMBER STATE: a new disk for a node that is off. STATE is containerd's, with the images unpacked.
create_disk() {
    local dir=$LAB/nodes/node$1 state=$2
    rm -rf --one-file-system "$dir"
    mkdir -p "$dir"/{upper,work,root}
    own_cgroups | sed "s|\$|/$SWITCH-node$1|" >"$dir/cgroups"
    cp -a "$ROOTFS/var" "$dir/var"
    # Blobs and unpacked layers never change, so nodes share them. Only the databases are copied.
    cp -alT "$state" "$dir/var/lib/containerd"
    (cd "$state" && find . -maxdepth 2 -name '*.db' -exec cp --remove-destination {} "$dir/var/lib/containerd/{}" \;)
}

# create_network NUMBER
create_network() {
    local number=$1 ns=$SWITCH-node$1 other
    ip netns add "$ns"
    ip -n "$SWITCH" -batch - <<END
link add node$number type veth peer name eth0 netns $ns
link set node$number master br0 up
route add 198.18.$number.0/24 via $NET.$((10 + number))
END
    {
        echo "link set lo up"
        echo "addr add $NET.$((10 + number))/24 dev eth0"
        echo "addr add 2001:db8::$((10 + number))/64 dev eth0 nodad"
        echo "link set eth0 up"
        echo "route add default via $NET.1"
        echo "route add ::/0 via 2001:db8::1"
        for other in {1..9}; do
            [ "$other" = "$number" ] && continue
            echo "route add 198.18.$other.0/24 via $NET.$((10 + other))"
            echo "route add 2001:db8:1:$other::/64 via 2001:db8::$((10 + other))"
        done
    } | ip -n "$ns" -batch -
}

# Prints the folder, in each cgroup hierarchy, under which nodes go.
own_cgroups() {
    local controllers path
    # cgroup v2 hands no controllers down from a group that holds processes, the root excepted.
    [ -e /sys/fs/cgroup/cgroup.controllers ] && { echo /sys/fs/cgroup; return; }
    while IFS=: read -r _ controllers path; do
        controllers=${controllers#name=}
        [ ! -d "/sys/fs/cgroup/${controllers:-unified}" ] || echo "/sys/fs/cgroup/${controllers:-unified}${path%/}"
    done </proc/self/cgroup
}

# power_on NUMBER: starts the node's systemd, and returns when containerd answers.
power_on() {
    local dir=$LAB/nodes/node$1
    setsid -f "${AGAIN[@]}" enter_node "$1" </dev/null >"$dir/boot.log" 2>&1
    for _ in {1..2400}; do
        if [ -s "$dir/pid" ]; then
            [ -e "/proc/$(<"$dir/pid")" ] || break
            if [ -S "/proc/$(<"$dir/pid")/root/run/systemd/private" ] && [ -e "$dir/pivoted" ]; then
                nsenter -t "$(<"$dir/pid")" -m -p -r -w systemctl start containerd ssh
                return
            fi
        fi
        sleep 0.05
    done
    echo "node$1 did not boot: $(tail -5 "$dir/boot.log")" >&2
    return 1
}

enter_node() {
    local group file
    while read -r group; do
        mkdir -p "$group"
        for file in cpuset.cpus cpuset.mems; do
            [[ $group != */cpuset/* ]] || cat "$group/../$file" >"$group/$file"
        done
        echo $$ >"$group/cgroup.procs"
    done <"$LAB/nodes/node$1/cgroups"
    exec nsenter --net="/run/netns/$SWITCH-node$1" \
        unshare --pid --fork --mount --uts --ipc --cgroup "${AGAIN[@]}" boot_node "$1"
}

boot_node() {
    local dir=$LAB/nodes/node$1 pid
    local root=$dir/root
    # /proc is still the host's here, so this is the id by which the host knows us.
    read -r pid _ </proc/self/stat
    echo "$pid" >"$dir/pid"
    mount_root "$dir"
    mount --bind "$dir/var" "$root/var" # containerd's own overlays cannot stand on an overlay
    mount_cgroups "$root/sys/fs/cgroup"
    shield_host_sysctls "$root"
    echo 1 >/proc/sys/net/ipv4/ip_forward
    echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
    pivot "$root"
    : >"/lab/nodes/node$1/pivoted"
    mount -o remount,bind,ro /lab
    mount --make-rshared /
    exec env -i container=lab SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1 /lib/systemd/systemd
}

# mount_root DIR: the root file system at DIR/root, with its changes in DIR/upper and the cache at /lab.
mount_root() {
    local root=$1/root
    mount -t overlay overlay -o "lowerdir=$ROOTFS,upperdir=$1/upper,workdir=$1/work" "$root"
    mount --bind "$LAB" "$root/lab"
    mount -t tmpfs tmpfs "$root/run"
    mount -t tmpfs -o mode=755 tmpfs "$root/dev"
    cp -a /dev/{null,zero,full,random,urandom,tty} "$root/dev/"
    cp -a /dev/null "$root/dev/kmsg"
    mkdir "$root/dev/pts"
    mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
    ln -s pts/ptmx /proc/self/fd "$root/dev/"
    ln -s fd/0 "$root/dev/stdin"
    mount -t proc proc "$root/proc"
    mount -t sysfs -o ro sysfs "$root/sys"
}

pivot() {
    cd "$1"
    pivot_root . host
    hash -r
    umount -l /host
}

mount_cgroups() {
    local controllers
    [ -e /sys/fs/cgroup/cgroup.controllers ] && { mount -t cgroup2 cgroup2 "$1"; return; }
    mount -t tmpfs -o mode=755 tmpfs "$1"
    while IFS=: read -r _ controllers _; do
        case $controllers in
            "") mkdir "$1/unified" && mount -t cgroup2 cgroup2 "$1/unified" ;;
            name=*) mkdir "$1/${controllers#name=}" && mount -t cgroup -o "none,$controllers" cgroup "$1/${controllers#name=}" ;;
            *) mkdir "$1/$controllers" && mount -t cgroup -o "$controllers" cgroup "$1/$controllers" ;;
        esac
    done </proc/self/cgroup
}

# The kubelet writes machine-wide tunables at start: give it private files that already hold its values.
shield_host_sysctls() {
    local root=$1 pair file
    mount --bind "$root/proc/sys" "$root/proc/sys"
    mount --bind "$root/proc/sys/net" "$root/proc/sys/net"
    mount -o remount,bind,ro "$root/proc/sys"
    for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        file=${pair%=*}
        echo "${pair#*=}" >"$root/run/sysctl-${file##*/}"
        mount --bind "$root/run/sysctl-${file##*/}" "$root/proc/sys/$file"
    done
}

# power_off NUMBER: ends whatever is in the node's cgroups, and keeps its disk.
power_off() {
    local dir=$LAB/nodes/node$1 groups pids
    [ -s "$dir/cgroups" ] || return 0
    mapfile -t groups <"$dir/cgroups"
    for _ in {1..600}; do
        mapfile -t pids < <(find "${groups[@]}" -name cgroup.procs -exec cat {} + 2>/dev/null | sort -u)
        [ ${#pids[@]} != 0 ] || break
        kill -KILL "${pids[@]}" 2>/dev/null || true
        sleep 0.05
    done
    find "${groups[@]}" -depth -type d -exec rmdir {} + 2>/dev/null || true
    rm -f "$dir/pid" "$dir/pivoted"
}

remove_all() {
    local number
    for number in {1..9}; do
        power_off "$number" &
    done
    wait
    for number in {1..9}; do
        [ ! -e "/run/netns/$SWITCH-node$number" ] || ip netns del "$SWITCH-node$number"
    done
    [ ! -e "/run/netns/$SWITCH" ] || ip netns del "$SWITCH"
    rm -rf --one-file-system "$LAB/nodes"
}

# Takes the nodes down once standard input closes, which it does however their owner ends.
guard() {
    read -r _ || true
    while [ -e "$LAB/nodes/kept" ]; do sleep 0.2; done
    remove_all
}

# sandbox [HOST_FILE PATH]...: a machine with no services and no route out, which lives until standard input closes.
# Its changes are held in memory. Prints its process id when it is ready.
sandbox() {
    exec unshare --net --pid --fork --mount --uts --ipc "${AGAIN[@]}" boot_sandbox "$@"
}

# mount_root_in_memory DIR: as mount_root, but nothing done under DIR/root reaches the host.
mount_root_in_memory() {
    mkdir -p "$1"
    mount -t tmpfs tmpfs "$1"
    mkdir "$1"/{upper,work,root}
    mount_root "$1"
    mount -o remount,bind,ro "$1/root/lab"
    mount -o remount,bind,ro "$1/root/proc"
}

boot_sandbox() {
    local dir=$LAB/sandbox pid
    read -r pid _ </proc/self/stat
    mount_root_in_memory "$dir"
    while [ $# != 0 ]; do
        : >"$dir/root$2"
        mount --bind -o ro "$1" "$dir/root$2"
        shift 2
    done
    hostname node1
    ip -batch - <<END
link set lo up
link add eth0 type veth peer name peer0
addr add $NET.11/24 dev eth0
addr add 2001:db8::11/64 dev eth0 nodad
link set eth0 up
link set peer0 up
route add default via $NET.1
END
    pivot "$dir/root"
    echo "$pid"
    read -r _ || true
}

# unpack_images ARCHIVE STATE: has containerd import an archive into the empty folder STATE.
unpack_images() {
    exec unshare --net --pid --fork --mount "${AGAIN[@]}" run_import "$@"
}

run_import() {
    mount --bind "$2" "$ROOTFS/var/lib/containerd"
    mount -t tmpfs tmpfs "$ROOTFS/run"
    mount -t proc proc "$ROOTFS/proc"
    chroot "$ROOTFS" containerd --log-level error &
    until [ -S "$ROOTFS/run/containerd/containerd.sock" ]; do kill -0 $! && sleep 0.05 || exit 1; done
    chroot "$ROOTFS" ctr -n k8s.io images import - <"$1"
    kill $!
    wait
}

# download_packages FOLDER SUITE PACKAGE...: Debian's packages, and whatever else they need on the root file system.
download_packages() {
    exec unshare --pid --fork --mount "${AGAIN[@]}" run_download "$@"
}

run_download() {
    local folder=$1 suite=$2 root=$LAB/sandbox/root
    shift 2
    mount_root_in_memory "$LAB/sandbox"
    # The mirror is reached as the host reaches it: by its resolver and, if it has apt, with that one's settings.
    cp --dereference /etc/{resolv.conf,hosts} "$root/etc/"
    apt-config dump 2>/dev/null | grep -E '^Acquire::(http::|Check-)' >"$root/etc/apt/apt.conf.d/host" || true
    sed -i "s/ trixie / $suite /" "$root/etc/apt/sources.list"
    chroot "$root" apt-get -qq update --error-on=any
    chroot "$root" apt-get -qq install --reinstall --download-only --no-install-recommends "$@"
    mkdir "$folder"
    cp "$root"/var/cache/apt/archives/*.deb "$folder/"
}

"$@"
