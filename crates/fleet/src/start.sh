#!/bin/sh
# Starts kubewright on a host: one that is installed there, or one that is sent. $1 is the version, $2 the command, and
# $3 the operator's processor.
set -eu
echo
echo "kubewright-host $(uname -m)"
# sudo may leave these two folders off the PATH.
for name in kubewright "kubewright-$1"; do
    for path in "$(command -v "$name" || true)" "/usr/local/bin/$name" "/opt/bin/$name"; do
        if [ ! -x "$path" ] || [ "$path" = "${seen-}" ]; then continue; fi
        seen=$path file=$(sha256sum <"$path") sources=
        [ "$(uname -m)" = "$3" ] || sources=$("$path" "$2" --sources 2>/dev/null </dev/null) || true
        echo "kubewright-program sha256:${file%% *} ${sources:-unknown} $path"
    done
done
echo kubewright-ready

read -r order size digest path
[ "$order" = take ] || exec "$path" "$2"
for folder in /usr/local/bin /opt/bin /opt /var/lib; do [ ! -w "$folder" ] || break; done
# The file has lost its name before its first byte is written, so nothing stays however this ends.
part=$(mktemp "$folder/.kubewright.XXXXXX")
chmod 700 "$part"
exec 3<"$part"
exec 4>"$part"
rm "$part"
head -c "$size" >&4
exec 4>&-
file=$(sha256sum </proc/self/fd/3)
[ "sha256:${file%% *}" = "$digest" ] || { echo "the program arrived damaged" >&2; exit 1; }
exec /proc/self/fd/3 "$2"
