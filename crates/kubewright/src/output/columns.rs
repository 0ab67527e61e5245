//! Tables and lengths of time, laid out as kubeadm's are.

use super::terminal::printable;

const NARROWEST: usize = 10;
const GAP: usize = 3;

/// Rows with their cells aligned, as Go's tabwriter does it: every cell but a row's last is padded.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        let padded = rows.iter().filter_map(|row| row.split_last()?.1.get(column));
        padded.map(|cell| cell.chars().count() + GAP).fold(NARROWEST, usize::max)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or_default()).map(width).collect();
    let mut text = String::new();
    for row in rows {
        for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            let width = if column + 1 == row.len() { 0 } else { width };
            text += &format!("{:width$}", printable(cell).replace(['\n', '\t'], " "));
        }
        text.push('\n');
    }
    text
}

/// A row of fixed words.
pub fn row(cells: &[&str]) -> Vec<String> {
    cells.iter().map(ToString::to_string).collect()
}

/// Time that is left, in its largest whole unit, such as `364d`.
pub fn time_left(seconds: i64) -> String {
    const UNITS: [(i64, char); 5] = [(365 * 86_400, 'y'), (86_400, 'd'), (3600, 'h'), (60, 'm'), (1, 's')];
    match UNITS.into_iter().find(|(length, _)| seconds >= *length) {
        Some((length, unit)) => format!("{}{unit}", seconds / length),
        None if seconds < -1 => "<invalid>".to_owned(),
        None => "0s".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_line_up_and_cannot_break_the_layout() {
        let rows = [row(&["A", "B", "C"]), row(&["a long cell", "x\ny", "a long last cell"])];
        assert_eq!(table(&rows), "A             B         C\na long cell   x y       a long last cell\n");
    }

    #[test]
    fn time_is_rounded_down() {
        assert_eq!(
            [-5, 0, 59, 86_399, 31_535_999, 315_359_999].map(time_left),
            ["<invalid>", "0s", "59s", "23h", "364d", "9y"]
        );
    }
}
