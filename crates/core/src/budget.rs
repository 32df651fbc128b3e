//! What a run may spend, and what it has.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identity::Usage;
use crate::{Code, Error, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub cost_usd: Option<f64>,
    /// In and out together.
    pub tokens: Option<u64>,
    pub secs: Option<u64>,
}

/// What is known to have been spent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    pub cost_usd: f64,
    pub tokens: u64,
    /// Of calls, waits and gates. A run that stands still spends none.
    pub millis: u64,
}

impl Spent {
    pub fn less(self, part: Self) -> Self {
        Self {
            cost_usd: (self.cost_usd - part.cost_usd).max(0.0),
            tokens: self.tokens.saturating_sub(part.tokens),
            millis: self.millis.saturating_sub(part.millis),
        }
    }

    pub fn and(self, usage: Usage) -> Self {
        let tokens = [usage.input_tokens, usage.output_tokens]
            .into_iter()
            .flatten()
            .fold(self.tokens, u64::saturating_add);
        Self {
            cost_usd: self.cost_usd + usage.cost_usd.unwrap_or_default().max(0.0),
            tokens,
            ..self
        }
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |all, one| Self {
            cost_usd: all.cost_usd + one.cost_usd,
            tokens: all.tokens.saturating_add(one.tokens),
            millis: all.millis.saturating_add(one.millis),
        })
    }
}

impl Budget {
    /// What is left of it.
    pub fn less(self, spent: Spent) -> Self {
        Self {
            cost_usd: self.cost_usd.map(|limit| (limit - spent.cost_usd).max(0.0)),
            tokens: self.tokens.map(|limit| limit.saturating_sub(spent.tokens)),
            secs: self.secs.map(|limit| limit.saturating_sub(spent.millis / 1000)),
        }
    }

    pub fn time_left(&self, spent: Spent) -> Duration {
        self.secs.map_or(Duration::MAX, |secs| {
            Duration::from_secs(secs).saturating_sub(Duration::from_millis(spent.millis))
        })
    }

    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            cost_usd: self.cost_usd.or(other.cost_usd),
            tokens: self.tokens.or(other.tokens),
            secs: self.secs.or(other.secs),
        }
    }

    pub fn check(&self) -> Result<()> {
        match self.cost_usd {
            Some(dollars) if !dollars.is_finite() || dollars < 0.0 => Err(Error::invalid(
                format!("the budget of {dollars} is no amount of money"),
                "Give US dollars, 0 or more.",
            )),
            _ => Ok(()),
        }
    }

    /// Refuses once a limit has been reached.
    pub fn allows_more(&self, spent: Spent) -> Result<()> {
        let used_up = [
            self.cost_usd
                .filter(|limit| spent.cost_usd >= *limit)
                .map(|limit| (format!("${:.4} of ${limit}", spent.cost_usd), "--max-cost")),
            self.tokens
                .filter(|limit| spent.tokens >= *limit)
                .map(|limit| (format!("{} of {limit} tokens", spent.tokens), "--max-tokens")),
            self.secs
                .filter(|limit| spent.millis / 1000 >= *limit)
                .map(|limit| (format!("{} of {limit} s", spent.millis / 1000), "--max-time")),
        ];
        used_up.into_iter().flatten().next().map_or(Ok(()), |(what, option)| {
            let hint = format!("To go on, raise it with `countersign resume {option}`.");
            Err(Error::new(Code::BudgetExceeded, format!("the budget is used up: {what}"), hint))
        })
    }
}
