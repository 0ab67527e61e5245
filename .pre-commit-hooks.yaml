# The root of this repository is a Cargo workspace, which pre-commit cannot install. Put kubewright on the PATH.
- id: kubewright-check
  name: kubewright check
  description: Find kubeadm and Cluster API settings that will be ignored, overwritten or fatal
  entry: kubewright check --only-relevant
  language: system
  files: (\.(ya?ml|json|conf|j2|tpl|tmpl|template|tftpl|gotmpl|in|envsubst)|Kustomization)$
  require_serial: true
