# The log shipper signs in with the password made-up-hunter2
spec:
  terminationGracePeriodSeconds: 2
  containers:
  - name: kube-apiserver
    resources: {requests: {memory: 300Mi}}
    env: [{name: SHIPPER_PASSWORD, value: made-up-swordfish}]
