//! Works out what kind of document this is, and which lenses it calls for. No model is asked.
//!
//! It goes by the front matter, by numbered items such as R1, and by the *signs* of `signs.toml`,
//! which are patterns of English words.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use countersign_core::text::shorten;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::Document;
use super::lens::{DocumentType, Lens};

const UNIFIED_CONTRACT: &str = "ce-unified-plan/v1";
const SOURCE_KEY: &str = "product_contract_source";
const VALIDATED_SOURCES: [&str; 2] = ["ce-brainstorm", "legacy-requirements"];
/// More requirements or units than this call for the scope guardian.
const MANY_ITEMS: usize = 8;
const SECURITY_SIGNS: [&str; 6] =
    ["authentication", "secrets", "outside", "sensitive", "payments", "crypto"];
const HIGH_STAKES_SIGNS: [&str; 6] =
    ["authentication", "payments", "migration", "sensitive", "crypto", "abstraction"];

/// The signs by name, compiled to match whole words in any case.
static SIGNS: LazyLock<BTreeMap<String, Regex>> = LazyLock::new(|| {
    let patterns: BTreeMap<String, String> =
        toml::from_str(include_str!("signs.toml")).expect("signs.toml parses");
    let mut signs = BTreeMap::new();
    for (name, pattern) in patterns {
        let pattern = pattern.replace(' ', r"\s+");
        signs.insert(name, compile(&format!(r"(?i)(?-u:\b)(?:{pattern})(?-u:\b{{end-half}})")));
    }
    signs
});
static PRIORITY: LazyLock<Regex> = LazyLock::new(|| compile(r"(?-u:\b)P[0-3](?-u:\b)"));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("our own patterns compile")
}

/// What is known of a document before any model has read it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Intake {
    pub document_type: DocumentType,
    /// What the document says that it was drawn from, or `none`.
    pub origin: String,
    /// Whether the premise was examined at that origin, and so is not challenged again.
    pub origin_is_validated: bool,
    pub activation: Vec<Activation>,
}

/// Whether the lead reads through one lens, and why.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Activation {
    pub lens: Lens,
    pub active: bool,
    pub reason: String,
}

impl Intake {
    /// Examines `document`. The user's `added` and `skipped` lenses override what it calls for.
    pub(super) fn of(document: &Document, added: &[Lens], skipped: &[Lens]) -> Self {
        let origin = find_origin(&document.outline.keys);
        let origin_is_validated = is_validated(&origin);
        let scanner = SignScanner::new(document, origin_is_validated);
        let document_type = scanner.classify();
        let mut activation = Vec::new();
        for lens in Lens::LEAD {
            let (active, reason) = if skipped.contains(&lens) {
                (false, "left out with --skip-lens".into())
            } else if let Some(reason) = scanner.reason_for(lens, document_type) {
                (true, reason)
            } else if added.contains(&lens) {
                (true, "asked for with --lens".into())
            } else {
                (false, format!("no sign of {}", describe_signs(lens)))
            };
            activation.push(Activation { lens, active, reason });
        }
        Self { document_type, origin, origin_is_validated, activation }
    }

    /// The active lenses.
    pub fn lenses(&self) -> Vec<Lens> {
        self.activation.iter().filter(|each| each.active).map(|each| each.lens).collect()
    }
}

fn find_origin(front_matter: &BTreeMap<String, String>) -> String {
    if let Some(origin) = front_matter.get("origin")
        && origin != "none"
    {
        return origin.clone();
    }
    match front_matter.get(SOURCE_KEY) {
        Some(source) => format!("{SOURCE_KEY}:{source}"),
        None => "none".into(),
    }
}

fn is_validated(origin: &str) -> bool {
    let source = origin.trim_start_matches(SOURCE_KEY).trim_start_matches(':');
    let brainstorm_path = compile(r"(?i)^[^:]*(brainstorm[^:]*|-requirements)\.(md|html)$");
    VALIDATED_SOURCES.contains(&source) || brainstorm_path.is_match(source)
}

/// What would make `lens` active, in words.
fn describe_signs(lens: Lens) -> &'static str {
    match lens {
        Lens::Design => "screens, flows or accessibility",
        Lens::Scope => "priority tiers, stretch goals, or over 8 requirements or units",
        Lens::Product => "a debatable premise or strategic weight",
        Lens::Security => "authentication, outside services or sensitive data",
        _ => "high stakes, a new abstraction or untested claims",
    }
}

/// Searches one document for signs and numbered items.
struct SignScanner<'a> {
    document: &'a Document,
    origin_is_validated: bool,
    /// The numbers that stand with each prefix at the start of a line, as in R1 and AE2.
    item_numbers: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> SignScanner<'a> {
    fn new(document: &'a Document, origin_is_validated: bool) -> Self {
        let mut item_numbers = BTreeMap::<_, BTreeSet<_>>::new();
        let id = compile(r"(?m)^[^[:alnum:]\n]{0,6}(?:x\] )?(R|AE|A|F|U|Unit )-?([0-9]+)(?-u:\b)");
        for found in id.captures_iter(&document.rendered.prose.text) {
            let (_, [prefix, number]) = found.extract();
            let prefix = if prefix == "Unit " { "U" } else { prefix };
            item_numbers.entry(prefix).or_default().insert(number);
        }
        Self { document, origin_is_validated, item_numbers }
    }

    fn count_items(&self, prefix: &str) -> usize {
        self.item_numbers.get(prefix).map_or(0, BTreeSet::len)
    }

    /// Whether a heading below the document's title has `sign`.
    fn has_heading(&self, sign: &str) -> bool {
        self.document.outline.sections.iter().any(|section| {
            section.level > 1
                && !section.title.contains('\n')
                && SIGNS[sign].is_match(&section.title)
        })
    }

    fn classify(&self) -> DocumentType {
        let key = |name: &str| self.document.outline.keys.get(name).map_or("", String::as_str);
        match (key("artifact_contract"), key("artifact_readiness")) {
            (UNIFIED_CONTRACT, "implementation-ready") => return DocumentType::UnifiedPlan,
            (UNIFIED_CONTRACT, "requirements-only") => return DocumentType::UnifiedRequirements,
            _ => {}
        }
        let score = |signs: &[bool]| signs.iter().filter(|is_present| **is_present).count();
        let only_in_plans = [
            matches!(key("type"), "feat" | "fix" | "refactor"),
            !key("origin").is_empty(),
            self.count_items("U") > 0,
        ];
        // A plan usually repeats its requirements, so the signs that only a plan has count double.
        let plan = 2 * score(&only_in_plans) + score(&[self.has_heading("how")]);
        let requirements = score(&[
            self.count_items("R") > 0,
            self.count_items("A") > 0 || self.has_heading("actors"),
            self.count_items("F") > 0 || self.has_heading("flows"),
            self.count_items("AE") > 0 || self.has_heading("examples"),
        ]);
        if plan > requirements { DocumentType::Plan } else { DocumentType::Requirements }
    }

    /// Quotes the match of `pattern` at `index`, with its line. Matches in the front matter and
    /// among the deferred questions do not count.
    fn quote_match(&self, pattern: &Regex, index: usize) -> Option<String> {
        let document = self.document;
        let prose = &document.rendered.prose;
        let mut in_body = pattern.find_iter(&prose.text).filter(|found| {
            let offset = prose.offset(found.start());
            !document.is_deferred(offset) && !document.outline.front_matter.contains(&offset)
        });
        let found = in_body.nth(index)?;
        let words = shorten(found.as_str(), 60).replace('\n', " ");
        Some(format!("\"{words}\" on line {}", prose.line(found.start())))
    }

    /// Quotes the debatable claim at `index`. A document with a validated origin has none.
    fn quote_claim(&self, index: usize) -> Option<String> {
        if self.origin_is_validated {
            return None;
        }
        self.quote_match(&SIGNS["claims"], index)
    }

    /// A reason that quotes the first of `signs` that the document has.
    fn reason_from_signs(&self, signs: &[&str]) -> Option<String> {
        let quotation = signs.iter().find_map(|sign| self.quote_match(&SIGNS[*sign], 0))?;
        Some(format!("it has {quotation}"))
    }

    /// Why the document calls for `lens`, if it does.
    fn reason_for(&self, lens: Lens, document_type: DocumentType) -> Option<String> {
        match lens {
            Lens::Coherence | Lens::Feasibility | Lens::WholeDoc => Some("always".into()),
            Lens::Design => self.reason_from_signs(&["interface"]),
            Lens::Scope => self.reason_for_scope(),
            Lens::Product => match self.quote_claim(0) {
                Some(claim) => Some(format!("its premise is debatable: {claim}")),
                None => self.reason_from_signs(&["strategy"]),
            },
            Lens::Security => self.reason_from_signs(&SECURITY_SIGNS),
            Lens::Adversarial => self.reason_for_adversarial(document_type),
        }
    }

    fn reason_for_scope(&self) -> Option<String> {
        for (items, prefix) in [("requirements", "R"), ("units", "U")] {
            let count = self.count_items(prefix);
            if count > MANY_ITEMS {
                return Some(format!("it has {count} {items}"));
            }
        }
        if let Some(reason) = self.reason_from_signs(&["tiers", "stretch"]) {
            return Some(reason);
        }
        // One mention of a priority, such as P1, does not make tiers.
        let second = self.quote_match(&PRIORITY, 1)?;
        Some(format!("it has tiers, as {second}"))
    }

    fn reason_for_adversarial(&self, document_type: DocumentType) -> Option<String> {
        if let Some(reason) = self.reason_from_signs(&HIGH_STAKES_SIGNS) {
            return Some(reason);
        }
        if !document_type.is_plan() {
            let second = self.quote_claim(1)?;
            return Some(format!("it has two debatable claims, one {second}"));
        }
        if self.origin_is_validated {
            return None;
        }
        Some("it is a plan with no validated origin".into())
    }
}

#[cfg(test)]
mod tests {
    use countersign_core::text::{list, name};

    use super::*;

    /// Describes a document by its type, its origin, and its lenses beyond the first two.
    fn check(front_matter: &str, body: &str) -> String {
        let text = if front_matter.is_empty() {
            body.into()
        } else {
            format!("---\n{front_matter}\n---\n{body}")
        };
        let intake = Intake::of(&Document::new(text), &[], &[]);
        format!(
            "{}; {}; {}",
            name(&intake.document_type),
            intake.origin,
            list(&intake.lenses()[2..], 9)
        )
    }

    #[test]
    fn keys_count_only_in_front_matter() {
        let keys = "title: fix: this\nartifact_contract: \"ce-unified-plan/v1\" # v1\nartifact_readiness: ";
        assert_eq!(
            check(
                &format!("{keys}implementation-ready\nproduct_contract_source: ce-brainstorm"),
                ""
            ),
            "unified-plan; product_contract_source:ce-brainstorm; "
        );
        assert_eq!(check(&format!("{keys}requirements-only"), ""), "unified-requirements; none; ");
        assert_eq!(
            check("", &format!("# A\n\n---\n{keys}implementation-ready\n---\n")),
            "requirements; none; "
        );
        let html = "<!DOCTYPE html><h1>A</h1><dl><dt>Artifact</dt><dd><code>ce-unified-plan/v1</code></dd>\
            <dt>Readiness</dt><dd>implementation-ready</dd></dl><h2>B</h2><dl><dt>Origin</dt><dd>x</dd></dl>";
        assert_eq!(check("", html), "unified-plan; none; adversarial");
    }

    #[test]
    fn content_tells_a_plan_from_requirements_which_win_a_tie() {
        assert_eq!(check("", "- R1. A\n\n### U1. Do it\n"), "plan; none; adversarial");
        assert_eq!(check("", "- R1. A\n\n## Steps\n"), "requirements; none; ");
        assert_eq!(check("type: fix", "- **R1.** A\n- AE1. B\n"), "requirements; none; ");
    }

    #[test]
    fn each_lens_has_its_signs() {
        let validated = "origin:\n  - docs/brainstorms/a.md";
        let nine: String = (1..=9).map(|n| format!("- [ ] U{n}. Do it\n")).collect();
        for (body, lenses) in [
            ("The author builds a guide. We believe in it.", ""),
            ("## Deferred / Open Questions\n\nA login screen", ""),
            ("Add a screen.", "design-lens"),
            (&nine, "scope-guardian"),
            ("- P0: a\n- P1: b", "scope-guardian"),
            ("Stretch: b", "scope-guardian"),
            ("It changes our pricing.", "product-lens"),
            ("Call a third-party\nservice.", "security-lens"),
            ("Add OAuth.", "security-lens, adversarial"),
            ("Add a new storage\nlayer.", "adversarial"),
        ] {
            assert_eq!(check(validated, body), format!("plan; docs/brainstorms/a.md; {lenses}"));
        }
        assert_eq!(check("", "Users want it."), "requirements; none; product-lens");
        assert_eq!(
            check("", "Users want it. We assume so."),
            "requirements; none; product-lens, adversarial"
        );
        assert_eq!(check("origin: https://x/1", ""), "plan; https://x/1; adversarial");
    }
}
