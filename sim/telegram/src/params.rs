//! A request's parameters. Wherever they came from, each value is a string or a file.

use std::collections::BTreeMap;
use std::convert::Infallible;

use bytes::Bytes;
use serde_json::value::RawValue;

/// Parameters by name. Of two with one name, the first counts.
#[derive(Clone, Debug, Default)]
pub struct Params {
    values: BTreeMap<String, String>,
    /// Each with the name that it was uploaded under.
    files: BTreeMap<String, (String, Bytes)>,
}

impl Params {
    /// Reads the query string and a JSON, URL-encoded or multipart body. The error names what
    /// was wrong with the body.
    pub async fn parse(query: &str, content_type: &str, body: Bytes) -> Result<Self, String> {
        let mut params = Self::default();
        params.add_form(query.as_bytes());
        let kind = content_type.split(';').next().unwrap_or_default().trim();
        if body.is_empty() {
            return Ok(params);
        }
        if kind.eq_ignore_ascii_case("application/json") {
            params
                .add_json(&body)
                .map_err(|e| format!("can't parse JSON body: {e}"))?;
        } else if kind.eq_ignore_ascii_case("application/x-www-form-urlencoded") {
            params.add_form(&body);
        } else if kind.eq_ignore_ascii_case("multipart/form-data") {
            let added = params.add_multipart(content_type, body).await;
            added.map_err(|e| format!("can't parse multipart body: {e}"))?;
        }
        Ok(params)
    }

    /// Reads a JSON object.
    pub fn from_json(body: &str) -> Result<Self, serde_json::Error> {
        let mut params = Self::default();
        params.add_json(body.as_bytes())?;
        Ok(params)
    }

    pub(super) fn add(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.values
            .entry(name.into())
            .or_insert_with(|| value.into());
    }

    fn add_form(&mut self, form: &[u8]) {
        for (name, value) in form_urlencoded::parse(form) {
            self.add(name, value);
        }
    }

    fn add_json(&mut self, body: &[u8]) -> Result<(), serde_json::Error> {
        for (name, value) in serde_json::from_slice::<BTreeMap<String, &RawValue>>(body)? {
            match value.get() {
                text if text.starts_with('"') => {
                    self.add(name, serde_json::from_str::<String>(text)?)
                }
                other => self.add(name, other),
            }
        }
        Ok(())
    }

    async fn add_multipart(&mut self, content_type: &str, body: Bytes) -> multer::Result<()> {
        let stream = futures_util::stream::iter([Ok::<_, Infallible>(body)]);
        let mut parts = multer::Multipart::new(stream, multer::parse_boundary(content_type)?);
        while let Some(part) = parts.next_field().await? {
            let name = part.name().unwrap_or_default().to_owned();
            match part.file_name().map(str::to_owned) {
                Some(file) => drop(self.files.insert(name, (file, part.bytes().await?))),
                None => self.add(name, part.text().await?),
            }
        }
        Ok(())
    }

    /// An empty value counts as absent.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.values
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub(super) fn file(&self, name: &str) -> Option<&(String, Bytes)> {
        self.files.get(name)
    }

    pub(super) fn integer(&self, name: &str) -> Option<i64> {
        self.text(name)?.trim().parse().ok()
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        let value = self.text(name).unwrap_or_default().trim();
        ["true", "yes", "1"]
            .iter()
            .any(|truth| value.eq_ignore_ascii_case(truth))
    }
}
