//! Draws the first table of the performance page as bars, so that the two cannot disagree.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};

use crate::process::root;

const ROW: usize = 22;
/// Where the bars start, at a ratio of 1.
const AXIS: f64 = 270.0;
const PIXELS_TO_DOUBLE: f64 = 80.0;

pub(crate) fn draw() -> Result<()> {
    let page = fs::read_to_string(root().join("docs/performance.md"))?;
    Ok(fs::write(root().join("docs/images/speed.svg"), chart(&page)?)?)
}

fn chart(page: &str) -> Result<String> {
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with('|'))
        .take_while(|line| line.starts_with('|'));
    let row = |line| match str::split(line, '|').map(str::trim).collect::<Vec<_>>()[..] {
        [_, case, _, _, ratio, ..] => Some((case.trim_matches('`'), ratio.parse::<f64>().ok()?)),
        _ => None,
    };
    let mut rows: Vec<_> = table.filter_map(row).collect();
    ensure!(!rows.is_empty(), "the performance page has no table of ratios");
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));

    let x = |ratio: f64| (AXIS + PIXELS_TO_DOUBLE * ratio.log2()).round();
    let bottom = (rows.len() + 2) * ROW;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"640\" height=\"{}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
         <text x=\"12\" y=\"22\" font-weight=\"bold\">CUDA C++'s time over Sikl's (further right is faster)</text>\n",
        bottom + ROW + 4
    );
    for tick in [0.5, 1.0, 2.0, 4.0, 8.0] {
        let (x, colour) = (x(tick), if tick == 1.0 { "#333" } else { "#ddd" });
        writeln!(svg, r#"<path d="M{x} {}V{bottom}" stroke="{colour}"/>"#, 2 * ROW - 6)?;
        writeln!(svg, r#"<text x="{x}" y="{}" text-anchor="middle">{tick}</text>"#, bottom + 16)?;
    }
    for (top, (case, ratio)) in (2 * ROW..).step_by(ROW).zip(rows) {
        let (left, right, baseline) = (x(ratio).min(AXIS), x(ratio).max(AXIS), top + 13);
        let (width, colour) = (right - left, if ratio < 1.0 { "#d9822b" } else { "#2b6cb0" });
        writeln!(svg, r#"<text x="12" y="{baseline}">{case}</text>"#)?;
        writeln!(
            svg,
            r#"<rect x="{left}" y="{top}" width="{width}" height="16" fill="{colour}"/>"#
        )?;
        writeln!(svg, r#"<text x="{}" y="{baseline}">{ratio:.2}</text>"#, right + 5.0)?;
    }
    Ok(svg + "</svg>\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chart_shows_the_table() {
        let drawn = super::chart(include_str!("../../docs/performance.md")).unwrap();
        assert!(drawn == include_str!("../../docs/images/speed.svg"), "run `cargo xtask chart`");
    }
}
