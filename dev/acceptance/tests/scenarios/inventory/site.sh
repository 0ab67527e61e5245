#!/usr/bin/env bash
# site.sh deb|rpm RELEASE...: signed repositories in /srv/site, laid out as the Kubernetes project's are. The folder
# "system" stands for the distribution's own, and has containerd. For deb, $CONTAINERD is the folder of Debian's packages.
set -euo pipefail
format=$1
shift
mkdir -p /srv/site/system
cd /srv/site
gpg --quiet --batch --passphrase '' --quick-generate-key site@lab.test rsa2048 sign never
gpg --export --armor >key.asc

# pack FOLDER NAME VERSION NEEDS: makes a package of /root/tree, and removes that.
pack_deb() {
    mkdir /root/tree/DEBIAN
    printf 'Package: %s\nVersion: %s-1.1\nArchitecture: %s\nDepends: %s\nMaintainer: Lab\nDescription: For a test\n' \
        "$2" "$3" "$(dpkg --print-architecture)" "$4" >/root/tree/DEBIAN/control
    dpkg-deb -Znone --build /root/tree "$1"
    rm -r /root/tree
}

pack_rpm() {
    {
        printf 'Name: %s\nVersion: %s\nRelease: 150500.1.1\nSummary: For a test\nLicense: none\nAutoReqProv: no\n' "$2" "$3"
        [ -z "$4" ] || echo "Requires: $4"
        printf '%%description\n%%install\ncp -a /root/tree/. %%{buildroot}\n%%files\n'
        find /root/tree -type f -printf '/%P\n'
    } >/root/package.spec
    rpmbuild --quiet -bb --define "_rpmdir $PWD/$1" --define '_binary_payload w0.ufdio' --define '__os_install_post %nil' \
        --define '_build_id_links none' /root/package.spec
    rm -r /root/tree
}

index_deb() {
    for package in *.deb; do
        dpkg-deb --field "$package"
        printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$package" "$(stat -c %s "$package")" "$(sha256sum "$package")"
    done >Packages
    printf 'Date: %s\nSHA256:\n %.64s %s Packages\n' "$(date -Ru)" "$(sha256sum Packages)" "$(stat -c %s Packages)" |
        gpg --clearsign >InRelease
}

index_rpm() {
    rpmsign --define '_gpg_name site@lab.test' --define '__gpg /usr/bin/gpg' --addsign ./*/*.rpm
    createrepo_c --quiet .
}

for release in "$@"; do
    folder=kubernetes/v${release%.*}/$format
    mkdir -p "$folder"
    install -D -t /root/tree/opt/cni/bin /usr/lib/cni/{bridge,host-local,loopback}
    "pack_$format" "$folder" kubernetes-cni 1.6.0 ''
    install -D -t /root/tree/usr/bin "/lab/releases/$release/bin/kubelet"
    install -D -m 644 -t /root/tree/usr/lib/systemd/system /etc/systemd/system/kubelet.service
    "pack_$format" "$folder" kubelet "$release" kubernetes-cni
    (cd "$folder" && "index_$format")
done

if [ "$format" = deb ]; then
    cp "${CONTAINERD:?}"/*.deb system/
else
    install -D -t /root/tree/usr/bin /usr/bin/{containerd,containerd-shim-runc-v2,ctr} /usr/sbin/runc
    install -D -m 644 -t /root/tree/usr/lib/systemd/system /usr/lib/systemd/system/containerd.service
    pack_rpm system containerd.io 1.7.0 ''
fi
(cd system && "index_$format")
