//! SQLite: WAL, a full fsync at every commit, one writer and a pool of readers.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions, TryLockError};
use std::ops::ControlFlow;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};

use super::direct::Direct;
use super::high_water::HighWater;
use super::migrations::{Script, numbered};
use super::readers::Readers;
use super::statement::Statement;
use super::terms::{Access, BACKUP, Row};
use crate::clock;
use crate::error::{Result, StoreError};

const CHECKPOINT_WAIT: Duration = Duration::from_millis(20);
const CHECKPOINT_TRIES: u32 = 20;
const LOOK_FOR_OTHERS_EVERY: Duration = Duration::from_millis(400);
/// Most pages that a commit writes are index pages with one entry changed, so small pages make less to write.
/// A checkpoint copies a page once however often it was written, so a longer log makes less work, and a longer pause.
/// Temporary files stay on disk: in memory they are no faster, and took 505 MiB when a window opened.
/// The log is cut back to `journal_size_limit` once a long reader has let go of it.
const WRITER: &str = "PRAGMA page_size = 2048; PRAGMA journal_mode = wal; PRAGMA synchronous = full; \
    PRAGMA fullfsync = on; PRAGMA secure_delete = on; PRAGMA wal_autocheckpoint = 7500; PRAGMA cache_size = -8192; \
    PRAGMA journal_size_limit = 16777216";

pub struct Sqlite {
    writer: Mutex<Direct>,
    finder: Mutex<Direct>,
    readers: Arc<Readers>,
    pub high_water: HighWater,
    /// The system releases it when the process ends, however that happens.
    _serving_lock: Option<File>,
}

impl Sqlite {
    pub fn open(path: &Path, access: Access, scripts: &[Script]) -> Result<Self> {
        // Made here so that only its owner can read it. An existing file is left alone: closing it would drop SQLite's locks.
        if !path.exists() {
            open_private(path)?;
        }
        let serving_lock = (access == Access::Serve).then(|| lock_beside(path)).transpose()?;
        set_foreign_log_aside(path)?;
        let mut writer = Direct::open(path, WRITER)?;
        let _while_migrating = (access == Access::Administer && is_older(&writer, scripts))
            .then(|| {
                lock_beside(path)
                    .map_err(|error| if matches!(error, StoreError::InUse) { StoreError::OlderInUse } else { error })
            })
            .transpose()?;
        if access != Access::Inspect {
            writer.migrate(&numbered(scripts, |script| script.sqlite))?;
        }
        Ok(Self {
            writer: Mutex::new(writer),
            finder: Mutex::new(Direct::open_to_read(path)?),
            readers: Readers::new(path.to_owned()),
            high_water: HighWater::default(),
            _serving_lock: serving_lock,
        })
    }

    pub async fn scan(&self, statement: Statement, take: impl FnMut(Row) -> Result<ControlFlow<()>>) -> Result<()> {
        self.readers.scan(statement, take).await
    }

    pub async fn find(&self, statement: Statement) -> Result<Vec<Row>> {
        self.finder.lock().await.read(&statement)
    }

    pub async fn write(&self, statement: Statement) -> Result<u64> {
        self.writer.lock().await.write(&statement)
    }

    /// Each try is short, since every commit waits behind it.
    pub async fn empty_log(&self) -> Result<bool> {
        for _ in 0..CHECKPOINT_TRIES {
            if self.writer.lock().await.empty_log(CHECKPOINT_WAIT)? {
                return Ok(true);
            }
            tokio::time::sleep(CHECKPOINT_WAIT * 10).await;
        }
        Ok(false)
    }

    /// Reports that another process has committed. It ends only in an error.
    pub async fn listen(&self, mut changed: impl FnMut()) -> Result<()> {
        let mut known = None;
        loop {
            // This moves with every connection's commits but the asker's own.
            let rows = self.writer.lock().await.read(&Statement::new("PRAGMA data_version"))?;
            let version = rows.first().map(|row| row.integer(0)).transpose()?;
            if std::mem::replace(&mut known, version) != version {
                changed();
            }
            tokio::time::sleep(LOOK_FOR_OTHERS_EVERY).await;
        }
    }

    /// The last connection of any process to close moves the log into the file, and removes it.
    pub async fn close(&self) -> Result<()> {
        self.readers.close().await;
        self.finder.lock().await.close()?;
        self.writer.lock().await.close()
    }

    pub async fn writer(&self) -> MutexGuard<'_, Direct> {
        self.writer.lock().await
    }
}

/// Copies one consistent state of any release's database, while a gate goes on writing. `to` must not exist yet.
/// The copy says that it is one, and is on disk when this returns.
pub fn back_up(database: &Path, to: &Path) -> Result<()> {
    if to.symlink_metadata().is_ok() {
        return Err(std::io::Error::from(std::io::ErrorKind::AlreadyExists).into());
    }
    let (source, folder) = (Direct::open(database, "")?, std::path::absolute(to)?.with_file_name(""));
    // It appears whole and marked, for its owner only, or not at all.
    let file = tempfile::NamedTempFile::new_in(&folder)?;
    source.write(&Statement::new("VACUUM INTO ?").bind(file.path().to_string_lossy().into_owned()))?;
    let mark = Statement::new("INSERT OR REPLACE INTO gate (name, value) VALUES (?, ?)");
    Direct::open(file.path(), "")?.write(&mark.bind(BACKUP).bind(clock::now().to_string()))?;
    file.as_file().sync_all()?;
    file.persist_noclobber(to).map_err(|error| error.error)?;
    Ok(File::open(folder)?.sync_all()?)
}

/// False for a new file.
fn is_older(database: &Direct, scripts: &[Script]) -> bool {
    let run = database.read(&Statement::new("SELECT version FROM _sqlx_migrations")).map_or(0, |rows| rows.len());
    (1..scripts.len()).contains(&run)
}

/// A backup has no log. One that lies beside it is left over from the file that it replaced, and would corrupt it.
fn set_foreign_log_aside(database: &Path) -> std::io::Result<()> {
    const WRITE_VERSION_AT: u64 = 18;
    const HAS_NO_LOG: [u8; 1] = [1];
    let database = database.canonicalize()?;
    let beside = |ending: &str| PathBuf::from([database.as_os_str(), OsStr::new(ending)].join(OsStr::new("")));
    let mut version = [0];
    if beside("-wal").exists()
        && File::open(&database)?.read_at(&mut version, WRITE_VERSION_AT).is_ok()
        && version == HAS_NO_LOG
    {
        std::fs::rename(beside("-wal"), beside("-wal.replaced"))?;
    }
    Ok(())
}

fn open_private(path: &Path) -> std::io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

/// Beside the real file, so that a link to the database finds the same lock.
fn lock_beside(database: &Path) -> Result<File> {
    let file = open_private(&database.canonicalize()?.with_added_extension("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
