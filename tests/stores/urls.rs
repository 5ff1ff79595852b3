//! What a PostgreSQL URL means. `tests/released/upgrade` holds the release to the same table.

use std::io;
use std::os::unix::fs::PermissionsExt;

use crate::common::*;
use crate::servers::{Server, unprivileged};

/// Each role can sign in by one means only, so to connect at all shows what was used.
const WHO_MAY_CONNECT: &str = "
    host      all test      127.0.0.1/32 trust
    local     all socket                 trust
    hostnossl all plain     127.0.0.1/32 trust
    hostssl   all encrypted 127.0.0.1/32 trust
    hostssl   all certified 127.0.0.1/32 cert
    host      all asked     127.0.0.1/32 scram-sha-256
";

/// A server with a certificate for `db.test`. Its folder has `ca`, `other` (another authority)
/// and `certified` (a client), each as `.crt` and `.key`.
pub fn server_with_tls() -> Server {
    let mut server = Server::postgres();
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    let for_host = format!("{leaf} -addext subjectAltName=DNS:db.test");
    for (name, extra) in [("ca", ""), ("other", ""), ("certified", leaf), ("db", &for_host)] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {extra}"
        );
        succeeds(unprivileged("openssl", &server.folder).args(request.split_whitespace()));
    }
    for role in ["socket", "plain", "encrypted", "certified", "asked"] {
        server.client(&["-c", &format!("CREATE ROLE {role} LOGIN SUPERUSER PASSWORD 'p@ss:/ é'")]);
    }
    server.client(&["-c", r#"CREATE SCHEMA "a b""#, "-c", r#"CREATE DATABASE "c d""#]);
    let settings = "ssl = on\nssl_cert_file = '../db.crt'\nssl_key_file = '../db.key'\n\
                    ssl_ca_file = '../ca.crt'\n";
    std::fs::write(server.folder.path().join("data/postgresql.auto.conf"), settings).unwrap();
    std::fs::write(server.folder.path().join("data/pg_hba.conf"), WHO_MAY_CONNECT).unwrap();
    server.stop();
    server.start();
    server
}

/// A URL, and a part of its error if it must fail. `AT` is the server's address and `NAMED` is
/// the same under the name that its certificate has.
const URLS: &[(&str, Option<&str>)] = &[
    ("postgres://encrypted@AT", None),
    ("postgresql://plain@AT", Some("pg_hba.conf")),
    ("postgres://plain@AT&sslmode=disable", None),
    ("postgres://plain@AT&sslmode=allow", None),
    ("postgres://encrypted@AT&sslmode=disable", Some("pg_hba.conf")),
    ("postgres://encrypted@AT&sslmode=prefer", None),
    ("postgres://encrypted@AT&sslmode=require", None),
    ("postgres://encrypted@AT&ssl-mode=REQUIRE&sslrootcert=FOLDER/none", None),
    ("postgres://encrypted@AT&sslmode=verify-ca", Some("UnknownIssuer")),
    (
        "postgres://encrypted@AT&sslmode=verify-ca&sslrootcert=FOLDER/other.crt",
        Some("UnknownIssuer"),
    ),
    ("postgres://encrypted@AT&sslmode=verify-ca&ssl-ca=FOLDER/ca.crt", None),
    (
        "postgres://encrypted@AT&sslmode=verify-full&sslrootcert=FOLDER/ca.crt",
        Some("not valid for"),
    ),
    ("postgres://encrypted@NAMED&sslmode=verify-full&sslrootcert=FOLDER/ca.crt", None),
    ("postgres://encrypted@NAMED&sslmode=verify-full", Some("UnknownIssuer")),
    ("postgres://encrypted@AT&sslmode=verify", Some("\"verify\"")),
    ("postgres://certified@AT", Some("certificate")),
    ("postgres://certified@AT&sslcert=FOLDER/certified.crt&sslkey=FOLDER/certified.key", None),
    ("postgres://encrypted@AT&sslcert=FOLDER/certified.crt", Some("together")),
    ("postgres://plain@AT&sslmode=disable&sslcert=FOLDER/none", None),
    ("postgres://asked:p%40ss%3A%2F%20%C3%A9@AT", None),
    ("postgres://nobody@AT&user=asked&password=p%40ss:/+%C3%A9", None),
    ("postgres://asked:wrong@AT", Some("password authentication failed")),
    ("postgres:///postgres?user=socket&host=FOLDER&port=PORT", None),
    ("postgres://socket@ENCODED:PORT/postgres", None),
    ("postgres://socket@ENCODED:PORT/postgres?sslmode=require", Some("does not support TLS")),
    ("postgres://test@127.0.0.1:PORT/c%20d", None),
    ("postgres://test@AT&dbname=none", Some("\"none\" does not exist")),
    ("postgres://test@AT&pool_timeout=5&statement-cache-capacity=0", None),
    ("postgres://test@AT&options=-c%20search_path%3Dnone", Some("no schema")),
    ("postgres://test@AT&options[search_path]=%22a+b%22", None),
    ("postgres://", Some("pg_hba.conf")),
];

/// The same, with the variables that are set. `PGHOST` and `PGPORT` always name the server.
const VARIABLES: &[(&str, &str, Option<&str>)] = &[
    ("postgres://", "PGUSER=encrypted,PGDATABASE=postgres", None),
    ("postgres:///postgres", "PGUSER=plain,PGSSLMODE=disable", None),
    ("postgres://encrypted@AT&sslmode=require", "PGUSER=plain,PGSSLMODE=disable", None),
    ("postgres://encrypted@AT", "PGSSLMODE=verify-ca", Some("UnknownIssuer")),
    ("postgres://encrypted@AT", "PGSSLMODE=verify-ca,PGSSLROOTCERT=FOLDER/ca.crt", None),
    ("postgres://encrypted@AT", "PGSSLMODE=verify-ca,PGSSLROOTCERT=PEM", None),
    ("postgres://asked@AT", "PGPASSWORD=p@ss:/ é", None),
    ("postgres://asked@AT", "PGPASSFILE=FOLDER/private", None),
    ("postgres://asked@AT", "PGPASSFILE=FOLDER/open", Some("password")),
    ("postgres://test@AT", "PGOPTIONS=-c search_path=none", Some("no schema")),
];

const PASSWORDS: &str = "# A comment\n*:*:*:other:wrong\n127.0.0.1:*:postgres:asked:p@ss\\:/ é\n";

/// Each URL is tried in a process of its own, which has only the variables of its row.
pub async fn check(connect: impl AsyncFn(&str) -> io::Result<()>) {
    if let Some(url) = worker_job() {
        let outcome = connect(&url).await;
        return outcome.map_or_else(|error| println!("ERROR {error}"), |()| println!("CONNECTED"));
    }
    let server = server_with_tls();
    let (folder, port) = (server.folder.path(), server.port.to_string());
    for (name, mode) in [("private", 0o600), ("open", 0o644)] {
        std::fs::write(folder.join(name), PASSWORDS).unwrap();
        std::fs::set_permissions(folder.join(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    let (pem, folder) =
        (std::fs::read_to_string(folder.join("ca.crt")).unwrap(), folder.display().to_string());
    // In one pass, since the folder's random name may hold any of these words.
    let fill = |word: &str| match word {
        "AT" => format!("127.0.0.1:{port}/postgres?application_name=urls"),
        "NAMED" => format!("db.test:{port}/postgres?hostaddr=127.0.0.1"),
        "FOLDER" => folder.clone(),
        "ENCODED" => folder.replace('/', "%2F"),
        "PORT" => port.clone(),
        "PEM" => pem.clone(),
        _ => word.into(),
    };
    let filled = |text: &str| -> String {
        let letters: Vec<_> = text.chars().collect();
        let words = letters.chunk_by(|a, b| a.is_ascii_uppercase() == b.is_ascii_uppercase());
        words.map(|word| fill(&String::from_iter(word))).collect()
    };
    let rows = URLS.iter().map(|&(url, error)| (url, "", error)).chain(VARIABLES.iter().copied());
    for (url, variables, error) in rows {
        let mut process = worker(&filled(url));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("PG")) {
            process.env_remove(name);
        }
        process.envs([("HOME", &*folder), ("PGHOST", "127.0.0.1"), ("PGPORT", &port)]);
        for (name, value) in variables.split(',').filter_map(|pair| pair.split_once('=')) {
            process.env(name, filled(value));
        }
        let screen = succeeds(&mut process);
        let said = screen.split_once("ERROR").map(|(_, said)| said);
        let is_right = match error {
            Some(part) => said.is_some_and(|said| said.contains(part)),
            None => screen.contains("CONNECTED"),
        };
        assert!(is_right, "{url} with {variables:?}: {screen}");
    }
    let in_schema = r#"SELECT count(*) FROM "a b".funccall_records_v1"#;
    assert_eq!(server.client(&["-c", in_schema]), "0");
}
