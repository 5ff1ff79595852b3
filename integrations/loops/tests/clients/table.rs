//! One table of replies. By every way, the same bodies run, the audit trail is the same, and the
//! model is offered the same tools and reads the same words. Each exception is asserted too.

use funccall::Format::{self, Anthropic, OpenAiChat};
use funccall::testing::Reply;
use serde_json::Value;

use crate::server::Server;
use crate::shop::Shop;
use crate::ways::{self, Way};

const ONE: &str = r#"{"order":1}"#;
const TWO: &str = r#"{"order":2}"#;

/// All that can be seen of a conversation.
#[derive(Clone, Debug, PartialEq)]
struct Seen {
    offered: Vec<[Value; 3]>,
    ran: Vec<String>,
    audit: Vec<String>,
    /// `None` if the client ended the conversation with an error.
    reads: Option<Vec<String>>,
}

async fn converse(way: Way, format: Format, reply: &Reply) -> Seen {
    let (shop, server) = (Shop::new(), Server::start(format, [reply.clone()]).await);
    let answer = ways::ask(way, &server, &shop.toolbox).await;
    println!("{way:?} in {format} ended with {answer:?}");
    let reads = answer.ok().map(|answer| {
        assert_eq!(answer, "Done.");
        server.reads()
    });
    Seen { offered: server.tools(0), ran: shop.runs.all(), audit: shop.audit_lines().await, reads }
}

struct Row {
    reply: Reply,
    ran: &'static [&'static str],
    /// A part of each result.
    reads: &'static [&'static str],
}

impl Row {
    async fn check(self) {
        self.check_except(|_, _, _| {}).await;
    }

    /// `differ` turns what is seen through `respond` into what should be seen by another way.
    async fn check_except(self, differ: impl Fn(Way, Format, &mut Seen)) {
        for format in [OpenAiChat, Anthropic] {
            let standard = converse(Way::Respond, format, &self.reply).await;
            let names: Vec<_> = standard.offered.iter().map(|[name, ..]| name).collect();
            assert_eq!(names, ["export", "pack", "photo", "refund", "track"]);
            assert_eq!(standard.ran, self.ran, "{format}");
            let reads = standard.reads.as_ref().unwrap();
            assert_eq!(reads.len(), self.reads.len(), "{format}: {reads:?}");
            for (read, part) in reads.iter().zip(self.reads) {
                assert!(read.contains(part), "{format}: {part:?} is not in {read:?}");
            }

            for way in [Way::Rig, Way::RigStreaming, Way::AsyncOpenAi, Way::Genai] {
                if way != Way::AsyncOpenAi || format == OpenAiChat {
                    let mut expected = standard.clone();
                    differ(way, format, &mut expected);
                    let seen = converse(way, format, &self.reply).await;
                    assert_eq!(seen.reads, expected.reads, "{way:?} in {format}");
                    assert_eq!(seen, expected, "{way:?} in {format}");
                }
            }
        }
    }
}

fn is_rig(way: Way) -> bool {
    matches!(way, Way::Rig | Way::RigStreaming)
}

#[tokio::test]
async fn good() {
    let reply = Reply::text("Let me look.").and_call("track", ONE).and_call("track", TWO);
    Row { reply, ran: &["track 1", "track 2"], reads: &["1 is in Oslo", "2 is"] }.check().await;
}

#[tokio::test]
async fn forbidden() {
    Row { reply: Reply::call("wipe", "{}"), ran: &[], reads: &["forbidden"] }.check().await;
}

#[tokio::test]
async fn unknown_tool() {
    let reads = &["Did you mean `track`?"];
    Row { reply: Reply::call("trak", ONE), ran: &[], reads }.check().await;
}

#[tokio::test]
async fn invalid() {
    let reply = Reply::call("pack", r#"{"order":"first"}"#).and_call("track", TWO);
    Row { reply, ran: &["track 2"], reads: &["invalid_arguments", "Oslo"] }.check().await;
}

#[tokio::test]
async fn cut_off() {
    let reply = Reply::call("pack", ONE).and_call("pack", TWO).cut_off();
    Row { reply, ran: &["start 1", "end 1"], reads: &["Packed 1.", "cut off"] }.check().await;
}

#[tokio::test]
async fn refused() {
    let reply = Reply::call("track", ONE).and_call("pack", TWO).refused();
    let row = Row { reply, ran: &[], reads: &["did not run", "did not run"] };
    // rig ends the run with an error.
    row.check_except(|way, _, seen| drop(seen.reads.take_if(|_| is_rig(way)))).await;
}

#[tokio::test]
async fn two_writes() {
    let reply = Reply::call("pack", ONE).and_call("pack", TWO);
    let ran = &["start 1", "end 1", "start 2", "end 2"];
    Row { reply, ran, reads: &["Packed 1.", "Packed 2."] }.check().await;
}

#[tokio::test]
async fn held_then_approved_or_rejected() {
    let reply = Reply::call("refund", ONE).and_call("refund", TWO);
    let reads = &["approval_required", "approval_required", "Refunded 1.", "Not that one."];
    Row { reply, ran: &["refund 1"], reads }.check().await;
}

#[tokio::test]
async fn a_400_kb_result() {
    let reads = &["of 400000 bytes. The call itself is complete."];
    Row { reply: Reply::call("export", "{}"), ran: &["export"], reads }.check().await;
}

#[tokio::test]
async fn an_image() {
    let reply = Reply::call("photo", "{}");
    let notice = converse(Way::Respond, OpenAiChat, &reply).await.reads;
    let shown = converse(Way::Respond, Anthropic, &reply).await.reads;
    assert_eq!(shown.unwrap(), ["The parcel.\n<image \"iVBORw0KGgo=\">"]);

    let row = Row { reply, ran: &["photo"], reads: &["The parcel."] };
    row.check_except(|way, format, seen| match way {
        // genai's results are text.
        Way::Genai => seen.reads = notice.clone(),
        // So are those of Chat Completions, and rig moves the image to a message of its own.
        _ if is_rig(way) && format == OpenAiChat => {
            seen.reads = Some(vec!["The parcel.\n(see attached image)".into()]);
        }
        _ => {}
    })
    .await;
}

#[tokio::test]
async fn a_good_call_beside_a_forbidden_one() {
    let reply = Reply::call("track", ONE).and_call("wipe", "{}");
    let row = Row { reply, ran: &["track 1"], reads: &["Oslo", "forbidden"] };
    // rig runs no call of a reply that names a tool which it did not offer.
    row.check_except(|way, _, seen| {
        if is_rig(way) {
            seen.ran.clear();
            seen.audit.retain(|line| line.contains("wipe"));
            seen.reads.as_mut().unwrap()[0] =
                rig::transcript::TOOL_NOT_EXECUTED_DUE_TO_INVALID_PEER.into();
        }
    })
    .await;
}

#[tokio::test]
async fn cut_off_inside_the_arguments() {
    let reply = Reply::call("track", ONE).and_call("pack", r#"{"order":2"#).cut_off();
    let row = Row { reply, ran: &["track 1"], reads: &["Oslo", "cut off"] };
    // genai fails the whole request where a string of arguments is not JSON.
    row.check_except(|way, format, seen| {
        if way == Way::Genai && format == OpenAiChat {
            (seen.ran, seen.audit, seen.reads) = Default::default();
        }
    })
    .await;
}
