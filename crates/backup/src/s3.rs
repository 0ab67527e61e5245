//! S3-compatible storage, with AWS's usual variables.

use std::io::Read;
use std::time::Duration;

use kubewright_model::{Context, Error, Result};
use reqwest::blocking::{Client, RequestBuilder, Response};
use rusty_s3::actions::{CreateMultipartUpload, ListObjectsV2};
use rusty_s3::{Credentials, S3Action, UrlStyle};

const SIGNATURE_LIFE: Duration = Duration::from_mins(15);
const PART_BYTES: u64 = 16 << 20;
const LARGEST_REPLY: u64 = 16 << 20;
const ATTEMPTS: u32 = 3;
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// For a request's answer to begin, and then for each part of it.
const SILENCE: Duration = Duration::from_secs(120);

pub struct Bucket {
    bucket: rusty_s3::Bucket,
    credentials: Credentials,
    client: Client,
    /// Empty, or it ends in `/`.
    pub(crate) prefix: String,
}

impl Bucket {
    pub(crate) fn new(name: &str, prefix: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let first = |names: &[&str]| {
            names.iter().filter_map(|it| variable(it)).map(|it| it.trim().to_owned()).find(|it| !it.is_empty())
        };
        let (key, secret) = first(&["AWS_ACCESS_KEY_ID"]).zip(first(&["AWS_SECRET_ACCESS_KEY"])).ok_or_else(|| {
            let help =
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY and, for another store than AWS's, AWS_ENDPOINT_URL";
            Error::with_help(format!("there are no credentials for s3://{name}"), help)
        })?;
        let credentials = match first(&["AWS_SESSION_TOKEN"]) {
            Some(token) => Credentials::new_with_token(key, secret, token),
            None => Credentials::new(key, secret),
        };
        let region = first(&["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or("us-east-1".to_owned());
        let endpoint = first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
        let style = if endpoint.is_some() || name.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost };
        let endpoint = endpoint.unwrap_or(format!("https://s3.{region}.amazonaws.com")).parse().ok();
        let bucket = endpoint.and_then(|url| rusty_s3::Bucket::new(url, style, name.to_owned(), region).ok());
        let bucket = bucket.context("AWS_ENDPOINT_URL is no http or https URL, or the bucket's name is not valid")?;

        let mut client = Client::builder()
            .connect_timeout(CONNECT_LIMIT)
            .timeout(SILENCE)
            .redirect(reqwest::redirect::Policy::none());
        if let Some(path) = first(&["AWS_CA_BUNDLE"]) {
            let bundle = std::fs::read(&path).context(format!("cannot read {path}"))?;
            client = client
                .tls_certs_only(reqwest::Certificate::from_pem_bundle(&bundle).context(format!("cannot read {path}"))?);
        }
        Ok(Self {
            bucket,
            credentials,
            client: client.build().context("cannot set up TLS")?,
            prefix: prefix.to_owned(),
        })
    }

    pub(crate) fn name(&self) -> &str {
        self.bucket.name()
    }

    /// The name and the size of each object right below the prefix.
    pub(crate) fn list(&self) -> Result<Vec<(String, u64)>> {
        let (mut found, mut next) = (Vec::new(), None::<String>);
        loop {
            let mut action = self.bucket.list_objects_v2(Some(&self.credentials));
            action.with_prefix(&self.prefix);
            action.with_delimiter("/");
            next.take().into_iter().for_each(|token| action.with_continuation_token(token));
            let text = text(self.send(|| self.client.get(action.sign(SIGNATURE_LIFE)))?)?;
            let page = ListObjectsV2::parse_response(&text).ok().context("the store's answer is no listing")?;
            let named =
                page.contents.iter().filter_map(|it| Some((it.key.strip_prefix(&self.prefix)?.to_owned(), it.size?)));
            found.extend(named);
            next = page.next_continuation_token.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(found);
            }
        }
    }

    pub(crate) fn get(&self, name: &str) -> Result<Response> {
        let key = self.key(name);
        self.send(|| self.client.get(self.bucket.get_object(Some(&self.credentials), &key).sign(SIGNATURE_LIFE)))
    }

    pub(crate) fn delete(&self, name: &str) -> Result<()> {
        let key = self.key(name);
        self.send(|| self.client.delete(self.bucket.delete_object(Some(&self.credentials), &key).sign(SIGNATURE_LIFE)))
            .map(drop)
    }

    /// The object appears only once all of `bytes` has arrived.
    pub(crate) fn put(&self, name: &str, bytes: &mut dyn Read) -> Result<()> {
        let (key, credentials) = (self.key(name), Some(&self.credentials));
        let mut next_part = || {
            let mut part = Vec::new();
            bytes.take(PART_BYTES).read_to_end(&mut part).map(|_| part).context("cannot read the backup")
        };
        let mut part = next_part()?;
        if (part.len() as u64) < PART_BYTES {
            return self
                .send(|| {
                    self.client.put(self.bucket.put_object(credentials, &key).sign(SIGNATURE_LIFE)).body(part.clone())
                })
                .map(drop);
        }
        let begun =
            text(self.send(|| {
                self.client.post(self.bucket.create_multipart_upload(credentials, &key).sign(SIGNATURE_LIFE))
            })?)?;
        let begun =
            CreateMultipartUpload::parse_response(&begun).ok().context("the store does not take an upload in parts")?;
        let (id, mut tags) = (begun.upload_id(), Vec::new());
        let mut upload = || {
            for number in 1..u16::MAX {
                let url = || self.bucket.upload_part(credentials, &key, number, id).sign(SIGNATURE_LIFE);
                let reply = self.send(|| self.client.put(url()).body(part.clone()))?;
                tags.push(
                    reply
                        .headers()
                        .get("etag")
                        .and_then(|tag| tag.to_str().ok())
                        .context("the store gave no ETag")?
                        .to_owned(),
                );
                part = next_part()?;
                if part.is_empty() {
                    break;
                }
            }
            let action =
                || self.bucket.complete_multipart_upload(credentials, &key, id, tags.iter().map(String::as_str));
            let answer = text(self.send(|| self.client.post(action().sign(SIGNATURE_LIFE)).body(action().body()))?)?;
            // This one request can fail after its 200.
            if answer.contains("<Error>") {
                Err(Error::new(format!("the store answers {}", complaint(&answer))))
            } else {
                Ok(())
            }
        };
        upload().inspect_err(|_| {
            drop(
                self.client
                    .delete(self.bucket.abort_multipart_upload(credentials, &key, id).sign(SIGNATURE_LIFE))
                    .send(),
            )
        })
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// No message holds the URL, which is signed.
    fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Response> {
        let mut fault = String::new();
        for attempt in 0..ATTEMPTS {
            std::thread::sleep(Duration::from_millis(500) * attempt);
            match request().send() {
                Ok(reply) if reply.status().is_success() => return Ok(reply),
                Ok(reply) => {
                    let status = reply.status();
                    fault = format!("the store answers {status} {}", complaint(&text(reply).unwrap_or_default()));
                    if !status.is_server_error() && status.as_u16() != 429 {
                        break;
                    }
                }
                Err(error) => {
                    let error = error.without_url();
                    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source()).last();
                    fault = format!("the store cannot be reached: {}", cause.unwrap_or(&error));
                }
            }
        }
        Err(Error::new(fault.trim_end()))
    }
}

fn text(reply: Response) -> Result<String> {
    let mut text = String::new();
    reply.take(LARGEST_REPLY).read_to_string(&mut text).map(|_| text).ok().context("the store's answer cannot be read")
}

/// Only its code, since the rest may quote the request.
fn complaint(answer: &str) -> String {
    let code = answer.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
    code.map(|(code, _)| format!("({})", code.chars().take(60).collect::<String>())).unwrap_or_default()
}
