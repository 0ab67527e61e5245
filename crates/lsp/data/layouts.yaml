# The fields of Cluster API's and kind's documents, as their CRDs and Go types declare them.
#
# A type is `string`, `bool`, `int`, `duration`, `any`, a list of one type, or a map of fields. `field@v1beta1` is in
# that version only. `"*"` stands for every other key: around the kubeadm config, only what `check` reads is listed.

types:
- &strings [string]
- &map {"*": string}
- &args [{name: string, value: string}]
- &envs [{name: string, value: string, valueFrom: any}]
- &secret {secret: {key: string, name: string}}
- &endpoint {advertiseAddress: string, bindPort: int}
- &component
  extraArgs@v1beta1: *map
  extraArgs@v1beta2: *args
  extraEnvs: *envs
  extraVolumes: [{hostPath: string, mountPath: string, name: string, pathType: string, readOnly: bool}]
- &node
  apiVersion@v1beta1: string
  kind@v1beta1: string
  nodeRegistration:
    criSocket: string
    ignorePreflightErrors: *strings
    imagePullPolicy: string
    imagePullSerial: bool
    kubeletExtraArgs@v1beta1: *map
    kubeletExtraArgs@v1beta2: *args
    name: string
    taints: [{effect: string, key: string, timeAdded: string, value: string}]
  patches: {directory: string}
  skipPhases: *strings
  timeouts@v1beta2:
    controlPlaneComponentHealthCheckSeconds: int
    discoverySeconds: int
    etcdAPICallSeconds: int
    kubeletHealthCheckSeconds: int
    kubernetesAPICallSeconds: int
    tlsBootstrapSeconds: int
- &config
  clusterConfiguration:
    apiServer: {<<: *component, certSANs: *strings, timeoutForControlPlane@v1beta1: duration}
    apiVersion@v1beta1: string
    caCertificateValidityPeriodDays: int
    certificateValidityPeriodDays: int
    certificatesDir: string
    clusterName@v1beta1: string
    controlPlaneEndpoint: string
    controllerManager: *component
    dns: {imageRepository: string, imageTag: string}
    encryptionAlgorithm: string
    etcd:
      external: {caFile: string, certFile: string, endpoints: *strings, keyFile: string}
      local:
        dataDir: string
        extraArgs@v1beta1: *map
        extraArgs@v1beta2: *args
        extraEnvs: *envs
        imageRepository: string
        imageTag: string
        peerCertSANs: *strings
        serverCertSANs: *strings
    featureGates: {"*": bool}
    imageRepository: string
    kind@v1beta1: string
    kubernetesVersion@v1beta1: string
    networking@v1beta1: {dnsDomain: string, podSubnet: string, serviceSubnet: string}
    scheduler: *component
  initConfiguration:
    <<: *node
    bootstrapTokens:
    - description: string
      expires: string
      groups: *strings
      token: string
      ttl@v1beta1: duration
      ttlSeconds@v1beta2: int
      usages: *strings
    localAPIEndpoint: *endpoint
  joinConfiguration:
    <<: *node
    caCertPath: string
    controlPlane: {localAPIEndpoint: *endpoint}
    discovery:
      bootstrapToken: {apiServerEndpoint: string, caCertHashes: *strings, token: string, unsafeSkipCAVerification: bool}
      file:
        kubeConfig:
          cluster:
            certificateAuthorityData: string
            insecureSkipTLSVerify: bool
            proxyURL: string
            server: string
            tlsServerName: string
          user:
            authProvider: {config: *map, name: string}
            exec: {apiVersion: string, args: *strings, command: string, env: *args, provideClusterInfo: bool}
        kubeConfigPath: string
      timeout@v1beta1: duration
      tlsBootstrapToken: string
  bootCommands: *strings
  diskSetup:
    filesystems:
    - device: string
      extraOpts: *strings
      filesystem: string
      label: string
      overwrite: bool
      partition: string
      replaceFS: string
    partitions:
    - device: string
      diskLayout: [{partitionType: string, percentage: int}]
      layout: bool
      overwrite: bool
      tableType: string
  files:
  - append: bool
    content: string
    contentFormat: string
    contentFrom: *secret
    encoding: string
    owner: string
    path: string
    permissions: string
  format: string
  ignition: {containerLinuxConfig: {additionalConfig: string, strict: bool}}
  mounts: [*strings]
  ntp: {enabled: bool, servers: *strings}
  postKubeadmCommands: *strings
  preKubeadmCommands: *strings
  useExperimentalRetryJoin@v1beta1: bool
  users:
  - gecos: string
    groups: string
    homeDir: string
    inactive: bool
    lockPassword: bool
    name: string
    passwd: string
    passwdFrom: *secret
    primaryGroup: string
    shell: string
    sshAuthorizedKeys: *strings
    sudo: string
  verbosity: int
- &object {apiVersion: string, kind: string, metadata: any, "*": any}
- &patches
  kubeadmConfigPatches: *strings
  kubeadmConfigPatchesJSON6902: [{group: string, kind: string, patch: string, version: string}]

documents:
  bootstrap.cluster.x-k8s.io/v1beta1: &bootstrap
    KubeadmConfig: {<<: *object, spec: *config}
    KubeadmConfigTemplate: {<<: *object, spec: {template: {metadata: any, spec: *config}}}
  bootstrap.cluster.x-k8s.io/v1beta2: *bootstrap
  controlplane.cluster.x-k8s.io/v1beta1: &controlplane
    KubeadmControlPlane:
      <<: *object
      spec: {kubeadmConfigSpec: *config, machineTemplate: any, replicas: any, version: string, "*": any}
    KubeadmControlPlaneTemplate:
      <<: *object
      spec: {template: {metadata: any, spec: {kubeadmConfigSpec: *config, machineTemplate: any, "*": any}}}
  controlplane.cluster.x-k8s.io/v1beta2: *controlplane
  kind.x-k8s.io/v1alpha4:
    Cluster:
      <<: *patches
      apiVersion: string
      containerdConfigPatches: *strings
      containerdConfigPatchesJSON6902: *strings
      featureGates: {"*": bool}
      kind: string
      name: string
      networking:
        apiServerAddress: string
        apiServerPort: int
        disableDefaultCNI: bool
        dnsSearch: *strings
        ipFamily: string
        kubeProxyMode: string
        podSubnet: string
        serviceSubnet: string
      nodes:
      - <<: *patches
        extraMounts:
        - {containerPath: string, hostPath: string, propagation: string, readOnly: bool, selinuxRelabel: bool}
        extraPortMappings: [{containerPort: int, hostPort: int, listenAddress: string, protocol: string}]
        image: string
        labels: {"*": any}
        role: string
      runtimeConfig: {"*": any}
