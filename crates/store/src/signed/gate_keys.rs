//! The gate's own keys, from the first to the newest. Each handover is signed by both keys, so whoever holds any one
//! of them can trust the rest, and a row in the database adds none.

use std::sync::{Arc, PoisonError, RwLock};

use keyturn_base::jws;
use keyturn_base::keys::{Handover, Keyring, PrivateKey, PublicKey, Signer};
use keyturn_base::time::Time;
use keyturn_core::model::{Reason, Refusal};
use serde::{Deserialize, Serialize};

use super::secret;
use crate::db::Access;
use crate::error::StoreError;
use crate::failures::unavailable;
use crate::migration;
use crate::store::Store;

pub const RETIREMENT_TYPE: &str = "keyturn-retirement+jwt";

/// A later key's word on an earlier one. It is stored twice: as `retiring`, which stops the key's signing, and as
/// `retired`, once all that depended on it has been signed again.
#[derive(Serialize, Deserialize)]
pub struct Retirement {
    pub kid: String,
    pub at: Time,
    pub is_complete: bool,
}

impl Retirement {
    pub fn fact(kid: &str, is_complete: bool) -> String {
        format!("{}/{kid}", if is_complete { "retired" } else { "retiring" })
    }
}

/// What this process has learned. It forgets nothing, so deleting a row brings no key back while it runs.
#[derive(Default)]
pub(super) struct Known {
    all: Arc<Keyring>,
    current: Arc<Keyring>,
    may_not_sign: bool,
}

/// The only holder of the private key.
pub struct GateKeys {
    pub(crate) store: Store,
    key: PrivateKey,
    known: RwLock<Known>,
}

impl GateKeys {
    pub fn new(store: Store, key: PrivateKey) -> Self {
        Self { store, key, known: RwLock::default() }
    }

    /// Gives the store the gate's secret, and with it finishes any migration. Inspecting changes nothing.
    pub async fn unlock(&self, access: Access) -> Result<(), StoreError> {
        let chain = chain(&self.store).await?;
        let secret = secret::find_or_make(&self.store, &self.key, &chain, access).await?;
        self.store.secret.get_or_init(|| secret);
        if access == Access::Inspect { Ok(()) } else { migration::finish(&self.store).await }
    }

    /// Before a handover, so that a node with only the next key can open the database.
    pub async fn share_secret_with(&self, next: PublicKey) -> Result<(), StoreError> {
        secret::share(&self.store, self.store.secret()?, &self.key, next).await
    }

    pub fn signer(&self) -> &dyn Signer {
        &self.key
    }

    /// Every key that the gate has had, for what is finished: sealed records, erasures and the votes in them.
    pub fn all(&self) -> Arc<Keyring> {
        self.known.read().unwrap_or_else(PoisonError::into_inner).all.clone()
    }

    /// Those that are not retired, for whatever can still lead to a call: tokens, enrolments, fences and open actions.
    pub fn current(&self) -> Arc<Keyring> {
        self.known.read().unwrap_or_else(PoisonError::into_inner).current.clone()
    }

    /// The id of the key that this process signs with.
    pub fn kid(&self) -> &str {
        self.key.kid()
    }

    pub fn require_own_key(&self) -> Result<(), Refusal> {
        if self.known.read().unwrap_or_else(PoisonError::into_inner).may_not_sign {
            let detail = "This node's signing key has been retired. Set `signing_key` to the newest, and restart it.";
            return Err(Reason::Stale.because(detail));
        }
        Ok(())
    }

    /// Takes up any key that has been added or retired since this process started.
    pub async fn learn(&self) -> Result<Arc<Keyring>, Refusal> {
        let chain = chain(&self.store).await.map_err(unavailable)?;
        let Some(own) = chain.iter().position(|key| *key == self.key.public()) else { return Ok(self.all()) };
        let is_retiring = retirement(&self.store, &chain, own, false).await.map_err(unavailable)?.is_some();
        let mut retired = Vec::new();
        for (index, key) in chain.iter().enumerate() {
            retired.extend(
                retirement(&self.store, &chain, index, true).await.map_err(unavailable)?.map(|at| (key.kid(), at)),
            );
        }
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        let mut all = Keyring::clone(&known.all);
        chain.into_iter().for_each(|key| all.insert(Some(key.kid()), key));
        retired.into_iter().for_each(|(kid, at)| all.retire(kid, at));
        known.may_not_sign |= is_retiring || all.retired_at(self.key.kid()).is_some();
        (known.current, known.all) = (Arc::new(all.clone().without_retired()), Arc::new(all));
        Ok(known.all.clone())
    }
}

pub async fn retirement(
    store: &Store,
    chain: &[PublicKey],
    index: usize,
    is_complete: bool,
) -> Result<Option<Time>, StoreError> {
    let (kid, later) = (chain[index].kid(), &chain[index + 1..]);
    if later.is_empty() {
        return Ok(None);
    }
    let token = store.gate_fact(&Retirement::fact(&kid, is_complete)).await?;
    let verified =
        token.and_then(|token| jws::verify::<Retirement>(&token, RETIREMENT_TYPE, &Keyring::of_all(later.to_vec())));
    Ok(verified.filter(|it| it.kid == kid && it.is_complete == is_complete).map(|it| it.at))
}

pub fn statement(old: PublicKey, new: PublicKey) -> Vec<u8> {
    format!("keyturn.handover.v1 {old} {new}").into()
}

pub async fn chain(store: &Store) -> Result<Vec<PublicKey>, StoreError> {
    let mut chain: Vec<PublicKey> =
        store.gate_fact("signing_key").await?.and_then(|key| key.parse().ok()).into_iter().collect();
    while let Some(&old) = chain.last() {
        let handover = store.gate_fact(&format!("successor/{old}")).await?;
        let is_sound = |it: &Handover| {
            let statement = statement(old, it.key);
            old.verifies(&statement, &it.by_old) && it.key.verifies(&statement, &it.by_new) && !chain.contains(&it.key)
        };
        let Some(handover) = handover.and_then(|text| serde_json::from_str(&text).ok()).filter(is_sound) else { break };
        chain.push(handover.key);
    }
    Ok(chain)
}
