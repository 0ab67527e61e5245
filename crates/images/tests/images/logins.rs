//! Token servers and odd replies, from a mock on loopback.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use aws_lc_rs::digest::SHA256;
use kubewright_images::{Access, AuthConfig, Error, Inspector};
use serde_json::{Value, json};

use crate::{config, digest, layer};

/// `user:right`
const RIGHT: &str = "dXNlcjpyaWdodA==";

fn digest_of(content: &str) -> String {
    format!("sha256:{}", hex::encode(aws_lc_rs::digest::digest(&SHA256, content.as_bytes())))
}

/// `refusals` counts those that `crowded` has had.
fn answer(request: &str, address: &str, refusals: &mut u32) -> (&'static str, String, String) {
    let has = |part: &str| request.contains(part);
    let ok = |body: String| ("200 OK", String::new(), body);
    let is_known = has(RIGHT) || has("refresh_token=fresh") || (has("public") && !has("Basic"));
    let (config, files) = (config("amd64").to_string(), String::from_utf8(layer("opt/bin/tool*")).unwrap());
    let manifest = |config: String, layer: String| {
        ok(json!({"config": {"digest": config}, "layers": [{"digest": layer}]}).to_string())
    };
    match () {
        () if has("/crowded/manifests/") && has("Bearer granted") && *refusals < 2 => {
            *refusals += 1;
            let status = if *refusals == 1 { "408 Request Timeout" } else { "429 Too Many Requests" };
            (status, "Retry-After: 0\r\n".into(), String::new())
        }
        () if has(" /token") && has("service=mock") && is_known => ok(json!({"token": "granted"}).to_string()),
        () if !has("Bearer granted") => {
            let realm = if has("/v2/plain/") { "token.invalid" } else { address };
            let challenge = format!("WWW-Authenticate: Bearer realm=\"http://{realm}/token\",service=\"mock\"\r\n");
            ("401 Unauthorized", challenge, String::new())
        }
        () if has("/manifests/1 ") || has("/manifests/sha256:") => manifest(digest_of(&config), digest_of(&files)),
        () if has("/manifests/other-config ") => manifest(digest('c'), digest_of(&files)),
        () if has("/manifests/other-layer ") => manifest(digest_of(&config), digest('d')),
        () if has("/manifests/quota ") => ("429 Too Many Requests", "Retry-After: 3600\r\n".into(), String::new()),
        () if has("/manifests/huge ") => ok(" ".repeat(5 << 20)),
        () if has("/manifests/busy ") => ("503 Service Unavailable", String::new(), String::new()),
        () if has(&digest_of(&files)) || has(&digest('d')) => ok(files),
        () if has("/blobs/") => ok(config),
        () => ("404 Not Found", String::new(), String::new()),
    }
}

/// Serves until the tests end, and returns its address.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let own = address.clone();
    thread::spawn(move || {
        let mut refusals = 0;
        for mut stream in listener.incoming().flatten() {
            let (mut request, mut buffer) = (String::new(), [0; 4096]);
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                request += &String::from_utf8_lossy(&buffer[..count]);
                if !request.starts_with("POST") || request.contains("&refresh_token=") {
                    break;
                }
            }
            let (status, headers, body) = answer(&request, &own, &mut refusals);
            let head = format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\nConnection: close", body.len());
            let _ = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
        }
    });
    address
}

fn docker_config(registry: &str, login: Value) -> String {
    json!({"auths": {format!("http://{registry}/v2/"): login}}).to_string()
}

fn inspector(access: Access) -> Inspector {
    Inspector::of_registries(access, "linux/amd64".parse().unwrap()).unwrap()
}

fn confirm(registry: &str, login: Value, image: &str) -> Result<(), Error> {
    confirm_with(None, registry, login, image)
}

fn confirm_with(variable: Option<String>, registry: &str, login: Value, image: &str) -> Result<(), Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, docker_config(registry, login)).unwrap();
    let (auth_config, docker_config) = (variable.map(AuthConfig), Some(file.path().into()));
    inspector(Access { auth_config, docker_config, ..Access::default() }).confirm(&format!("{registry}/{image}"))
}

#[test]
fn every_kind_of_stored_login_gets_a_token() {
    let registry = serve();
    for login in [
        json!({"auth": RIGHT}),
        json!({"username": "user", "password": "right"}),
        json!({"identitytoken": "fresh"}),
        json!({"registrytoken": "granted"}),
    ] {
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
        (json!({}), "public:quota", "429"),
        (json!({"registrytoken": "hunter2"}), "private:1", "refused the credentials"),
    ] {
        let why = confirm(&registry, login, image).unwrap_err().to_string();
        assert!(why.contains(says) && !why.contains("hunter2"), "{why}");
    }
}

#[test]
fn the_variable_comes_before_the_file_and_falls_back_on_it() {
    let registry = serve();
    let (right, wrong) = (json!({"auth": RIGHT}), json!({"username": "user", "password": "hunter2"}));
    let confirm =
        |variable: &str, file: &Value| confirm_with(Some(variable.into()), &registry, file.clone(), "private:1");
    assert_eq!(confirm(&docker_config(&registry, right.clone()), &wrong), Ok(()));
    assert_eq!(confirm(&docker_config("other.test", wrong), &right), Ok(()));
    assert_eq!(confirm("{hunter2", &right), Ok(()));
    let why = confirm("{hunter2", &json!({})).unwrap_err().to_string();
    assert!(why.contains("DOCKER_AUTH_CONFIG") && !why.contains("hunter2"), "{why}");
}

#[test]
fn a_busy_registry_is_asked_again() {
    assert_eq!(confirm(&serve(), json!({"auth": RIGHT}), "crowded:1"), Ok(()));
}

#[test]
fn what_does_not_match_its_digest_is_not_believed() {
    let (registry, inspector) = (serve(), inspector(Access::default()));
    let has_tool = |version: &str| inspector.has_program(&format!("{registry}/public{version}"), "tool", None);
    assert_eq!(has_tool(":1"), Ok(true));
    for version in [":other-config", ":other-layer", &format!("@{}", digest('a'))] {
        let why = has_tool(version).unwrap_err().to_string();
        assert!(why.contains("does not match its digest"), "{version}: {why}");
    }
}
