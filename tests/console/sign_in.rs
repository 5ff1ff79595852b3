//! The console's own form, which takes a token.

use funccall::Registry;
use funccall::console::Console;
use http::Request;

use super::site::*;
use crate::common::*;

const LONG: &str = "5f0c1e9a7b3d42c68e21d09f4a6b7c35";

pub fn with_tokens(registry: &Registry) -> Console {
    Console::for_tokens(registry, |token| async move {
        Ok(match token.as_str() {
            "sam token;" => Some(user("sam", &["approve", "funccall:switch"])),
            "bob-token" | LONG => Some(user("bob", &[])),
            _ => None,
        })
    })
}

async fn sign_in(console: &Console, form: &str) -> Page {
    let request = Request::post("/?do=sign-in").header("host", "shop.test");
    send(console, request.header("origin", "https://shop.test"), form).await
}

async fn open(console: &Console, cookie: &str) -> Page {
    send(console, Request::get("/").header("cookie", cookie.split(';').next().unwrap()), "").await
}

fn cookie(page: &Page) -> &str {
    page.headers["set-cookie"].to_str().unwrap()
}

#[tokio::test]
async fn a_person_signs_in_at_any_replica_and_out_again() {
    let site = Site::new().await;
    let console = with_tokens(&site.registry);
    let form = send(&console, Request::get("/?screen=tools"), "").await;
    assert_eq!((form.status, form.hidden("then").as_str()), (401, "screen=tools"));
    sign_in(&console, "token=guess").await.says(401, &["Nobody has that token", "Token Sign in"]);
    let foreign = Request::post("/?do=sign-in").header("sec-fetch-site", "cross-site");
    assert_eq!(send(&console, foreign, "token=bob-token").await.status, 403);

    let sam = sign_in(&console, "token=+sam+token%3B+&then=screen%3Dtools").await;
    assert_eq!(sam.headers["location"], "?screen=tools");
    assert_has(cookie(&sam), &["HttpOnly", "SameSite=Lax", "Secure"]);
    let page = open(&with_tokens(&site.registry), cookie(&sam)).await;
    page.says(200, &["Nothing waits for you", "Sign out"]);
    let out = Request::post(format!("/{}", page.address("sign-out")))
        .header("sec-fetch-site", "same-origin");
    assert_has(cookie(&send(&console, out, "").await), &["funccall_session=;", "Max-Age=0"]);

    let bob = sign_in(&console, "token=bob-token&then=//other.test").await;
    assert!(bob.headers["location"].as_bytes().starts_with(b"?"));
    open(&console, cookie(&bob)).await.says(403, &["no access", "Sign out"]);
}

#[tokio::test(start_paused = true)]
async fn wrong_tries_are_limited_in_the_form_and_in_cookies_and_lock_nobody_out() {
    let console = with_tokens(&Registry::builder().build().unwrap());
    let sam = sign_in(&console, "token=sam+token%3B").await;
    for guess in 0..10 {
        assert_eq!(sign_in(&console, &format!("token={guess}")).await.status, 401);
        assert_eq!(open(&console, &format!("funccall_session=x.{guess}")).await.status, 401);
    }
    sign_in(&console, "token=bob-token").await.says(429, &["Too many wrong tokens"]);
    assert_eq!(open(&console, "funccall_session=x.sam+token%3B").await.status, 429);
    assert_eq!(open(&console, cookie(&sam)).await.status, 200);
    tokio::time::sleep(ms(60_000)).await;
    assert_eq!(sign_in(&console, "token=bob-token").await.status, 303);
}

#[tokio::test(start_paused = true)]
async fn no_flood_keeps_a_long_token_out_and_half_of_one_is_no_help_to_a_guesser() {
    let console = with_tokens(&Registry::builder().build().unwrap());
    let status = async |token: &str| sign_in(&console, &format!("token={token}")).await.status;
    for guess in 0..300 {
        assert_eq!(status(&guess.to_string()).await, if guess < 20 { 401 } else { 429 });
        assert_eq!(status(&format!("{guess:016}{guess:016}")).await, 401);
        assert_eq!(status(LONG).await, 303);
    }
    for (before, after) in [(&LONG[..16], ""), ("", &LONG[16..])] {
        tokio::time::sleep(ms(60_000)).await;
        for guess in 0..20 {
            assert_eq!(status(&format!("{before}{guess:016}{after}")).await, 401);
        }
        assert_eq!(status(LONG).await, 429);
    }
}
