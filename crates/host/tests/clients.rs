//! The HTTP and Kubernetes clients against a scripted server on loopback.
#![cfg(test)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use kubewright_host::http;
use kubewright_host::kube::{Api, Kind};
use serde_json::json;

/// Gives each answer in turn, and in the end the requests that it got, as `METHOD PATH BODY`. A 429 asks for 1 s.
fn serve(answers: &[(u16, &str)]) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answers: Vec<_> = answers.iter().map(|(status, body)| (*status, (*body).to_owned())).collect();
    let answer = move |(status, body): (u16, String)| {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let head: Vec<_> = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
        let mut sent = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut sent).unwrap();
        let wait = if status == 429 { "retry-after: 1\r\n" } else { "" };
        let _ = write!(stream.get_mut(), "HTTP/1.1 {status} X\r\n{wait}connection: close\r\n\r\n{body}");
        head[0].replace("HTTP/1.1", &String::from_utf8(sent).unwrap()).trim().to_owned()
    };
    (url, thread::spawn(move || answers.into_iter().map(answer).collect()))
}

fn api(url: &str) -> Api {
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": {"server": url, "insecure-skip-tls-verify": true}}],
        "users": [{"name": "u", "user": {"token": "t"}}],
    });
    Api::from_text(&kubeconfig.to_string()).unwrap()
}

#[test]
fn failures_are_told_apart_and_only_transient_ones_repeated() {
    let (url, server) = serve(&[(503, "starting"), (404, "{}"), (403, r#"{"message": "no"}"#), (409, "{}")]);
    let get = || api(&url).get(Kind::NODE, "", "n");
    assert_eq!(get().unwrap(), None);
    assert!(get().is_err_and(|error| error.is_forbidden() && error.to_string() == "no"));
    assert!(get().unwrap_err().is_conflict());
    server.join().unwrap();
    assert!(api(&url).with_patience(Duration::ZERO).version().unwrap_err().is_unreachable());
}

#[test]
fn a_list_follows_its_pages() {
    let (url, server) =
        serve(&[(200, r#"{"items": [{}], "metadata": {"continue": "a="}}"#), (200, r#"{"items": [{}]}"#)]);
    assert_eq!(api(&url).list(Kind::POD, "n", "a=b", "").unwrap(), vec![json!({"apiVersion": "v1", "kind": "Pod"}); 2]);
    let second = server.join().unwrap().remove(1);
    assert!(second.contains("labelSelector=a%3Db") && second.contains("continue=a%3D"), "{second}");
}

#[test]
fn a_list_whose_pages_have_expired_starts_again() {
    let first = r#"{"items": [{"old": true}], "metadata": {"continue": "a"}}"#;
    let (url, server) = serve(&[(200, first), (410, r#"{"reason": "Expired"}"#), (200, r#"{"items": [{}]}"#)]);
    assert_eq!(api(&url).list(Kind::POD, "n", "", "").unwrap(), [json!({"apiVersion": "v1", "kind": "Pod"})]);
    let third = server.join().unwrap().remove(2);
    assert!(!third.contains("limit") && !third.contains("continue"), "{third}");
}

#[test]
fn a_wait_that_the_server_asks_for_outlasts_patience_and_holds_back_a_poll() {
    let (url, _) = serve(&[(429, ""), (200, "{}"), (429, ""), (200, "{}")]);
    let (client, start) = (api(&url), Instant::now());
    assert!(client.with_patience(Duration::from_millis(1)).get(Kind::NODE, "", "n").is_ok());
    let poll = || client.with_patience(Duration::ZERO).get(Kind::NODE, "", "n");
    assert_eq!(poll().unwrap_err().code(), Some(429));
    assert!(poll().is_ok() && start.elapsed() >= Duration::from_secs(2));
}

#[test]
fn an_existing_object_is_replaced_at_its_version() {
    let stored = r#"{"metadata": {"resourceVersion": "7"}}"#;
    let (url, server) = serve(&[(409, r#"{"reason": "AlreadyExists"}"#), (200, stored), (200, "{}")]);
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}});
    api(&url).dry_run().create_or_update(&node).unwrap();
    let put = &server.join().unwrap()[2];
    assert!(put.starts_with("PUT /api/v1/nodes/n?dryRun=All") && put.contains(r#""resourceVersion":"7""#), "{put}");
}

#[test]
fn a_reply_that_trickles_runs_out_of_time() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).for_each(drop);
        write!(stream, "HTTP/1.1 200 X\r\nconnection: close\r\n\r\n").unwrap();
        while stream.write_all(b".").is_ok() {
            thread::sleep(Duration::from_millis(20));
        }
    });
    let error = http::Client::for_health(Duration::from_millis(500)).unwrap().get(&url).unwrap_err();
    assert!(error.to_string().contains("timed out"), "{error}");
    server.join().unwrap();
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    assert!(!Api::from_text("users: [s3cret").unwrap_err().to_string().contains("s3cret"));
}

#[test]
fn a_reply_is_bounded_and_its_query_is_not_shown() {
    let (url, _) = serve(&[(500, "down"), (200, &"x".repeat(http::MAX_REPLY_SIZE as usize + 1))]);
    let client = http::Client::for_health(Duration::from_secs(60)).unwrap();
    assert_eq!(client.get(&url).map(|reply| (reply.status, reply.text())).unwrap(), (500, "down".to_owned()));
    let error = client.get(&format!("{url}/a?key=s3cret")).unwrap_err();
    assert_eq!(error.to_string(), format!("cannot get {url}/a: it is larger than the limit of 4 MiB"));
}

#[test]
fn a_malformed_url_is_not_quoted() {
    let error =
        http::Client::for_health(Duration::ZERO).unwrap().get("https://127.0.0.1:port/a?key=s3cret").unwrap_err();
    assert_eq!(error.to_string(), "cannot get a malformed URL: invalid port number");
}
