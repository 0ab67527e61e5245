//! Medians and ratios, as a Markdown table.

use super::Tool;

/// One figure of one job, from every run.
pub struct Row {
    title: &'static str,
    unit: &'static str,
    stock: Vec<f64>,
    ours: Vec<f64>,
}

impl Row {
    pub fn new(title: &'static str, unit: &'static str) -> Self {
        Self { title, unit, stock: Vec::new(), ours: Vec::new() }
    }

    pub fn add(&mut self, tool: Tool, figure: f64) {
        if tool == Tool::Kubeadm { &mut self.stock } else { &mut self.ours }.push(figure);
    }

    fn cell(&self, figures: &[f64]) -> String {
        let Some(middle) = median(figures) else { return String::new() };
        let (least, most) = figures.iter().fold((middle, middle), |(least, most), x| (x.min(least), x.max(most)));
        format!("{middle:.2} {} ({least:.2} to {most:.2})", self.unit)
    }

    fn line(&self) -> String {
        let ratio = median(&self.ours).zip(median(&self.stock)).map(|(ours, stock)| ours / stock);
        let cells = [
            self.title.to_owned(),
            self.stock.len().max(self.ours.len()).to_string(),
            self.cell(&self.stock),
            self.cell(&self.ours),
            ratio.map(|ratio| format!("{ratio:.3}")).unwrap_or_default(),
        ];
        format!("| {} |\n", cells.join(" | "))
    }
}

pub fn table(rows: &[Row]) -> String {
    let header = "| Job | Runs | kubeadm | kubewright | Ratio |\n|---|---|---|---|---|\n";
    rows.iter().fold(header.to_owned(), |table, row| table + &row.line())
}

pub fn median(figures: &[f64]) -> Option<f64> {
    let mut sorted = figures.to_vec();
    sorted.sort_by(f64::total_cmp);
    Some(f64::midpoint(*sorted.get(sorted.len().checked_sub(1)? / 2)?, *sorted.get(sorted.len() / 2)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_compares_medians() {
        let mut row = Row::new("Job", "s");
        [9.0, 100.0, 10.0].into_iter().for_each(|figure| row.add(Tool::Kubeadm, figure));
        assert_eq!(row.line(), "| Job | 3 | 10.00 s (9.00 to 100.00) |  |  |\n");
        [4.0, 2.0].into_iter().for_each(|figure| row.add(Tool::Kubewright, figure));
        assert!(row.line().ends_with("| 3.00 s (2.00 to 4.00) | 0.300 |\n"));
    }
}
