//! Verified TLS to the server, behind a private socket. The library's own would trust the system's authorities beside
//! the one that is named, and takes no self-signed certificate.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener};
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub struct Tunnel {
    folder: TempDir,
    accepting: JoinHandle<()>,
}

struct Server {
    address: (String, u16),
    name: ServerName<'static>,
    tls: TlsConnector,
}

impl Tunnel {
    /// It connects once, so that the error is the server's own.
    pub async fn open(host: &str, address: Option<String>, port: u16, tls: ClientConfig) -> Result<Self, String> {
        let host = host.trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host.clone()).map_err(|_| "its host is no name that TLS can check")?;
        let server = Arc::new(Server { address: (address.unwrap_or(host), port), name, tls: Arc::new(tls).into() });
        let mut first = Some(server.connect().await.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => {
                format!("the server's certificate is not trusted ({error}); check `sslrootcert`, and the host's name")
            }
            _ => error.to_string(),
        })?);
        let unusable = |error| format!("no socket can be made in the folder for temporary files: {error}");
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("keyturn-").permissions(private).tempdir().map_err(unusable)?;
        let listener = UnixListener::bind(folder.path().join(format!(".s.PGSQL.{port}"))).map_err(unusable)?;
        let accepting = tokio::spawn(async move {
            loop {
                let Ok((mut local, _)) = listener.accept().await else {
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                    continue;
                };
                let (server, first) = (server.clone(), first.take());
                tokio::spawn(async move {
                    match if let Some(first) = first { Ok(first) } else { server.connect().await } {
                        Ok(mut remote) => drop(tokio::io::copy_bidirectional(&mut local, &mut remote).await),
                        Err(error) => drop(local.write_all(&refusal(&error)).await),
                    }
                });
            }
        });
        Ok(Self { folder, accepting })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

impl Server {
    async fn connect(&self) -> io::Result<TlsStream<TcpStream>> {
        let connect = async {
            let mut socket = TcpStream::connect(&self.address).await?;
            socket.set_nodelay(true)?;
            socket.write_all(&SSL_REQUEST).await?;
            if socket.read_u8().await? != b'S' {
                return Err(io::Error::other("the server does not support TLS"));
            }
            self.tls.connect(self.name.clone(), socket).await
        };
        tokio::time::timeout(CONNECT_WAIT, connect)
            .await
            .map_err(|_| io::Error::other("the server did not answer in time"))?
    }
}

/// As an `ErrorResponse`, so that the cause reaches whoever asked for the connection.
fn refusal(error: &io::Error) -> Vec<u8> {
    let fields = format!("SFATAL\0VFATAL\0C08001\0M{error}\0\0");
    [&b"E"[..], &(fields.len() as u32 + 4).to_be_bytes(), fields.as_bytes()].concat()
}

pub(super) const CONNECT_WAIT: Duration = Duration::from_secs(3);
