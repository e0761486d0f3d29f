//! The facts that say whose database this is.

use super::handle::Tables;
use super::outgoing::Outgoing;
use crate::db::{Locks, Statement};
use crate::error::Result;

impl Tables {
    /// One of the facts that say whose database this is.
    pub async fn gate_fact(&self, name: &str) -> Result<Option<String>> {
        let rows = self.database.read(Statement::new("SELECT value FROM gate WHERE name = ?").bind(name)).await?;
        rows.first().map(|row| row.text(0)).transpose()
    }

    /// Sets a fact unless it is set, and gives the value that stands.
    pub async fn settle_gate_fact(&self, name: &str, value: &str) -> Result<String> {
        if let Some(settled) = self.gate_fact(name).await? {
            return Ok(settled);
        }
        self.add_gate_fact(name, value, &Outgoing::default()).await?;
        Ok(self.gate_fact(name).await?.unwrap_or_default())
    }

    pub async fn set_gate_fact(&self, name: &str, value: &str, outgoing: &Outgoing) -> Result<()> {
        self.write_gate_fact("(name) DO UPDATE SET value = excluded.value", name, value, outgoing).await.map(drop)
    }

    /// False if it is already set.
    pub async fn add_gate_fact(&self, name: &str, value: &str, outgoing: &Outgoing) -> Result<bool> {
        self.write_gate_fact("DO NOTHING", name, value, outgoing).await
    }

    async fn write_gate_fact(
        &self,
        if_set: &'static str,
        name: &str,
        value: &str,
        outgoing: &Outgoing,
    ) -> Result<bool> {
        let mut connection = self.database.writer().await;
        let mut transaction = connection.begin(Locks::Names(Vec::new())).await?;
        let insert = Statement::new("INSERT INTO gate (name, value) VALUES (?, ?) ON CONFLICT ").sql(if_set);
        let added = transaction.write(insert.bind(name).bind(value)).await? == 1;
        if added {
            outgoing.write(&mut transaction).await?;
            transaction.announce_other_change();
        }
        transaction.commit().await.map(|()| added)
    }
}
