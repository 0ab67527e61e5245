# What fields, flags and names are for, in a sentence or two of Markdown.
#
# A field's key is the end of its path, and the longest that fits counts. An entry that is a list has the values to
# offer second, parted by spaces. `value@29-` is offered from 1.29 on.

kinds:
  AdmissionConfiguration: The settings of admission plugins, for `admission-control-config-file`.
  AuthenticationConfiguration: JWT issuers and anonymous access, for `authentication-config`.
  AuthorizationConfiguration: The chain of authorizers, for `authorization-config`.
  Cluster: A local cluster of kind, whose nodes are containers.
  ClusterConfiguration: What every control plane shares. `init` stores it in the cluster, where `join` and `upgrade` read it.
  Configuration: The settings of one admission plugin.
  CredentialProviderConfig: The programs that give the kubelet registry credentials, for `image-credential-provider-config`.
  EgressSelectorConfiguration: The proxies through which the API server connects, for `egress-selector-config-file`.
  EncryptionConfiguration: Which resources are encrypted in etcd and how, for `encryption-provider-config`.
  InitConfiguration: The settings of the one node that runs `init`. They are not stored.
  JoinConfiguration: How one node finds the cluster and joins it.
  KubeProxyConfiguration: The settings of kube-proxy on every node. Only `init` reads it from a file.
  KubeSchedulerConfiguration: The scheduler's profiles and plugins, for its `config` flag.
  KubeadmConfig: The bootstrap config of one machine.
  KubeadmConfigTemplate: The bootstrap config of each machine of a MachineDeployment.
  KubeadmControlPlane: The control-plane machines of a cluster, with their bootstrap config.
  KubeadmControlPlaneTemplate: The control plane of each cluster of a ClusterClass.
  KubeletConfiguration: The settings of every node's kubelet. `init` stores it in the cluster, where `join` reads it.
  PodSecurityConfiguration: The default levels and the exemptions of the PodSecurity admission plugin.
  Policy: Which requests are audited and in what detail, for `audit-policy-file`.
  ResetConfiguration: The settings of `reset`.
  TracingConfiguration: Where the API server sends traces, for `tracing-config-file`.
  UpgradeConfiguration: The settings of the `upgrade` commands.
  WebhookAdmissionConfiguration: The credentials that the API server shows to admission webhooks.

kubeadm:
  advertiseAddress: The address at which others reach this API server. Unset, it is that of the default route.
  allowExperimentalUpgrades: Allows a target that is an alpha, a beta or a release candidate.
  allowRCUpgrades: Allows a target that is a release candidate.
  apiServer: Flags, mounts and certificate names of kube-apiserver.
  apiServerEndpoint: The host and port at which the joining node first asks the cluster.
  apiVersion: The group and version of this document's format.
  apply: The settings of `upgrade apply`.
  bindPort: The port on which this node's API server listens.
  bootstrapToken: Finds the cluster through the `cluster-info` ConfigMap, which the token signs.
  bootstrapTokens: The tokens that `init` makes for nodes to join with. Unset, it makes one that lasts a day.
  bootstrapTokens.description: A note for whoever lists the tokens.
  bootstrapTokens.groups: The groups that the token's bearer is in. Each starts with `system:bootstrappers:`.
  caCertHashes: The hashes of CA keys that the node will trust, each as `sha256:HEX`.
  caCertPath: Where the joining node keeps the cluster's CA certificate.
  caCertificateValidityPeriod: How long a new CA certificate lasts.
  certSANs: More names and addresses for the API server's certificate, such as a load balancer's.
  certificateKey: The key, 32 bytes in hex, that encrypts the certificates which control planes hand on through the cluster.
  certificateRenewal: Whether the upgrade renews this node's certificates. It does unless this is false.
  certificateValidityPeriod: How long a new certificate lasts, other than a CA's.
  certificatesDir: The folder of the cluster's certificates and keys on each control plane.
  cleanupTmpDir: Also empties `/etc/kubernetes/tmp`, where upgrades keep their backups.
  clusterName: The cluster's name in the kubeconfigs, and the controller manager's `cluster-name`.
  contextLines: How many unchanged lines stand around each difference.
  controlPlane: Makes the joining node a control plane. Without it, the node is a worker.
  controlPlaneComponentHealthCheck: How long the control plane's Pods may take to become healthy.
  controlPlaneEndpoint: The stable host, and port, in front of all API servers. Without it no second control plane can join.
  controllerManager: Flags and mounts of kube-controller-manager.
  criSocket: The container runtime's socket, as a `unix://` URL. Unset, it is detected.
  dataDir: The node's folder for etcd's data.
  diff: The settings of `upgrade diff`.
  directory: The node's folder of patch files, each named `TARGET[SUFFIX][+TYPE].yaml` or `.json`.
  disabled: Leaves this addon out, at `init` and at every upgrade.
  discovery: How the node learns the cluster's address and CA. Set `bootstrapToken` or `file`.
  discovery.file: Finds the cluster through a kubeconfig.
  discovery.timeout: How long finding the cluster may take.
  dns: The CoreDNS addon.
  dnsDomain: The domain under which Services are named. It is also the kubelet's `clusterDomain`.
  dryRun: Shows what would be done, and changes nothing.
  effect: [What the taint does to Pods that do not tolerate it., NoSchedule PreferNoSchedule NoExecute]
  encryptionAlgorithm: [The type and size of new keys., RSA-2048 RSA-3072 RSA-4096 ECDSA-P256 ECDSA-P384@34-]
  endpoints: The client URLs of the etcd members.
  etcd: Where the cluster's data is kept. Set `local` or `external`.
  etcdAPICall: How long a call to etcd is retried.
  etcdUpgrade: Whether the upgrade also moves local etcd. It does unless this is false.
  expires: When the token ends. Set this or `ttl`.
  external: An etcd that runs outside the cluster.
  external.caFile: The CA certificate that signed the etcd servers'.
  external.certFile: The certificate that the API server shows to etcd.
  external.keyFile: The key of `certFile`.
  extraArgs: Flags, named without dashes. One that kubeadm also sets is replaced, not merged.
  extraArgs.name: The flag's name, without dashes.
  extraArgs.value: The flag's value. It is always a string, so quote numbers and booleans.
  extraEnvs: Environment variables of the container.
  extraVolumes: Paths of the node to mount in the Pod. The Pod sees no file that a flag names unless it is mounted.
  extraVolumes.name: The volume's name. One that kubeadm also uses replaces kubeadm's volume.
  featureGates: kubeadm's own gates. Those of a component go in its `feature-gates` flag.
  force: Resets without asking.
  forceUpgrade: Upgrades without asking, even where some requirements are not met.
  hostPath: The path on the node.
  httpEndpoints: The members' URLs for HTTP requests, where they are apart from those for gRPC.
  ignorePreflightErrors: The preflight checks whose failure is only a warning, or `all`.
  imagePullPolicy: [When the control plane's images are pulled beforehand., Always IfNotPresent Never]
  imagePullSerial: Pulls one image at a time. That is so unless this is false.
  imageRepository: The registry and path from which images come.
  imageTag: The image's tag, in place of the one that goes with the release. Upgrades then leave it as it is.
  kind: What this document configures.
  kubeConfigPath: A path on the node, or an HTTPS URL, of a kubeconfig with the cluster's address and CA.
  kubeletExtraArgs: Flags of this node's kubelet, named without dashes. They beat KubeletConfiguration.
  kubeletExtraArgs.name: The flag's name, without dashes.
  kubeletExtraArgs.value: The flag's value. It is always a string, so quote numbers and booleans.
  kubeletHealthCheck: How long the kubelet may take to become healthy.
  kubernetesAPICall: How long a call to the API server is retried.
  kubernetesVersion: The release of the control plane, such as `v1.34.3`.
  local: An etcd member on each control plane, run as a static Pod.
  localAPIEndpoint: Where this node's own API server listens. `controlPlaneEndpoint` is the address of them all.
  mountPath: The path in the container. Flags must use this one.
  networking: The cluster's subnets and DNS domain.
  nodeRegistration: This node's name, taints, runtime and kubelet flags.
  nodeRegistration.name: The name of the Node. Unset, it is the host name.
  patches: Patches over the static Pods and the kubelet's config of this node.
  pathType:
  - What `hostPath` must be before the Pod starts, or is made as.
  - DirectoryOrCreate Directory FileOrCreate File Socket CharDevice BlockDevice
  peerCertSANs: More names and addresses for the certificate that etcd shows to other members.
  plan: The settings of `upgrade plan`.
  podSubnet: The Pods' CIDR, or one of each family joined by a comma. With it, each node is given a range of its own.
  printConfig: Prints the configuration that the upgrade uses.
  proxy: The kube-proxy addon.
  readOnly: Mounts it so that the container cannot write.
  scheduler: Flags and mounts of kube-scheduler.
  serverCertSANs: More names and addresses for the certificate that etcd shows to clients.
  serviceSubnet: The Services' CIDR, or one of each family joined by a comma. Its tenth address is the cluster's DNS.
  skipPhases: The phases that the command leaves out, such as `addon/kube-proxy` of `init`.
  taints: The Node's taints. Unset, a control plane gets its usual one; `[]` gives none.
  timeoutForControlPlane: How long the API server may take to appear.
  timeouts: How long each wait may last.
  timeouts.discovery: How long finding the cluster may take.
  tlsBootstrap: How long the kubelet may take to get its certificate.
  tlsBootstrapToken: The token with which the kubelet asks for its certificate. Unset, it is the discovery token.
  token: A secret of the form `[a-z0-9]{6}.[a-z0-9]{16}`.
  ttl: How long the token lasts. `0s` is for ever.
  unmountFlags: [How the kubelet's mounts are undone., MNT_FORCE MNT_DETACH MNT_EXPIRE UMOUNT_NOFOLLOW]
  unsafeSkipCAVerification: Trusts any CA that the token vouches for, so that whoever has the token can pose as the cluster.
  upgradeConfiguration.node: The settings of `upgrade node`.
  upgradeManifests: How long a static Pod may take to be replaced.
  usages: [What the token may be used for., signing authentication]

Cluster API:
  append: Adds to the file if it exists.
  bootCommands: Commands that cloud-init runs early, at every boot.
  caCertificateValidityPeriodDays: How many days a new CA certificate lasts.
  certificateValidityPeriodDays: How many days a new certificate lasts, other than a CA's.
  clusterConfiguration: kubeadm's ClusterConfiguration. The version, the endpoint and the subnets are filled in.
  content: The file's text. Set this or `contentFrom`.
  contentFormat: [Whether the content is taken as it is or rendered as a template., Raw Template]
  contentFrom: The Secret, in the same namespace, that holds the file's text.
  diskSetup: Partitions and file systems to make on first boot.
  encoding: [How `content` is encoded., base64 gzip gzip+base64]
  files: Files to write on the machine before kubeadm runs.
  files.path: The file's absolute path on the machine.
  format: [The form of the machine's bootstrap data., cloud-config ignition]
  ignition: "More config for a machine with `format: ignition`."
  initConfiguration: kubeadm's InitConfiguration. Only the first control plane uses it.
  joinConfiguration: kubeadm's JoinConfiguration. Every machine but the first control plane uses it.
  kubeadmConfigSpec: The bootstrap config of each control-plane machine. A change replaces the machines.
  machineTemplate: The infrastructure and the metadata of each machine.
  mounts: Entries for `/etc/fstab`, each a list of its columns.
  ntp: The machine's time servers.
  owner: The file's owner, as `user:group`.
  permissions: The file's mode, as a string such as `"0600"`.
  postKubeadmCommands: Commands to run after kubeadm.
  preKubeadmCommands: Commands to run before kubeadm.
  replicas: How many control-plane machines there are. With local etcd it must be odd.
  tableType: [The type of the partition table., mbr gpt]
  users: Accounts to make on the machine.
  verbosity: How much kubeadm logs.
  version: The release of the control plane, such as `v1.34.3`.

kind:
  apiServerAddress: The host's address at which the API server is published.
  apiServerPort: The host's port at which the API server is published. Unset, a free one is taken.
  containerdConfigPatches: TOML that is merged into containerd's config on every node.
  disableDefaultCNI: Leaves out kindnet, so that you can install another Pod network.
  extraMounts: Paths of the host to mount in the node. A static Pod also needs `extraVolumes` to see them.
  extraPortMappings: Ports of the node to publish on the host.
  featureGates: Gates that are set on every component.
  image: The node's image. Its tag is the Kubernetes release.
  ipFamily: [The cluster's address families., ipv4 ipv6 dual]
  kubeProxyMode: ["How kube-proxy routes Services, or `none` to leave it out.", iptables ipvs nftables@31- none]
  kubeadmConfigPatches: Merge patches over the kubeadm config that kind writes. Each is a string that names its `kind`.
  kubeadmConfigPatchesJSON6902: JSON patches over the kubeadm config that kind writes.
  labels: Labels of the Node.
  nodes: One container for each node. Unset, there is one control plane.
  podSubnet: The Pods' CIDR.
  propagation: [Which side sees mounts that the other makes below the path., None HostToContainer Bidirectional]
  protocol: [The port's protocol., TCP UDP SCTP]
  role: [What the node runs., control-plane worker]
  runtimeConfig: The API server's `runtime-config`, as a map.
  serviceSubnet: The Services' CIDR.

KubeletConfiguration:
  address: The address on which the kubelet's API listens.
  allowedUnsafeSysctls: The unsafe sysctls, or patterns that end in `*`, that Pods may set.
  authentication: How callers of the kubelet's API are identified.
  authorization: How callers of the kubelet's API are authorized.
  authorization.mode: [Whether the API server is asked about each request., Webhook AlwaysAllow]
  cgroupDriver: [How cgroups are managed. It must be the container runtime's way too., systemd cgroupfs]
  clusterDNS: The DNS servers that Pods get. Unset, kubeadm gives the tenth address of `serviceSubnet`.
  clusterDomain: The domain that Pods search. It should be `networking.dnsDomain`.
  configMapAndSecretChangeDetectionStrategy: [How changes to mounted ConfigMaps and Secrets are noticed., Watch Cache Get]
  containerLogMaxFiles: How many log files a container may have.
  containerLogMaxSize: The size, such as `10Mi`, at which a container's log is rotated.
  containerRuntimeEndpoint: The container runtime's socket.
  cpuCFSQuota: Whether CPU limits are enforced.
  cpuManagerPolicy: [With `static` a Guaranteed Pod that asks for whole CPUs gets them to itself., none static]
  enforceNodeAllocatable: [Which reservations are enforced through cgroups., pods system-reserved kube-reserved none]
  eventRecordQPS: How many events the kubelet may send in a second.
  evictionHard: The levels at which Pods are evicted at once. A signal that is left out loses its default.
  evictionSoft: The levels at which Pods are evicted after `evictionSoftGracePeriod`.
  evictionSoftGracePeriod: How long each signal of `evictionSoft` must hold.
  failCgroupV1: Refuses to start on a host with cgroup v1.
  failSwapOn: Refuses to start on a host with swap. That is so unless this is false.
  featureGates: The kubelet's gates. Other components have their own.
  hairpinMode: [How a Pod reaches itself through its own Service., promiscuous-bridge hairpin-veth none]
  healthzBindAddress: The address of the health endpoint, which kubeadm waits on.
  healthzPort: The port of the health endpoint, which kubeadm waits on.
  imageGCHighThresholdPercent: The disk use above which unused images are deleted.
  imageGCLowThresholdPercent: The disk use down to which unused images are deleted.
  kubeAPIBurst: How many calls to the API server may be made at once, above `kubeAPIQPS`.
  kubeAPIQPS: How many calls to the API server may be made in a second.
  kubeReserved: CPU, memory, storage and PIDs that are kept from Pods for the kubelet and the runtime.
  logging.format: [The form of the log., text json]
  maxParallelImagePulls: How many images are pulled at once, where `serializeImagePulls` is false.
  maxPods: How many Pods a node may run. Its Pod range must have room for them.
  memoryManagerPolicy: [With `Static` a Guaranteed Pod's memory is pinned to NUMA nodes., None Static]
  mergeDefaultEvictionSettings: Keeps the defaults of the signals that the eviction settings leave out.
  nodeStatusUpdateFrequency: How often the node's status is worked out.
  podPidsLimit: How many processes a Pod may have.
  port: The port of the kubelet's API.
  protectKernelDefaults: Refuses to start where the kernel's settings differ from the kubelet's, in place of changing them.
  providerID: The cloud's name for one machine.
  readOnlyPort: A port that serves Pods and metrics to anyone. `0` closes it.
  registerWithTaints: Taints that the Node has when it is first registered.
  reservedSystemCPUs: The CPUs, such as `0-1`, that are kept for the system.
  resolvConf: The file from which Pods get the host's DNS settings.
  rotateCertificates: Renews the kubelet's client certificate before it ends.
  seccompDefault: Gives the runtime's seccomp profile to Pods that name none.
  serializeImagePulls: Pulls one image at a time.
  serverTLSBootstrap: Asks the cluster for the serving certificate. Something else must approve each request.
  shutdownGracePeriod: How long the node's shutdown waits for Pods in all.
  shutdownGracePeriodCriticalPods: The last part of `shutdownGracePeriod`, which is kept for critical Pods.
  staticPodPath: The folder of static Pods. kubeadm writes the control plane to `/etc/kubernetes/manifests`.
  swapBehavior: [Whether Pods may use swap., NoSwap@30- LimitedSwap]
  systemReserved: CPU, memory, storage and PIDs that are kept from Pods for the operating system.
  tlsCipherSuites: The cipher suites that the kubelet's API offers, by their IANA names.
  tlsMinVersion: &tls [The oldest TLS that is served., VersionTLS12 VersionTLS13]
  topologyManagerPolicy:
  - How strictly a Pod's CPUs, memory and devices must share a NUMA node.
  - none best-effort restricted single-numa-node
  topologyManagerScope: [What is aligned as one., container pod]

KubeProxyConfiguration:
  bindAddress: The node's own address, which also decides the primary address family.
  clientConnection: How kube-proxy reaches the API server.
  clusterCIDR: The Pods' CIDR, by which traffic from outside is told apart. Unset, kubeadm gives `podSubnet`.
  conntrack: The size and the timeouts of the kernel's connection table.
  detectLocalMode: [How traffic from the node's Pods is recognised., ClusterCIDR NodeCIDR BridgeInterface@24- InterfaceNamePrefix@24-]
  featureGates: kube-proxy's gates. Other components have their own.
  healthzBindAddress: The address and port of the health endpoint.
  hostnameOverride: The Node's name. kubeadm's DaemonSet sets it for each node.
  iptables: The settings of the mode `iptables`.
  ipvs: The settings of the mode `ipvs`.
  logging.format: [The form of the log., text json]
  masqueradeAll: Rewrites the source of all traffic to Services.
  maxPerCore: The connections to track for each CPU. `0` leaves the kernel's limit alone.
  metricsBindAddress: The address and port of the metrics. By default only the node itself reaches them.
  minSyncPeriod: The shortest time between two updates of the rules.
  mode: [How Services are routed. Unset it is `iptables` on Linux., iptables ipvs nftables@31-]
  nftables: The settings of the mode `nftables`.
  nodePortAddresses: The CIDRs of the node's addresses on which NodePorts answer.
  scheduler: [How IPVS picks an endpoint., rr wrr lc wlc lblc lblcr sh dh sed nq mh]
  strictARP: Keeps the node from answering ARP for Service addresses. Load balancers that use ARP need it.
  syncPeriod: How often the rules are written again although nothing changed.

referenced:
  authorizers.type: [The authorizer., Node RBAC Webhook ABAC AlwaysAllow AlwaysDeny]
  defaults.audit: &level [The Pod Security level of namespaces that name none., privileged baseline restricted]
  defaults.enforce: *level
  defaults.warn: *level
  omitStages: [The stages for which no event is written., RequestReceived ResponseStarted ResponseComplete Panic]
  providers: The first encrypts what is written. All are tried for what is read.
  rules.level: [How much of a request is logged. The first rule that fits counts., None Metadata Request RequestResponse]

shared flags:
  bind-address: The address on which it listens.
  cloud-config: The in-tree cloud provider's config.
  cloud-provider: With `external`, a cloud controller manager does the cloud's part.
  emulated-version: The older release whose APIs and gates it takes on.
  feature-gates: The gates to switch, each as `Name=true` or `Name=false`.
  kube-api-burst: How many calls to the API server may be made at once, above `kube-api-qps`.
  kube-api-qps: How many calls to the API server may be made in a second.
  kubeconfig: How it reaches the API server.
  leader-elect: Has only one replica work at a time. Several control planes need it.
  leader-elect-lease-duration: How long the others wait before they replace a silent leader.
  leader-elect-renew-deadline: How long the leader tries to renew before it steps down.
  logging-format: [The form of the log., text json]
  profiling: Serves profiles under `/debug/pprof`.
  secure-port: The port on which it serves HTTPS.
  tls-cert-file: Its serving certificate.
  tls-cipher-suites: The cipher suites that it offers, by their IANA names.
  tls-min-version: *tls
  tls-private-key-file: The key of `tls-cert-file`.
  v: How much it logs.

kube-apiserver:
  admission-control-config-file: An AdmissionConfiguration.
  advertise-address: The address that it publishes in the `kubernetes` Service.
  anonymous-auth: Lets requests without credentials in. kubeadm's probes and token discovery rely on that.
  api-audiences: The audiences that a service-account token must have one of.
  audit-log-format: [The form of the audit log., json legacy]
  audit-log-maxage: How many days rotated audit logs are kept.
  audit-log-maxbackup: How many rotated audit logs are kept.
  audit-log-maxsize: The size, in megabytes, at which the audit log is rotated.
  audit-log-mode: &audit [Whether requests wait for their events to be written., batch blocking blocking-strict]
  audit-log-path: Where audit events go, or `-` for standard output. It needs `audit-policy-file`.
  audit-policy-file: An audit Policy. Without one nothing is audited.
  audit-webhook-config-file: A kubeconfig for the service that audit events are sent to.
  audit-webhook-mode: *audit
  authentication-config: An AuthenticationConfiguration. It cannot stand beside the `oidc-` flags.
  authorization-config: An AuthorizationConfiguration. It cannot stand beside `authorization-mode`.
  authorization-mode:
  - The authorizers, in the order in which they are asked. kubeadm gives `Node,RBAC`, and needs both.
  - Node RBAC Webhook ABAC AlwaysAllow AlwaysDeny
  client-ca-file: The CAs whose client certificates identify users.
  default-not-ready-toleration-seconds: How long Pods stay on a node that is not ready, unless they say otherwise.
  default-unreachable-toleration-seconds: How long Pods stay on a node that is unreachable, unless they say otherwise.
  disable-admission-plugins: Plugins to switch off that are on by default.
  egress-selector-config-file: An EgressSelectorConfiguration.
  enable-admission-plugins: Plugins to switch on besides the default ones. It replaces kubeadm's `NodeRestriction`, so name that too.
  enable-aggregator-routing: Sends requests for aggregated APIs to their endpoints, not to their Service's address.
  enable-bootstrap-token-auth: Accepts the tokens that nodes join with.
  encryption-provider-config: An EncryptionConfiguration. Every control plane needs the same keys.
  encryption-provider-config-automatic-reload: Reads the EncryptionConfiguration again when it changes.
  endpoint-reconciler-type: [How the `kubernetes` Service's endpoints are kept., lease master-count none]
  etcd-servers: The client URLs of etcd.
  event-ttl: How long events are kept.
  kubelet-certificate-authority: The CA that kubelets' serving certificates must come from. By default they sign their own.
  kubelet-preferred-address-types:
  - Which of a Node's addresses is tried first.
  - InternalIP ExternalIP Hostname InternalDNS ExternalDNS
  max-mutating-requests-inflight: Its share, for writes, of the requests that are served at once.
  max-requests-inflight: Its share, for reads, of the requests that are served at once.
  oidc-ca-file: The CA of the OIDC issuer, in place of the system's.
  oidc-client-id: The audience that an OIDC token must have. It goes with `oidc-issuer-url`.
  oidc-groups-claim: The claim that holds a user's groups.
  oidc-issuer-url: The HTTPS URL of the OIDC issuer. It goes with `oidc-client-id`.
  oidc-username-claim: The claim that holds a user's name.
  request-timeout: How long a request may take, other than a watch.
  runtime-config: The API versions to switch, each as `group/version=true` or `=false`.
  service-account-issuer: The issuer of service-account tokens. If it is repeated, the first signs and all are accepted.
  service-cluster-ip-range: The Services' CIDR. kubeadm gives `networking.serviceSubnet`.
  service-node-port-range: The ports that NodePort Services may take, such as `30000-32767`.
  tracing-config-file: A TracingConfiguration.

kube-controller-manager:
  allocate-node-cidrs: Gives each Node a range of `cluster-cidr`.
  cluster-cidr: The Pods' CIDR. kubeadm gives `networking.podSubnet`.
  cluster-signing-duration: The longest life of a certificate that it signs, such as a kubelet's.
  controllers: The controllers to run. `*` is the default ones and `-name` drops one. kubeadm gives `*,bootstrapsigner,tokencleaner`.
  node-cidr-mask-size: The prefix length of each Node's range, in a cluster of one address family.
  node-cidr-mask-size-ipv4: The prefix length of each Node's IPv4 range.
  node-cidr-mask-size-ipv6: The prefix length of each Node's IPv6 range.
  node-monitor-grace-period: How long a node may be silent before it counts as unhealthy.
  terminated-pod-gc-threshold: How many finished Pods are kept.
  use-service-account-credentials: Runs each controller with its own account. kubeadm's roles rely on that.

kube-scheduler:
  config: A KubeSchedulerConfiguration. It must then name the kubeconfig itself.

kubelet:
  cgroup-driver: [How cgroups are managed. It must be the container runtime's way too., systemd cgroupfs]
  container-runtime-endpoint: The container runtime's socket.
  hostname-override: The Node's name. Set `nodeRegistration.name`, so that kubeadm knows it too.
  image-credential-provider-bin-dir: Where the credential providers' programs are.
  image-credential-provider-config: A CredentialProviderConfig.
  max-pods: How many Pods this node may run.
  node-ip: The Node's address, or one of each family joined by a comma.
  node-labels: Labels that the Node has when it is first registered. Most under `kubernetes.io` and `k8s.io` are refused.
  provider-id: The cloud's name for this machine.
  register-with-taints: Taints that the Node has when it is first registered, each as `key=value:Effect`.
  root-dir: Where it keeps volumes and other state.

etcd:
  auto-compaction-mode: [Whether `auto-compaction-retention` is a time or a number of revisions., periodic revision]
  auto-compaction-retention: How much history is kept.
  cipher-suites: The cipher suites that it offers, by their IANA names.
  election-timeout: How many milliseconds a member waits for the leader. Make it about ten heartbeats.
  heartbeat-interval: How many milliseconds pass between the leader's heartbeats.
  listen-client-urls: Where it listens for clients. The API server beside it uses `https://127.0.0.1:2379`.
  listen-metrics-urls: Where it serves metrics and health. The Pod's probes use the first.
  log-level: [How much it logs., debug info warn error panic fatal]
  quota-backend-bytes: The size past which the database refuses writes. Unset, it is 2 GiB.
  snapshot-count: How many changes pass between two snapshots of the log.
  tls-min-version: [The oldest TLS that is served., TLS1.2 TLS1.3]

feature gates:
  AllAlpha: Sets every alpha gate that is not named itself.
  AllBeta: Sets every beta gate that is not named itself.
  ControlPlaneKubeletLocalMode: A control plane's kubelet talks to the API server beside it.
  EtcdLearnerMode: A new etcd member joins as a learner, and votes once it has caught up.
  NodeLocalCRISocket: Each node keeps its runtime's socket in a file of its own, not in an annotation.
  PublicKeysECDSA: New keys are ECDSA. `encryptionAlgorithm` replaces it.
  RootlessControlPlane: The control plane's containers run as users other than root.
  WaitForAllControlPlaneComponents: kubeadm waits for the controller manager and the scheduler too.

admission plugin:
  AlwaysAdmit: Admits everything, and so does nothing.
  AlwaysDeny: Refuses everything.
  AlwaysPullImages: Makes every new Pod pull its images, so that it needs credentials for them.
  CertificateApproval: Requires the right to approve for a request's signer.
  CertificateSigning: Requires the right to sign for a request's signer.
  CertificateSubjectRestriction: Refuses requests for client certificates in `system:masters`.
  ClusterTrustBundleAttest: Requires the right to attest for a trust bundle's signer.
  DefaultIngressClass: Gives the default class to an Ingress that names none.
  DefaultStorageClass: Gives the default class to a claim that names none.
  DefaultTolerationSeconds: Lets Pods stay a while on a node that is not ready or unreachable.
  DenyServiceExternalIPs: Refuses new `externalIPs` in Services.
  EventRateLimit: Limits how fast events are written. It needs a config in `admission-control-config-file`.
  ExtendedResourceToleration: Lets a Pod that asks for an extended resource tolerate the taint of that name.
  ImagePolicyWebhook: Asks a service about each Pod's images. It needs a config in `admission-control-config-file`.
  LimitPodHardAntiAffinityTopology: Refuses required anti-affinity over anything but the host name.
  LimitRanger: Applies each namespace's LimitRanges.
  MutatingAdmissionPolicy: Applies MutatingAdmissionPolicies.
  MutatingAdmissionWebhook: Calls the mutating webhooks.
  NamespaceAutoProvision: Makes a namespace when something is first put in it.
  NamespaceExists: Refuses objects in a namespace that does not exist.
  NamespaceLifecycle: Refuses new objects in a namespace that is missing or being deleted, and protects the system's.
  NodeRestriction: Lets a kubelet change only its own Node and the Pods on it. kubeadm switches it on.
  OwnerReferencesPermissionEnforcement: Requires the right to delete an object in order to change its owners.
  PersistentVolumeClaimResize: Refuses to grow a claim whose class does not allow it.
  PersistentVolumeLabel: Labels a cloud's volumes with their zone and region.
  PodNodeSelector: Gives Pods their namespace's node selector.
  PodSecurity: Holds Pods to the Pod Security level of their namespace.
  PodSecurityPolicy: Admits only Pods that some PodSecurityPolicy allows. PodSecurity replaces it.
  PodTolerationRestriction: Gives Pods their namespace's tolerations, and refuses those that it does not allow.
  PodTopologyLabels: Copies a node's zone and region labels to the Pods that are bound to it.
  Priority: Turns a Pod's priority class into its number.
  ResourceQuota: Applies each namespace's ResourceQuotas.
  RuntimeClass: Gives Pods the overhead and the scheduling of their RuntimeClass.
  SecurityContextDeny: Refuses Pods that set some fields of their security context. PodSecurity replaces it.
  ServiceAccount: Gives Pods their service account and its token.
  StorageObjectInUseProtection: Keeps claims and volumes from being deleted while they are used.
  TaintNodesByCondition: Taints a new Node as not ready until it reports.
  ValidatingAdmissionPolicy: Applies ValidatingAdmissionPolicies.
  ValidatingAdmissionWebhook: Calls the validating webhooks.
