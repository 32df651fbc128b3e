//! The fields that [`stable_form`](crate::stable_form::stable_form) always hashes, for the types that
//! are part of more than one digest. These lists are a stored format: do not add a new field to one.

use crate::stable_form::Field::{self, Nested, Plain};

/// The fields of [`GateSettings`](crate::task::GateSettings).
pub const GATE_SETTINGS: &[Field] = &[
    Plain("allow"),
    Plain("protect"),
    Plain("setup"),
    Plain("test"),
    Plain("commands"),
    Plain("clean_run"),
    Plain("command_timeout_secs"),
    Plain("required_files"),
    Plain("markers"),
    Plain("known_failures"),
    Plain("allow_test_changes"),
    Plain("allow_untested"),
    Plain("no_tests"),
    Plain("held_out"),
    Plain("holds"),
    Plain("max_worker_retries"),
    Nested("images", IMAGE_SPEC),
    Plain("sources"),
    Plain("claims"),
    Nested("action", ACTION),
    Nested("sandbox", GRANTS),
];
const IMAGE_SPEC: &[Field] = &[
    Plain("path"),
    Plain("width"),
    Plain("height"),
    Plain("min_width"),
    Plain("min_height"),
    Plain("max_width"),
    Plain("max_height"),
    Plain("aspect_ratio"),
];
const ACTION: &[Field] = &[
    Plain("name"),
    Plain("account"),
    Plain("dry_run"),
    Plain("command"),
    Plain("dry_run_valid_secs"),
    Plain("env"),
    Plain("read"),
    Plain("write"),
    Plain("sockets"),
];
const GRANTS: &[Field] = &[
    Plain("env"),
    Plain("read"),
    Plain("write"),
    Plain("network"),
    Plain("ports"),
    Plain("sockets"),
];

/// The fields of a [`Correction`](crate::correction::Correction).
pub const CORRECTION: &[Field] = &[
    Plain("gate"),
    Plain("artifact"),
    Plain("evidence"),
    Plain("correction"),
    Plain("kind"),
    Plain("reproduction"),
];
