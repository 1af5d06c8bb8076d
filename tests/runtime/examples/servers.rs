//! The two servers among the examples, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Stdio};

use super::command_for;

struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    address: String,
}

impl Server {
    fn start(example: &str, arguments: &[&str]) -> Self {
        let mut command = command_for(example);
        let command = command
            .arg("0")
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let (mut output, mut line) = (
            BufReader::new(process.stdout.take().unwrap()),
            String::new(),
        );
        output.read_line(&mut line).unwrap();
        let address = line.trim().trim_start_matches("listening on ").into();
        Self {
            process,
            output,
            address,
        }
    }

    fn connect(&self) -> TcpStream {
        TcpStream::connect(&self.address).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[track_caller]
fn exchange(client: &mut TcpStream, request: &str, expected: &str) {
    client.write_all(request.as_bytes()).unwrap();
    let mut reply = vec![0; expected.len()];
    client.read_exact(&mut reply).unwrap();
    assert_eq!(String::from_utf8_lossy(&reply), expected);
}

fn rest_of(mut reader: impl Read) -> String {
    let mut rest = String::new();
    reader.read_to_string(&mut rest).unwrap();
    rest
}

#[cfg(unix)]
#[test]
fn the_store_serves_clients_survives_bad_ones_and_shuts_down_cleanly() {
    let mut server = Server::start("kv_server", &[]);
    let (mut writer, mut reader, mut vandal) =
        (server.connect(), server.connect(), server.connect());
    exchange(
        &mut writer,
        "PING\r\n*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\na\r",
        "+PONG\r\n",
    );
    exchange(
        &mut writer,
        "\nb\r\nset gone 1\r\nDEL gone\r\n",
        "+OK\r\n+OK\r\n:1\r\n",
    );
    exchange(&mut vandal, "FLY\r\n", "-ERR unknown command\r\n");
    vandal.write_all(b"*1\r\n$-5\r\n").unwrap();
    assert_eq!(rest_of(vandal), "");
    exchange(
        &mut reader,
        "GET k\r\nGET gone\r\n",
        "$4\r\na\r\nb\r\n$-1\r\n",
    );

    let interrupt = format!("kill -INT {}", server.process.id());
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &interrupt])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!([writer, reader].map(rest_of), ["-ERR shutting down\r\n"; 2]);
    assert_eq!(rest_of(&mut server.output), "stopped with 1 key(s)\n");
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn the_store_drops_an_idle_client() {
    let server = Server::start("kv_server", &["5"]);
    assert_eq!(rest_of(server.connect()), "");
}

#[test]
fn an_axum_handler_runs_coroutines() {
    let server = Server::start("axum", &[]);
    let mut client = server.connect();
    let head = "POST /words HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: 13\r\n\r\n";
    write!(client, "{head}one two\nthree").unwrap();
    let response = rest_of(client);
    assert!(
        response.starts_with("HTTP/1.1 200") && response.ends_with("3 words\n"),
        "{response}"
    );
}
