apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - aescbc: {keys: [{name: key1, secret: bWFkZS11cC1rZXktbnVtYmVyLW9uZS0zMi1ieXRlcyE=}, {name: key2, secret: bWFkZS11cC1rZXktbnVtYmVyLXR3by0zMi1ieXRlcyE=}]}
  - identity: {}
