//! Secrets that the config does not have, and the code and prose that resemble them.

use super::*;

const KEY_LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7FAKEFAKE0000";

/// Each text must lose just what is between `«` and `»`, alone and in a JSON string, and only once.
#[track_caller]
fn assert_masks(redactor: &Redactor, marked: &[&str]) {
    let secrets = regex::Regex::new("(?s)«.*?»").unwrap();
    let mut wrong = Vec::new();
    for marked in marked {
        let (text, expected) = (
            marked.replace(['«', '»'], ""),
            secrets.replace_all(marked, "#"),
        );
        let masked = redactor.text(&text);
        let in_json = shown(&redactor.json(&json!([text]).to_string()));
        let expected_json = json!([expected]).to_string();
        if shown(&masked) != expected
            || in_json != expected_json
            || redactor.text(&masked) != masked
        {
            wrong.push(format!("{marked:?} became {masked:?} and {in_json}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn colour_codes_hide_no_secret() {
    let token = format!("using \x1b[32m«ghp_{}»\x1b[0m", "A1b2".repeat(9));
    assert_masks(
        &redactor_with("correct-horse"),
        &[
            &token,
            "{ password: \x1b[32m'«fakePw11»'\x1b[39m }",
            "\x1b[36mpassword\x1b[0m=\x1b[35m«fakePw22»\x1b[0m",
            "pa\x1b[1mssword=«fake\x1b[0mPw33»",
            "«co\x1b[1;31mrr\x1b[m\x1b[Kect-horse»",
            r"«co\x1b[1mrr\033[0mect-horse»",
            "\x1b[1mpassword\x1b(B\x1b[m=«fakePw44»",
            "\x1b[31mred\x1b[0m",
        ],
    );
}

#[test]
fn a_value_goes_on_to_the_next_field() {
    assert_masks(
        &Redactor::default(),
        &[
            "password=«abc&def» next",
            "password=«first;second99»",
            "password=«first(second»",
            "password=«fake(Pw77)x» next",
            "password: «Tr0ub4(dor&3;x»",
            "DB_PASSWORD=«(a9Xk2;fq»",
            "Server=db;Password=«a;b(c9»;User Id=me",
            "GET /?password=«ab&cd9»&page=2",
            "login(password=«hunter2»), then",
            "Cookie: «a=b1; session=c2»\nAccept: */*",
            "password=«supersecret»",
            "password: «swordfish»\nuser: me",
            "password = «swordfish»",
            "aws_secret_access_key = «wJalrXUtnFEMI/K7MDENG»",
            "const token = \"«abc123»\";",
        ],
    );
}

#[test]
fn a_secret_that_resembles_code_or_prose_is_masked() {
    assert_masks(
        &Redactor::default(),
        &[
            "password: «swordfish» and more",
            "connecting with password: «Swordfish» host=db",
            "{user: me, password: «swordfish», host: db}",
            "{User:me Password:«Swordfish» Host:db}",
            "password:«hunter2»",
            "password:«12345678»",
            "password: «Summer2024.Winter»",
            "password=«john.doe+1»",
            "password=«sec`ret99» and `password=«hunter2»`",
            "password=\"«$wordfish»\" db://me:«$wordfish»@host",
            "password=\"«${a9Xk2Lq»\" password=\"«+aB3dE9fGh2+»\"",
            "password=\"«your-mom-rules»\" password=\"«xпароль»\"",
            "Pwd=«{Sword;fish9}»;Uid=me",
            "env var API_TOKEN=«a8Fk2Lq9Zx», env var DB_PASSWORD=«swordfish»",
            "self.password=«Xk29fjq0Zp»",
            "host = db, password = «hunter22»",
            "MYSQL_ROOT_PASSWORD=«root» POSTGRES_PASSWORD=«postgres»",
            "db_password_prod=«swordfish» secret_key_base=«abcdefgh»",
            "x-api-key: «aqueiborzanukemo» rejected",
        ],
    );
}

#[test]
fn passwords_in_command_lines_are_masked_and_other_flags_are_not() {
    assert_masks(
        &Redactor::default(),
        &[
            "mysql -uroot -p«swordfish» shop",
            "/usr/bin/mysqldump -h db -p'«two words»' shop",
            "run --password «hunter2» --api-key '«a1b2c3d4»'",
            "run --password '«swordfish»' --token /run/secrets/token1",
            "mysql -u root -p shop",
            "find /var/lib/mysql -print -o -prune -print0",
            "docker run --name mysql -p3306:3306 -p8080 image",
            "mysql -e 'select 1' | head -pfoo",
            "usage: --token TOKEN, --password to log in",
        ],
    );
    let call = json!(["mysql", "-pswordfish", "--token", "abc", "-print"]).to_string();
    let masked = json!(["mysql", "-p#", "--token", "#", "-print"]).to_string();
    assert_eq!(shown(&Redactor::default().json(&call)), masked);

    let redactor = Redactor::default();
    for line in [
        "x -pS3cret",
        "mysql -pswordfish",
        "x -uroot -pmarlin",
        "find -print -p8080 -pfoobar",
    ] {
        redactor.learn_arguments(&Vec::from_iter(line.split(' ').map(str::to_owned)));
    }
    assert_masks(
        &redactor,
        &["-p«S3cret» «S3cret» «swordfish» «marlin» -print -p8080 foobar"],
    );
}

#[test]
fn code_and_prose_keep_their_words() {
    assert_masks(
        &Redactor::default(),
        &[
            "const token = await f()",
            "token = await f()",
            "this.token=e.token,this.secret=await g(x1)",
            "password = os.environ[\"DB_PASSWORD\"]",
            "secret = base64.b64decode(data)",
            "connect(password=password, token=self.token, auth=basic_auth)",
            "{ token: accessToken, apiKey: process.env.API_KEY }",
            "function f(token: Token, secret: Uint8Array, auth: Map<string, Auth>) {",
            "let token = Token::new(1);",
            "def f(key, private_key: Ed25519PrivateKey, auth: httpx2.Auth, password=None):",
            "verify(token: string): Promise<void>",
            "user, password = value",
            "token = token.replace(/^a/, \"\");",
            "CACHE_KEY = \"app/users\"; endToken = \"}\"; x ? \"OAuth\" : \"other\"",
            "throw new Error(\"Bad token: \" + token + \"!\");",
            "if (token === other) token = next;",
            "ACCESS_TOKEN = \"access_token\"",
            "Page token: returned by the previous call",
            ":param password: The user's password.",
            "password: login of the account",
            "Wrong password: please try again",
            "{ password: hashedPassword, secret: value }, scope secret:read",
            "const password = password2, token = base64url;",
            "login(password=$password, token=${token2}, secret=*****)",
            "Set API_KEY=<your key>, TOKEN=$TOKEN or token=YOUR_TOKEN",
            "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE",
            "like postgres://user:password@host/db",
            "at verify (/app/auth.js:1234:17)",
            "- auth: ready; tools 3",
            "if (key.startsWith(\"-----BEGIN PRIVATE KEY-----\")) return parse(key);\nelse\n",
        ],
    );
}

#[test]
fn a_private_key_is_masked_across_the_lines_of_a_stream() {
    let header = "-----BEGIN RSA PRIVATE KEY-----";
    for (before, after) in [
        ("", ""),
        ("12:00:01 INFO app: ", ""),
        ("  \x1b[32m'", "\\n'\x1b[39m +"),
    ] {
        let lines = [
            (header, header),
            ("Proc-Type: 4,ENCRYPTED", "Proc-Type: 4,ENCRYPTED"),
            (KEY_LINE, "#"),
            (KEY_LINE, "#"),
            ("Zm9vYg==", "#"),
            (
                "-----END RSA PRIVATE KEY-----",
                "-----END RSA PRIVATE KEY-----",
            ),
            (KEY_LINE, KEY_LINE),
        ];
        let mut keys = PrivateKeys::default();
        for (line, expected) in lines {
            let line = format!("{before}{line}{after}");
            assert_eq!(
                shown(&keys.mask_line(&line)),
                format!("{before}{expected}{after}")
            );
        }
    }
    let whole = format!("{header}\n«{KEY_LINE}\n{KEY_LINE}\nabcd»\n-----END RSA PRIVATE KEY-----");
    let cut_short = format!("{header} «{KEY_LINE} MIIEvQIBA»");
    assert_masks(&Redactor::default(), &[&whole, &cut_short]);
}

#[test]
fn a_header_that_is_only_mentioned_hides_no_stack_trace() {
    let mut keys = PrivateKeys::default();
    let trace = ["    at Module._compile (/usr/lib/node/internal/modules/loader.js:12:3)"; 12];
    for line in [
        &["Error: expected -----BEGIN PRIVATE KEY-----"],
        &trace[..],
        &[KEY_LINE],
    ]
    .concat()
    {
        assert_eq!(keys.mask_line(line), line);
    }
}

/// A search that went back over its text for each repeat would not end.
#[test]
fn long_repeats_are_searched_to_their_end() {
    let redactor = redactor_with("postgres");
    for repeat in [
        "token=a(",
        "token:\"",
        " --token -",
        "mysql -p'",
        "-----BEGIN PRIVATE KEY-----",
        "\x1b[1",
        ",postgres",
    ] {
        let text = repeat.repeat(200_000 / repeat.len()) + "\n'\"\npassword=hunter2";
        assert!(!redactor.text(&text).contains("hunter2"), "{repeat}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 512, ..ProptestConfig::default()
    })]

    #[test]
    fn any_mix_of_the_forms_leaves_json_valid(
        items in prop::collection::vec(
            r#"(token|password|mysql|-p|--token|Bearer|-----BEGIN PRIVATE KEY-----|\x1b\[1m|a1b2|é|[=:;&(<"'\\\n ]){0,10}"#,
            0..4,
        ),
    ) {
        let (redactor, message) = (redactor_with("password"), json!(items).to_string());
        let masked: Vec<String> = serde_json::from_str(&redactor.json(&message)).unwrap();
        prop_assert_eq!(masked.len(), items.len());
    }
}
