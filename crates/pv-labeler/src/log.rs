//! One line an event, on standard error. The container runtime adds the time.

use std::fmt::Display;
use std::io::Write;

pub fn info(message: impl Display) {
    write("info", &message);
}

pub fn warning(message: impl Display) {
    write("warning", &message);
}

pub fn error(message: impl Display) {
    write("error", &message);
}

fn write(level: &str, message: &dyn Display) {
    // Messages quote users and servers, who must not be able to forge a line or drive the terminal.
    let line = format!("{level}: {}\n", message.to_string().replace(char::is_control, " "));
    // A closed log must not stop admission.
    let _ = std::io::stderr().write_all(line.as_bytes());
}
