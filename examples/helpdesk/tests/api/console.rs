//! The console, as it is at the first start.

use helpdesk::{App, Model};
use reqwest::{Client, redirect};

use crate::desk::serve;

#[tokio::test]
async fn a_supervisor_signs_in_and_finds_something_on_each_screen() {
    let folder = tempfile::tempdir().unwrap();
    let app = App::open(folder.path(), Model::Scripted).await.unwrap();
    for _start in 0..2 {
        helpdesk::add_samples(&app).await.unwrap();
    }
    app.registry.drain().await;
    let url = serve(helpdesk::router(app.clone())).await;
    let client = Client::builder().no_proxy().redirect(redirect::Policy::none()).build().unwrap();

    let address = format!("{url}/sign-in");
    assert_eq!(client.get(&address).send().await.unwrap().headers()["x-frame-options"], "DENY");
    for (name, value) in
        [("origin", "http://other.test"), ("sec-fetch-site", "same-site"), ("accept", "*/*")]
    {
        let foreign = client.post(&address).header(name, value).body("token=sam-token");
        assert_eq!(foreign.send().await.unwrap().status(), 403, "{name}");
    }

    let sign_in =
        |form: &'static str| client.post(&address).header("origin", &url).body(form).send();
    assert_eq!(sign_in("token=guess").await.unwrap().status(), 401);
    assert_eq!(client.get(format!("{url}/console")).send().await.unwrap().status(), 401);
    let signed_in = sign_in("token=sam-token").await.unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();

    for (screen, sample) in [
        ("approvals", "12900"),
        ("outcomes", "C-3"),
        ("tools", "orders_refund"),
        ("activity", "3 succeeded, 1 held, 1 refused, 1 failed"),
    ] {
        let request = client.get(format!("{url}/console?screen={screen}")).header("cookie", cookie);
        let page = request.send().await.unwrap().text().await.unwrap();
        assert!(page.contains(sample), "{screen}: {page}");
    }
}
