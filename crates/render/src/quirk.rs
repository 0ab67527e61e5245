//! How kubeadm's output differs from release to release.

use std::ops::RangeInclusive;

use kubewright_catalog::Minor;

/// Quirks that a patch release ended: each minor release, and its first patch without the quirk.
const ENDED_BY_PATCH: &[(Quirk, &[(u16, u16)])] =
    &[(Quirk::KubeletClientIsAdmin, &[(33, 12), (34, 8), (35, 5), (36, 1)])];

/// Something that only some releases of kubeadm do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    /// The API server is given `--insecure-port=0`.
    InsecurePortFlag,
    /// The API server is given an issuer and a signing key for service account tokens.
    ServiceAccountIssuer,
    /// `--authorization-mode` is left out when the user sets `--authorization-config`.
    YieldsToAuthorizationConfig,
    /// All of `/etc/pki` is mounted, not only its two folders of CA certificates.
    MountsEtcPki,
    /// The controller manager gets the FlexVolume folder.
    MountsFlexVolumes,
    /// etcd is probed at `/livez` and `/readyz`.
    EtcdLivez,
    /// etcd is given the flags of 3.6 when its tag says that it knows them.
    EtcdFlagsFollowTag,
    /// The scheduler is probed at `/livez` and `/readyz`.
    SchedulerLivez,
    /// The startup probes ignore v1beta3's `timeoutForControlPlane`.
    IgnoresOldTimeout,
    /// Probes refer to ports by name.
    NamedProbePorts,
    /// Objects carry `creationTimestamp: null`.
    NullCreationTimestamp,
    /// The user's flags follow kubeadm's in written order, where they used to be sorted in among them.
    KeepsFlagOrder,
    /// The kubelet is given `--pod-infra-container-image`.
    PauseImageFlag,
    /// The kubelet's runtime socket is in `instance-config.yaml`, with no gate to say otherwise.
    AlwaysLocalCriSocket,
    /// A control plane's kubelet talks to its own API server, with no gate to say otherwise.
    AlwaysLocalKubelet,
    /// The API server's certificate for kubelets is in the administrators' group.
    KubeletClientIsAdmin,
    /// CoreDNS does not cache the cluster's own names.
    CoreDnsSkipsCache,
    /// kube-proxy's `mode` is written out.
    ExplicitProxyMode,
    /// Preflight tries a component's port at its own address, and not at every address.
    ChecksPortsAtAddress,
    /// Preflight warns of a runtime that cannot tell its cgroup driver.
    ChecksRuntimeVersion,
}

impl Quirk {
    /// Whether the first kubeadm of this minor release does it.
    pub fn holds(self, minor: Minor) -> bool {
        self.holds_at(minor, 0)
    }

    /// Whether the kubeadm of this patch release does it.
    pub fn holds_at(self, minor: Minor, patch: u16) -> bool {
        let mut ends = ENDED_BY_PATCH.iter().filter(|(quirk, _)| *quirk == self).flat_map(|(_, ends)| *ends);
        self.releases().contains(&minor.0) && !ends.any(|&(ended, from)| ended == minor.0 && patch >= from)
    }

    fn releases(self) -> RangeInclusive<u16> {
        const ON: u16 = u16::MAX;
        match self {
            Self::InsecurePortFlag => 0..=20,
            Self::ServiceAccountIssuer => 20..=ON,
            Self::YieldsToAuthorizationConfig => 30..=ON,
            Self::AlwaysLocalKubelet => 36..=ON,
            Self::MountsEtcPki => 0..=30,
            Self::MountsFlexVolumes => 0..=35,
            Self::EtcdLivez => 31..=ON,
            Self::EtcdFlagsFollowTag => 34..=ON,
            Self::SchedulerLivez => 32..=ON,
            Self::IgnoresOldTimeout => 30..=33,
            Self::NamedProbePorts => 34..=ON,
            Self::NullCreationTimestamp => 0..=33,
            Self::KeepsFlagOrder => 36..=ON,
            Self::PauseImageFlag => 0..=34,
            Self::AlwaysLocalCriSocket => 36..=ON,
            Self::KubeletClientIsAdmin => 0..=36,
            Self::CoreDnsSkipsCache => 32..=ON,
            Self::ExplicitProxyMode => 37..=ON,
            Self::ChecksPortsAtAddress => 37..=ON,
            Self::ChecksRuntimeVersion => 35..=ON,
        }
    }
}
