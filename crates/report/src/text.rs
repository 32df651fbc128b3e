//! Small conversions of text and numbers that the renderers share.

use countersign_core::text::printable;

/// Puts text on one line, and spells out the characters that could control a terminal.
pub fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Spells out control characters like [`one_line`], but keeps line breaks of either convention.
pub(crate) fn printable_lines(text: &str) -> String {
    printable(&text.replace("\r\n", "\n"))
}

/// Writes a measurement to four significant digits.
pub fn figure(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_four_significant_digits() {
        let written = [0.0, 1.23456, 98765.0, -0.00001234, 5e12].map(figure);
        assert_eq!(written, ["0", "1.235", "98760", "-1.234e-5", "5e12"]);
    }
}
