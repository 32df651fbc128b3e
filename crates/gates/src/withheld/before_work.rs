//! Stops a run before any model is paid, if a test fails on the base for want of something that no
//! worker can give it: a secret, the network or a service.
//!
//! A test that fails on the base is usually the bug to fix, so this goes only by what the failure
//! itself says. A word in the test's code is enough only if it names a credential.

use std::collections::BTreeSet;

use countersign_core::text::list;
use countersign_core::{Code, Error, Result};
use countersign_runners::TestId;
use countersign_sandbox::looks_like_credential;

use super::deciding_code::DecidingCodeReader;
use super::finder::WithheldFinder;
use super::resource::WithheldResource;
use super::source_lines::identifiers;
use super::untested::locate;
use crate::executor::sandboxed::SandboxExecutor;
use crate::suite::SuiteResult;
use crate::test_names::names_test;
use crate::tree::Tree;

/// The code of this many failing tests is read.
const MAX_TESTS_READ: usize = 50;
/// What programs say, in lower case, when they cannot connect.
const CONNECTION_FAILURES: [&str; 13] = [
    "connection refused",
    "econnrefused",
    "could not connect",
    "couldn't connect",
    "name resolution",
    "could not resolve",
    "eai_again",
    "enetunreach",
    "network is unreachable",
    "unknownhostexception",
    // A process that cannot be given a loopback of its own is refused the socket or the connection.
    "socket: permission denied",
    "connect: permission denied",
    "connect eacces",
];

/// Refuses if the `suite` on `base` fails for want of a withheld resource. `log` is its output.
pub(crate) fn refuse_if_tests_lack_something(
    executor: &SandboxExecutor,
    base: &Tree,
    suite: &SuiteResult,
    log: &str,
) -> Result<()> {
    let known = &executor.launcher.settings.known_failures;
    let is_excused = |name: &str| known.iter().any(|pattern| names_test(pattern, name));
    let failing: Vec<&TestId> = suite.failing().filter(|id| !is_excused(&id.to_string())).collect();
    let fails_unnamed = !suite.exited_zero && suite.failing().next().is_none();
    if failing.is_empty() && !fails_unnamed {
        return Ok(());
    }
    let finder = WithheldFinder::new(executor, base)?;
    if fails_unnamed {
        return match certain_cause(&finder, log, "")? {
            Some(resource) => Err(refusal("the test command fails", &resource, "")),
            None => Ok(()),
        };
    }

    let mut reader = DecidingCodeReader::new(base);
    let mut causes = Vec::new();
    for test in locate(base, &suite.results, failing.into_iter().take(MAX_TESTS_READ).collect())? {
        let code = reader.test_code(&test.file, test.location.line)?;
        if let Some(resource) =
            certain_cause(&finder, &suite.results.tests[test.id].message, &code)?
        {
            causes.push((test.id, resource));
        }
    }
    let Some((first, resource)) = causes.first() else { return Ok(()) };
    let tests =
        causes.iter().filter(|(_, cause)| cause == resource).map(|(id, _)| format!("`{id}`"));
    let what = format!("{} cannot pass", list(tests, 5));
    let other_way = format!(" Or go on without it: `known_failures = [{:?}]`.", first.to_string());
    Err(refusal(&what, resource, &other_way))
}

/// The withheld resource that a failure's `message` points at beyond much doubt.
fn certain_cause(
    finder: &WithheldFinder,
    message: &str,
    code: &str,
) -> Result<Option<WithheldResource>> {
    let lower_case = message.to_lowercase();
    if CONNECTION_FAILURES.iter().any(|failure| lower_case.contains(failure)) {
        return Ok(finder.find_service(message, code));
    }
    let credentials = identifiers(code).filter(|word| looks_like_credential(word));
    let words: BTreeSet<&str> = identifiers(message).chain(credentials).collect();
    if let Some(variable) = finder.find_variable(&words) {
        return Ok(Some(variable));
    }
    finder.find_missing_file(message)
}

fn refusal(what: &str, resource: &WithheldResource, other_way: &str) -> Error {
    let message = format!("{what} in the sandbox, because {}", resource.description);
    Error::new(Code::CommandCannotRun, message, format!("{}{other_way}", resource.remedy))
}
