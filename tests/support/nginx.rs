use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::Project;

/// Runs the project's `nginx.conf`, which must log notices to standard error, until it is dropped.
pub async fn start_nginx(project: &Project) -> Child {
    let mut nginx = Command::new("nginx");
    nginx.arg("-p").arg(project.path("")).args(["-c", "nginx.conf", "-e", "stderr"]);
    let mut nginx = nginx.stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut log = BufReader::new(nginx.stderr.as_mut().unwrap()).lines();
    while !log.next_line().await.unwrap().unwrap().contains("event method") {}
    nginx
}
