//! Whether a part of a report is good or bad news.

use countersign_core::finding::Level;

/// How a part of a report is coloured, where the renderer has colours.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
}

impl Tone {
    /// The tone of something that either passed or failed.
    pub fn good_if(is_good: bool) -> Self {
        if is_good { Self::Good } else { Self::Bad }
    }
}

impl From<Level> for Tone {
    fn from(level: Level) -> Self {
        match level {
            Level::Fail => Self::Bad,
            Level::Flag => Self::Warning,
            Level::Note => Self::Plain,
        }
    }
}
