//! Spreads what the supervisor must see over as many calls as it takes.
//!
//! The diff, the claims and the pictures are each spread from the first call on, so one call may
//! show some of all three.

use countersign_core::research::Research;
use countersign_core::text::document;
use countersign_core::visual::Picture;
use countersign_workspace::{Diff, DiffPart};

/// With their base64, the pictures of one call stay under the vendors' 32 MB a request.
const MAX_PICTURE_BYTES: usize = 20_000_000;

/// A picture's description, with its encoded bytes.
pub(super) type LoadedPicture = (Picture, Vec<u8>);

/// The share of the change that one call shows.
#[derive(Default)]
pub(super) struct AuditShare<'a> {
    pub(super) diff: DiffPart<'a>,
    pub(super) pictures: Vec<&'a LoadedPicture>,
    pub(super) research: Research,
}

/// Splits a change into shares. `max_bytes` limits a share's diff, and again its claims and figures.
pub(super) fn split_audit<'a>(
    diff: &'a str,
    research: &Research,
    max_bytes: usize,
    pictures: &'a [LoadedPicture],
    max_pictures: usize,
) -> Vec<AuditShare<'a>> {
    let mut shares = Vec::new();
    for diff in Diff::parse(diff).split(max_bytes) {
        shares.push(AuditShare { diff, ..AuditShare::default() });
    }
    spread_research(&mut shares, research, max_bytes);
    spread_pictures(&mut shares, pictures, max_pictures);
    shares
}

fn spread_research(shares: &mut Vec<AuditShare>, research: &Research, max_bytes: usize) {
    let mut index = 0;
    let mut used_bytes = 0;
    let mut index_with_room_for = |size: usize| {
        if used_bytes > 0 && used_bytes + size > max_bytes {
            index += 1;
            used_bytes = 0;
        }
        used_bytes += size;
        index
    };
    for claim in &research.claims {
        let share = share_at(shares, index_with_room_for(document(claim).len()));
        share.research.claims.push(claim.clone());
    }
    for figure in &research.uncovered_figures {
        let share = share_at(shares, index_with_room_for(document(figure).len()));
        share.research.uncovered_figures.push(figure.clone());
    }
}

/// Spreads the pictures. A large image comes as a scaled overview and then its tiles, and each call
/// that has a tile also gets the overview, which says where the tile belongs.
fn spread_pictures<'a>(
    shares: &mut Vec<AuditShare<'a>>,
    pictures: &'a [LoadedPicture],
    max_pictures: usize,
) {
    let mut index = 0;
    let mut last_overview = None;
    for loaded @ (picture, bytes) in pictures {
        if picture.scaled {
            last_overview = Some(loaded);
            continue;
        }
        let overview = last_overview
            .filter(|(whole, _)| whole.path == picture.path && whole.frame == picture.frame);
        let missing_overview = |shown: &[&LoadedPicture]| {
            overview.filter(|(whole, _)| !shown.iter().any(|(other, _)| other == whole))
        };

        let shown = &share_at(shares, index).pictures;
        let size = shown.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() + bytes.len();
        let count = shown.len() + if missing_overview(shown).is_some() { 2 } else { 1 };
        if !shown.is_empty() && (count > max_pictures || size > MAX_PICTURE_BYTES) {
            index += 1;
        }

        let shown = &mut share_at(shares, index).pictures;
        if max_pictures > 1
            && let Some(overview) = missing_overview(shown)
        {
            shown.push(overview);
        }
        shown.push(loaded);
    }
}

/// The share at `index`, which is added if there are not that many yet.
fn share_at<'s, 'a>(shares: &'s mut Vec<AuditShare<'a>>, index: usize) -> &'s mut AuditShare<'a> {
    if shares.len() <= index {
        shares.resize_with(index + 1, AuditShare::default);
    }
    &mut shares[index]
}
