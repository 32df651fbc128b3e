//! What kind of document this is, and which lenses it calls for. No model is asked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use countersign_core::text::shorten;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::Document;
use super::lens::{DocumentType, Lens};

const UNIFIED: &str = "ce-unified-plan/v1";
const SOURCE_KEY: &str = "product_contract_source";
const VALIDATED_SOURCES: [&str; 2] = ["ce-brainstorm", "legacy-requirements"];
/// More requirements or units than this call for the scope guardian.
const MANY: usize = 8;

static SIGNS: LazyLock<BTreeMap<String, Regex>> = LazyLock::new(|| {
    let signs: BTreeMap<String, String> =
        toml::from_str(include_str!("signs.toml")).expect("signs.toml parses");
    let whole = |sign| compiled(&format!(r"(?i)(?-u:\b)(?:{sign})(?-u:\b{{end-half}})"));
    signs.into_iter().map(|(name, sign)| (name, whole(sign.replace(' ', r"\s+")))).collect()
});

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("our own patterns compile")
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Intake {
    pub document_type: DocumentType,
    pub origin: String,
    pub origin_is_validated: bool,
    pub activation: Vec<Activation>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Activation {
    pub lens: Lens,
    pub active: bool,
    pub reason: String,
}

struct Reader<'a> {
    document: &'a Document,
    /// The numbers that stand with each prefix at the start of a line, as in R1 and AE2.
    ids: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl Intake {
    pub(super) fn of(document: &Document, added: &[Lens], skipped: &[Lens]) -> Self {
        let (reader, keys) = (Reader::new(document), &document.outline.keys);
        let origin = keys.get("origin").filter(|origin| *origin != "none").cloned();
        let origin = origin.or_else(|| Some(format!("{SOURCE_KEY}:{}", keys.get(SOURCE_KEY)?)));
        let origin = origin.unwrap_or("none".into());
        let source = origin.trim_start_matches(SOURCE_KEY).trim_start_matches(':');
        let is_brainstorm = compiled(r"(?i)^[^:]*(brainstorm[^:]*|-requirements)\.(md|html)$");
        let origin_is_validated =
            VALIDATED_SOURCES.contains(&source) || is_brainstorm.is_match(source);
        let document_type = reader.classify();
        let activate = |lens| {
            let (active, reason) = match reader.reason(lens, document_type, origin_is_validated) {
                _ if skipped.contains(&lens) => (false, "left out with --skip-lens".into()),
                Some(reason) => (true, reason),
                None if added.contains(&lens) => (true, "asked for with --lens".into()),
                None => (false, format!("no sign of {}", wanted(lens))),
            };
            Activation { lens, active, reason }
        };
        Self {
            document_type,
            origin,
            origin_is_validated,
            activation: Lens::LEAD.map(activate).into(),
        }
    }

    pub fn lenses(&self) -> Vec<Lens> {
        self.activation.iter().filter(|it| it.active).map(|it| it.lens).collect()
    }
}

fn wanted(lens: Lens) -> &'static str {
    match lens {
        Lens::Design => "screens, flows or accessibility",
        Lens::Scope => "priority tiers, stretch goals, or over 8 requirements or units",
        Lens::Product => "a debatable premise or strategic weight",
        Lens::Security => "authentication, outside services or sensitive data",
        _ => "high stakes, a new abstraction or untested claims",
    }
}

impl<'a> Reader<'a> {
    fn new(document: &'a Document) -> Self {
        let mut ids = BTreeMap::<_, BTreeSet<_>>::new();
        let id = compiled(r"(?m)^[^[:alnum:]\n]{0,6}(?:x\] )?(R|AE|A|F|U|Unit )-?([0-9]+)(?-u:\b)");
        for found in id.captures_iter(&document.shown.prose.text) {
            let (_, [prefix, number]) = found.extract();
            ids.entry(prefix.trim_end_matches("nit ")).or_default().insert(number);
        }
        Self { document, ids }
    }

    fn count(&self, prefix: &str) -> usize {
        self.ids.get(prefix).map_or(0, BTreeSet::len)
    }

    fn classify(&self) -> DocumentType {
        let outline = &self.document.outline;
        let key = |key: &str| outline.keys.get(key).map_or("", String::as_str);
        match (key("artifact_contract"), key("artifact_readiness")) {
            (UNIFIED, "implementation-ready") => return DocumentType::UnifiedPlan,
            (UNIFIED, "requirements-only") => return DocumentType::UnifiedRequirements,
            _ => {}
        }
        let has = |sign: &str| {
            let headings = outline.sections.iter().filter(|it| it.level > 1);
            headings.filter(|it| !it.title.contains('\n')).any(|it| SIGNS[sign].is_match(&it.title))
        };
        let score = |signs: &[bool]| signs.iter().filter(|sign| **sign).count();
        let has_type = matches!(key("type"), "feat" | "fix" | "refactor");
        // A plan usually repeats its requirements, so the signs that only a plan has count double.
        let plan = 2 * score(&[has_type, !key("origin").is_empty(), self.count("U") > 0])
            + score(&[has("how")]);
        let requirements = score(&[
            self.count("R") > 0,
            self.count("A") > 0 || has("actors"),
            self.count("F") > 0 || has("flows"),
            self.count("AE") > 0 || has("examples"),
        ]);
        if plan > requirements { DocumentType::Plan } else { DocumentType::Requirements }
    }

    /// Each match, in words and with its line.
    fn matches(&self, sign: &'a Regex) -> impl Iterator<Item = String> {
        let (document, prose) = (self.document, &self.document.shown.prose);
        let in_body =
            |at: &usize| !document.is_deferred(*at) && !document.outline.front_matter.contains(at);
        sign.find_iter(&prose.text).filter(move |it| in_body(&prose.offset(it.start()))).map(|it| {
            let words = shorten(it.as_str(), 60).replace('\n', " ");
            format!("\"{words}\" on line {}", prose.line(it.start()))
        })
    }

    fn mention(&self, signs: &[&str]) -> Option<String> {
        let found = signs.iter().find_map(|sign| self.matches(&SIGNS[*sign]).next());
        found.map(|found| format!("it has {found}"))
    }

    fn reason(&self, lens: Lens, kind: DocumentType, is_validated: bool) -> Option<String> {
        static TIER: LazyLock<Regex> = LazyLock::new(|| compiled(r"(?-u:\b)P[0-3](?-u:\b)"));
        let claims = || self.matches(&SIGNS["claims"]).filter(|_| !is_validated);
        match lens {
            Lens::Design => self.mention(&["interface"]),
            Lens::Scope => {
                let counts = [("requirements", self.count("R")), ("units", self.count("U"))];
                let many = counts.into_iter().find(|(_, count)| *count > MANY);
                let tiers =
                    || self.matches(&TIER).nth(1).map(|it| format!("it has tiers, as {it}"));
                many.map(|(what, count)| format!("it has {count} {what}"))
                    .or_else(|| self.mention(&["tiers", "stretch"]))
                    .or_else(tiers)
            }
            Lens::Product => (claims().next())
                .map(|claim| format!("its premise is debatable: {claim}"))
                .or_else(|| self.mention(&["strategy"])),
            Lens::Security => self.mention(&[
                "authentication",
                "secrets",
                "outside",
                "sensitive",
                "payments",
                "crypto",
            ]),
            Lens::Adversarial => {
                let second = claims().nth(1).filter(|_| !kind.is_plan());
                self.mention(&[
                    "authentication",
                    "payments",
                    "migration",
                    "sensitive",
                    "crypto",
                    "abstraction",
                ])
                .or(second.map(|claim| format!("it has two debatable claims, one {claim}")))
                .or((kind.is_plan() && !is_validated)
                    .then(|| "it is a plan with no validated origin".into()))
            }
            _ => Some("always".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use countersign_core::text::{list, name};

    use super::*;

    /// Gives the type, the origin, and the lenses beyond the two that are always active.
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
