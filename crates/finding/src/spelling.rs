//! "Did you mean" for names.

/// Longer than any real name. It keeps the quadratic edit distance cheap.
const LONGEST_NAME: usize = 100;

/// The candidate that `name` is most likely a misspelling of, if any is close. Case is ignored.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = name.to_lowercase();
    let tolerance = (name.len() / 4).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn close_names_are_suggested_and_distant_ones_are_not() {
        let names = ["podSubnet", "serviceSubnet", "dnsDomain"];
        assert_eq!(nearest("PodSubent", names), Some("podSubnet"));
        assert_eq!(nearest("cidr", names), None);
    }
}
