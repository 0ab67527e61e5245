# Valid settings, which the mutator changes in one place. A flag whose value is `@` names `document`; without one,
# `document` is part of the kubeadm config. `beside` is a document that goes with it unchanged.
# Every address is the sandbox's own, and `agreement/real.rs` makes the files of /lab-files.
- component: kube-apiserver
- component: kube-apiserver
  flags:
    advertise-address: 192.0.2.11
    bind-address: 0.0.0.0
    external-hostname: node1
    authorization-mode: Node,RBAC
    enable-admission-plugins: NodeRestriction,AlwaysPullImages
    disable-admission-plugins: DefaultStorageClass
    etcd-servers: https://127.0.0.1:2379
    etcd-servers-overrides: /events#https://127.0.0.1:2379
    etcd-prefix: /registry
    kubelet-preferred-address-types: InternalIP,Hostname
    service-account-issuer: https://node1
    service-account-jwks-uri: https://node1/openid/v1/jwks
    service-account-max-token-expiration: 48h
    service-cluster-ip-range: 10.96.0.0/12
    service-node-port-range: 30000-32767
    api-audiences: api
    cors-allowed-origins: ^https://node1$
    strict-transport-security-directives: max-age=31536000,includeSubDomains
    watch-cache-sizes: pods#100,deployments.apps#0
    runtime-config: api/all=true
    endpoint-reconciler-type: lease
    storage-backend: etcd3
    storage-media-type: application/json
    requestheader-username-headers: X-Remote-User
    requestheader-group-headers: X-Remote-Group
    requestheader-uid-headers: X-Remote-Uid
    requestheader-extra-headers-prefix: X-Remote-Extra-
    token-auth-file: /lab-files/tokens.csv
    emulated-version: "1.34"
- component: kube-apiserver
  flags: &serving
    tls-min-version: VersionTLS12
    tls-cipher-suites: TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384
    tls-cert-file: /lab-files/cert.pem
    tls-private-key-file: /lab-files/key.pem
    tls-sni-cert-key: /lab-files/cert.pem,/lab-files/key.pem:node1
    logging-format: text
    vmodule: server*=2
    allow-metric-labels: workqueue_adds_total,name=a
    disabled-metrics: workqueue_depth
    show-hidden-metrics-for-version: "1.33"
- component: kube-apiserver
  flags:
    oidc-issuer-url: https://127.0.0.1:1/realm
    oidc-client-id: kubernetes
    oidc-ca-file: /lab-files/ca.pem
    oidc-username-claim: email
    oidc-groups-claim: groups
    oidc-required-claim: team=a
    oidc-signing-algs: RS256,ES256
- component: kube-apiserver
  flags:
    authorization-mode: Node,RBAC,Webhook,ABAC
    authorization-policy-file: /lab-files/abac.jsonl
    authorization-webhook-config-file: /lab-files/webhook.conf
    authorization-webhook-version: v1
    authentication-token-webhook-config-file: "@"
    authentication-token-webhook-version: v1
  document:
    apiVersion: v1
    kind: Config
    clusters: [{name: a, cluster: {server: "https://127.0.0.1:1/review", certificate-authority: /lab-files/ca.pem}}]
    users: [{name: b, user: {client-certificate: /lab-files/cert.pem, client-key: /lab-files/key.pem}}]
    contexts: [{name: c, context: {cluster: a, user: b}}]
    current-context: c
- component: kube-apiserver
  flags:
    audit-policy-file: "@"
    audit-log-path: /lab-files/folder/audit.log
    audit-log-format: json
    audit-log-mode: batch
    audit-log-version: audit.k8s.io/v1
    audit-log-truncate-enabled: "true"
    audit-webhook-config-file: /lab-files/webhook.conf
    audit-webhook-mode: batch
    audit-webhook-truncate-enabled: "true"
  document:
    apiVersion: audit.k8s.io/v1
    kind: Policy
    omitStages: [RequestReceived]
    rules:
      - {level: None, users: ["system:kube-proxy"], verbs: [watch], nonResourceURLs: [/healthz*, /version]}
      - level: Metadata
        namespaces: [kube-system]
        omitStages: [ResponseStarted]
        resources: [{group: apps, resources: [deployments], resourceNames: [web]}]
- component: kube-apiserver
  flags: {encryption-provider-config: "@", encryption-provider-config-automatic-reload: "true"}
  document:
    apiVersion: apiserver.config.k8s.io/v1
    kind: EncryptionConfiguration
    resources:
      - resources: [secrets, deployments.apps]
        providers:
          - aescbc: {keys: [{name: a, secret: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}]}
          - aesgcm: {keys: [{name: b, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}
          - secretbox: {keys: [{name: c, secret: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}]}
          - identity: {}
      - resources: ["*.batch"]
        providers: [kms: {apiVersion: v2, name: vault, endpoint: "unix:///lab-files/kms.sock", timeout: 1s}]
- component: kube-apiserver
  flags:
    admission-control-config-file: "@"
    enable-admission-plugins: NodeRestriction,EventRateLimit,ImagePolicyWebhook,PodTolerationRestriction
  document:
    apiVersion: apiserver.config.k8s.io/v1
    kind: AdmissionConfiguration
    plugins:
      - name: PodSecurity
        configuration:
          apiVersion: pod-security.admission.config.k8s.io/v1
          kind: PodSecurityConfiguration
          defaults: {enforce: baseline, enforce-version: latest, audit: restricted, audit-version: v1.30, warn: privileged}
          exemptions: {namespaces: [kube-system], usernames: [admin], runtimeClasses: [kata]}
      - name: EventRateLimit
        configuration:
          apiVersion: eventratelimit.admission.k8s.io/v1alpha1
          kind: Configuration
          limits: [{type: Namespace, qps: 50, burst: 100, cacheSize: 2000}, {type: Server, qps: 50, burst: 100}]
      - name: ImagePolicyWebhook
        configuration:
          imagePolicy: {kubeConfigFile: /lab-files/webhook.conf, allowTTL: 50, denyTTL: 50, retryBackoff: 500, defaultAllow: true}
      - name: ResourceQuota
        configuration:
          apiVersion: apiserver.config.k8s.io/v1
          kind: ResourceQuotaConfiguration
          limitedResources: [{resource: pods, matchScopes: [{scopeName: PriorityClass, operator: In, values: [high]}]}]
      - name: ValidatingAdmissionWebhook
        configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, kubeConfigFile: /lab-files/webhook.conf}
      - name: PodTolerationRestriction
        configuration:
          apiVersion: podtolerationrestriction.admission.k8s.io/v1alpha1
          kind: Configuration
          default: [{key: tier, operator: Equal, value: a, effect: NoSchedule}]
- component: kube-apiserver
  flags: {authentication-config: "@"}
  document:
    apiVersion: apiserver.config.k8s.io/v1
    kind: AuthenticationConfiguration
    anonymous: {enabled: true, conditions: [path: /livez]}
    jwt:
      - issuer: {url: "https://127.0.0.1:1/a", discoveryURL: "https://127.0.0.1:1/d", audiences: [a, b], audienceMatchPolicy: MatchAny}
        claimValidationRules: [{claim: team, requiredValue: a}, {expression: "claims.exp - claims.nbf <= 86400", message: too long}]
        claimMappings:
          username: {claim: sub, prefix: "a:"}
          groups: {expression: "claims.roles.split(',')"}
          uid: {claim: sub}
          extra: [{key: example.com/team, valueExpression: claims.team}]
        userValidationRules: [{expression: "!user.username.startsWith('system:')", message: reserved}]
- component: kube-apiserver
  flags: {authorization-config: "@"}
  document:
    apiVersion: apiserver.config.k8s.io/v1
    kind: AuthorizationConfiguration
    authorizers:
      - {type: Node, name: node}
      - {type: RBAC, name: rbac}
      - type: Webhook
        name: hook
        webhook:
          timeout: 3s
          authorizedTTL: 30s
          subjectAccessReviewVersion: v1
          matchConditionSubjectAccessReviewVersion: v1
          failurePolicy: NoOpinion
          connectionInfo: {type: KubeConfigFile, kubeConfigFile: /lab-files/webhook.conf}
          matchConditions: [expression: "has(request.resourceAttributes) && request.user != 'admin'"]
- component: kube-apiserver
  flags: {egress-selector-config-file: "@"}
  document:
    apiVersion: apiserver.k8s.io/v1beta1
    kind: EgressSelectorConfiguration
    egressSelections:
      - {name: cluster, connection: {proxyProtocol: GRPC, transport: {uds: {udsName: /lab-files/proxy.sock}}}}
      - name: controlplane
        connection:
          proxyProtocol: HTTPConnect
          transport:
            tcp:
              url: https://127.0.0.1:1
              tlsConfig: {caBundle: /lab-files/ca.pem, clientCert: /lab-files/cert.pem, clientKey: /lab-files/key.pem}
- component: kube-apiserver
  flags: {tracing-config-file: "@"}
  document: {apiVersion: apiserver.config.k8s.io/v1, kind: TracingConfiguration, endpoint: "127.0.0.1:1", samplingRatePerMillion: 100}

- component: kube-controller-manager
- {component: kube-controller-manager, flags: *serving}
- component: kube-controller-manager
  flags:
    allocate-node-cidrs: "true"
    cluster-cidr: 198.18.0.0/16
    service-cluster-ip-range: 198.19.0.0/16
    node-cidr-mask-size: "24"
    cidr-allocator-type: RangeAllocator
    cloud-provider: external
    controllers: "*,bootstrapsigner,-ttl"
    cluster-signing-cert-file: /lab-files/ca.pem
    cluster-signing-key-file: /lab-files/ca-key.pem
    kube-api-content-type: application/json
    leader-elect-resource-lock: leases
    leader-elect-resource-namespace: kube-system
    authorization-always-allow-paths: /healthz,/readyz
- component: kube-controller-manager
  flags: {enable-leader-migration: "true", leader-migration-config: "@"}
  document:
    apiVersion: controllermanager.config.k8s.io/v1
    kind: LeaderMigrationConfiguration
    leaderName: migration
    controllerLeaders: [{name: route, component: "*"}]

- component: kube-scheduler
- {component: kube-scheduler, flags: *serving}
- component: kube-scheduler
  flags: {config: "@"}
  document:
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection: {kubeconfig: /lab-files/scheduler.conf, contentType: application/json}
    leaderElection: {leaderElect: true, resourceLock: leases, leaseDuration: 15s}
    extenders:
      - {urlPrefix: "http://127.0.0.1:1", filterVerb: filter, prioritizeVerb: rank, weight: 1, managedResources: [name: example.com/gpu]}
    profiles:
      - schedulerName: default-scheduler
        plugins:
          multiPoint: {enabled: [{name: NodeAffinity, weight: 3}], disabled: [name: VolumeZone]}
          score: {enabled: [{name: NodeResourcesFit, weight: 2}], disabled: [name: ImageLocality]}
          filter: {enabled: [name: NodePorts]}
          queueSort: {enabled: [name: PrioritySort]}
        pluginConfig:
          - name: NodeResourcesFit
            args:
              apiVersion: kubescheduler.config.k8s.io/v1
              kind: NodeResourcesFitArgs
              ignoredResources: [example.com/fpga]
              ignoredResourceGroups: [example.com]
              scoringStrategy:
                type: RequestedToCapacityRatio
                resources: [{name: cpu, weight: 1}]
                requestedToCapacityRatio: {shape: [{utilization: 0, score: 0}, {utilization: 100, score: 10}]}
          - name: PodTopologySpread
            args:
              apiVersion: kubescheduler.config.k8s.io/v1
              kind: PodTopologySpreadArgs
              defaultingType: List
              defaultConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]
          - name: NodeAffinity
            args:
              apiVersion: kubescheduler.config.k8s.io/v1
              kind: NodeAffinityArgs
              addedAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms: [matchExpressions: [{key: tier, operator: In, values: [a]}]]
          - {name: DefaultPreemption, args: {apiVersion: kubescheduler.config.k8s.io/v1, kind: DefaultPreemptionArgs}}
          - {name: InterPodAffinity, args: {apiVersion: kubescheduler.config.k8s.io/v1, kind: InterPodAffinityArgs}}
          - {name: VolumeBinding, args: {apiVersion: kubescheduler.config.k8s.io/v1, kind: VolumeBindingArgs}}
          - name: NodeResourcesBalancedAllocation
            args: {apiVersion: kubescheduler.config.k8s.io/v1, kind: NodeResourcesBalancedAllocationArgs, resources: [{name: cpu, weight: 1}]}

- component: etcd
- component: etcd
  flags:
    name: node1
    initial-cluster: node1=https://192.0.2.11:2380
    initial-cluster-state: new
    initial-advertise-peer-urls: https://192.0.2.11:2380
    advertise-client-urls: https://192.0.2.11:2379
    listen-client-urls: https://127.0.0.1:2379,https://192.0.2.11:2379
    listen-peer-urls: https://192.0.2.11:2380
    listen-metrics-urls: http://127.0.0.1:2381
    auto-compaction-mode: periodic
    auto-compaction-retention: 1h
    auth-token: simple
    backend-bbolt-freelist-type: map
    cipher-suites: TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
    log-level: info
    log-outputs: stderr
    logger: zap
    metrics: extensive
    v2-deprecation: write-only

- component: kubelet
  document: {apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, cgroupDriver: cgroupfs}
- component: kubelet
  flags:
    node-ip: 192.0.2.11
    node-labels: example.com/tier=a
    hostname-override: node1
    register-with-taints: tier=a:NoSchedule
    cloud-provider: external
    cluster-dns: 198.19.0.10
    container-log-max-size: 10Mi
    eviction-hard: memory.available<100Mi,nodefs.available<1%
    eviction-soft: memory.available<200Mi
    eviction-soft-grace-period: memory.available=1m
    eviction-minimum-reclaim: memory.available=10Mi
    kube-reserved: cpu=100m,memory=100Mi
    system-reserved: pid=100
    enforce-node-allocatable: pods
    cpu-manager-policy: static
    cpu-manager-policy-options: full-pcpus-only=false
    topology-manager-policy: best-effort
    topology-manager-policy-options: prefer-closest-numa-nodes=true
    hairpin-mode: hairpin-veth
    manifest-url-header: a:b
    tls-min-version: VersionTLS12
    vmodule: server*=2
  document: {apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, cgroupDriver: cgroupfs}
- component: kubelet
  document:
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    cgroupDriver: cgroupfs
    address: 0.0.0.0
    healthzBindAddress: 127.0.0.1
    authentication: {webhook: {enabled: true}, x509: {clientCAFile: /lab-files/ca.pem}}
    authorization: {mode: Webhook}
    tlsCertFile: /lab-files/cert.pem
    tlsPrivateKeyFile: /lab-files/key.pem
    tlsMinVersion: VersionTLS12
    tlsCipherSuites: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256]
    clusterDNS: [198.19.0.10]
    allowedUnsafeSysctls: [net.core.somaxconn, kernel.msg*]
    configMapAndSecretChangeDetectionStrategy: Cache
    containerLogMaxSize: 10Mi
    containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
    contentType: application/json
    cpuManagerPolicy: static
    cpuManagerPolicyOptions: {full-pcpus-only: "false"}
    topologyManagerPolicy: restricted
    topologyManagerScope: pod
    topologyManagerPolicyOptions: {max-allowable-numa-nodes: "8"}
    enforceNodeAllocatable: [pods]
    evictionHard: {memory.available: 100Mi, nodefs.available: 1%}
    evictionSoft: {memory.available: 200Mi}
    evictionSoftGracePeriod: {memory.available: 1m}
    evictionMinimumReclaim: {memory.available: 10Mi}
    kubeReserved: {cpu: 100m, memory: 100Mi}
    systemReserved: {pid: "100"}
    hairpinMode: hairpin-veth
    logging: {format: text, vmodule: [{filePattern: server*, verbosity: 2}]}
    memorySwap: {swapBehavior: NoSwap}
    podLogsDir: /var/log/pods
    registerWithTaints: [{key: tier, value: a, effect: NoSchedule}]
    showHiddenMetricsForVersion: "1.33"
    shutdownGracePeriod: 30s
    shutdownGracePeriodCriticalPods: 10s
    tracing: {endpoint: "127.0.0.1:1", samplingRatePerMillion: 100}
- component: kubelet
  document:
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    cgroupDriver: cgroupfs
    reservedSystemCPUs: "0"
    memoryManagerPolicy: Static
    evictionHard: {memory.available: 100Mi}
    systemReserved: {memory: 100Mi}
    reservedMemory: [{numaNode: 0, limits: {memory: 200Mi}}]
    shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 10}]
    featureGates: {QOSReserved: true, KubeletCrashLoopBackOffMax: true, KubeletEnsureSecretPulledImages: true}
    qosReserved: {memory: 50%}
    crashLoopBackOff: {maxContainerRestartPeriod: 60s}
    imagePullCredentialsVerificationPolicy: NeverVerifyAllowlistedImages
    preloadedImagesVerificationAllowlist: [registry.test/base/*]
- component: kubelet
  flags: {cgroup-driver: cgroupfs, image-credential-provider-config: "@", image-credential-provider-bin-dir: /lab-files/folder}
  document:
    apiVersion: kubelet.config.k8s.io/v1
    kind: CredentialProviderConfig
    providers:
      - name: plugin
        apiVersion: credentialprovider.kubelet.k8s.io/v1
        matchImages: ["*.registry.test"]
        defaultCacheDuration: 1h
        env: [{name: A, value: b}]
        tokenAttributes:
          serviceAccountTokenAudience: registry
          cacheType: Token
          requireServiceAccount: true
          requiredServiceAccountAnnotationKeys: [example.com/role]

- component: kube-proxy
  document: {apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration}
- component: kube-proxy
  document:
    apiVersion: kubeproxy.config.k8s.io/v1alpha1
    kind: KubeProxyConfiguration
    mode: ipvs
    bindAddress: 0.0.0.0
    metricsBindAddress: 127.0.0.1:10249
    healthzBindAddress: 0.0.0.0:10256
    clusterCIDR: 198.18.0.0/16,fd00::/48
    detectLocalMode: ClusterCIDR
    nodePortAddresses: [192.0.2.0/24]
    showHiddenMetricsForVersion: "1.33"
    ipvs: {scheduler: rr, excludeCIDRs: [192.0.2.0/24], syncPeriod: 30s, minSyncPeriod: 5s}
    logging: {format: text, vmodule: [{filePattern: server*, verbosity: 2}]}
- component: kube-proxy
  document:
    apiVersion: kubeproxy.config.k8s.io/v1alpha1
    kind: KubeProxyConfiguration
    mode: nftables
    nodePortAddresses: [primary]
    detectLocalMode: BridgeInterface
    detectLocal: {bridgeInterface: cni0}
    nftables: {masqueradeBit: 14, syncPeriod: 30s, minSyncPeriod: 5s}
    logging: {format: json}

# Elliptic keys make a dry run of `init` quick.
- component: kubeadm
  beside: {apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, kubernetesVersion: v1.34.3, encryptionAlgorithm: ECDSA-P256}
  document:
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: InitConfiguration
    skipPhases: [preflight]
    localAPIEndpoint: {advertiseAddress: 192.0.2.11, bindPort: 6443}
    certificateKey: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
    bootstrapTokens:
      - {token: abcdef.0123456789abcdef, ttl: 1h, usages: [signing, authentication], groups: ["system:bootstrappers:a"]}
    nodeRegistration: &node
      name: node1
      criSocket: unix:///run/containerd/containerd.sock
      imagePullPolicy: Never
      taints: [{key: tier, value: a, effect: NoSchedule}]
      kubeletExtraArgs: [{name: v, value: "2"}]
- component: kubeadm
  beside: &init
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: InitConfiguration
    skipPhases: [preflight]
    localAPIEndpoint: {advertiseAddress: 192.0.2.11}
    nodeRegistration: {criSocket: "unix:///run/containerd/containerd.sock"}
  document:
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
    kubernetesVersion: v1.34.3
    encryptionAlgorithm: ECDSA-P256
    clusterName: lab
    controlPlaneEndpoint: node1:6443
    imageRepository: registry.test/k8s
    featureGates: {ControlPlaneKubeletLocalMode: true}
    networking: {podSubnet: 198.18.0.0/16, serviceSubnet: 198.19.0.0/16, dnsDomain: cluster.local}
    dns: {imageRepository: registry.test/dns, imageTag: v1.12.1}
    etcd: {local: {dataDir: /var/lib/etcd, imageTag: 3.6.5-0, serverCertSANs: [node1], peerCertSANs: [192.0.2.11]}}
    apiServer:
      certSANs: [node1, "*.example.com"]
      extraEnvs: [{name: A, value: b}]
      extraVolumes: [{name: files, hostPath: /lab-files, mountPath: /lab-files, pathType: Directory}]
- component: kubeadm
  beside: *init
  document:
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
    kubernetesVersion: v1.34.3
    encryptionAlgorithm: ECDSA-P256
    networking: {podSubnet: "198.18.0.0/16,fd00::/56", serviceSubnet: "198.19.0.0/16,fd01::/112"}
    etcd:
      external: {endpoints: ["https://127.0.0.1:2379"], caFile: /lab-files/ca.pem, certFile: /lab-files/cert.pem, keyFile: /lab-files/key.pem}
- component: kubeadm
  document:
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: JoinConfiguration
    caCertPath: /etc/kubernetes/pki/ca.crt
    nodeRegistration: *node
    controlPlane:
      localAPIEndpoint: {advertiseAddress: 192.0.2.11, bindPort: 6443}
      certificateKey: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
    discovery:
      bootstrapToken:
        token: abcdef.0123456789abcdef
        apiServerEndpoint: 127.0.0.1:1
        caCertHashes: ["sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"]
- component: kubeadm
  document:
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ResetConfiguration
    criSocket: unix:///run/containerd/containerd.sock
    certificatesDir: /etc/kubernetes/pki
    unmountFlags: [MNT_DETACH]
- component: kubeadm
  document:
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: UpgradeConfiguration
    apply: {imagePullPolicy: Never, patches: {directory: /lab-files/folder}}
    node: {imagePullPolicy: Always}
