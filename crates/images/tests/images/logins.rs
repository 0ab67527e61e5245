//! Token servers and odd replies, from a mock on loopback.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use kubewright_images::{Access, Error, Inspector};
use serde_json::{Value, json};

use crate::{config, digest};

/// `user:right`
const RIGHT: &str = "dXNlcjpyaWdodA==";

fn answer(request: &str, address: &str) -> (&'static str, String, String) {
    let has = |part: &str| request.contains(part);
    let ok = |body: String| ("200 OK", String::new(), body);
    let is_known = has(RIGHT) || has("refresh_token=fresh") || (has("public") && !has("Basic"));
    match () {
        () if has(" /token") && has("service=mock") && is_known => ok(json!({"token": "granted"}).to_string()),
        () if !has("Bearer granted") => {
            let realm = if has("/v2/plain/") { "token.invalid" } else { address };
            let challenge = format!("WWW-Authenticate: Bearer realm=\"http://{realm}/token\",service=\"mock\"\r\n");
            ("401 Unauthorized", challenge, String::new())
        }
        () if has("/manifests/1 ") => ok(json!({"config": {"digest": digest('c')}, "layers": []}).to_string()),
        () if has("/manifests/huge ") => ok(" ".repeat(5 << 20)),
        () if has("/manifests/busy ") => ("503 Service Unavailable", String::new(), String::new()),
        () if has("/blobs/") => ok(config("amd64").to_string()),
        () => ("404 Not Found", String::new(), String::new()),
    }
}

/// Serves until the tests end, and returns its address.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let own = address.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut request, mut buffer) = (String::new(), [0; 4096]);
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                request += &String::from_utf8_lossy(&buffer[..count]);
                if !request.starts_with("POST") || request.contains("&refresh_token=") {
                    break;
                }
            }
            let (status, headers, body) = answer(&request, &own);
            let head = format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\nConnection: close", body.len());
            let _ = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
        }
    });
    address
}

fn confirm(registry: &str, login: Value, image: &str) -> Result<(), Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"auths": {format!("http://{registry}/v2/"): login}}).to_string()).unwrap();
    let access = Access { docker_config: Some(file.path().into()), ..Access::default() };
    Inspector::of_registries(access, "linux/amd64".parse().unwrap())?.confirm(&format!("{registry}/{image}"))
}

#[test]
fn every_kind_of_stored_login_gets_a_token() {
    let registry = serve();
    for login in
        [json!({"auth": RIGHT}), json!({"username": "user", "password": "right"}), json!({"identitytoken": "fresh"})]
    {
        assert_eq!(confirm(&registry, login, "private:1"), Ok(()));
    }
    assert_eq!(confirm(&registry, json!({}), "public:1"), Ok(()));
    assert_eq!(confirm(&registry, json!({}), "public:2"), Err(Error::Absent));
}

#[test]
fn no_other_failure_passes_for_a_missing_image() {
    let registry = serve();
    for (login, image, says) in [
        (json!({"username": "user", "password": "hunter2"}), "private:1", "refused the credentials"),
        (json!({}), "private:1", "none are stored"),
        (json!({"auth": RIGHT}), "plain:1", "does not use HTTPS"),
        (json!({}), "public:busy", "503"),
        (json!({}), "public:huge", "4 MiB"),
    ] {
        let why = confirm(&registry, login, image).unwrap_err().to_string();
        assert!(why.contains(says) && !why.contains("hunter2"), "{why}");
    }
}
