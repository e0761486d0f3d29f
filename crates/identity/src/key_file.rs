//! Private keys on disk: Ed25519, in PKCS#8 PEM.

use std::fs::File;
use std::io::{Error, ErrorKind, Write};
use std::path::Path;

use keyturn_base::keys::PrivateKey;
use keyturn_base::random;
use keyturn_base::text::without_bom;

pub fn read(path: &Path) -> std::io::Result<PrivateKey> {
    PrivateKey::from_pem(without_bom(&std::fs::read_to_string(path)?))
        .ok_or_else(|| Error::other("it is not an Ed25519 private key in PKCS#8 PEM"))
}

/// Never overwrites a file. The key is on disk before anything can be signed with it.
pub fn create(path: &Path) -> std::io::Result<PrivateKey> {
    let key = PrivateKey::from_seed(random::bytes());
    let pem = key.to_pem().ok_or_else(|| Error::other("the key cannot be encoded"))?;
    let path = std::path::absolute(path)?;
    let folder = path.with_file_name("");
    // It appears whole, with mode 0600, or not at all.
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(pem.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    File::open(folder)?.sync_all()?;
    Ok(key)
}

/// Of nodes that start together in one folder, the first makes the key for all.
pub fn create_or_read(path: &Path) -> std::io::Result<PrivateKey> {
    create(path).or_else(|error| if error.kind() == ErrorKind::AlreadyExists { read(path) } else { Err(error) })
}
