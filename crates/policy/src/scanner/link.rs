//! URLs that point inward, judged by their text alone.

use std::net::{Ipv4Addr, Ipv6Addr};

use url::Host;

use super::words::is_one_of;

/// Far beyond any real name. It bounds the decoding of international names, which is not linear.
const LONGEST_HOST: usize = 1024;
const INTERNAL_DOMAINS: &[&str] = &["localhost", "internal", "local", "localdomain"];

pub(super) fn has_internal_url(text: &str) -> bool {
    memchr::memchr_iter(b':', text.as_bytes()).any(|colon| {
        let (Some(before), Some(after)) = (text.get(..colon), text.get(colon + 1..)) else { return false };
        if after.starts_with(|character: char| character.is_ascii_digit()) {
            return ends_with_internal_host(before);
        }
        after.starts_with(['/', '\\']) && is_internal_url(before, after)
    })
}

/// Judges what stands before a port, as in `localhost:8080` without a scheme.
fn ends_with_internal_host(before: &str) -> bool {
    let is_in_host = |character: char| character.is_ascii_alphanumeric() || matches!(character, '.' | '-' | '_');
    let lead = before.trim_end_matches(is_in_host);
    let host = before.get(lead.len()..).unwrap_or_default();
    !lead.ends_with('/') && (host == "localhost" || host.parse::<Ipv4Addr>().is_ok_and(is_internal_v4))
}

/// Judges what stands before and after a colon.
fn is_internal_url(before: &str, after: &str) -> bool {
    let scheme = before.rsplit(|character: char| !character.is_ascii_alphanumeric()).next().unwrap_or_default();
    if scheme.eq_ignore_ascii_case("file") {
        return true;
    }
    // Web clients forgive any number of slashes, leaning either way.
    let is_web = is_one_of(scheme, &["http", "https", "ws", "wss", "ftp"]);
    let rest = if is_web { Some(after.trim_start_matches(['/', '\\'])) } else { after.strip_prefix("//") };
    let Some(rest) = rest.filter(|_| !scheme.is_empty()) else { return false };
    // Stopping at the next URL's slash is what keeps a text full of URLs linear.
    let backslash_ends = !after.starts_with("//");
    let ends_authority = |character: char| {
        character.is_whitespace()
            || matches!(character, '/' | '?' | '#' | '"' | '<' | '>')
            || (backslash_ends && character == '\\')
    };
    let authority = rest.split(ends_authority).next().unwrap_or_default();
    // Clients disagree on whether these end the authority or belong to a user name, so both readings count.
    let shorter = authority.split(['\\', '\'', ',', ';', ')']).next().unwrap_or_default();
    is_internal_authority(authority) || (shorter.len() < authority.len() && is_internal_authority(shorter))
}

fn is_internal_authority(authority: &str) -> bool {
    let host_and_port = authority.rsplit('@').next().unwrap_or_default();
    if let Some(bracketed) = host_and_port.strip_prefix('[') {
        let address = bracketed.split([']', '%']).next().unwrap_or_default();
        return address.parse::<Ipv6Addr>().is_ok_and(is_internal_v6);
    }
    let ends_host = |character: char| character.is_ascii_punctuation() && !matches!(character, '.' | '-' | '_' | '%');
    let host = host_and_port.split(ends_host).next().unwrap_or_default().trim_end_matches('.');
    if host.len() > LONGEST_HOST {
        // Leading zeros can pad an address to any length.
        return host.starts_with('0');
    }
    match Host::parse(host) {
        Ok(Host::Domain(name)) => {
            // Only a private network resolves a name without a dot. The port tells it from a placeholder.
            let port = host_and_port.strip_prefix(host).and_then(|rest| rest.strip_prefix(':')).unwrap_or_default();
            let is_service = !name.contains('.') && port.trim_end_matches(['.', ',', ')', '\'']).parse::<u16>().is_ok();
            is_service
                || name.trim_end_matches('.').rsplit('.').next().is_some_and(|last| INTERNAL_DOMAINS.contains(&last))
        }
        Ok(Host::Ipv4(address)) => is_internal_v4(address),
        Ok(Host::Ipv6(address)) => is_internal_v6(address),
        Err(_) => false,
    }
}

fn is_internal_v4(address: Ipv4Addr) -> bool {
    let is_carrier_nat = matches!(address.octets(), [100, 64..=127, _, _]);
    is_carrier_nat
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_unspecified()
}

fn is_internal_v6(address: Ipv6Addr) -> bool {
    address.is_loopback()
        || address.is_unspecified()
        || address.is_unique_local()
        || address.is_unicast_link_local()
        || address.to_ipv4().is_some_and(is_internal_v4)
}
