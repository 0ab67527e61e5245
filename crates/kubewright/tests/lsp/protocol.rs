//! The server's life, and messages that no editor should send.

use std::io::Write;
use std::process::Stdio;

use super::*;

const SECRET: &str = "0123456789hunter";

fn refusal(editor: &mut Editor, method: &str, params: Value) -> String {
    editor.request(method, params).unwrap_err().to_string()
}

#[test]
fn requests_are_served_between_initialize_and_shutdown() {
    let mut editor = Editor::start(kubewright("lsp").arg("--stdio")).unwrap();
    assert!(refusal(&mut editor, "textDocument/hover", json!({})).starts_with("-32002"));
    let mut editor = editor.initialize(&json!({"textDocument": 7})).unwrap();
    assert!(refusal(&mut editor, "textDocument/rename", json!({})).starts_with("-32601"));
    assert!(refusal(&mut editor, "initialize", json!({})).starts_with("-32600"));
    editor.request("shutdown", Value::Null).unwrap();
    assert!(refusal(&mut editor, "textDocument/hover", json!({})).starts_with("-32600"));
    assert_eq!(editor.exit().unwrap(), (Some(0), String::new()));
    assert_eq!(super::editor().exit().unwrap(), (Some(1), String::new()));
}

#[test]
fn no_message_stops_the_server_and_none_is_quoted() {
    let mut editor = editor();
    let token = format!("abcdef.{SECRET}");
    let text = format!("{FAULTY}controlPlaneEndpoint: {token}:x\n{token}: 1\n");
    assert!(diagnostics(&mut editor, URI, &text).len() > 3);

    let (cut, surrogate) = (format!("{{\"text\": \"{token}"), format!("{{\"method\": \"\\ud83d{token}\"}}"));
    let deep = "[".repeat(100_000);
    for body in [b"".as_slice(), b"[]", b"\xff\xfe", cut.as_bytes(), surrogate.as_bytes(), deep.as_bytes()] {
        editor.send_body(body).unwrap();
    }
    let place = |line: Value| json!({"line": line, "character": u64::MAX});
    let odd = [json!(null), json!(-1), json!(1e99), json!(token), json!([token]), place(json!(3)), place(json!(token))];
    for value in odd {
        let range = json!({"start": value, "end": place(json!(0))});
        let whole = json!({
            "textDocument": {"uri": URI}, "position": value, "range": range, "context": {},
            "contentChanges": [{"range": range, "text": ""}],
        });
        for params in [whole, json!({"textDocument": {"uri": value, "text": value}}), value] {
            for method in ["completion", "hover", "codeAction"] {
                let answer = editor.request(&format!("textDocument/{method}"), params.clone());
                let said = answer.err().map(|error| error.to_string()).unwrap_or_default();
                assert!(said.is_empty() || said.starts_with("-32602") && !said.contains(SECRET), "{said}");
            }
            for method in ["didChange", "didSave", "other"] {
                editor.notify(&format!("textDocument/{method}"), params.clone()).unwrap();
            }
        }
    }
    assert_eq!(diagnostics(&mut editor, URI, FAULTY).len(), 2);
    assert!(!format!("{:?}", editor.heard).contains(SECRET), "{:?}", editor.heard);
    assert_eq!(editor.exit().unwrap().1, "");
}

#[test]
fn a_stream_that_is_not_the_protocol_ends_the_server_cleanly() {
    let streams = [format!("token: {SECRET}\n\n"), format!("Content-Length: {}\r\n\r\n{SECRET}", u64::MAX)];
    for (stream, complaint) in streams.iter().zip(["error: standard input is not the Language Server Protocol", ""]) {
        let mut server =
            kubewright("lsp").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        server.stdin.take().unwrap().write_all(stream.as_bytes()).unwrap();
        let output = server.wait_with_output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), said.split(';').next().unwrap()), (Some(1), complaint));
    }
}

#[test]
fn a_change_to_a_range_is_taken_too() {
    let mut editor = editor();
    let range = diagnostics(&mut editor, URI, FAULTY)[1]["range"].clone();
    let changes = json!([{"range": range, "text": "podSubnet"}]);
    editor.notify("textDocument/didChange", json!({"textDocument": {"uri": URI}, "contentChanges": changes})).unwrap();
    assert_eq!(settled(&mut editor, URI).unwrap().len(), 1);
}
