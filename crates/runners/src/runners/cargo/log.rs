//! Finds test results in what Cargo itself prints.

use crate::formats::libtest;
use crate::results::TestResults;

/// What one test binary has printed, under the line with which Cargo announced it.
pub(crate) struct Section<'a> {
    heading: &'a str,
    text: String,
}

impl Section<'_> {
    pub(super) fn is_doctests(&self) -> bool {
        self.heading.starts_with("Doc-tests ")
    }

    pub(crate) fn parse(&self) -> TestResults {
        // The heading ends with the binary's path, whose name is the target's and a hash.
        let binary = self.heading.rsplit('/').next().unwrap_or_default();
        let scope = match binary.rsplit_once('-') {
            Some((target, _)) if !self.is_doctests() => target,
            _ => self.heading,
        };
        let mut results = TestResults::default();
        // Merged and separate documentation tests have a summary each.
        for part in self.text.split_inclusive("; finished in ") {
            results.merge(libtest::parse(scope, part));
        }
        results
    }
}

/// The sections of `log` in which a binary has begun to run its tests.
pub(crate) fn sections(log: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section> = Vec::new();
    for line in log.lines() {
        let heading = line.trim();
        let is_binary = heading.starts_with("Running ") && heading.ends_with(')');
        if is_binary || heading.starts_with("Doc-tests ") {
            sections.push(Section { heading, text: String::new() });
        } else if let Some(section) = sections.last_mut() {
            section.text.push_str(line);
            section.text.push('\n');
        }
    }
    sections.retain(|section| section.text.contains("\nrunning "));
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn documentation_tests_are_named_without_their_lines() {
        let log = "   Doc-tests a\n\nrunning 2 tests\ntest src/lib.rs - f (line 9) - compile ... ok\n\
            test src/lib.rs - f (line 3) ... ok\n\ntest result: ok.";
        let expected = ["src/lib.rs::f (doctest)=Passed", "src/lib.rs::f (doctest) #2=Skipped"];
        assert_eq!(sections(log)[0].parse().listed(), expected);
    }
}
