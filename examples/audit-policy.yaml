# Records who changed what. demo.yaml expects it at /etc/kubernetes/audit-policy.yaml.
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: Metadata
    verbs: [create, update, patch, delete]
