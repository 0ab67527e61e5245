use aws_lc_rs::digest::SHA256;

/// The SHA-256 of `data`, written `sha256:HEX`.
pub fn digest(data: &[u8]) -> String {
    format!("sha256:{}", hex::encode(aws_lc_rs::digest::digest(&SHA256, data)))
}
