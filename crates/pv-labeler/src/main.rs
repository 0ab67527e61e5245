//! An admission webhook that labels GCE persistent disks with their zones.

fn main() {}
