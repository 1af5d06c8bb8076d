//! The servers among the examples, on loopback.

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

    #[cfg(unix)]
    fn interrupt(&self) {
        let interrupt = format!("kill -INT {}", self.process.id());
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-c", &interrupt]).status().unwrap().success());
    }

    /// Sends an HTTP request, whose response is the rest of the stream.
    fn request(&self, start: &str, body: &str) -> TcpStream {
        let (mut client, length) = (self.connect(), body.len());
        let head = format!("host: localhost\r\nconnection: close\r\ncontent-length: {length}");
        write!(client, "{start} HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
        client
    }

    /// The next line of its output.
    fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim().trim_start_matches("INFO ").into()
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

    server.interrupt();
    assert_eq!([writer, reader].map(rest_of), ["-ERR shutting down\r\n"; 2]);
    assert_eq!(rest_of(&mut server.output), "stopped with 1 key(s)\n");
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn the_store_drops_an_idle_client() {
    let server = Server::start("kv_server", &["5"]);
    assert_eq!(rest_of(server.connect()), "");
}

/// The status and the body.
fn response(client: TcpStream) -> String {
    let response = rest_of(client);
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    format!("{} {body}", &head[9..12]).trim().into()
}

#[test]
fn the_shop_serves_both_kinds_of_handler_in_their_spans() {
    let mut server = Server::start("axum", &[]);
    for _ in 0..2 {
        let order = server.request("POST /order", "nails glue");
        assert_eq!(response(order), "200 3 complete set(s)");
        let mut lines = [(); 3].map(|()| server.line());
        lines[..2].sort();
        let in_order = lines.map(|it| it.replace(r#"order{items="nails glue"}"#, "order"));
        let expected = [
            r#"order:count{item="glue"}: count=3"#,
            r#"order:count{item="nails"}: count=500"#,
            "order: sets=3",
        ];
        assert_eq!(in_order, expected);

        let stock = server.request("GET /stock/glue", "");
        assert_eq!(response(stock), "200 3 in stock");
        assert_eq!(server.line(), r#"stock:count{item="glue"}: count=3"#);
    }
    for (items, status) in [("", "400"), ("glue gold", "404"), ("glue unicorn", "504")] {
        assert_eq!(response(server.request("POST /order", items)), status);
    }
}

#[cfg(unix)]
#[test]
fn the_shop_forgets_a_client_that_leaves_and_finishes_an_order_before_it_stops() {
    let mut server = Server::start("axum", &[]);
    let leaving = server.request("POST /order", "unicorn glue");
    assert!(server.line().ends_with("count=3"));
    drop(leaving);

    let staying = server.request("POST /order", "anvil");
    assert_eq!(server.line(), "looking for an anvil");
    server.interrupt();
    assert_eq!(response(staying), "200 1 complete set(s)");
    assert!(rest_of(&mut server.output).ends_with("sets=1\nstopped\n"));
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn the_chat_answers_every_command_under_traffic_from_both_sides() {
    const CLIENTS: usize = 4;
    const COMMANDS: usize = 500;
    let server = Server::start("chat", &[]);
    let clients = [(); CLIENTS].map(|()| server.connect());
    for (index, client) in clients.iter().enumerate() {
        let patience = std::time::Duration::from_secs(60);
        client.set_read_timeout(Some(patience)).unwrap();
        // An answer shows that this client is in the room.
        let mut client = client.try_clone().unwrap();
        exchange(
            &mut client,
            &format!("FLY {index}\n"),
            "ERR unknown command\n",
        );
    }
    exchange(&mut clients[0].try_clone().unwrap(), "WHO\n", "ONLINE 4\n");
    std::thread::scope(|threads| {
        for mut client in &clients {
            threads.spawn(move || {
                // Each command goes in two parts, so that a message can arrive in the middle of a line.
                for n in 0..COMMANDS {
                    client.write_all(b"SAY ").unwrap();
                    client.write_all(format!("{n}\n").as_bytes()).unwrap();
                }
            });
            threads.spawn(move || {
                let (mut answers, mut heard) = (0, [0; CLIENTS]);
                for line in BufReader::new(client)
                    .lines()
                    .take(COMMANDS * (CLIENTS + 1))
                {
                    match line.unwrap().split(' ').collect::<Vec<_>>()[..] {
                        ["OK"] => answers += 1,
                        ["FROM", id, n] => {
                            let next = &mut heard[id.parse::<usize>().unwrap() - 1];
                            assert_eq!(n, next.to_string());
                            *next += 1;
                        }
                        ref other => panic!("{other:?}"),
                    }
                }
                assert_eq!((answers, heard), (COMMANDS, [COMMANDS; CLIENTS]));
            });
        }
    });
}
