#!/bin/sh
# trial.sh ROOT PID [HOST_PATH POD_PATH]... -- WORD...
# Runs the program of process PID with these words, seeing only these paths of the node, all read-only.
# The caller gives it mounts and a network of its own, so it reaches nothing and leaves nothing.
set -e
root=$1 pid=$2
shift 2
mount -t tmpfs -o mode=700,size=16m tmpfs "$root"
mkdir "$root/proc" "$root/tmp" "$root/usr"
mount -t proc -o ro proc "$root/proc"
while [ "$1" != -- ]; do
    if [ -d "$1" ]; then
        mkdir -p "$root$2"
    elif [ ! -e "$root$2" ]; then
        mkdir -p "$root${2%/*}"
        : >"$root$2"
    fi
    mount --bind -o ro "$1" "$root$2"
    shift 2
done
shift
# A program that is not statically linked needs its image's libraries.
for folder in dev lib lib64 usr/lib usr/lib64; do
    [ -e "$root/$folder" ] || ln -s "/proc/$pid/root/$folder" "$root/$folder"
done
exec env -i "$(command -v chroot)" "$root" "/proc/$pid/exe" "$@"
