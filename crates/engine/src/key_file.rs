//! Private keys on disk: Ed25519, in PKCS#8 PEM.

use std::fs::{File, OpenOptions};
use std::io::{Error, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use keyturn_core::keys::PrivateKey;
use keyturn_core::text::without_bom;

use crate::random;

pub fn read(path: &Path) -> std::io::Result<PrivateKey> {
    PrivateKey::from_pem(without_bom(&std::fs::read_to_string(path)?))
        .ok_or_else(|| Error::other("it is not an Ed25519 private key in PKCS#8 PEM"))
}

/// Never overwrites a file. The key is on disk before anything can be signed with it.
pub fn create(path: &Path) -> std::io::Result<PrivateKey> {
    let key = PrivateKey::from_seed(random::bytes());
    let pem = key.to_pem().ok_or_else(|| Error::other("the key cannot be encoded"))?;
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(pem.as_bytes())?;
    file.sync_all()?;
    File::open(std::path::absolute(path)?.with_file_name(""))?.sync_all()?;
    Ok(key)
}
