//! Deals what the supervisor must see out to as many calls as it takes.

use countersign_core::research::Research;
use countersign_core::text::document;
use countersign_core::visual::Picture;
use countersign_workspace::{Diff, DiffPart};

/// With their base64, the pictures of one call stay under the vendors' 32 MB a request.
const PICTURE_BYTES: usize = 20_000_000;

/// What one call shows.
#[derive(Default)]
pub(crate) struct AuditShare<'a> {
    pub(crate) diff: DiffPart<'a>,
    pub(crate) pictures: Vec<&'a (Picture, Vec<u8>)>,
    pub(crate) research: Research,
}

/// `limit` is for the diff, and again for the claims and figures.
pub(crate) fn split_audit<'a>(
    diff: &'a str,
    research: &Research,
    limit: usize,
    pictures: &'a [(Picture, Vec<u8>)],
    per_call: usize,
) -> Vec<AuditShare<'a>> {
    fn share<'s, 'a>(shares: &'s mut Vec<AuditShare<'a>>, index: usize) -> &'s mut AuditShare<'a> {
        shares.resize_with(shares.len().max(index + 1), AuditShare::default);
        &mut shares[index]
    }
    let parts = Diff::parse(diff).split(limit).into_iter();
    let mut shares: Vec<AuditShare> =
        parts.map(|diff| AuditShare { diff, ..AuditShare::default() }).collect();

    let (mut index, mut used) = (0, 0);
    let mut place = |size: usize| {
        if used > 0 && used + size > limit {
            (index, used) = (index + 1, 0);
        }
        used += size;
        index
    };
    for claim in &research.claims {
        share(&mut shares, place(document(claim).len())).research.claims.push(claim.clone());
    }
    for figure in &research.uncovered_figures {
        let research = &mut share(&mut shares, place(document(figure).len())).research;
        research.uncovered_figures.push(figure.clone());
    }

    let (mut index, mut overview) = (0, None);
    for each @ (picture, bytes) in pictures {
        if picture.scaled {
            overview = Some(each);
            continue;
        }
        // Each call that has a tile also has the overview that says where the tile belongs.
        let own = overview
            .filter(|(whole, _)| (&whole.path, whole.frame) == (&picture.path, picture.frame));
        let lacking = |given: &[&(Picture, Vec<u8>)]| {
            own.filter(|(whole, _)| !given.iter().any(|it| it.0 == *whole))
        };
        let given = &share(&mut shares, index).pictures;
        let size = given.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() + bytes.len();
        let count = given.len() + 1 + usize::from(lacking(given).is_some());
        index += usize::from(!given.is_empty() && (count > per_call || size > PICTURE_BYTES));
        let given = &mut share(&mut shares, index).pictures;
        given.extend(lacking(given).filter(|_| per_call > 1).into_iter().chain([each]));
    }
    shares
}
