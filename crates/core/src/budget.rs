//! What a run may spend, and what it has spent.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::usage::Usage;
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
    /// What was spent besides `part`.
    pub fn less(self, part: Self) -> Self {
        Self {
            cost_usd: (self.cost_usd - part.cost_usd).max(0.0),
            tokens: self.tokens.saturating_sub(part.tokens),
            millis: self.millis.saturating_sub(part.millis),
        }
    }

    /// What has been spent once a call with this `usage` is added. A negative cost counts as none.
    pub fn and(self, usage: Usage) -> Self {
        let cost_usd = self.cost_usd + usage.cost_usd.unwrap_or_default().max(0.0);
        let tokens = self
            .tokens
            .saturating_add(usage.input_tokens.unwrap_or_default())
            .saturating_add(usage.output_tokens.unwrap_or_default());
        Self { cost_usd, tokens, millis: self.millis }
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        for part in parts {
            total.cost_usd += part.cost_usd;
            total.tokens = total.tokens.saturating_add(part.tokens);
            total.millis = total.millis.saturating_add(part.millis);
        }
        total
    }
}

impl Budget {
    /// What is left of each limit after `spent`.
    pub fn less(self, spent: Spent) -> Self {
        Self {
            cost_usd: self.cost_usd.map(|limit| (limit - spent.cost_usd).max(0.0)),
            tokens: self.tokens.map(|limit| limit.saturating_sub(spent.tokens)),
            secs: self.secs.map(|limit| limit.saturating_sub(spent.millis / 1000)),
        }
    }

    /// The time that is left after `spent`. Without a limit it is [`Duration::MAX`].
    pub fn time_left(&self, spent: Spent) -> Duration {
        let Some(secs) = self.secs else { return Duration::MAX };
        Duration::from_secs(secs).saturating_sub(Duration::from_millis(spent.millis))
    }

    /// Whether there is no limit at all.
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// These limits, with those of `other` where none is set.
    pub fn or(self, other: Self) -> Self {
        Self {
            cost_usd: self.cost_usd.or(other.cost_usd),
            tokens: self.tokens.or(other.tokens),
            secs: self.secs.or(other.secs),
        }
    }

    /// Refuses a limit on cost that is negative or not a number.
    pub fn check(&self) -> Result<()> {
        if let Some(dollars) = self.cost_usd
            && (!dollars.is_finite() || dollars < 0.0)
        {
            let message = format!("the budget of {dollars} is no amount of money");
            return Err(Error::invalid(message, "Give US dollars, 0 or more."));
        }
        Ok(())
    }

    /// Refuses once a limit has been reached.
    pub fn allows_more(&self, spent: Spent) -> Result<()> {
        if let Some(limit) = self.cost_usd
            && spent.cost_usd >= limit
        {
            return Err(used_up(&format!("${:.4} of ${limit}", spent.cost_usd), "--max-cost"));
        }
        if let Some(limit) = self.tokens
            && spent.tokens >= limit
        {
            return Err(used_up(&format!("{} of {limit} tokens", spent.tokens), "--max-tokens"));
        }
        let spent_secs = spent.millis / 1000;
        if let Some(limit) = self.secs
            && spent_secs >= limit
        {
            return Err(used_up(&format!("{spent_secs} of {limit} s"), "--max-time"));
        }
        Ok(())
    }
}

/// The error for a limit that has been reached, which `option` can raise.
fn used_up(amount: &str, option: &str) -> Error {
    let hint = format!("To go on, raise it with `countersign resume {option}`.");
    Error::new(Code::BudgetExceeded, format!("the budget is used up: {amount}"), hint)
}
