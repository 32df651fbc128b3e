//! Takes back a login that a client has refreshed, if the copy looks sound.

use std::fs;
use std::path::Path;

use countersign_core::Result;
use countersign_workspace::replace_file;
use serde_json::Value;
use tracing::debug;

use super::refresh::{is_refresh, update};
use super::{Login, parse_object};

const MAX_BYTES: u64 = 1 << 20;
const MAX_TRIES: usize = 3;

impl Login {
    /// A client that refreshes its login voids the old one, so the new tokens have to go back. They
    /// do only if `copy` is a refresh of what was lent, and the user still has what was lent.
    ///
    /// The result is the refreshed login, whether or not it went back.
    pub(super) fn take_back(&self, copy: &Path) -> Result<Option<Self>> {
        let is_plain = copy.canonicalize().is_ok_and(|real| real == copy)
            && copy.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_BYTES);
        if !is_plain {
            debug!(path = %copy.display(), "the client's login is gone, or is no plain file");
            return Ok(None);
        }
        let Some(new) = Self::read(copy.to_owned(), self.provider.clone()) else { return Ok(None) };
        let Some((lent, fresh)) = parse_object(&self.bytes).zip(parse_object(&new.bytes)) else {
            return Ok(None);
        };
        if !is_refresh(&lent, &fresh) {
            debug!(path = %copy.display(), "the client's login is no refresh of what was lent");
            return Ok(None);
        }
        // Another call, or the user's own client, may write the file between two of our steps.
        for _ in 0..MAX_TRIES {
            let Ok(current) = fs::read(&self.original) else { break };
            let Some(updated) = parse_object(&current).and_then(|now| update(now, &lent, &fresh))
            else {
                debug!(path = %self.original.display(), "the user's login has changed meanwhile");
                break;
            };
            let bytes = if updated == fresh {
                new.bytes.clone()
            } else {
                Value::Object(updated).to_string().into_bytes()
            };
            if replace_file(&self.original, &current, &bytes)? {
                break;
            }
        }
        Ok(Some(Self { original: self.original.clone(), ..new }))
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use serde_json::json;

    use super::*;

    fn login(age: &str, expiry: u64) -> Value {
        json!({"oauth": {
            "accessToken": format!("made-up-access-token-{age}"),
            "refreshToken": format!("made-up-refresh-token-{age}"),
            "expiresAt": expiry,
            "scopes": ["inference"],
        }})
    }

    fn with(mut login: Value, name: &str, value: Value) -> Value {
        login["oauth"][name] = value;
        login
    }

    /// The user's file after `lent` was lent, the file became `meanwhile`, and the client left `copy`.
    fn after(lent: &Value, meanwhile: Option<&Value>, copy: &str) -> Option<Value> {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        let [original, copied] = ["original", "copy"].map(|name| top.join(name));
        fs::write(&original, lent.to_string()).unwrap();
        let login = Login::read(original.clone(), None).unwrap();
        match meanwhile {
            Some(now) => fs::write(&original, now.to_string()).unwrap(),
            None => fs::remove_file(&original).unwrap(),
        }
        fs::write(&copied, copy).unwrap();
        login.take_back(&copied).unwrap();
        fs::read(original).ok().map(|bytes| serde_json::from_slice(&bytes).unwrap())
    }

    fn goes_back(lent: &Value, copy: &Value) -> bool {
        let now = after(lent, Some(lent), &copy.to_string()).unwrap();
        assert!(now == *lent || now == *copy, "{now}");
        now == *copy
    }

    #[test]
    fn a_blank_damaged_or_older_copy_stays_where_it_is() {
        let old = login("old", 100);
        let new = login("new", 200);
        assert!(goes_back(&old, &new));
        for text in ["", "{}", "null", "[]", &new.to_string()[..40]] {
            assert_eq!(after(&old, Some(&old), text), Some(old.clone()), "{text}");
        }
        for copy in [
            json!({"oauth": {}}),
            json!({"oauth": null}),
            login("new", 99),
            with(new.clone(), "expiresAt", json!(null)),
            with(new.clone(), "accessToken", json!("")),
            with(new.clone(), "accessToken", json!(" ".repeat(30))),
            with(new.clone(), "refreshToken", json!(null)),
            with(new.clone(), "refreshToken", json!(7)),
            with(new.clone(), "refreshToken", json!("x")),
            with(new.clone(), "refreshToken", json!("made-up-refresh-token-o")),
            with(old.clone(), "expiresAt", json!(999)),
        ] {
            assert!(!goes_back(&old, &copy), "{copy}");
        }
    }

    #[test]
    fn only_tokens_and_times_are_taken() {
        let old = login("old", 100);
        let new = login("new", 200);
        let mut copy = with(new.clone(), "scopes", json!([]));
        copy["apiKey"] = "made-up-key-of-somebody-else".into();
        copy["oauth"]["baseUrl"] = "https://elsewhere.invalid".into();
        assert_eq!(after(&old, Some(&old), &copy.to_string()), Some(new));
        let key = |key: &str| json!({"type": "api", "key": key});
        assert!(!goes_back(&key("mine"), &key("theirs")));
    }

    #[test]
    fn what_the_user_did_meanwhile_stands() {
        let old = login("old", 100);
        let copy = login("new", 200).to_string();
        assert_eq!(after(&old, None, &copy), None);
        for now in [json!({}), login("newest", 300), with(old.clone(), "accessToken", json!(""))] {
            assert_eq!(after(&old, Some(&now), &copy), Some(now));
        }
        let mut now = old.clone();
        let mut both = login("new", 200);
        now["other"] = json!({"token": "added meanwhile"});
        both["other"] = now["other"].clone();
        assert_eq!(after(&old, Some(&now), &copy), Some(both));
    }

    #[test]
    fn a_date_or_a_web_token_tells_the_age_and_the_account() {
        let dated = |token: &str, account: &str, day: u8| {
            let time = format!("2026-01-0{day}T00:00:00.5Z");
            json!({"tokens": {"access_token": token, "account_id": account}, "last_refresh": time})
        };
        assert!(goes_back(&dated("old", "me", 2), &dated("new", "me", 3)));
        assert!(!goes_back(&dated("old", "me", 2), &dated("new", "me", 1)));
        assert!(!goes_back(&dated("old", "me", 2), &dated("new", "them", 3)));

        let signed = |subject: &str, expiry: u64| {
            let claims = json!({"sub": subject, "exp": expiry}).to_string();
            let claims = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(claims);
            json!({"accessToken": format!("header.{claims}.signature")})
        };
        assert!(goes_back(&signed("me", 2), &signed("me", 3)));
        assert!(!goes_back(&signed("me", 2), &signed("me", 1)));
        assert!(!goes_back(&signed("me", 2), &signed("them", 3)));
    }
}
