//! Reaching PostgreSQL: URLs, and the options that go beyond them.

use funccall::postgres::{PostgresOptions, PostgresRecords, Tls};

use crate::common::*;
use crate::urls;

async fn refusal(options: PostgresOptions) -> String {
    PostgresRecords::connect_with(&options).await.unwrap_err().to_string()
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn each_url_keeps_its_meaning() {
    urls::check(async |url| PostgresRecords::connect(url).await.map(drop)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn tls_options_win_over_the_url() {
    let server = urls::server_with_tls();
    let (port, folder) = (server.port, server.folder.path());
    let file = |name: &str| std::fs::read(folder.join(name)).unwrap();
    let options = |host: &str| {
        let url = format!(
            "postgres://certified@{host}:{port}/postgres?hostaddr=127.0.0.1&sslmode=disable\
             &sslrootcert={}/ca.crt",
            folder.display()
        );
        PostgresOptions::new(url)
            .tls(Tls::VerifyFull)
            .root_certificates(file("ca.crt"))
            .client_certificate(file("certified.crt"), file("certified.key"))
    };
    PostgresRecords::connect_with(&options("db.test")).await.unwrap();
    PostgresRecords::connect_with(&options("other.test").tls(Tls::VerifyCa)).await.unwrap();
    assert_has(refusal(options("other.test")).await, &["not valid for"]);
    let distrustful = options("db.test").root_certificates(file("other.crt"));
    assert_has(refusal(distrustful).await, &["UnknownIssuer"]);
}

#[tokio::test]
async fn an_option_that_cannot_work_is_named_and_no_password_is_shown() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://a:marker@{}/b", silent.local_addr().unwrap());
    let options = || PostgresOptions::new(&url).tls(Tls::VerifyFull);
    for (options, name) in [
        (options().pool_size(0), "pool_size"),
        (options().root_certificates("ca.pem"), "PEM"),
        (options().tls(Tls::Require).root_certificates(""), "Tls::VerifyFull"),
        (options().client_certificate("", "marker"), "private key"),
        (PostgresOptions::new(format!("{url}?port=x")), "`port`"),
        (PostgresOptions::new("password=marker"), "URL"),
    ] {
        let shown = format!("{options:?} {}", refusal(options.clone()).await);
        assert!(shown.contains(name) && !shown.contains("marker"), "{shown}");
    }
}
