//! Where the gate's secret is kept: a copy for each of the gate's keys, which only that key and its giver can read.

use keyturn_base::gate_secret::{GateSecret, SealedSecret};
use keyturn_base::keys::{PrivateKey, PublicKey};

use crate::db::Access;
use crate::error::{Result, StoreError};
use crate::tables::{Outgoing, Tables};

fn fact(key: PublicKey) -> String {
    format!("secret/{key}")
}

/// `chain` has the gate's keys, oldest first.
pub async fn find_or_make(
    tables: &Tables,
    own: &PrivateKey,
    chain: &[PublicKey],
    access: Access,
) -> Result<GateSecret> {
    let first = chain.first().copied().unwrap_or(own.public());
    let mut secret = find(tables, own, chain, own.public()).await?;
    if secret.is_none() && access != Access::Inspect {
        // Nodes may start together, with different keys. The first key's copy decides whose secret stands.
        share(tables, &GateSecret::first(own), own, first).await?;
        secret = find(tables, own, chain, first).await?;
    }
    let secret = secret.ok_or_else(|| {
        let why =
            "it has no copy of the gate's secret for this signing key; start the gate once with the key before it";
        StoreError::Database(why.to_owned())
    })?;
    if access != Access::Inspect {
        for key in chain {
            share(tables, &secret, own, *key).await?;
        }
    }
    Ok(secret)
}

/// A copy that a stranger sealed would give the gate a secret that the stranger knows.
async fn find(tables: &Tables, own: &PrivateKey, chain: &[PublicKey], holder: PublicKey) -> Result<Option<GateSecret>> {
    let sealed =
        tables.gate_fact(&fact(holder)).await?.and_then(|text| serde_json::from_str::<SealedSecret>(&text).ok());
    Ok(sealed.filter(|it| chain.contains(&it.by) && chain.contains(&it.to)).and_then(|it| it.open(own)))
}

/// A copy that is there stays.
pub async fn share(tables: &Tables, secret: &GateSecret, own: &PrivateKey, with: PublicKey) -> Result<()> {
    if tables.gate_fact(&fact(with)).await?.is_some() {
        return Ok(());
    }
    let sealed = secret.seal(own, with).ok_or_else(|| StoreError::Database(format!("{with} is no usable key")))?;
    tables.add_gate_fact(&fact(with), &serde_json::json!(sealed).to_string(), &Outgoing::default()).await.map(drop)
}
