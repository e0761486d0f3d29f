//! Bounds failed sign-ins by address. A good credential always passes: behind a proxy everyone has one address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use keyturn_core::model::Reason;
use keyturn_store::clock;

use super::connections::Peer;
use super::problem::Problem;

const FAILURES_A_MINUTE: u32 = 100;
const MAX_ADDRESSES: usize = 100_000;

/// The minute, and each address's failures in it.
#[derive(Default)]
pub struct Failures(Mutex<(i64, HashMap<IpAddr, u32>)>);

impl Failures {
    fn add(&self, address: IpAddr, minute: i64) -> u32 {
        let (counted, failures) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if *counted != minute || failures.len() == MAX_ADDRESSES {
            (*counted, *failures) = (minute, HashMap::new());
        }
        *failures.entry(address).and_modify(|count| *count += 1).or_insert(1)
    }
}

pub async fn bound(State(failures): State<Arc<Failures>>, request: Request, next: Next) -> Response {
    let is_attempt = request.headers().contains_key(AUTHORIZATION) || request.method() == Method::POST;
    let peer = request.extensions().get::<Peer>().copied().filter(|_| is_attempt);
    let response = next.run(request).await;
    let Some(Peer(address)) = peer.filter(|_| matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::GONE))
    else {
        return response;
    };
    let now = clock::now().seconds();
    let count = failures.add(address, now / 60);
    if count <= FAILURES_A_MINUTE {
        return response;
    }
    if count == FAILURES_A_MINUTE + 1 {
        tracing::warn!(%address, "many sign-ins from one address have failed this minute");
    }
    let refusal =
        Reason::RateLimited.because("Too many sign-ins from this address have failed. Check the credential, and wait.");
    Problem(refusal.retry_after(Duration::from_secs((60 - now % 60).unsigned_abs()))).into_response()
}
