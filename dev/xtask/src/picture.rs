//! A terminal's text as an SVG, for the README.

const COLUMNS: usize = 118;
const LINE_HEIGHT: usize = 17;

/// A line that starts with `$` is a command. Long lines wrap, as in a terminal.
pub fn of_terminal(text: &str) -> String {
    let wrapped = text.lines().flat_map(|line| {
        let colour = match line.split([' ', '[', ':']).next() {
            Some("$") => "#7ee787",
            Some("error") => "#ff7b72",
            _ => "#e6edf3",
        };
        let letters = Vec::from_iter(line.chars().chain([' ']));
        Vec::from_iter(letters.chunks(COLUMNS).map(|part| (colour, String::from_iter(part))))
    });
    let rows = Vec::from_iter(wrapped.zip(1..).map(|((colour, line), row)| {
        let escaped = line.trim_end().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        format!(
            "<text x=\"12\" y=\"{}\" fill=\"{colour}\" xml:space=\"preserve\">{escaped}</text>\n",
            6 + row * LINE_HEIGHT
        )
    }));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" font-family=\"monospace\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#0d1117\"/>\n{}</svg>\n",
        COLUMNS * 8 + 16,
        (rows.len() + 1) * LINE_HEIGHT,
        rows.concat()
    )
}
