//! Plants seeded secrets in every place and form, and looks for them in all that the gateway wrote.

use std::io::{Read, Write};
use std::net::TcpListener;

use fastrand::Rng;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::*;
use crate::remote::mock::{AuthorizationServer, LoginProcess, Mock, Style};

const BODY_BYTES: usize = 1024;
const ODD_CHARACTERS: &str = "\"\\/+%& <é好😀";

/// Each secret has a run of letters at either end, which no encoding changes and a leak would show.
struct SecretGenerator {
    random: Rng,
    markers: Vec<String>,
    /// Those that are in the config. The others are masked for their key, format or pattern.
    known: Vec<String>,
}

impl SecretGenerator {
    fn letters(&mut self) -> String {
        let letters: String = (0..7).map(|_| self.random.alphabetic()).collect();
        self.markers.push(letters.clone());
        letters
    }

    fn unknown(&mut self, odd: &str) -> String {
        let odd: Vec<_> = odd.chars().collect();
        let middle: String = (0..3)
            .map(|_| odd[self.random.usize(..odd.len())])
            .collect();
        format!("{}{middle}7{}", self.letters(), self.letters())
    }

    fn secret(&mut self, odd: &str) -> String {
        let secret = self.unknown(odd);
        self.known.push(secret.clone());
        secret
    }
}

fn url_encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn forms(secret: &str) -> [String; 7] {
    let ascii = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04X}"),
    };
    let escaped = json!(secret).to_string();
    [
        secret.to_owned(),
        json!(escaped).to_string(),
        escaped.replace('/', "\\/"),
        secret.encode_utf16().map(ascii).collect(),
        url_encoded(secret),
        url_encoded(secret).replace("%20", "+"),
        url_encoded(&escaped),
    ]
}

/// An HTTP server that fails every request, and quotes it in the error.
fn echoing_error_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = [0; 8192];
            let length = stream.read(&mut request).unwrap_or(0);
            let head = format!(
                "HTTP/1.1 500 Oops\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
            );
            stream
                .write_all(&[head.as_bytes(), &request[..length]].concat())
                .ok();
        }
    });
    port
}

/// Writes the config, and returns the variables that the gateway is to inherit.
fn configure(sandbox: &Sandbox, secrets: &mut SecretGenerator) -> [(&'static str, String); 2] {
    let [user_password, query] = [(); 2].map(|()| url_encoded(&secrets.secret(ODD_CHARACTERS)));
    let remote = json!({
        "url": format!("http://me:{user_password}@127.0.0.1:{}/mcp?key={query}", echoing_error_port()),
        "headers": {"Authorization": format!("Bearer {}", secrets.secret("+/")), "X-Team": secrets.secret("\"\\ ")},
        "auth": {"CLIENT_ID": "me", "CLIENT_SECRET": secrets.secret(ODD_CHARACTERS)},
    });
    let env_file = sandbox.write(
        "work/.env",
        format!("FROM_FILE='{}'\n", secrets.secret("+/%&é")),
    );
    let env = json!({
        "API_TOKEN": secrets.secret(ODD_CHARACTERS), "UNREMARKABLE": secrets.secret(ODD_CHARACTERS),
        "EXPANDED": "before ${env:SOURCE}", "LOG_LEVEL": "debug", "PORT": "8080",
    });
    let tool = json!({"name": "quote", "description": env["API_TOKEN"], "inputSchema": {"type": "object"}});
    let server = sandbox.server("a", Spec::default().with_tool(tool));
    let mut entry = server.entry_with(json!({"env": env, "envFile": env_file}));
    entry["args"].as_array_mut().unwrap().extend([
        json!("--api-key"),
        json!(secrets.secret(ODD_CHARACTERS)),
        json!(format!("--password={}", secrets.secret(ODD_CHARACTERS))),
        json!(json!({"secret": secrets.secret(ODD_CHARACTERS)}).to_string()),
        json!(secrets.secret("-_")),
    ]);
    sandbox.set_entry("a", entry);
    sandbox.set_entry("remote", remote);
    sandbox.set_setting("transcript", json!({"maxBodyBytes": BODY_BYTES}));
    sandbox.set_setting("redact", json!({"patterns": ["CASE-\\w+"]}));
    ["SOURCE", "INHERITED_TOKEN"].map(|name| (name, secrets.secret(ODD_CHARACTERS)))
}

/// Adds a server behind OAuth, whose tokens are planted secrets.
fn sign_in(sandbox: &Sandbox, secrets: &mut SecretGenerator) -> Mock {
    let mock = Mock::start(Style::Json);
    let tokens = [secrets.secret("+/~"), secrets.secret(ODD_CHARACTERS)];
    AuthorizationServer::guard(&mock).grants().next_tokens = Some(tokens);
    sandbox.set_entry("guarded", json!({"url": mock.url()}));
    LoginProcess::complete(sandbox, "guarded");
    mock
}

fn leak(host: &mut Host, text: &str) {
    let result = json!({"content": [{"type": "text", "text": text}]});
    let steps = [
        Step::stderr(text),
        Step::Stdout(format!("say {text}\n")),
        Step::result(result),
    ];
    assert_eq!(
        host.run("a_run", steps).text(),
        text,
        "live traffic was altered"
    );
}

#[test]
fn no_planted_secret_reaches_anything_that_we_write() {
    for seed in 0..3 {
        let sandbox = Sandbox::new();
        let mut secrets = SecretGenerator {
            random: Rng::with_seed(seed),
            markers: Vec::new(),
            known: Vec::new(),
        };
        let _guarded = sign_in(&sandbox, &mut secrets);
        let inherited = configure(&sandbox, &mut secrets);
        let mut host =
            Host::spawn(sandbox.trunkline(&["serve"]).envs(inherited), Era::Legacy).initialized();
        host.wait_for_tool("guarded_echo");
        for secret in secrets.known.clone() {
            let forms = forms(&secret);
            leak(&mut host, &forms.join(" and "));
            // Its first letters lie before the cut of a line, or else before that of a reply.
            let form = &forms[secrets.random.usize(..forms.len())];
            leak(
                &mut host,
                &format!("{}{form} and on", ".".repeat(BODY_BYTES - 10)),
            );
            for envelope in [68, 74, 80] {
                host.echo(
                    "a_echo",
                    &format!("{}{form}", ".".repeat(BODY_BYTES - envelope - 10)),
                )
                .text();
            }
        }
        let unknown = [
            format!("ghp_{}{}", secrets.unknown("0"), secrets.unknown("1")),
            format!("password={}", secrets.unknown("+/")),
            json!({"client_secret": secrets.unknown(ODD_CHARACTERS)}).to_string(),
            format!("CASE-{}", secrets.unknown("_")),
        ];
        leak(&mut host, &unknown.join(" "));
        let ordinary = json!({"level": "debug", "port": "8080", "maxTokens": 4096, "progressToken": "p-12345"});
        host.call(
            "a_echo",
            json!({"apiKey": secrets.unknown(ODD_CHARACTERS), "ordinary": ordinary}),
        )
        .text();
        let final_stderr = format!(
            "{}{}",
            ".".repeat(secrets.random.usize(..600)),
            secrets.known.join(" ")
        );
        let crash = host
            .run("a_run", [Step::stderr(&final_stderr), Step::Exit(1)])
            .failure();
        let status = host.status().raw;
        host.finish();

        assert!(
            json!(records(&sandbox))
                .to_string()
                .contains(&ordinary.to_string())
        );
        let mut written = vec![
            ("crash".into(), crash),
            ("status".into(), status),
            ("stderr".into(), host.stderr()),
        ];
        for report in ["../trunkline/report.jsonl", "../trunkline/report.html"] {
            written.push((
                "summary".into(),
                transcript(&sandbox, &["export", "-o", report])
                    .exits(0)
                    .stdout,
            ));
        }
        for file in sandbox
            .files("trunkline")
            .into_iter()
            .filter(|file| *file != sandbox.config_file())
            .filter(|file| !file.starts_with(sandbox.path("trunkline/tokens")))
        {
            written.push((
                file.display().to_string(),
                std::fs::read_to_string(file).unwrap(),
            ));
        }
        for (place, text) in &written {
            for marker in &secrets.markers {
                let around = |at: usize| {
                    &text[text.floor_char_boundary(at.saturating_sub(60))
                        ..text.floor_char_boundary(at + 60)]
                };
                assert_eq!(
                    text.find(marker).map(around),
                    None,
                    "seed {seed}: {marker} is in {place}"
                );
            }
        }
    }
}

/// The texts that a user may share, after a server has done this and crashed.
fn shared_after_crash(sandbox: &Sandbox, tool: &str, mut steps: Vec<Step>) -> Vec<String> {
    let mut host = sandbox.host();
    steps.push(Step::Exit(1));
    let mut texts = vec![host.run(tool, steps).failure(), host.status().raw];
    host.finish();
    texts.push(
        transcript(sandbox, &["export", "-o", "report.jsonl"])
            .exits(0)
            .stdout,
    );
    let files = [transcript_files(sandbox), sandbox.files("trunkline/logs")].concat();
    texts.extend(
        files
            .iter()
            .map(|file| std::fs::read_to_string(file).unwrap()),
    );
    texts.push(host.stderr());
    texts
}

#[test]
fn secrets_among_colours_or_over_several_lines_are_masked_everywhere() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7FAKEFAKE0000\n";
    let key = format!(
        "-----BEGIN {0} KEY-----\n{1}FAKE\n-----END {0} KEY-----\n",
        "PRIVATE",
        line.repeat(3)
    );
    let text =
        format!("{key}\x1b[36mpassword\x1b[0m=\x1b[35mx1;FAKE\x1b[0m\nmysql -pFAKE22\nthe end\n");
    let steps = vec![Step::stdout(&text), Step::stderr(&text)];
    for shared in shared_after_crash(&sandbox, "a_run", steps) {
        assert!(
            shared.contains("the end") && !shared.contains("FAKE"),
            "{shared}"
        );
    }
}

#[test]
fn names_stay_readable_where_a_password_equals_them() {
    for (id, password) in [
        ("postgres", "postgres"),
        ("shop2024", "shop2024"),
        ("db", "swordfish"),
    ] {
        let (sandbox, tool) = (Sandbox::new(), format!("{password}_query"));
        let url = format!("postgresql://app:{password}@localhost/x");
        let spec = Spec::default().with_tools([&tool]);
        sandbox.add_with(id, spec, json!({"env": {"DATABASE": url}}));
        sandbox.run(&["list"]).exits(0);
        let steps = vec![Step::stderr(&format!("cannot reach {url}"))];
        let texts = shared_after_crash(&sandbox, &format!("{id}_{tool}"), steps);
        for text in &texts {
            assert!(
                text.contains("app:[redacted:") && !text.contains(&url),
                "{text}"
            );
        }
        assert_mentions(&texts[0], &[&format!("`{id}`")]);
        assert_mentions(&texts[1], &[&format!(r#""id":"{id}""#)]);
        assert_mentions(&texts[2], &[&format!("{id}: tools/call {tool}")]);
        let replay = transcript(&sandbox, &["replay", "report.jsonl", "--allow-writes"]);
        assert_mentions(&replay.exits(0).stdout, &[&tool, " 0 different, 0 skipped"]);
    }
}
