use funccall::ErrorCode::{Forbidden, RateLimited, Unauthenticated};
use funccall::store::MemoryLimits;
use funccall::{Caller, Registry, RegistryBuilder, tool};
use tokio::time::{Instant, advance};

use crate::common::*;

/// Twice a second.
#[tool(auth, rate_limit = "2/s")]
async fn twice() {}

/// The same limit, on another tool.
#[tool(auth(signed_in), rate_limit = "2/s")]
async fn other() {}

/// Two limits.
#[tool(auth(signed_in), rate_limit("3/min", per = tenant), rate_limit("10/min", burst = 2))]
async fn shared() {}

/// For guests.
#[tool(public, rate_limit = "1/h")]
async fn hourly() {}

/// Ten a second.
#[tool(public, rate_limit = "10/s")]
async fn ten() {}

/// No limit of its own.
#[tool(public)]
async fn unlimited() {}

fn builder() -> RegistryBuilder {
    Registry::builder().tools(funccall::tools!(self))
}

#[tokio::test(start_paused = true)]
async fn one_caller_cannot_use_up_anothers_limit() {
    let registry = builder().build().unwrap();
    for _ in 0..5 {
        assert_eq!(
            code(&registry.toolbox(&user("alice", &[])), "twice", "{}").await,
            Err(Forbidden)
        );
        assert_eq!(
            code(&registry.toolbox(&Caller::anonymous()), "twice", "{}").await,
            Err(Unauthenticated)
        );
    }
    let alice = registry.toolbox(&user("alice", &["twice"]));
    assert_eq!([code(&alice, "twice", "{}").await, code(&alice, "twice", "{}").await], [Ok(()); 2]);
    let error = call(&alice, "twice", "{}").await.unwrap_err();
    assert_eq!(
        (error.code(), error.retry_after(), error.is_retryable()),
        (RateLimited, Some(ms(500)), true)
    );
    assert_has(error.message(), &["500ms"]);
    assert_eq!(code(&registry.toolbox(&user("bob", &["twice"])), "twice", "{}").await, Ok(()));
    assert_eq!(code(&alice, "other", "{}").await, Ok(()));

    advance(ms(499)).await;
    assert_eq!(code(&alice, "twice", "{}").await, Err(RateLimited));
    advance(ms(1)).await;
    assert_eq!(
        [code(&alice, "twice", "{}").await, code(&alice, "twice", "{}").await],
        [Ok(()), Err(RateLimited)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_refused_call_takes_from_no_bucket() {
    let registry = builder().build().unwrap();
    let (alice, bob) = (registry.toolbox(&user("alice", &[])), registry.toolbox(&user("bob", &[])));
    let mut outcomes = Vec::new();
    for toolbox in [&alice, &alice, &alice, &alice, &bob, &bob, &bob] {
        outcomes.push(code(toolbox, "shared", "{}").await.is_ok());
    }
    assert_eq!(outcomes, [true, true, false, false, true, false, false]);
    // The wait is the tenant's, which is the longer one.
    assert_eq!(call(&alice, "shared", "{}").await.unwrap_err().retry_after(), Some(ms(20_000)));
    assert_eq!(
        code(&registry.toolbox(&Caller::new("alice").with_tenant("other")), "shared", "{}").await,
        Ok(())
    );
    assert_eq!(
        code(&registry.toolbox(&Caller::new("carol")), "shared", "{}").await,
        Err(Forbidden)
    );
}

#[tokio::test(start_paused = true)]
async fn keys_are_tuples_and_guests_share_unless_given_a_key() {
    let registry = builder().build().unwrap();
    let callers = [
        Caller::new("b:c").with_tenant("a"),
        Caller::new("c").with_tenant("a:b"),
        Caller::new("bc").with_tenant("a"),
        Caller::new("c").with_tenant("ab"),
        Caller::new("c"),
        Caller::anonymous(),
        Caller::anonymous().with_rate_limit_key("c"),
    ];
    for expected in [Ok(()), Err(RateLimited)] {
        for caller in &callers {
            assert_eq!(
                code(&registry.toolbox(caller), "hourly", "{}").await,
                expected,
                "{caller:?}"
            );
        }
    }
    assert_eq!(code(&registry.toolbox(&Caller::new("")), "hourly", "{}").await, Err(RateLimited));
    assert_eq!(
        code(&registry.toolbox(&Caller::new("c").with_rate_limit_key("x")), "hourly", "{}").await,
        Err(RateLimited)
    );
}

#[tokio::test(start_paused = true)]
async fn the_default_limit_is_for_tools_that_state_none() {
    let toolbox =
        builder().default_rate_limit("1/min").build().unwrap().toolbox(&Caller::anonymous());
    assert_eq!(
        [code(&toolbox, "unlimited", "{}").await, code(&toolbox, "unlimited", "{}").await],
        [Ok(()), Err(RateLimited)]
    );
    assert_eq!([code(&toolbox, "ten", "{}").await, code(&toolbox, "ten", "{}").await], [Ok(()); 2]);
}

#[tokio::test(start_paused = true)]
async fn memory_follows_the_active_callers_and_forgets_no_limited_one() {
    let store = MemoryLimits::new();
    let registry = builder().limit_store(store.clone()).build().unwrap();
    let limited = registry.toolbox(&Caller::new("limited"));
    assert_eq!(code(&limited, "hourly", "{}").await, Ok(()));
    for id in 0..100_000 {
        assert_eq!(
            code(&registry.toolbox(&Caller::new(id.to_string())), "ten", "{}").await,
            Ok(())
        );
        if id % 1000 == 0 {
            advance(ms(200)).await;
        }
    }
    let buckets: usize =
        format!("{store:?}").trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
    assert!(buckets < 5000, "{store:?}");
    assert_eq!(code(&limited, "hourly", "{}").await, Err(RateLimited));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_hammered_bucket_gives_the_burst_and_no_more_than_the_refill() {
    let (toolbox, start) =
        (builder().build().unwrap().toolbox(&Caller::new("alice")), Instant::now());
    let hammer = |toolbox: funccall::Toolbox| async move {
        let mut admitted = 0u32;
        for _ in 0..500 {
            admitted += u32::from(code(&toolbox, "ten", "{}").await.is_ok());
            tokio::task::yield_now().await;
        }
        admitted
    };
    let tasks = (0..64).map(|_| hammer(toolbox.clone())).collect::<tokio::task::JoinSet<_>>();
    let admitted: u32 = tasks.join_all().await.into_iter().sum();
    assert!(
        admitted >= 10 && f64::from(admitted) <= 10.0 + 10.0 * start.elapsed().as_secs_f64(),
        "{admitted}"
    );
}
