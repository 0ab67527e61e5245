//! Sources, spans and findings: how every part of kubewright points at a user's line.
