//! Passes and enrolled keys. The store keeps their proofs, and leaves it to the engine to believe them.

use keyturn_core::time::Time;

use crate::driver::{Locks, Row};
use crate::statement::Statement;
use crate::trail::ROWS_AT_ONCE;
use crate::{Result, Store, Trail};

const PASSES: &str = "passes";

#[derive(Clone, Debug)]
pub struct PassRow {
    pub sha256: String,
    pub kind: &'static str,
    pub holder: String,
    pub spent: Option<String>,
    pub expires_at: Option<Time>,
    pub proof: String,
}

#[derive(Clone, Debug)]
pub struct EnrolmentRow {
    pub key: String,
    pub person: String,
    pub proof: String,
}

#[derive(Debug, PartialEq)]
pub enum EnrolError {
    InviteSpent,
    KeyTaken,
}

fn texts(rows: Vec<Row>) -> Result<Vec<String>> {
    rows.iter().map(|row| row.text(0)).collect()
}

fn delete_pass(sha256: &str) -> Statement {
    Statement::new("DELETE FROM passes WHERE sha256 = ? AND proof <> ''").bind(sha256)
}

impl Store {
    /// False if what it spends has been spent before.
    pub async fn add_pass(&self, pass: PassRow, now: Time, trail: &Trail) -> Result<bool> {
        let mut connection = self.database.writer().await;
        let mut transaction = connection.begin(Locks::Names(vec![PASSES])).await?;
        transaction.write(Statement::new("DELETE FROM passes WHERE expires_at < ?").bind(now)).await?;
        let insert = Statement::new(
            "INSERT INTO passes (sha256, kind, holder, spent, expires_at, proof) VALUES (?, ?, ?, ?, ?, ?) \
             ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(pass.sha256).bind(pass.kind).bind(pass.holder).bind(pass.spent);
        let added = transaction.write(insert.bind(pass.expires_at).bind(pass.proof)).await? == 1;
        if added {
            trail.write(&mut transaction).await?;
        }
        transaction.commit().await.map(|()| added)
    }

    pub async fn pass_proof(&self, sha256: &str) -> Result<Option<String>> {
        let select = Statement::new("SELECT proof FROM passes WHERE sha256 = ? AND proof <> ''").bind(sha256);
        self.database.find(select).await?.map(|row| row.text(0)).transpose()
    }

    pub async fn pass_proofs(&self, kind: &str) -> Result<Vec<String>> {
        let select = Statement::new("SELECT proof FROM passes WHERE kind = ? AND proof <> '' ORDER BY holder, sha256");
        texts(self.database.read(select.bind(kind)).await?)
    }

    /// Of every kind. An agent's come with those of its tasks.
    pub async fn pass_proofs_of(&self, holder: &str) -> Result<Vec<String>> {
        let select = Statement::new(
            "SELECT proof FROM passes WHERE (holder = ? OR (holder > ? AND holder < ?)) AND proof <> ''",
        );
        texts(self.database.read(select.bind(holder).bind(format!("{holder}/")).bind(format!("{holder}0"))).await?)
    }

    /// Everyone who has a pass or has enrolled a key, as `agent:NAME`, `agent:NAME/TASK` or `person:NAME`.
    pub async fn holders(&self) -> Result<Vec<String>> {
        let select = "SELECT holder FROM passes WHERE proof <> '' UNION SELECT 'person:' || person FROM enrolments";
        texts(self.database.read(Statement::new(select)).await?)
    }

    /// Their rows stay until they expire, so that what they spent stays spent.
    pub async fn void_passes(&self, hashes: &[String], trail: &Trail) -> Result<()> {
        let mut connection = self.database.writer().await;
        let mut transaction = connection.begin(Locks::Names(vec![PASSES])).await?;
        for hashes in hashes.chunks(ROWS_AT_ONCE) {
            let void = Statement::new("UPDATE passes SET proof = '' WHERE sha256 IN ");
            transaction.write(void.padded_list(hashes.iter().map(String::as_str))).await?;
        }
        trail.write(&mut transaction).await?;
        transaction.announce_other_change();
        transaction.commit().await
    }

    /// Spends the invite and enrols the key, or does neither.
    pub async fn enrol(
        &self,
        invite_sha256: &str,
        enrolment: EnrolmentRow,
        trail: &Trail,
    ) -> Result<std::result::Result<(), EnrolError>> {
        let mut connection = self.database.writer().await;
        let mut transaction = connection.begin(Locks::Names(vec![PASSES])).await?;
        if transaction.write(delete_pass(invite_sha256)).await? == 0 {
            transaction.roll_back().await;
            return Ok(Err(EnrolError::InviteSpent));
        }
        let insert =
            Statement::new("INSERT INTO enrolments (key, person, proof) VALUES (?, ?, ?) ON CONFLICT DO NOTHING");
        if transaction.write(insert.bind(enrolment.key).bind(enrolment.person).bind(enrolment.proof)).await? == 0 {
            transaction.roll_back().await;
            return Ok(Err(EnrolError::KeyTaken));
        }
        trail.write(&mut transaction).await?;
        transaction.commit().await.map(Ok)
    }

    pub async fn enrolment_proof(&self, key: &str) -> Result<Option<String>> {
        let select = Statement::new("SELECT proof FROM enrolments WHERE key = ?").bind(key);
        self.database.find(select).await?.map(|row| row.text(0)).transpose()
    }

    pub async fn all_enrolment_proofs(&self) -> Result<Vec<String>> {
        texts(self.database.read(Statement::new("SELECT proof FROM enrolments ORDER BY person, key")).await?)
    }

    pub async fn enrolment_proofs(&self, person: &str) -> Result<Vec<String>> {
        let select = Statement::new("SELECT proof FROM enrolments WHERE person = ? ORDER BY key").bind(person);
        texts(self.database.read(select).await?)
    }
}
