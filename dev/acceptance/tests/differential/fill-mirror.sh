#!/usr/bin/env bash
# Pushes a small image under each name that kubeadm lists, for amd64 and arm64. pause is for amd64 alone.
set -euo pipefail
cd "$(mktemp -d)"
oci=application/vnd.oci.image

send() { curl -fsS --cacert /root/ca.crt -u user:right "$@"; }
digest() { echo "sha256:$(sha256sum <"$1" | cut -d' ' -f1)"; }
describe() { printf '"mediaType": "%s", "digest": "%s", "size": %s' "$2" "$(digest "$1")" "$(stat -c %s "$1")"; }
put_manifest() { send -X PUT -H "Content-Type: $oci.$2.v1+json" --data-binary "@$1" "$base/manifests/$3"; }
put_blob() {
  local upload
  upload=$(send -X POST -w '%header{location}' "$base/blobs/uploads/")
  send -T "$1" "$upload&digest=$(digest "$1")"
}

# Arguments: the architecture, then the layers. It prints the image's entry for an index.
put_image() {
  local platform="\"os\": \"linux\", \"architecture\": \"$1\"" layers='' layer
  echo "{$platform}" >config
  put_blob config
  for layer in "${@:2}"; do
    put_blob "$layer"
    layers+=",{$(describe "$layer" $oci.layer.v1.tar+gzip)}"
  done
  echo "{\"schemaVersion\": 2, \"config\": {$(describe config $oci.config.v1+json)}, \"layers\": [${layers#,}]}" >manifest
  put_manifest manifest manifest "$(digest manifest)"
  echo "{$(describe manifest $oci.manifest.v1+json), \"platform\": {$platform}}"
}

install -D /dev/null usr/bin/rbd
touch usr/bin/.wh.rbd
tar czf with-rbd usr/bin/rbd
tar czf without-rbd usr/bin/.wh.rbd

for image in $(kubeadm config images list --kubernetes-version v1.30.3); do
  name=${image#*/}
  base=https://127.0.0.1:5000/v2/mirror/${name%:*}
  entries=$(put_image amd64 with-rbd)
  [[ $name == pause:* ]] || entries+=",$(put_image arm64 with-rbd without-rbd)"
  echo "{\"schemaVersion\": 2, \"manifests\": [$entries]}" >index
  put_manifest index index "${name##*:}"
done
