//! Tables and lengths of time, laid out as kubeadm's are.

use super::redact::printable;

const NARROWEST: usize = 10;
const GAP: usize = 3;

/// Rows under a header, aligned, as Go's tabwriter does it: every cell but a row's last is padded.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<_> = std::iter::once(row(header)).chain(rows).collect();
    let width = |column: usize| {
        let padded = rows.iter().filter_map(|row| row.split_last()?.1.get(column));
        padded.map(|cell| cell.chars().count() + GAP).fold(NARROWEST, usize::max)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or_default()).map(width).collect();
    let mut text = String::new();
    for row in &rows {
        for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            let width = if column + 1 == row.len() { 0 } else { width };
            text += &printable(cell).replace(['\n', '\t'], " ");
            // `format!` panics on a width above 65,535, and a token's description may be longer.
            text += &" ".repeat(width.saturating_sub(cell.chars().count()));
        }
        text.push('\n');
    }
    text
}

/// A row of fixed words.
pub fn row(cells: &[&str]) -> Vec<String> {
    cells.iter().map(ToString::to_string).collect()
}

/// A length in seconds, and its letter.
type Unit = (i64, char);

const SECOND: Unit = (1, 's');
const MINUTE: Unit = (60, 'm');
const HOUR: Unit = (3600, 'h');
const DAY: Unit = (24 * HOUR.0, 'd');
const YEAR: Unit = (365 * DAY.0, 'y');

/// Time that is left in its largest whole unit, as `token list` shows it.
pub fn rough_time_left(seconds: i64) -> String {
    let unit = [YEAR, DAY, HOUR, MINUTE].into_iter().find(|(length, _)| seconds >= *length);
    in_units(seconds, unit.unwrap_or(SECOND), None)
}

/// Time that is left to two or three digits, as kubectl shows an age.
pub fn time_left(seconds: i64) -> String {
    let from = [
        (8 * YEAR.0, YEAR, None),
        (2 * YEAR.0, YEAR, Some(DAY)),
        (8 * DAY.0, DAY, None),
        (2 * DAY.0, DAY, Some(HOUR)),
        (8 * HOUR.0, HOUR, None),
        (3 * HOUR.0, HOUR, Some(MINUTE)),
        (10 * MINUTE.0, MINUTE, None),
        (2 * MINUTE.0, MINUTE, Some(SECOND)),
    ];
    let (_, unit, finer) = from.into_iter().find(|(least, ..)| seconds >= *least).unwrap_or((0, SECOND, None));
    in_units(seconds, unit, finer)
}

fn in_units(seconds: i64, (length, letter): Unit, finer: Option<Unit>) -> String {
    if seconds < 0 {
        return "<invalid>".to_owned();
    }
    let rest = finer.map(|(fine, letter)| (seconds % length / fine, letter)).filter(|(count, _)| *count > 0);
    format!(
        "{}{letter}{}",
        seconds / length,
        rest.map(|(count, letter)| format!("{count}{letter}")).unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_line_up_and_cannot_break_the_layout() {
        let rows = [row(&["a long cell", "x\ny", "a long last cell"])];
        assert_eq!(
            table(&["A", "B", "C"], rows),
            "A             B         C\na long cell   x y       a long last cell\n"
        );
    }

    #[test]
    fn a_cell_may_have_any_length() {
        let long = "x".repeat(70_000);
        assert_eq!(table(&["A", "B"], [row(&[&long, "b"])]), format!("A{}B\n{long}   b\n", " ".repeat(70_002)));
    }

    #[test]
    fn time_is_rounded_down() {
        let times = [-5, 0, 9000, 100_000, 180_000, 31_535_999, 315_359_999];
        assert_eq!(times.map(rough_time_left), ["<invalid>", "0s", "2h", "1d", "2d", "364d", "9y"]);
        assert_eq!(times.map(time_left), ["<invalid>", "0s", "150m", "27h", "2d2h", "364d", "9y"]);
    }
}
