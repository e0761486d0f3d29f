//! The addresses of pages, for whatever links to them.

use keyturn_config::PublicUrl;

pub fn action_url(url: &PublicUrl, id: &str) -> String {
    url.join(&format!("/inbox/actions/{id}"))
}

/// The secret is in the fragment, which reaches no log and no mail scanner's request.
pub fn invite_url(url: &PublicUrl, invite: &str, then_action: Option<&str>) -> String {
    let query = then_action.map(|id| format!("?action={id}")).unwrap_or_default();
    url.join(&format!("/inbox/enrol{query}#{invite}"))
}
