//! `review`, which has several models read a document.

mod fixes;
mod lenses;
mod peers;
